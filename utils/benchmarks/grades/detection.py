"""The samples and the task of detectors."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from PIL import Image, ImageOps

from benchmarks import photos
from benchmarks.grades.boxes import Decode
from benchmarks.grades.task import (
    SCORES,
    Limit,
    Loss,
    Outputs,
    Task,
    make_unseen,
    run_feeds,
    take_share,
)
from benchmarks.peer import Array
from benchmarks.workloads import MakeSample

BOXES = "<boxes>"
# Each split has this many photos with faces.
CROWDS = 8


@functools.cache
def load_crowd(data: Path, split: str, index: int) -> Image.Image:
    """ImageNet has few faces, so this crops UltraFace's own photos. No photo is in both splits."""
    paths = sorted((data / "models/ultraface/inputs").glob("*.jpg"))[split == "eval" :: 2]
    photo = Image.open(paths[index % CROWDS]).convert("RGB")
    random = np.random.default_rng(index)
    size = np.array(photo.size) * random.uniform(0.6, 1)
    corner = (photo.size - size) * random.random(2)
    photo = photo.crop((*corner, *(corner + size)))
    return ImageOps.mirror(photo) if index // CROWDS % 2 else photo


def make_ultraface_crowd(data: Path, split: str, index: int) -> Array:
    return photos.prepare_for_ultraface(load_crowd(data, split, index))


def make_yolov8_crowd(data: Path, split: str, index: int) -> Array:
    padded = ImageOps.pad(load_crowd(data, split, index), (640, 640))
    return photos.to_planes(padded, 640, 640) / 255


def make_fastestdet(data: Path, split: str, index: int) -> Array:
    """The model reads blue first."""
    planes = photos.to_planes(photos.load_photo(data, split, index), 352, 352)
    return np.ascontiguousarray(planes[::-1] / 255)


def expose_scores(model: Path) -> bytes:
    """Adds the scores that a NonMaxSuppression reads to the outputs."""
    proto = onnx.load(model)
    for node in proto.graph.node:
        if node.op_type == "NonMaxSuppression":
            proto.graph.output.add(name=node.input[1])
    return bytes(proto.SerializeToString())


def count_unmatched(rows: Array, others: Array) -> int:
    return sum(not photos.has_like_box(others, row) for row in rows)


@dataclass
class Detection(Task):
    """A box is lost unless one of its class overlaps it and passes the same threshold."""

    make_sample: MakeSample
    decode: Decode
    count: int
    # If the samples are crops of so many photos in turn, the error is taken over those photos.
    sources: int | None = None
    limit = Limit(5, "% of boxes")

    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        feeds = make_unseen(self.make_sample, data, range(self.count))
        outputs = run_feeds(expose_scores(model), feeds)
        decoded = [self.decode(list(sample)) for sample in zip(*outputs.values(), strict=True)]
        # The name of the exposed tensor may differ between two files.
        own = {port.name: outputs[port.name] for port in onnx.load(model).graph.output}
        return {**own, SCORES: [each[0] for each in decoded], BOXES: [each[1] for each in decoded]}

    def compare(self, actual: Outputs, reference: Outputs, data: Path) -> Loss:
        lost = list(map(count_unmatched, reference[BOXES], actual[BOXES]))
        totals = [len(rows) for rows in reference[BOXES]]
        step = self.sources or self.count
        lost, totals = ([sum(each[i::step]) for i in range(step)] for each in (lost, totals))
        added = sum(map(count_unmatched, actual[BOXES], reference[BOXES]))
        return take_share(lost, totals, f"boxes, and {added} new ones")
