"""Time and peak memory, as medians of alternating runs."""

import contextlib
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.files import QUANT_OPT
from benchmarks.markdown import Row
from benchmarks.quantizers import PEER_LIMITS, PEERS, Command, quant_opt
from benchmarks.workloads import Workload

REPEATS = 3


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def measure(command: Command, scratch: Path) -> Cost:
    """Of the whole process, unless it is a peer's, which prints its own seconds."""
    # A child of this process would inherit its peak memory.
    usage = scratch / "usage.txt"
    start = time.perf_counter()
    timed: Command = ["/usr/bin/time", "-f", "%M", "-o", usage, *command]
    printed = subprocess.run(timed, capture_output=True, text=True, check=True).stdout
    seconds = time.perf_counter() - start
    if Path(command[0]).parent != QUANT_OPT.parent:
        seconds = float(printed.split()[-1])
    return Cost(seconds, int(usage.read_text()) / 1024)


def alternate(commands: dict[str, Command], scratch: Path) -> dict[str, Cost]:
    rounds = [[measure(command, scratch) for command in commands.values()] for _ in range(REPEATS)]
    return {
        name: Cost(
            statistics.median(cost.seconds for cost in costs),
            statistics.median(cost.megabytes for cost in costs),
        )
        for name, *costs in zip(commands, *rounds, strict=True)
    }


def measure_row(workload: Workload, data: Path, scratch: Path) -> Row:
    count = 64 if workload.name == "vit" else 250
    model, output = workload.get_model(data), scratch / "quantized.onnx"
    files = model, workload.get_samples(data, "calib", count), output
    costs = alternate(
        {
            "forward": [sys.executable, "-m", "benchmarks.peer", *files[:2]],
            "ours": quant_opt()(*files),
            "few": quant_opt(f"max_calib_data_size={count // 10}")(*files),
            "one": quant_opt("threads=1")(*files),
        },
        scratch,
    )
    # These take long, and are far from a tie.
    for name in ("MinMax", "NNCF"):
        with contextlib.suppress(subprocess.CalledProcessError):
            costs[name] = measure([*PEER_LIMITS, *PEERS[name](*files)], scratch)

    def describe(name: str) -> str:
        if not (cost := costs.get(name)):
            return "-"
        return f"{cost.seconds / costs['forward'].seconds:.2f}x, {cost.megabytes:.0f} MB"

    return {
        "Forward pass": f"{costs['forward'].seconds:.2f} s",
        "quant-opt": describe("ours"),
        "ONNX Runtime": describe("MinMax"),
        "NNCF": describe("NNCF"),
        "Memory, all over a tenth": f"{costs['ours'].megabytes / costs['few'].megabytes:.2f}x",
        "Two threads over one": f"{costs['one'].seconds / costs['ours'].seconds:.2f}x",
    }


def compare_with_peers(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    if not workload.make_full_sample:
        yield measure_row(workload, data, scratch)
        return
    yield measure_row(replace(workload, make_sample=workload.make_full_sample), data, scratch)
    yield {"Model": f"{workload.name}, padded", **measure_row(workload, data, scratch)}
