"""Times integer TOSA in IREE, beside the float model from the same exporter."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.files import QUANT_OPT, cached, get_torch_python
from benchmarks.markdown import Row
from benchmarks.timing import get_cpu_class

# IREE refuses the f64 in the encoder's float TOSA, so that model goes through linalg.
MODELS = {
    "mobilenetv2_100": ("1x3x224x224", "tosa"),
    "encoder": ("1x128x384", "linalg-on-tensors"),
}
IREE = Path(sys.executable).parent
CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]
TUNED = [
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    "--iree-llvmcpu-enable-ukernels=all",
    "--iree-llvmcpu-fail-on-large-vector=false",
]


def export(name: str, shape: str, dialect: str) -> Path:
    command = [str(get_torch_python()), "-I", str(Path(__file__).with_name("export_mlir.py"))]
    return cached(
        f"{name}-{dialect}.mlir",
        lambda path: subprocess.run([*command, name, shape, dialect, path], check=True),
    )


def compile_with_iree(model: Path, flags: list[str], binary: Path) -> None:
    subprocess.run([IREE / "iree-compile", model, *CPU, *flags, "-o", binary], check=True)


def time_with_iree(binary: Path, sample: str) -> float:
    """Runs on one thread, and with the allocator that IREE recommends."""
    options = ["--device=local-sync", "--device_allocator=caching", "--benchmark_format=json"]
    call = [f"--module={binary}", "--function=main", f"--input={sample}"]
    printed = subprocess.check_output([IREE / "iree-benchmark-module", *options, *call])
    return float(json.loads(printed)["benchmarks"][0]["real_time"])


def measure_iree(scratch: Path) -> Iterator[Row]:
    for name, (shape, dialect) in MODELS.items():
        extents = map(int, shape.split("x"))
        samples = np.random.default_rng(0).standard_normal((8, *extents), np.float32)
        np.save(scratch / "samples.npy", samples)
        integer = scratch / "integer.mlir"
        options = f"target=tosa form=tosa check=false data={scratch / 'samples.npy'}"
        command = [str(QUANT_OPT), str(export(name, shape, "tosa")), "--mlir-print-op-generic"]
        subprocess.run([*command, f"--quantize-pipeline={options}", "-o", integer], check=True)
        forms = {"Float": (export(name, shape, dialect), "f32"), "Integer": (integer, "i8")}
        files = {}
        for form, (model, kind) in forms.items():
            for label, flags in ("default", []), ("tuned", TUNED):
                binary = scratch / f"{form}-{label}.vmfb"
                compile_with_iree(model, flags, binary)
                files[f"{form}, {label} flags"] = binary, f"{shape}x{kind}=1"
        rounds = [{key: time_with_iree(*file) for key, file in files.items()} for _ in range(3)]
        seconds = {key: min(times[key] for times in rounds) for key in files}
        best = min(time for label, time in seconds.items() if label.startswith("Float"))
        ratios = {label: f"{time / best:.2f}" for label, time in seconds.items()}
        yield {"Model": name, "CPU": get_cpu_class(), **ratios}
