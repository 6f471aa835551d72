"""Samples for the image models."""

import functools
import gzip
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageDraw, ImageFont

from benchmarks.peer import Feed, Runner, open_runner

Array = npt.NDArray[np.float32]

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)


def read_labels(data: Path) -> dict[str, int]:
    """Returns the class of each evaluation photo, in the order of their names."""
    rows = (data / "imagenet/eval-labels.tsv").read_text().splitlines()
    return {name: int(label) for name, label in sorted(row.split("\t") for row in rows)}


@functools.cache
def list_photos(folder: Path) -> list[str]:
    return sorted(os.listdir(folder))


def load_photo(data: Path, split: str, index: int) -> Image.Image:
    folder = data / "imagenet" / split
    return Image.open(folder / list_photos(folder)[index]).convert("RGB")


def resize(photo: Image.Image, height: int, width: int) -> Image.Image:
    return photo.resize((width, height), Image.Resampling.BILINEAR)


def to_planes(photo: Image.Image, height: int, width: int) -> Array:
    return np.moveaxis(np.asarray(resize(photo, height, width), np.float32), 2, 0)


def normalize(pixels: Array) -> Array:
    return np.moveaxis((pixels / 255 - IMAGENET_MEAN) / IMAGENET_STD, 2, 0).astype(np.float32)


def make_imagenet(data: Path, split: str, index: int) -> Array:
    photo = load_photo(data, split, index)
    left, top = (photo.width - 224) // 2, (photo.height - 224) // 2
    return normalize(np.asarray(photo.crop((left, top, left + 224, top + 224)), np.float32))


def make_vit(data: Path, split: str, index: int) -> Array:
    pixels = np.asarray(resize(load_photo(data, split, index), 224, 224), np.float32)
    return np.asarray(np.moveaxis(pixels / 127.5 - 1, 2, 0), np.float32)


def score_top1(
    make: Callable[[Path, str, int], Array], run: Runner, data: Path, step: int = 1
) -> float:
    labels = list(read_labels(data).values())
    indices = range(0, len(labels), step)
    guesses = [run(make(data, "eval", index)[None])[0].argmax() for index in indices]
    return 100 * float(np.mean(np.equal(guesses, labels[::step])))


def make_mnist(data: Path, split: str, index: int) -> Array:
    with gzip.open(data / "models/mnist/inputs/t10k-images-idx3-ubyte.gz") as digits:
        digits.seek(16 + 784 * (index + (256 if split == "eval" else 0)))
        pixels = np.frombuffer(digits.read(784), np.uint8)
    return (pixels.reshape(1, 28, 28) / 255).astype(np.float32)


def prepare_for_ultraface(photo: Image.Image) -> Array:
    return np.asarray((to_planes(photo, 240, 320) - 127) / 128, np.float32)


def make_ultraface(data: Path, split: str, index: int) -> Array:
    return prepare_for_ultraface(load_photo(data, split, index))


def make_picodet(data: Path, split: str, index: int) -> Feed:
    pixels = np.asarray(resize(load_photo(data, split, index), 320, 320), np.float32)
    return {"image": normalize(pixels)[None], "scale_factor": np.ones((1, 2), np.float32)}


def has_like_box(rows: Array, row: Array) -> bool:
    """A row is a class, a score and two corners. Like boxes share over half of their union."""
    boxes = rows[rows[:, 0] == row[0], 2:]
    sides = np.minimum(boxes[:, 2:], row[4:]) - np.maximum(boxes[:, :2], row[2:4])
    shared = sides.clip(0).prod(1)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1) + (row[4:] - row[2:4]).prod()
    return any(shared > (areas - shared) / 2)


def score_boxes(model: str, run: Runner, data: Path) -> float:
    """Returns the percentage of float's boxes that `run` finds too, at a threshold of 0.4."""
    run_float = open_runner(data / "models" / model)
    kept = []
    for index in range(256):
        feed = make_picodet(data, "eval", index)
        expected, found = (rows[rows[:, 1] > 0.4] for rows in (run_float(feed)[0], run(feed)[0]))
        kept += [has_like_box(found, row) for row in expected]
    return 100 * float(np.mean(kept))


def make_espcn(data: Path, split: str, index: int) -> Array:
    luma = resize(load_photo(data, split, index), 224, 224).convert("L")
    return np.asarray((np.asarray(luma)[None] / 255).astype(np.float32))


def make_ppocr(data: Path, split: str, index: int) -> Array:
    """Returns a photo with a few lines of text drawn on it."""
    random = np.random.default_rng([index, split == "eval"])
    photo = resize(load_photo(data, split, index), 320, 320)
    words = ["range", "scale", "Zero", "POINT", "integer", "2048", "kernel", "sample", "of", "the"]
    for top in range(20, 280, 70):
        ImageDraw.Draw(photo).text(
            (int(random.integers(5, 80)), top + int(random.integers(20))),
            " ".join(random.choice(words, 3)),
            fill=str(random.choice(["black", "white", "yellow"])),
            font=ImageFont.load_default(int(random.integers(16, 32))),
        )
    return normalize(np.asarray(photo, np.float32)[:, :, ::-1])
