"""Fits a target's prices to the times that ONNX Runtime or LiteRT takes on this machine."""

import json
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import timing
from benchmarks.files import QUANT_OPT
from benchmarks.networks import FAMILIES, Network
from benchmarks.peer import Array
from benchmarks.quantizers import quant_opt

NETWORKS_PER_FAMILY = 30
SWEEPS = 4
SECONDS_PER_FILE = 0.005
RATIO_WEIGHT = 2
# The fit gives less weight to a measurement whose relative error is larger than this.
TYPICAL_ERROR = 0.15
# The accuracy of these files does not matter, and nothing may change their plans.
QUICK = "check=false repair=false mode=Max refine.rounding=false refine.weight_scales=false"
LAYERS = ("Conv", "ConvTranspose", "MatMul", "LSTM", "GRU")

# Many kinds of work occur together, so only a profile separates them. Each entry has our ops and a
# pattern for the runtime's ops that do their work. The changes of layout count as transposes.
PROFILED = {
    "conv conv_transpose matmul recurrent": ".*(Conv|Gemm|MatMul|LSTM|GRU).*|DynamicQuantizeLinear",
    "quantize": "QuantizeLinear",
    "dequantize": "DequantizeLinear",
    "transpose": "Transpose|Reorder.*",
    "add mul sub": "(QLinear)?(Add|Mul|Sub)",
    "concat slice pad": "(QLinear)?Concat|Slice|Split|Pad",
    "max_pool avg_pool": "(Nhwc|QLinear)?(MaxPool|AveragePool)",
    "global_avg_pool reduce": ".*GlobalAveragePool|Reduce.*",
    "sigmoid tanh leaky_relu": "(QLinear)?(Sigmoid|Tanh|LeakyRelu)",
    "silu": "QuickGelu",
    "gelu": ".*(?<!Quick)Gelu",
    "softmax": "Softmax",
    "layer_norm": ".*LayerNormalization",
    "resize": "Resize|Upsample",
}
# The profiler counts whole microseconds, and adds some to each op.
LEAST_MICROSECONDS = 8
PROFILED_OP = "profiled_op"

Work = Counter[str]
Row = tuple[Work, float]


@dataclass
class File:
    path: Path
    # This holds the work of each kind of op, or only a total for the float file.
    work: dict[str, Work]
    nanoseconds: float = np.inf
    # This holds each node's shortest time in microseconds, by its op type and its name.
    nodes: dict[tuple[str, str], int] = field(default_factory=dict)

    def list_parts(self) -> Iterator[Row]:
        for ours, theirs in PROFILED.items():
            work = sum((self.work.get(op, Work()) for op in ours.split()), Work())
            times = [time for (op, _), time in self.nodes.items() if re.fullmatch(theirs, op)]
            del work["node"], work["call"]
            if work and times and np.mean(times) >= LEAST_MICROSECONDS:
                yield work + Work({PROFILED_OP: len(times)}), (sum(times) + len(times) / 2) * 1e3


@dataclass
class Case:
    """The files of one network, of which the first is in float."""

    files: list[File]
    feed: dict[str, Array]

    def measure(self) -> None:
        times = timing.time_files((file.path for file in self.files), self.feed, SECONDS_PER_FILE)
        for file, seconds in zip(self.files, times, strict=True):
            file.nanoseconds = min(file.nanoseconds, seconds * 1e9)

    def profile(self) -> None:
        for file in self.files[1:]:
            for node, time in timing.profile_nodes(file.path, self.feed, repeats=5).items():
                file.nodes[node] = min(file.nodes.get(node, time), time)


def parse_work(line: str) -> Work:
    return Work({kind: int(amount) for kind, amount in re.findall(r"(\w+)=(\d+)", line)})


def parse_ops(text: str) -> dict[str, Work]:
    """Returns the work of each kind of op, from the output of `--print-costs`."""
    ops: dict[str, Work] = defaultdict(Work)
    for op, amounts in re.findall(r"\((\w+)\): (.*)", text):
        for kind, amount in parse_work(amounts).items():
            ops["transpose" if kind in ("reorder", "transpose") else op][kind] += amount
    return ops


