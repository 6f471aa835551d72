"""The time of each feature through the tool, the wheel's command, Python and a C++ host."""

import functools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.files import BUILD, QUANT_OPT
from benchmarks.markdown import Row
from benchmarks.peer import open_session, read_feeds, select
from benchmarks.quantizers import Command
from benchmarks.speed import REPEATS
from benchmarks.workloads import Workload

# Each feature has its keys, and the file that it writes.
FEATURES: dict[str, tuple[dict[str, str], str]] = {
    "The default": ({}, "model.onnx"),
    "LiteRT": ({"target": "litert"}, "model.tflite"),
    "TOSA": ({"target": "tosa"}, "model.tosa"),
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


def spell_shapes(model: Path, samples: Path) -> str:
    names = [port.name for port in open_session(model).get_inputs()]
    arrays = select(next(read_feeds(samples)), names).values()
    return ",".join("x".join(map(str, array.shape)) for array in arrays)


@functools.cache
def build_host(scratch: Path) -> Path:
    """Builds the example of a host, which takes no keys."""
    source = Path(__file__).parents[2] / "docs/examples/host"
    prefix, folder = scratch / "prefix", scratch / "host"
    options = ["-DCMAKE_BUILD_TYPE=Release", f"-DCMAKE_PREFIX_PATH={prefix}"]
    clock(["cmake", "--install", BUILD, "--prefix", prefix], scratch)
    clock(["cmake", "-GNinja", "-S", source, "-B", folder, *options], scratch)
    clock(["cmake", "--build", folder], scratch)
    return folder / "host"


def time_interfaces(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    model, samples = workload.get_model(data), workload.get_samples(data, "calib")
    for feature, (keys, output) in FEATURES.items():
        if output.endswith(".tosa"):
            keys = keys | {"input_shapes": spell_shapes(model, samples)}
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
        if not keys:
            commands["C++ host"] = [build_host(scratch), model, samples, output]
        rounds = [[clock(each, scratch) for each in commands.values()] for _ in range(REPEATS)]
        cells = {
            name: f"{statistics.median(times):.2f} s"
            for name, *times in zip(commands, *rounds, strict=True)
        }
        yield {"Feature": feature} | cells | {"C++ host": cells.get("C++ host", "")}
