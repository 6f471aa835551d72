"""The time of each feature through the tool, the wheel's command and Python."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.files import BUILD, QUANT_OPT
from benchmarks.markdown import Row
from benchmarks.quantizers import Command
from benchmarks.speed import REPEATS
from benchmarks.workloads import Workload

# Each feature has its keys, and the file that it writes.
FEATURES: dict[str, tuple[dict[str, str], str]] = {
    "The default": ({}, "model.onnx"),
    "LiteRT": ({"target": "litert"}, "model.tflite"),
    "`activations.dynamic`": ({"activations.dynamic": "true"}, "model.onnx"),
    "`goal.sqnr=28`": ({"goal.sqnr": "28"}, "model.onnx"),
    "`effort=high`": ({"effort": "high"}, "model.onnx"),
    "A report": ({"report": "report.html"}, "model.onnx"),
}
WHEEL = "import sys; from quant_opt import _tools; sys.exit(_tools.quant_opt())"


def clock(command: Command, scratch: Path) -> float:
    variables = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    start = time.perf_counter()
    subprocess.run(command, cwd=scratch, env=variables, capture_output=True, check=True)
    return time.perf_counter() - start


def write_program(model: Path, samples: Path, keys: dict[str, str], output: str) -> str:
    config = {key: value for key, value in keys.items() if key != "report"}
    return (
        f"import quant_opt; result = quant_opt.quantize({str(model)!r}, {str(samples)!r}, {config})"
        f"; result.save({output!r})"
    ) + (f"; result.report({keys['report']!r})" if "report" in keys else "")


def time_interfaces(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    model, samples = workload.get_model(data), workload.get_samples(data, "calib")
    for feature, (keys, output) in FEATURES.items():
        options = " ".join(f"{key}={value}" for key, value in keys.items())
        arguments: Command = [
            model,
            f"--quantize-pipeline=data='{samples}' {options}",
            "-o",
            output,
        ]
        commands: dict[str, Command] = {
            "Tool": [QUANT_OPT, *arguments],
            "Wheel": [sys.executable, "-c", WHEEL, *arguments],
            "Python": [sys.executable, "-c", write_program(model, samples, keys, output)],
        }
        rounds = [[clock(each, scratch) for each in commands.values()] for _ in range(REPEATS)]
        yield {"Feature": feature} | {
            name: f"{statistics.median(times):.2f} s"
            for name, *times in zip(commands, *rounds, strict=True)
        }
