"""The error of each tool's file, run by ONNX Runtime on samples that it has not seen."""

import contextlib
import itertools
import json
import math
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from benchmarks import peer
from benchmarks.markdown import Row
from benchmarks.peer import HEAVY_OPS
from benchmarks.quantizers import run_ours, run_peer
from benchmarks.workloads import Workload

ABLATIONS = {
    "Headroom": "mode=Max",
    "Equalization": "cross_layer=false",
    "Weight scales": "refine.weight_scales=false",
    "Filter rounding": "refine.rounding=false",
    "Bias correction": "refine.bias=false",
    "Flat tails": "refine.flat_tails=false",
    "Saturation guard": "saturation_guard=false",
}


def walk(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from walk(attribute.g)


def count_quantized(model: Path) -> str:
    """Returns the share of convolutions and matmuls that read two quantized operands."""
    nodes = list(walk(onnx.load(model).graph))
    quantized = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    heavy = [quantized >= set(node.input[:2]) for node in nodes if node.op_type in HEAVY_OPS]
    heavy += [True for node in nodes if node.op_type == "MatMulInteger"]
    return f"{statistics.fmean(heavy):.0%}"


class Scorer:
    def __init__(self, workload: Workload, data: Path, count: int | None = None) -> None:
        self.workload, self.data = workload, data
        self.samples = workload.get_samples(data, "eval", count)
        self.reference = peer.run_samples(workload.get_model(data), self.samples)
        nodes = walk(onnx.load(workload.get_model(data)).graph)
        self.chooses_boxes = any(node.op_type == "NonMaxSuppression" for node in nodes)

    def get_sqnr(self, model: Path, *, fused: bool = False) -> float:
        """Returns NaN for a detector, whose chosen boxes cannot be compared row by row."""
        if self.chooses_boxes:
            return math.nan
        outputs = peer.run_samples(model, self.samples, fused=fused)
        return peer.measure_worst_sqnr(outputs, self.reference)

    def describe_best(self, *models: Path | None) -> str:
        results = []
        for model in filter(None, models):
            # A peer's file may not load.
            with contextlib.suppress(errors.InvalidGraph, errors.Fail, errors.NotImplemented):
                results.append((self.get_sqnr(model), model))
        if not results:
            return "-"
        sqnr, best = max(results)
        return f"{sqnr:.1f} ({count_quantized(best)})"


def compare_with_peers(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    scorer = Scorer(workload, data)
    output = scratch / "quantized.onnx"

    steps = workload.adaround_steps

    def best_of(*names: str) -> str:
        return scorer.describe_best(*(run_peer(workload, data, name) for name in names))

    def ours(keys: str) -> str:
        return scorer.describe_best(run_ours(workload, data, output, f"goal.speed=false {keys}"))

    yield {
        "quant-opt": ours(""),
        "`effort=high`": ours("effort=high"),
        "ONNX Runtime": best_of("MinMax", "Percentile", "Entropy"),
        "NNCF": best_of("NNCF", "NNCF-full"),
        "with accuracy control": best_of("NNCF-control"),
        "AIMET": best_of("AIMET"),
        "with AdaRound": best_of(f"AdaRound-{steps}") if steps else "-",
    }


def describe_score(workload: Workload, data: Path, model: Path | None) -> str:
    assert workload.task
    return workload.task.pattern.format(workload.score(model, data)) if model else "-"


def describe_float_score(workload: Workload, data: Path) -> str:
    assert workload.task
    return workload.task.pattern.format(workload.get_float_score(data))


def score_task(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    if workload.task:
        ours = run_ours(workload, data, scratch / "quantized.onnx")
        yield {
            "Float": describe_float_score(workload, data),
            "quant-opt": describe_score(workload, data, ours),
        }


def score_low_bits(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    """A transformer gets blocks. Other models get W4A8, with 8 bits in the outer layers."""
    if not workload.task:
        return
    model = workload.get_model(data)
    if peer.has_attention(model):
        scheme, other = "4-bit blocks of 32", "blocks"
        options = "weight_only=true weights.level=block weights.q_type=uint4 weights.mode=affine"
    else:
        scheme, other = "W4A8", "MinMax-int4"
        first, *_, last = (n.name for n in onnx.load(model).graph.node if n.op_type in HEAVY_OPS)
        config = {"layer_overrides": {name: {"weight_bits": 8} for name in (first, last)}}
        (scratch / "config.json").write_text(json.dumps(config))
        options = f"weights.q_type=int4 config='{scratch / 'config.json'}'"

    def score(effort: str) -> str:
        ours = run_ours(workload, data, scratch / "quantized.onnx", f"{options} effort={effort}")
        return describe_score(workload, data, ours)

    yield {
        "Scheme": scheme,
        "Float": describe_float_score(workload, data),
        "quant-opt": score("fast"),
        "`effort=high`": score("high"),
        "ONNX Runtime": describe_score(workload, data, run_peer(workload, data, other)),
    }


def open_meter(workload: Workload, data: Path, scratch: Path) -> Callable[[str], float]:
    """Returns a map from options to the fused SQNR. The repair would hide their effect."""
    scorer, output = Scorer(workload, data), scratch / "quantized.onnx"
    return lambda options: scorer.get_sqnr(
        run_ours(workload, data, output, f"repair=false {options}"), fused=True
    )


def ablate(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    measure = open_meter(workload, data, scratch)
    default, narrow = measure(""), "weights.q_type=int4"
    gains = {name: default - measure(options) for name, options in ABLATIONS.items()}
    without = measure(f"{narrow} {ABLATIONS['Weight scales']}")
    gains["Weight scales at 4 bits"] = measure(narrow) - without
    yield {name: f"{gain:+.1f}" for name, gain in gains.items()}


def ablate_effort(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    """Turns on one more algorithm at each step. Naming a calibrator stops the search for one."""
    measure = open_meter(workload, data, scratch)
    steps = {
        "Second-order rounding": "effort=high calibrator=headroom refine.bias=false",
        "Bias, node by node": "effort=high calibrator=headroom",
        "Choice of ranges": "effort=high",
    }
    for bits in (8, 4):
        levels = [
            measure(f"weight_bits={bits} {options}")
            for options in ("refine.bias=false", *steps.values())
        ]
        gains = (f"{after - before:+.1f}" for before, after in itertools.pairwise(levels))
        yield {"Weight bits": str(bits), **dict(zip(steps, gains, strict=True))}
