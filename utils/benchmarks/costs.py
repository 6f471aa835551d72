"""Fits a target's prices to the times that ONNX Runtime takes on this machine."""

import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import timing
from benchmarks.networks import FAMILIES, Network
from benchmarks.peer import Array
from benchmarks.quantizers import quant_opt

NETWORKS_PER_FAMILY = 30
SWEEPS = 4
SECONDS_PER_FILE = 0.01
RATIO_WEIGHT = 2
# A row that is further off than this has less and less say.
TYPICAL_ERROR = 0.15
# The accuracy of these files does not matter, and nothing may change their plans.
QUICK = "check=false repair=false mode=Max refine.rounding=false refine.weight_scales=false"
LAYERS = ("Conv", "ConvTranspose", "MatMul", "LSTM", "GRU")

# The ops that do one kind of work alone. It comes with other work, so only a profile parts it.
PROFILED = {
    "reorder": ["ReorderInput", "ReorderOutput"],
    "transpose": ["Transpose"],
    "quantize": ["QuantizeLinear"],
    "dequantize": ["DequantizeLinear"],
    "softmax": ["Softmax"],
    "silu": ["QuickGelu"],
    "table": ["QLinearSigmoid", "QLinearLeakyRelu"],
}
# The profiler adds a few to each op.
LEAST_MICROSECONDS = 80

Work = dict[str, float]
Row = tuple[Work, float]


@dataclass
class Case:
    """The files of one network, of which the first is in float."""

    files: list[Path]
    feed: dict[str, Array]
    work: list[Work]
    nanoseconds: Array

    def measure(self) -> None:
        seconds = timing.time_files(self.files, self.feed, SECONDS_PER_FILE)
        self.nanoseconds = np.minimum(self.nanoseconds, np.array(seconds) * 1e9)

    def profile(self) -> Iterator[Row]:
        for path, work in zip(self.files[:2], self.work, strict=False):
            times = timing.profile(path, self.feed, repeats=4)
            for kind, ops in PROFILED.items():
                microseconds = sum(times[op] for op in ops)
                if microseconds >= LEAST_MICROSECONDS and kind in work:
                    yield {kind: work[kind]}, microseconds * 1e3


def list_plans(net: Network) -> Iterator[dict[str, Any]]:
    """The configurations put all layers on integers, or some, or round in each run."""
    yield {}
    layers = [node.name for node in net.nodes if node.op_type in LAYERS]
    share = net.pick(0.3, 0.6)
    floats = [name for name in layers if net.random.random() < share]
    yield {"layer_overrides": {name: {"weight_only": True} for name in floats}}
    if any(node.op_type == "MatMul" for node in net.nodes):
        yield {"activations": {"dynamic": True}}
        blocks = {"level": "block", "block_size": int(net.pick(32, 32, 64, 128))}
        yield {"activations": {"dynamic": True}, "weights": blocks}


def make_case(seed: int, scratch: Path) -> Case:
    net = Network(seed)
    FAMILIES[seed % len(FAMILIES)](net)
    model, samples, config = (scratch / f"{seed}{end}" for end in (".onnx", ".npz", ".json"))
    net.save(model)
    feed = {"input": net.random.standard_normal(net.shape, np.float32)}
    np.savez(samples, input=feed["input"])
    files, work = [model], [Work()]
    for plan in list_plans(net):
        config.write_text(json.dumps(plan))
        files.append(scratch / f"{seed}-{len(files)}.onnx")
        options = f"config='{config}' cpu={timing.get_cpu_class()} {QUICK}"
        command = [*quant_opt(options)(model, samples, files[-1]), "--print-costs"]
        text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        ours, work[0] = (
            {kind: float(amount) for kind, amount in re.findall(r"(\w+)=(\d+)", line)}
            for line in text.splitlines()[-2:]
        )
        work.append(ours)
    return Case(files, feed, work, np.full(len(files), np.inf))


def solve_nonnegative(rows: Array, wanted: Array, prices: Array) -> None:
    """Improves `prices` towards the least squares, one at a time."""
    products, sums = rows.T @ rows, rows.T @ wanted
    for _ in range(400):
        for kind, row in enumerate(products):
            prices[kind] = max(prices[kind] + (sums[kind] - row @ prices) / row[kind], 0)


def solve(shares: Array, pairs: Array) -> Array:
    """The prices that bring the sum of each row nearest to 1, by the logarithm.

    Each of `pairs` names two rows whose files ran in turns, so that their ratio is surer than
    either time.
    """
    prices = np.zeros(shares.shape[1])
    solve_nonnegative(shares, np.ones(len(shares)), prices)

    def add_ratios(values: Array) -> Array:
        return np.concatenate([values, RATIO_WEIGHT * (values[pairs[:, 0]] - values[pairs[:, 1]])])

    for _ in range(20):
        sums = np.maximum(shares @ prices, 0.1)
        slopes, errors = add_ratios(shares / sums[:, None]), add_ratios(np.log(sums))
        weights = (1 + (errors / TYPICAL_ERROR) ** 2) ** -0.25
        solve_nonnegative(slopes * weights[:, None], (slopes @ prices - errors) * weights, prices)
    return prices


def describe_fit(cases: list[Case], parts: list[Row]) -> str:
    """The lines for `costs` in a target file."""
    rows: list[Row] = []
    pairs: list[tuple[int, int]] = []
    for case in cases:
        pairs += [(len(rows), len(rows) + index) for index in range(1, len(case.files))]
        rows += zip(case.work, case.nanoseconds, strict=True)
    kinds = sorted({kind for work, _ in rows for kind in work})
    shares = np.array([[work.get(kind, 0) / time for kind in kinds] for work, time in rows + parts])
    prices = solve(shares, np.array(pairs))
    floats, ours = (shares @ prices)[np.array(pairs).T]
    median, worst = np.quantile(np.abs(floats / ours - 1), [0.5, 0.9])
    lines = [
        f"  # The speed over float is off by {median:.0%} in the median, and {worst:.0%} or less"
        " nine times in ten.",
        f"  {timing.get_cpu_class()}:",
        "    measured: true",
    ]
    return "\n".join(lines + [f"    {k}: {p:.3g}" for k, p in zip(kinds, prices, strict=True)])


def fit_costs(scratch: Path) -> str:
    cases = [make_case(seed, scratch) for seed in range(NETWORKS_PER_FAMILY * len(FAMILIES))]
    # A shared machine has slow spells that outlast any one measurement.
    for case in cases * SWEEPS:
        case.measure()
    return describe_fit(cases, [row for case in cases for row in case.profile()])
