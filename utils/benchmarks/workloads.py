"""The real models, and how their samples are made. docs/Benchmarks.md names the sources."""

import gzip
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageDraw, ImageFont

from benchmarks.resnet import export_resnet

Array = npt.NDArray[np.float32]

BUILD = Path(os.environ.get("QUANT_OPT_BUILD", Path(__file__).parents[2] / "build"))
CACHE = BUILD / "workloads"
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)


def read_labels(data: Path) -> dict[str, int]:
    """The class of each evaluation photo, in the order of their names."""
    rows = (data / "imagenet/eval-labels.tsv").read_text().splitlines()
    return {name: int(label) for name, label in sorted(row.split("\t") for row in rows)}


def load_photo(data: Path, split: str, index: int) -> Image.Image:
    folder = data / "imagenet" / split
    return Image.open(folder / sorted(os.listdir(folder))[index]).convert("RGB")


def resize(photo: Image.Image, height: int, width: int) -> Image.Image:
    return photo.resize((width, height), Image.Resampling.BILINEAR)


def normalize(pixels: Array) -> Array:
    return np.moveaxis((pixels / 255 - IMAGENET_MEAN) / IMAGENET_STD, 2, 0).astype(np.float32)


def make_imagenet(data: Path, split: str, index: int) -> Array:
    photo = load_photo(data, split, index)
    left, top = (photo.width - 224) // 2, (photo.height - 224) // 2
    return normalize(np.asarray(photo.crop((left, top, left + 224, top + 224)), np.float32))


def make_mnist(data: Path, split: str, index: int) -> Array:
    with gzip.open(data / "models/mnist/inputs/t10k-images-idx3-ubyte.gz") as digits:
        digits.seek(16 + 784 * (index + (256 if split == "eval" else 0)))
        pixels = np.frombuffer(digits.read(784), np.uint8)
    return (pixels.reshape(1, 28, 28) / 255).astype(np.float32)


def make_ultraface(data: Path, split: str, index: int) -> Array:
    pixels = np.asarray(resize(load_photo(data, split, index), 240, 320), np.float32)
    return np.asarray(np.moveaxis((pixels - 127) / 128, 2, 0), np.float32)


def make_espcn(data: Path, split: str, index: int) -> Array:
    luma = resize(load_photo(data, split, index), 224, 224).convert("L")
    return (np.asarray(luma)[None] / 255).astype(np.float32)


def make_ppocr(data: Path, split: str, index: int) -> Array:
    """A photo with a few lines of text drawn on it."""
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


@dataclass(frozen=True)
class Workload:
    name: str
    # A file in the data folder, or a Hugging Face repository.
    source: str
    make_sample: Callable[[Path, str, int], Array]

    @property
    def is_imagenet(self) -> bool:
        return self.make_sample is make_imagenet

    def get_model(self, data: Path) -> Path:
        if self.source.endswith(".onnx"):
            return data / "models" / self.source
        return cached(f"{self.name}.onnx", lambda path: export_resnet(self.source, path))

    def get_samples(self, data: Path, split: str, count: int) -> Path:
        """A .npy file of the first samples of "calib" or "eval", which do not overlap."""

        def write(path: Path) -> None:
            np.save(path, np.stack([self.make_sample(data, split, i) for i in range(count)]))

        return cached(f"{self.make_sample.__name__}-{split}-{count}.npy", write)


def cached(name: str, write: Callable[[Path], None]) -> Path:
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_stem(path.stem + "-partial")
        write(partial)
        partial.rename(path)
    return path


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("mnist", "mnist/model.onnx", make_mnist),
        Workload("ultraface", "ultraface/version-RFB-320.onnx", make_ultraface),
        Workload("espcn", "espcn-superres/super_resolution.onnx", make_espcn),
        Workload("ppocr", "ppocr/ch_PP-OCRv3_det_infer.onnx", make_ppocr),
        Workload("resnet18", "timm/resnet18.a1_in1k", make_imagenet),
        Workload("resnet50", "timm/resnet50.a1_in1k", make_imagenet),
    )
}
