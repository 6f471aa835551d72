"""The counted work, against the graph that ONNX Runtime runs, and the fit of the prices.

Nothing is timed.
"""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from benchmarks import costs, timing
from harness import Graph, opt

SHAPE = (1, 32, 12, 12)
FLAGS = Path("/proc/cpuinfo").read_text()
# This class of CPU has blocks of channels as wide as ONNX Runtime uses on this machine.
CPU = "vnni" if "avx512f" in FLAGS else "avx2" if "avx2" in FLAGS else "arm"


def count_moved(path, feeds):
    """Returns the elements that the runtime reorders, and the bytes that it transposes."""
    session = timing.open_one_thread(path, Path("profile"))
    session.run(None, feeds)
    moved = costs.Work()
    for event in json.loads(Path(session.end_profiling()).read_text()):
        op = event["args"].get("op_name", "")
        if op.startswith("Reorder") or op == "Transpose":
            # A blocked tensor may have more channels than the plain one.
            side = "output" if op == "ReorderOutput" else "input"
            ((kind, shape),) = event["args"][f"{side}_type_shape"][0].items()
            width = 4 if op == "Transpose" and kind == "float" else 1
            moved["transpose" if op == "Transpose" else "reorder"] += np.prod(shape) * width
    return moved


def print_costs(g, model, config):
    Path("config.json").write_text(json.dumps(config))
    calibrate = f"--calibrate=config=config.json data={g.samples(4)} cpu={CPU} {costs.QUICK}"
    opt(model, calibrate, "--quantize", "--print-costs=output=costs.txt", "-o", "quantized.onnx")
    return [costs.parse_work(line) for line in Path("costs.txt").read_text().splitlines()[-2:]]


def scale(g, x):
    return g.Resize(x, "", np.float32([1, 1, 2, 2]), mode="linear")


def normalize_channels(g, x):
    x = g.LayerNormalization(g.Transpose(x, perm=[0, 2, 3, 1]), g.normal(32))
    return g.Transpose(x, perm=[0, 3, 1, 2])


BETWEEN = {
    "nothing": lambda g, x: x,
    "silu": lambda g, x: g.Mul(x, g.Sigmoid(x)),
    "hard swish": lambda g, x: g.HardSwish(x),
    "prelu": lambda g, x: g.PRelu(x, g.normal(32, 1, 1)),
    "residual": lambda g, x: g.Relu(g.Add(g.conv(x, 32, 32, "inner"), x)),
    "shortcut from the input": lambda g, x: g.Add(x, "x"),
    "difference": lambda g, x: g.Sub(g.conv(x, 32, 32, "inner"), x),
    "join": lambda g, x: g.Concat(g.conv(x, 32, 16, "inner"), g.conv(x, 32, 16), axis=1),
    "uneven join": lambda g, x: g.Concat(g.conv(x, 32, 12, "inner"), g.conv(x, 32, 20), axis=1),
    "few channels": lambda g, x: g.conv(g.Relu(g.conv(x, 32, 3, "inner")), 3, 32, "next"),
    "odd channels": lambda g, x: g.conv(g.Relu(g.conv(x, 32, 18, "inner")), 18, 32, "next"),
    "resize": scale,
    "norm": normalize_channels,
}


@pytest.mark.parametrize("in_float", [[], ["first"], ["inner", "next", "last"]], ids=str)
@pytest.mark.parametrize("between", BETWEEN)
def test_layouts_are_those_of_the_runtime(between, in_float):
    g = Graph()
    x = BETWEEN[between](g, g.conv(g.input(*SHAPE), 32, 32, "first"))
    model = g.save(g.conv(x, 32, 32, "last"))
    names = {node.name for node in g.nodes} & set(in_float)
    counted = print_costs(g, model, {"layer_overrides": {n: {"weight_only": True} for n in names}})
    for work, path in zip(counted, (Path("quantized.onnx"), model), strict=True):
        moved = count_moved(path, g.feeds)
        assert (work["reorder"], work["transpose"]) == (moved["reorder"], moved["transpose"]), path


def test_fit_finds_known_prices_despite_slow_spells():
    random = np.random.default_rng(0)
    prices = {"copy": 0.02, "node": 400, "row": 6}
    cases = []
    for index in range(60):
        files = []
        for _ in range(2):
            work = costs.Work({k: int(random.exponential(1e5) / p) for k, p in prices.items()})
            time = sum(amount * prices[kind] for kind, amount in work.items())
            files.append(costs.File(Path(), {"total": work}, time * (1 if index % 10 else 2)))
        cases.append(costs.Case(files, {}))
    fitted = dict(re.findall(r"^    (\w+): ([\d.]+)", costs.describe_fit(cases), re.MULTILINE))
    assert {kind: float(price) for kind, price in fitted.items()} == pytest.approx(prices, rel=0.05)
