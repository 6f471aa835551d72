"""The tasks of models that classify, embed or enlarge images."""

import functools
import gzip
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import photos
from benchmarks.grades.labels import Labelled, compare_guesses
from benchmarks.grades.task import (
    Limit,
    Loss,
    Outputs,
    Task,
    average,
    get_first,
    make_unseen,
    run_feeds,
)
from benchmarks.peer import Array

EXAMPLE = Path(__file__).parents[3] / "docs/examples/fashion-mnist"
# The digits before this index are for calibration.
FIRST_UNSEEN_DIGIT = 256


@functools.cache
def read_photos(data: Path) -> Labelled:
    labels = list(photos.read_labels(data).values())
    return list(make_unseen(photos.make_imagenet, data, range(len(labels)))), labels


def read_digits(data: Path) -> Labelled:
    def read(name: str, header: int) -> Array:
        packed = (data / f"models/mnist/inputs/t10k-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    digits = read("images-idx3", 16).reshape(-1, 1, 28, 28) / np.float32(255)
    labels = read("labels-idx1", 8)
    return list(digits[FIRST_UNSEEN_DIGIT:]), labels[FIRST_UNSEEN_DIGIT:].tolist()


def make_garment(data: Path, split: str, index: int) -> Array:
    name = "calibration.npz" if split == "calib" else "test.npz"
    return np.asarray(np.load(EXAMPLE / name)["image"][index])


def read_garments(data: Path) -> Labelled:
    labels = np.loadtxt(EXAMPLE / "test-labels.txt", int)
    return list(np.load(EXAMPLE / "test.npz")["image"]), labels.tolist()


class Retrieval(Task):
    """A photo takes the class of its nearest neighbour, among classes with four photos or more."""

    limit = Limit(1, " points of top-1 by the nearest photo")

    @staticmethod
    def choose(data: Path) -> dict[int, int]:
        labels = list(photos.read_labels(data).values())
        counts = Counter(labels)
        return {index: label for index, label in enumerate(labels) if counts[label] >= 4}

    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        return run_feeds(model, make_unseen(photos.make_imagenet, data, self.choose(data)))

    def compare(self, actual: Outputs, reference: Outputs, data: Path) -> Loss:
        labels = np.array(list(self.choose(data).values()))

        def guess(outputs: Outputs) -> Array:
            # The first token stands for the whole photo.
            vectors = np.array([each[0, 0] for each in get_first(outputs)])
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            cosines = vectors @ vectors.T
            np.fill_diagonal(cosines, -1)
            return np.asarray(labels[cosines.argmax(1)])

        return compare_guesses(guess(actual), guess(reference), labels)


def make_mosaic(data: Path, split: str, index: int) -> Image.Image:
    """No photo is as large as the enlarged one must be, so nine are joined."""
    mosaic = Image.new("L", (672, 672))
    for tile in range(9):
        photo = photos.load_photo(data, split, 9 * index + tile).crop((0, 0, 224, 224))
        mosaic.paste(photo.convert("L"), (tile % 3 * 224, tile // 3 * 224))
    return mosaic


def make_small_mosaic(data: Path, split: str, index: int) -> Array:
    small = make_mosaic(data, split, index).resize((224, 224), Image.Resampling.BICUBIC)
    return np.asarray(np.asarray(small)[None] / 255, np.float32)


@dataclass
class Enlargement(Task):
    count: int
    limit = Limit(0.2, " dB of PSNR")

    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        return run_feeds(model, make_unseen(make_small_mosaic, data, range(self.count)))

    def compare(self, actual: Outputs, reference: Outputs, data: Path) -> Loss:
        originals = [np.asarray(make_mosaic(data, "eval", i)) / 255 for i in range(self.count)]

        def measure_psnr(outputs: Outputs) -> Array:
            pairs = zip(get_first(outputs), originals, strict=True)
            return np.array([-10 * np.log10(np.square(a.clip(0, 1) - b).mean()) for a, b in pairs])

        expected = measure_psnr(reference)
        return average(expected - measure_psnr(actual), f"float has {expected.mean():.1f} dB")
