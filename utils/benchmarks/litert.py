""".tflite files of ours beside those of TensorFlow's converter, in LiteRT and TFLite Micro."""

import functools
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image

from benchmarks import audio, peer, photos, timing
from benchmarks.files import BUILD, QUANT_OPT, cached
from benchmarks.grades.detection import make_yolov8_crowd
from benchmarks.lite_runtime import Runner, list_undelegated, open_litert, open_micro
from benchmarks.markdown import Row
from benchmarks.peer import Array, Feed
from benchmarks.workloads import WORKLOADS, MakeSample

PEER_PACKAGES = ["tensorflow-cpu==2.22.1", "numpy==2.2.6"]
SAMPLES = 64


def from_photos(size: int, scale: float, shift: float = 0) -> MakeSample:
    def make(data: Path, split: str, index: int) -> Array:
        photo = photos.resize(photos.load_photo(data, split, index), size, size)
        return np.asarray(np.asarray(photo, np.float32) * scale + shift, np.float32)

    return make


@functools.cache
def find_faces(data: Path, margin: float) -> list[Image.Image]:
    """Crops the faces that UltraFace finds in its own photos, to `margin` times their width."""
    run = peer.open_runner(WORKLOADS["ultraface"].get_model(data))
    faces = []
    for path in sorted((data / "models/ultraface/inputs").glob("*.jpg")):
        photo = Image.open(path).convert("RGB")
        scores, boxes = (each[0] for each in run(photos.prepare_for_ultraface(photo)[None]))
        for index in np.argsort(-scores[:, 1])[:40:4]:
            corners = boxes[index].reshape(2, 2) * photo.size
            middle, half = corners.mean(0), margin / 2 * np.ptp(corners, axis=0).max()
            faces.append(photo.crop((*(middle - half), *(middle + half))))
    return faces


def from_faces(size: int, margin: float, scale: float, shift: float = 0) -> MakeSample:
    def make(data: Path, split: str, index: int) -> Array:
        # The two splits come from different photos.
        faces = find_faces(data, margin)
        face = faces[index + (len(faces) // 2 if split == "eval" else 0)]
        pixels = np.asarray(photos.resize(face, size, size), np.float32)
        return np.asarray(pixels * scale + shift, np.float32)

    return make


@functools.cache
def list_spectra(data: Path, split: str) -> list[Feed]:
    """Each frame has the state that the float model has reached."""
    run = open_litert(data / "models/litert/dtln_model_1.tflite")
    frames = np.lib.stride_tricks.sliding_window_view(audio.read_half(data, split), 512)[::128]
    state = np.zeros((1, 2, 128, 2), np.float32)
    feeds: list[Feed] = []
    for frame in frames[: 16 * SAMPLES]:
        spectrum = np.abs(np.fft.rfft(frame)).astype(np.float32)[None, None]
        feeds.append({"input_2": spectrum, "input_3": state})
        state = run([spectrum, state])[1]
    return feeds[::16]


@dataclass(frozen=True)
class Case:
    name: str
    make_sample: MakeSample
    # If this is None, the model is among the data's .tflite files.
    locate: Callable[[Path], Path] | None = None
    # This value of `input_shapes` fixes the dynamic extents.
    shapes: str = ""
    fits_micro: bool = False

    def get_model(self, data: Path) -> Path:
        return self.locate(data) if self.locate else data / f"models/litert/{self.name}.tflite"

    def list_feeds(self, data: Path, split: str) -> list[dict[str, Array]]:
        samples = (self.make_sample(data, split, index) for index in range(SAMPLES))
        return [each if isinstance(each, dict) else {"arr_0": each[None]} for each in samples]


def from_workload(name: str, shapes: str = "") -> Case:
    return Case(name, WORKLOADS[name].make_sample, WORKLOADS[name].get_model, shapes)


CASES = {
    case.name: case
    for case in (
        Case("vww_96_float", from_photos(96, 1 / 255), fits_micro=True),
        Case("pretrainedResnet", from_photos(32, 1), fits_micro=True),
        Case("face_detection_short_range", from_faces(128, 2.5, 1 / 127.5, -1), fits_micro=True),
        Case("face_landmark", from_faces(192, 1.5, 1 / 255)),
        Case("selfie_segmentation", from_faces(256, 2.5, 1 / 255)),
        Case("trained_lstm", lambda *where: photos.make_mnist(*where)[0]),
        Case("dtln_model_1", lambda data, split, index: list_spectra(data, split)[index]),
        from_workload("mobilenetv3", "1x3x224x224"),
        from_workload("ultraface"),
        Case(
            "yolov8-face",
            make_yolov8_crowd,
            lambda data: data / "models/yolov8-face/yolov8-lite-t.onnx",
        ),
        from_workload("minilm", "1x128,1x128,1x128"),
    )
}


def get_peer_python() -> Path:
    """TensorFlow needs an older NumPy, and cannot share a process with LiteRT."""
    folder = BUILD / "tensorflow"
    if not (folder / "complete").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *PEER_PACKAGES], check=True)
        (folder / "complete").touch()
    return folder / "bin/python"


