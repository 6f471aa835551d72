"""Fits a target's prices to the times that ONNX Runtime takes on this machine."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import timing
from benchmarks.networks import FAMILIES, Network
from benchmarks.peer import Array
from benchmarks.quantizers import quant_opt

NETWORKS_PER_FAMILY = 24
SWEEPS = 3
SECONDS_PER_FILE = 0.04
RATIO_WEIGHT = 2
# The time of a call from Python, which is no part of any op.
CALL = "call"

# The ops that do one kind of work alone. It comes with other work, so only a profile parts it.
PROFILED = {
    "reorder": ["ReorderInput", "ReorderOutput"],
    "transpose": ["Transpose"],
    "quantize": ["QuantizeLinear"],
    "dequantize": ["DequantizeLinear"],
    "float_pool": ["MaxPool", "AveragePool"],
    "softmax": ["Softmax"],
}
# The profiler adds a few to each op.
LEAST_MICROSECONDS = 60

Work = dict[str, float]
Row = tuple[Work, float]


@dataclass
class Pair:
    """One network, quantized and in float."""

    files: tuple[Path, Path]
    feed: dict[str, Array]
    work: list[Work]
    nanoseconds: tuple[float, ...] = (np.inf, np.inf)

    def measure(self) -> None:
        runs = {path.name: timing.open_onnx_runtime(path) for path in self.files}
        times = timing.time_interleaved(runs, [self.feed], SECONDS_PER_FILE).values()
        self.nanoseconds = tuple(map(min, self.nanoseconds, (time * 1e9 for time in times)))

    def profile(self) -> Iterator[Row]:
        for path, work in zip(self.files, self.work, strict=True):
            times = timing.profile(path, self.feed, repeats=4)
            for kind, ops in PROFILED.items():
                microseconds = sum(times[op] for op in ops)
                if microseconds >= LEAST_MICROSECONDS and kind in work:
                    yield {kind: work[kind]}, microseconds * 1e3


def make_pair(seed: int, scratch: Path) -> Pair:
    net = Network(seed)
    FAMILIES[seed % len(FAMILIES)](net)
    model, samples, output = (scratch / f"{seed}{end}" for end in (".onnx", ".npz", "-q.onnx"))
    net.save(model)
    feed = {"input": net.random.standard_normal(net.shape, np.float32)}
    np.savez(samples, input=feed["input"])
    dynamic = any(node.op_type == "MatMul" for node in net.nodes) and net.pick(True, False)
    command = quant_opt(f"check=false activations.dynamic={dynamic}")(model, samples, output)
    text = subprocess.run([*command, "--print-costs"], check=True, capture_output=True, text=True)
    totals = (re.findall(r"(\w+)=(\d+)", line) for line in text.stdout.splitlines()[-2:])
    work = [{CALL: 1.0} | {kind: float(amount) for kind, amount in total} for total in totals]
    return Pair((output, model), feed, work)


def measure_all(scratch: Path) -> tuple[list[Row], list[Row]]:
    """The rows of whole files, in pairs, and those of single kinds of op."""
    pairs = [make_pair(seed, scratch) for seed in range(NETWORKS_PER_FAMILY * len(FAMILIES))]
    # A shared machine has slow spells that outlast any one measurement.
    for pair in pairs * SWEEPS:
        pair.measure()
    whole = [row for pair in pairs for row in zip(pair.work, pair.nanoseconds, strict=True)]
    return whole, [row for pair in pairs for row in pair.profile()]


def solve(whole: Array, parts: Array) -> Array:
    """The prices, none negative, that bring each row's sum nearest to 1.

    The two files of a network ran in turns, so their ratio is surer than either time.
    """
    ratios = RATIO_WEIGHT * (whole[::2] - whole[1::2])
    rows = np.concatenate([whole, parts, ratios])
    wanted = np.concatenate([np.ones(len(whole) + len(parts)), np.zeros(len(ratios))])
    prices = np.zeros(rows.shape[1])
    for _ in range(5000):
        for kind, column in enumerate(rows.T):
            step = column @ (wanted - rows @ prices) / (column @ column)
            prices[kind] = max(prices[kind] + step, 0)
    return prices


def fit_costs(scratch: Path) -> str:
    """The lines for `costs` in a target file."""
    tables = measure_all(scratch)
    kinds = sorted({kind for work, _ in tables[0] for kind in work})
    shares, parts = (
        np.array([[work.get(kind, 0) / time for kind in kinds] for work, time in rows])
        for rows in tables
    )
    prices = solve(shares, parts)
    ours, floats = (shares @ prices).reshape(-1, 2).T
    median, worst = np.quantile(np.abs(floats / ours - 1), [0.5, 0.9])
    lines = [
        f"  # The speed over float is off by {median:.0%} in the median, and {worst:.0%} or less"
        " nine times in ten.",
        f"  {timing.get_cpu_class()}:",
        "    measured: true",
    ]
    lines += [f"    {k}: {price:.3g}" for k, price in zip(kinds, prices, strict=True) if k != CALL]
    return "\n".join(lines)
