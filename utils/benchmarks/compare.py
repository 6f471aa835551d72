"""Compares the files and the time of this quant-opt with those of another build."""

import argparse
import filecmp
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.files import QUANT_OPT
from benchmarks.markdown import Row, print_table
from benchmarks.quantizers import STEPS, TO_TOSA
from benchmarks.workloads import WORKLOADS, Workload

# TOSA needs static shapes.
TOSA_SHAPES = {
    "mnist": "1x1x28x28",
    "ultraface": "1x3x240x320",
    "ppocr": "1x3x320x320",
    "resnet18": "1x3x224x224",
}


def run(tool: Path, *arguments: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run([tool, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def run_pass_by_pass(model: Path, calibrate: str, ending: list[str], output: Path) -> None:
    module = output.with_suffix(".mlirbc")
    run(QUANT_OPT, model, calibrate, "-o", module)
    for step in STEPS:
        run(QUANT_OPT, module, step, "-o", module)
    run(QUANT_OPT, module, "--quantize", *ending, "-o", output)


def are_same(first: Path, second: Path) -> bool:
    if first.suffix == ".onnx":
        return filecmp.cmp(first, second, shallow=False)
    # The first line holds the version of the format.
    return first.read_text().split("\n", 1)[1] == second.read_text().split("\n", 1)[1]


def compare(workload: Workload, args: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    model = workload.get_model(args.data)
    cases = {"default": "", "effort=high": "effort=high"}
    if workload.name in TOSA_SHAPES:
        cases["tosa"] = f"target=tosa input_shapes={TOSA_SHAPES[workload.name]}"
    for case in filter(cases.__contains__, args.case or cases):
        calibrate = f"--calibrate=data='{workload.get_samples(args.data, 'calib')}' {cases[case]}"
        suffix, ending = (".mlir", TO_TOSA) if case == "tosa" else (".onnx", [])
        old, new, split = (scratch / f"{name}{suffix}" for name in ("old", "new", "split"))
        seconds = {old: math.inf, new: math.inf}
        for _ in range(args.runs):
            for tool, output in (args.baseline, old), (QUANT_OPT, new):
                taken = run(tool, model, calibrate, "--quantize", *ending, "-o", output)
                seconds[output] = min(seconds[output], taken)
        row = {"Model": workload.name, "Case": case}
        row["One command"] = "same" if are_same(old, new) else "DIFFERS"
        if args.split:
            run_pass_by_pass(model, calibrate, ending, split)
            row["Pass by pass"] = "same" if are_same(old, split) else "DIFFERS"
        yield row | {
            "Seconds": f"{seconds[new]:.2f}",
            "Ratio": f"{seconds[new] / seconds[old]:.3f}",
        }


def main() -> None:
    parser = argparse.ArgumentParser(prog="utils/compare", description=__doc__)
    parser.add_argument("baseline", type=Path, help="a git revision, or its quant-opt")
    parser.add_argument("models", nargs="*", help=f"of {', '.join(WORKLOADS)}")
    parser.add_argument("--data", type=Path, default=os.environ.get("QUANT_OPT_DATA"))
    parser.add_argument("--case", action="append", choices=["default", "effort=high", "tosa"])
    parser.add_argument("--runs", type=int, default=1, help="time the least of so many runs")
    parser.add_argument("--split", action="store_true", help="also run each pass as a process")
    args = parser.parse_args()
    if not args.data:
        parser.error("name the data folder with --data or QUANT_OPT_DATA; see docs/Benchmarks.md")
    if unknown := set(args.models) - set(WORKLOADS):
        parser.error(f"unknown models: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as scratch:
        rows = print_table(
            row
            for name in args.models or WORKLOADS
            for row in compare(WORKLOADS[name], args, Path(scratch))
        )
    sys.exit(any("DIFFERS" in row.values() for row in rows))


main()
