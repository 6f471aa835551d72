"""Time and peak memory, as medians of alternating runs."""

import contextlib
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.files import QUANT_OPT, QUANT_RUN
from benchmarks.markdown import Row
from benchmarks.peer import open_session, read_feeds, select
from benchmarks.quantizers import PEER_LIMITS, PEERS, Command, quant_opt
from benchmarks.workloads import Workload

REPEATS = 3
SAMPLES = 250
MAIN_COLUMN = "Ratio"
PADDED = ", padded"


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


def list_variants(workload: Workload) -> dict[str, Workload]:
    """By the name of their row. Text is timed at its full length, and then with padding."""
    if not workload.make_full_sample:
        return {workload.name: workload}
    full = replace(workload, make_sample=workload.make_full_sample)
    return {workload.name: full, workload.name + PADDED: workload}


def get_files(workload: Workload, data: Path, scratch: Path) -> tuple[Path, Path, Path]:
    workload = list_variants(workload)[workload.name]
    samples = workload.get_samples(data, "calib", SAMPLES)
    return workload.get_model(data), samples, scratch / "quantized.onnx"


def run_forward(model: Path, samples: Path) -> Command:
    return [sys.executable, "-m", "benchmarks.peer", model, samples]


def describe(cost: Cost, forward: Cost) -> str:
    return f"{cost.seconds / forward.seconds:.2f}x, {cost.megabytes:.0f} MB"


def time_default(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    """Beside ONNX Runtime's quantizer, which is the fastest peer."""
    for name, variant in list_variants(workload).items():
        files = get_files(replace(variant, make_full_sample=None), data, scratch)
        commands = {
            "forward": run_forward(*files[:2]),
            "ours": quant_opt()(*files),
            "peer": [*PEER_LIMITS, *PEERS["MinMax"](*files)],
        }
        forward, ours, peer = alternate(commands, scratch).values()
        yield {
            "Model": name,
            "Forward pass": f"{forward.seconds:.2f} s",
            "quant-opt": describe(ours, forward),
            "`quantize_static`": describe(peer, forward),
            MAIN_COLUMN: f"{ours.seconds / peer.seconds:.2f}",
        }


def describe_mean(rows: list[Row]) -> str:
    ratios = [float(row[MAIN_COLUMN]) for row in rows if PADDED not in row["Model"]]
    mean = statistics.geometric_mean(ratios)
    return f"The geometric mean of the ratios, without the padded rows, is {mean:.2f}."


def time_settings(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    """Each runs once, as some take long."""
    files = get_files(workload, data, scratch)
    forward = measure(run_forward(*files[:2]), scratch)
    row = {
        f"`{keys}`": describe(measure(quant_opt(keys)(*files), scratch), forward)
        for keys in ("repair=false", "effort=high")
    }
    row["NNCF"] = "-"
    with contextlib.suppress(subprocess.CalledProcessError):
        row["NNCF"] = describe(measure([*PEER_LIMITS, *PEERS["NNCF"](*files)], scratch), forward)
    yield row


def measure_growth(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    files = get_files(workload, data, scratch)
    settings = ["threads=2", "threads=1", f"threads=2 max_calib_data_size={SAMPLES // 10}"]
    commands = {keys: quant_opt(f"repair=false {keys}")(*files) for keys in settings}
    two, one, few = alternate(commands, scratch).values()
    yield {
        "Speed-up from a second thread": f"{one.seconds / two.seconds:.2f}x",
        "Growth of memory with ten times the samples": f"{two.megabytes / few.megabytes:.2f}x",
    }


def time_forms(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    """How much faster than float our interpreter runs the other two forms."""
    model, samples, _ = get_files(workload, data, scratch)
    names = [port.name for port in open_session(model).get_inputs()]
    feed = select(next(read_feeds(samples)), names)
    shapes = ",".join("x".join(map(str, feed[name].shape)) for name in names)
    keys = f"--quantize-pipeline=data='{samples}' max_calib_data_size=16 repair=false"
    forms = {
        "Float": "--net-cleanup",
        "Quantized form": keys,
        "Integer form": f"{keys} target=tosa form=integer input_shapes={shapes}",
    }
    runs: dict[str, Command] = {}
    for index, (name, passes) in enumerate(forms.items()):
        module = scratch / f"form{index}.mlirbc"
        measure([QUANT_OPT, model, passes, "-o", module], scratch)
        runs[name] = [QUANT_RUN, module, f"--input={samples}", "--each-sample"]
    costs = alternate(runs, scratch)
    seconds = costs.pop("Float").seconds
    yield {name: f"{seconds / cost.seconds:.2f}x" for name, cost in costs.items()}