def list_plans(net: Network) -> Iterator[dict[str, Any]]:
    """Yields configurations with all layers on integers, with some, and with dynamic scales."""
    yield {}
    layers = [node.name for node in net.nodes if node.op_type in LAYERS]
    share = net.pick(0.3, 0.6)
    floats = [name for name in layers if net.random.random() < share]
    yield {"layer_overrides": {name: {"weight_only": True} for name in floats}}
    if any(node.op_type == "MatMul" for node in net.nodes):
        yield {"activations": {"dynamic": True}}
        blocks = {"level": "block", "block_size": int(net.pick(32, 32, 64, 128))}
        yield {"activations": {"dynamic": True}, "weights": blocks}


def make_case(seed: int, scratch: Path, target: str) -> Case:
    net = Network(seed)
    FAMILIES[seed % len(FAMILIES)](net)
    model, samples, config = (scratch / f"{seed}{end}" for end in (".onnx", ".npz", ".json"))
    net.save(model)
    feed = {"input": net.random.standard_normal(net.shape, np.float32)}
    np.savez(samples, input=feed["input"])
    files = [File(model, {})]
    keys = f"target={target} cpu={timing.get_cpu_class()}"
    if target == "litert":
        keys += f" channels_last input_shapes={'x'.join(map(str, net.shape))}"
        files[0].path = model.with_suffix(".tflite")
        subprocess.run([QUANT_OPT, model, f"--configure={keys}", "-o", files[0].path], check=True)
    for plan in list_plans(net):
        if target == "litert" and "weights" in plan:
            continue
        config.write_text(json.dumps(plan))
        output = scratch / f"{seed}-{len(files)}{files[0].path.suffix}"
        options = f"config='{config}' {keys} {QUICK}"
        command = [*quant_opt(options)(model, samples, output), "--print-costs"]
        text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        files[0].work = {"total": parse_work(text.splitlines()[-1])}
        files.append(File(output, parse_ops(text)))
    return Case(files, feed)


def solve_nonnegative(rows: Array, wanted: Array, prices: Array) -> None:
    """Moves `prices` towards the nonnegative least squares, by coordinate descent."""
    products, sums = rows.T @ rows, rows.T @ wanted
    for _ in range(400):
        for kind, row in enumerate(products):
            prices[kind] = max(prices[kind] + (sums[kind] - row @ prices) / row[kind], 0)


def solve(shares: Array, pairs: Array) -> Array:
    """Returns the prices that bring the sum of each row nearest to 1, on a log scale.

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


def describe_fit(cases: list[Case]) -> str:
    """Returns the lines for `costs` in a target file."""
    rows: list[Row] = []
    pairs: list[tuple[int, int]] = []
    for case in cases:
        pairs += [(len(rows), len(rows) + index) for index in range(1, len(case.files))]
        rows += [(sum(file.work.values(), Work()), file.nanoseconds) for file in case.files]
    rows += [part for case in cases for file in case.files for part in file.list_parts()]
    kinds = sorted({kind for work, _ in rows for kind in work})
    shares = np.array([[work[kind] / time for kind in kinds] for work, time in rows])
    prices = solve(shares, np.array(pairs))
    floats, ours = (shares @ prices)[np.array(pairs).T]
    median, worst = np.quantile(np.abs(floats / ours - 1), [0.5, 0.9])
    lines = [
        f"  # The speed over float is off by {median:.0%} in the median, and {worst:.0%} or less"
        " nine times in ten.",
        f"  {timing.get_cpu_class()}:",
        "    measured: true",
    ]
    for kind, price in zip(kinds, prices, strict=True):
        if kind != PROFILED_OP:
            lines.append(f"    {kind}: {float(f'{price:.3g}'):g}")
    return "\n".join(lines)


def fit_costs(scratch: Path, target: str) -> str:
    seeds = range(NETWORKS_PER_FAMILY * len(FAMILIES))
    cases = [make_case(seed, scratch, target) for seed in seeds]
    # A shared machine has slow spells that outlast any one measurement.
    for case in cases * SWEEPS:
        case.measure()
        # XNNPACK shows the whole graph as one op.
        if target != "litert":
            case.profile()
    return describe_fit(cases)
