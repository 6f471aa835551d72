"""Comparisons with ONNX Runtime."""

from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from onnx import helper

from benchmarks import peer
from benchmarks.peer import HEAVY_OPS
from harness import Qdq, interpret, opt


def get_model(workload, data):
    try:
        return workload.get_model(data)
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        pytest.skip(f"cannot download {workload.source}: {error}")


def run_ort(model, feeds, fused=False):
    session = peer.open_session(model, fused=fused)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def assert_close(actual, expected, tolerance=1e-4):
    """Relative to the largest value of each output."""
    assert list(actual) == list(expected)
    for name, want in expected.items():
        assert (actual[name].shape, actual[name].dtype) == (want.shape, want.dtype), name
        scale = float(np.abs(want.astype(np.float64)).max(initial=0))
        np.testing.assert_allclose(actual[name], want, rtol=0, atol=tolerance * scale, err_msg=name)


def worst_sqnr(actual, expected):
    return peer.measure_worst_sqnr(list(actual.values()), list(expected.values()))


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


def assert_integer_kernels(path):
    """ONNX Runtime has no integer ConvTranspose."""
    peer.open_session(path, optimized=Path("optimized.onnx"))
    ops = Counter(node.op_type for node in onnx.load("optimized.onnx").graph.node)
    assert not {"Conv", "FusedConv", "Gemm", "FusedGemm", "MatMul", "FusedMatMul"} & set(ops), ops
    assert ops["QLinearConv"] == Qdq(path).count("Conv")


def assert_within_one_step(mlir, exported, feeds, is_any_graph=False):
    """Cuts the exported graph after each quantized node, so that all see our inputs.

    Returns our outputs, and those of the cut graph.
    """
    outputs = interpret(mlir, feeds, "--dump-nodes=nodes.npz")
    ours = dict(np.load("nodes.npz"))
    model = onnx.load(exported)
    last_casts = {}
    for node in model.graph.node:
        name = node.input[1].removesuffix("_scale") if node.op_type == "QuantizeLinear" else None
        if name in ours and ours[name].dtype.kind in "iu":
            last_casts[name] = node

    feeds = dict(feeds)
    for name, node in last_casts.items():
        feeds[node.output[0]] = ours[name]
        kind = helper.np_dtype_to_tensor_dtype(ours[name].dtype)
        model.graph.input.append(
            helper.make_tensor_value_info(node.output[0], kind, ours[name].shape)
        )
        node.output[0] = f"theirs:{name}"
        model.graph.output.append(helper.make_empty_tensor_value_info(node.output[0]))
    theirs = run_ort(model.SerializeToString(), feeds)
    for name in last_casts:
        steps = np.abs(theirs[f"theirs:{name}"].astype(int) - ours[name])
        assert steps.max() <= 1, name
        # A mean of two is a tie half of the time.
        assert steps.mean() < 0.1 or steps.size < 100 or is_any_graph, name
    assert last_casts or is_any_graph
    return outputs, {name: theirs[name] for name in outputs}
