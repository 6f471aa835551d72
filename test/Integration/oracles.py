"""Comparisons with ONNX Runtime."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from onnx import helper

from benchmarks import peer
from benchmarks.peer import HEAVY_OPS
from harness import Qdq, interpret, opt

FLOAT_LAYERS = {"Conv", "FusedConv", "Gemm", "FusedGemm", "MatMul", "FusedMatMul"}
LIBRARY = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*"))


def get_model(workload, data):
    try:
        return workload.get_model(data)
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        pytest.skip(f"cannot download {workload.source}: {error}")


def run_ort(model, feeds, fused=False):
    session = peer.open_session(model, fused=fused)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def run_each(run, samples):
    """Returns the outputs of all samples, stacked."""
    results = [run(feeds) for feeds in samples]
    return {name: np.stack([each[name] for each in results]) for name in results[0]}


def assert_close(actual, expected, tolerance=1e-4):
    """The tolerance is relative to the largest value of each output."""
    assert list(actual) == list(expected)
    for name, want in expected.items():
        assert (actual[name].shape, actual[name].dtype) == (want.shape, want.dtype), name
        scale = float(np.abs(want.astype(np.float64)).max(initial=0))
        np.testing.assert_allclose(actual[name], want, rtol=0, atol=tolerance * scale, err_msg=name)


def worst_sqnr(actual, expected):
    return peer.measure_worst_sqnr(list(actual.values()), list(expected.values()))


def measure_fused(quantized, model, feeds):
    """Returns the worst SQNR of a file in ONNX Runtime's fused kernels, against the model."""
    return worst_sqnr(run_ort(quantized, feeds, fused=True), run_ort(model, feeds))


def assert_valid(path):
    onnx.checker.check_model(path, full_check=True)


def check_float(g, model):
    expected = run_ort(model, g.feeds)
    assert_close(interpret(model, g.feeds), expected)
    opt(model, "--net-cleanup", "-o", "clean.mlir")
    assert_close(interpret("clean.mlir", g.feeds), expected)
    opt("clean.mlir", "-o", "clean.onnx")
    assert_valid("clean.onnx")
    assert_close(run_ort(Path("clean.onnx"), g.feeds), expected)
    return expected


def assert_heavy_ops_quantized(path):
    qdq = Qdq(path)
    heavy = [name for name, node in qdq.nodes.items() if node.op_type in HEAVY_OPS]
    assert heavy
    for name in heavy:
        assert qdq.operand(name, 0), name
        assert qdq.operand(name, 1), name


def count_ops(path):
    return Counter(node.op_type for node in onnx.load(path).graph.node)


def count_kernels(path):
    """Counts the ops of the graph that ONNX Runtime runs, after its fusions."""
    peer.open_session(path, optimized=Path("optimized.onnx"))
    return count_ops("optimized.onnx")


def assert_integer_kernels(path):
    """A ConvTranspose may stay in float, since ONNX Runtime has no integer kernel for it."""
    ops = count_kernels(path)
    assert not FLOAT_LAYERS & set(ops), ops
    assert ops["QLinearConv"] == Qdq(path).count("Conv")


def find_rounded_nodes(mlir):
    """Returns the names of the nodes whose result is rounded to a quantized type."""
    pattern = r'= net\.\w+ "([^"]+)" .*tensor<[\dx?]*!quant.uniform<[iu](?!32)[^ ]* [^ ]*>>$'
    return set(re.findall(pattern, opt(mlir, "--mlir-elide-resource-strings-if-larger=0"), re.M))


def assert_within_one_step(mlir, exported, feeds):
    """Cuts the exported graph after each quantized node, so that each node reads our values.

    The two results may then differ by a step only where the real value is at or near a tie.
    Returns our outputs, and those of the cut graph.
    """
    outputs = interpret(mlir, feeds, "--dump-nodes=nodes.npz")
    ours = dict(np.load("nodes.npz"))
    qdq = Qdq(exported)
    model = qdq.model
    casts = defaultdict(list)
    for node in model.graph.node:
        name = node.input[1].removesuffix("_scale") if node.op_type == "QuantizeLinear" else None
        if name in ours and ours[name].dtype.kind in "iu":
            casts[name].append(node)
    assert set(casts) == find_rounded_nodes(mlir)

    feeds = dict(feeds)
    for name, (*_, last) in casts.items():
        feeds[last.output[0]] = ours[name]
        kind = helper.np_dtype_to_tensor_dtype(ours[name].dtype)
        model.graph.input.append(
            helper.make_tensor_value_info(last.output[0], kind, ours[name].shape)
        )
        last.output[0] = f"theirs:{name}"
        model.graph.node.append(
            helper.make_node("Identity", casts[name][0].input[:1], [f"real:{name}"])
        )
        model.graph.output.extend(
            map(helper.make_empty_tensor_value_info, (f"theirs:{name}", f"real:{name}"))
        )
    theirs = run_ort(model.SerializeToString(), feeds)
    for name in casts:
        steps = np.abs(theirs[f"theirs:{name}"].astype(int) - ours[name])
        assert steps.max() <= 1, name
        real = theirs[f"real:{name}"][steps != 0].astype(np.float64) / qdq.result(name)[0]
        # Sums of floats are off by some millionths of the whole range.
        slack = 1e-5 * 256 ** ours[name].itemsize
        assert np.all(np.abs(real % 1 - 0.5) <= min(slack, 0.25)), name
    return outputs, {name: theirs[name] for name in outputs}


def run_openvino(model, feeds):
    """Returns the outputs, and the precisions that the convolutions and matmuls have run in."""
    import openvino

    compiled = openvino.Core().compile_model(str(model), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    names = [port.name for port in onnx.load(model).graph.output]
    layers = [op.get_rt_info() for op in compiled.get_runtime_model().get_ordered_ops()]
    precisions = {
        info["runtimePrecision"].astype(str)
        for info in layers
        if info["layerType"].astype(str) in ("Convolution", "FullyConnected")
    }
    return dict(zip(names, compiled(feeds).values(), strict=True)), precisions