def write_peer(floats: Path, samples: Path, path: Path) -> None:
    """If the converter fails, the file holds one blank, so that the failure is cached too."""
    script = Path(__file__).with_name("tensorflow_peer.py")
    path.write_bytes(b" ")
    command: list[str | Path] = [get_peer_python(), "-I", script, floats, samples, path]
    subprocess.run(command, capture_output=True, check=False)


def convert(case: Case, data: Path, output: Path, *passes: str) -> Path:
    fixing = [f"--configure=input_shapes={case.shapes}"] if case.shapes else []
    command: list[str | Path] = [QUANT_OPT, case.get_model(data), *fixing, *passes, "-o", output]
    subprocess.run(command, check=True, capture_output=True)
    return output


def run_all(run: Runner, feeds: list[dict[str, Array]]) -> list[Array]:
    return peer.run_feeds(lambda feed: run(list(cast("dict[str, Array]", feed).values())), feeds)


def try_to_open(path: Path) -> Runner | None:
    try:
        return open_litert(path)
    except (RuntimeError, ValueError):
        return None


def score_top1(run: Runner, data: Path) -> float:
    return photos.score_top1(photos.make_imagenet, lambda feed: run([np.asarray(feed)]), data)


def measure(case: Case, data: Path, scratch: Path) -> Row:
    calibration, unseen = (case.list_feeds(data, split) for split in ("calib", "eval"))
    stacked = {name: np.stack([feed[name] for feed in calibration]) for name in calibration[0]}
    samples = scratch / "samples.npz"
    np.savez(samples, allow_pickle=False, **stacked)
    # The peer reads neither ONNX nor f16 weights, so it gets our float file of such a model.
    floats = convert(case, data, scratch / "float.tflite")
    original = floats if case.locate else case.get_model(data)
    is_plain = original.stat().st_size > 0.9 * floats.stat().st_size
    write = functools.partial(write_peer, original if is_plain else floats, samples)
    quantize = f"--quantize-pipeline=data={samples}"
    files = {
        "ours": convert(case, data, scratch / "ours.tflite", quantize),
        "peer": cached(f"{case.name}-peer.tflite", write),
        "float": original,
    }
    runs = {name: run for name, path in files.items() if (run := try_to_open(path))}
    expected = run_all(runs["float"], unseen)
    seconds = timing.time_interleaved(
        {name: lambda feed, run=run: run(list(feed.values())) for name, run in runs.items()},
        unseen[:1],
        seconds_per_file=0.3,
    )

    def compare(describe: Callable[[str], str]) -> str:
        return " / ".join(describe(name) if name in runs else "-" for name in ("ours", "peer"))

    row = {
        "Model": case.name,
        "Worst output, dB": compare(
            lambda name: f"{peer.measure_worst_sqnr(run_all(runs[name], unseen), expected):.1f}"
        ),
        "Speed over float": compare(lambda name: f"{seconds['float'] / seconds[name]:.2f}"),
        "Size in kB": compare(lambda name: f"{files[name].stat().st_size / 1e3:.0f}"),
        "Ops outside XNNPACK": compare(lambda name: str(len(list_undelegated(files[name])))),
        "In TFLite Micro, dB": "",
        "Top-1": "",
    }
    if case.fits_micro:
        micro = convert(case, data, scratch / "micro.tflite", f"{quantize} target=litert-micro")
        sqnr = peer.measure_worst_sqnr(run_all(open_micro(micro), unseen), expected)
        row["In TFLite Micro, dB"] = f"{sqnr:.1f}"
    if case.name == "mobilenetv3":
        scores = compare(lambda name: f"{score_top1(runs[name], data):.1f}%")
        row["Top-1"] = f"{scores}, float {score_top1(runs['float'], data):.1f}%"
    return row


def measure_cases(names: list[str], data: Path, scratch: Path) -> Iterator[Row]:
    return (measure(CASES[name], data, scratch) for name in names or CASES)


def describe_lead(rows: list[Row]) -> str:
    pairs = [row["Worst output, dB"].split(" / ") for row in rows]
    leads = [float(ours) - float(theirs) for ours, theirs in pairs if theirs != "-"]
    return f"The median lead is {statistics.median(leads or [0]):.1f} dB."
