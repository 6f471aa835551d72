"""Time and peak memory, as medians of alternating runs."""

import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.files import QUANT_OPT
from benchmarks.workloads import Workload

SAMPLES = 250
COLUMNS = [
    "Model",
    "Forward pass",
    "quant-opt",
    "ONNX Runtime's quantizer",
    "quant-opt from saved statistics",
    f"quant-opt memory, {SAMPLES // 10} / {SAMPLES} samples",
    "ONNX Runtime memory, forward / quantizer",
]

Command = list[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def measure(command: Command, scratch: Path) -> Cost | None:
    """Of the whole process, unless it prints its own seconds. None if it fails."""
    # A child of this process would inherit its peak memory.
    usage = scratch / "usage.txt"
    start = time.perf_counter()
    result = subprocess.run(
        ["/usr/bin/time", "-f", "%M", "-o", usage, *command], capture_output=True, text=True
    )
    seconds = time.perf_counter() - start
    if result.returncode:
        if command[0] == QUANT_OPT:
            raise RuntimeError(result.stderr)
        return None
    return Cost(float(result.stdout or seconds), int(usage.read_text()) / 1024)


def make_row(workload: Workload, data: Path, scratch: Path, repeats: int) -> list[str]:
    model = workload.get_model(data)
    many = workload.get_samples(data, "calib", SAMPLES)
    few = workload.get_samples(data, "calib", SAMPLES // 10)
    output, saved = scratch / "quantized.onnx", scratch / "saved.stats"

    def ours(options: str) -> Command:
        return [QUANT_OPT, model, f"--calibrate={options}", "--quantize", "-o", output]

    peer: Command = [sys.executable, "-m", "benchmarks.peer", model, many]
    commands = {
        "forward": peer,
        "ours": ours(f"data='{many}'"),
        "peer": [*peer, "--quantize", output],
        "few": ours(f"data='{few}'"),
        "saved": ours(f"statistics.load_path='{saved}' mode=MaxPercentile"),
    }
    measure(ours(f"data='{many}' statistics.save_path='{saved}'"), scratch)
    runs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            if cost := measure(command, scratch):
                runs[name].append(cost)

    def seconds(name: str) -> float:
        return statistics.median(cost.seconds for cost in runs[name])

    def ratio(name: str, base: str) -> str:
        if not runs[name]:
            return "fails"
        return f"{seconds(name):.2f} s ({seconds(name) / seconds(base):.2f}x)"

    def memory(name: str) -> str:
        if not runs[name]:
            return "-"
        return f"{statistics.median(cost.megabytes for cost in runs[name]):.0f}"

    return [
        workload.name,
        f"{seconds('forward'):.2f} s",
        ratio("ours", "forward"),
        ratio("peer", "forward"),
        ratio("saved", "ours"),
        f"{memory('few')} / {memory('ours')} MB",
        f"{memory('forward')} / {memory('peer')} MB",
    ]
