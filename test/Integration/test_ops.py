"""Each op in its general form, against ONNX Runtime."""

from pathlib import Path

import numpy as np
import pytest

from harness import Graph, Qdq, interpret, opt, quantize, save_with_data
from op_cases import BETWEEN, WEIGHTED
from oracles import (
    assert_close,
    assert_heavy_ops_quantized,
    assert_integer_kernels,
    assert_valid,
    assert_within_one_step,
    check_float,
    run_ort,
    worst_sqnr,
)


def check_quantized(g, model, expected):
    mlir = quantize(model, g.samples(), "mode=Max", "quantized.mlir")
    exported = Path("quantized.onnx")
    opt(mlir, "-o", exported)
    assert_valid(exported)
    assert_heavy_ops_quantized(exported)
    assert_integer_kernels(exported)
    ours = interpret(mlir, g.feeds)
    assert worst_sqnr(ours, expected) > 20
    assert worst_sqnr(run_ort(exported, g.feeds), ours) > 35
    assert worst_sqnr(run_ort(exported, g.feeds, fused=True), ours) > 30
    assert worst_sqnr(interpret(exported, g.feeds), ours) > 50
    return mlir, exported


@pytest.mark.parametrize("case", WEIGHTED)
def test_weighted_op(case):
    g = Graph()
    model = g.save(WEIGHTED[case](g))
    check_quantized(g, model, check_float(g, model))
    mlir = quantize(model, g.samples(), "output=Layer", "rounded.mlir")
    opt(mlir, "-o", "rounded.onnx")
    assert_within_one_step(mlir, "rounded.onnx", g.feeds)


@pytest.mark.parametrize("case", BETWEEN)
def test_op_between_convolutions(case):
    g = Graph()
    model = g.save(g.conv(BETWEEN[case](g, g.conv(g.input(1, 3, 8, 10), 3, 6)), 6, 16))
    assert_within_one_step(*check_quantized(g, model, check_float(g, model)), g.feeds)


@pytest.mark.parametrize(
    "between",
    [
        BETWEEN["cubic"],
        lambda g, x: g.Resize(x, "", "", [1, 6, 1, 1], mode="cubic"),
        lambda g, x: g.Softmax(x, axis=3),
    ],
    ids=["cubic", "cubic-to-the-same-size", "softmax-of-one"],
)
def test_op_that_onnx_runtime_would_fuse_wrongly(between):
    g = Graph()
    exported = quantize(
        g.save(g.conv(between(g, g.conv(g.input(1, 3, 1, 1), 3, 6)), 6, 4)), g.samples()
    )
    assert_close(run_ort(exported, g.feeds, fused=True), run_ort(exported, g.feeds), 0.02)


@pytest.mark.parametrize("case", BETWEEN)
def test_op_on_row_major_input(case):
    g = Graph()
    check_float(g, g.save(BETWEEN[case](g, g.input(1, 6, 8, 10))))


OLD_OPSETS = {
    "upsample": (7, lambda g, x: g.Upsample(x, scales=[1.0, 1.0, 2.0, 3.0])),
    "upsample-linear": (9, lambda g, x: g.Upsample(x, [1.0, 1.0, 2.0, 2.0], mode="linear")),
    "resize-down": (10, lambda g, x: g.Resize(x, [1.0, 1.0, 0.6, 0.5])),
    "slice": (9, lambda g, x: g.Slice(x, starts=[1, -3], ends=[100, -1], axes=[1, 3])),
    "pad": (10, lambda g, x: g.Pad(x, pads=[0, 0, 1, 2, 0, 0, 3, 0], value=2.0)),
    "clip": (10, lambda g, x: g.Clip(x, min=-0.5)),
    "softmax": (11, lambda g, x: g.Softmax(x, axis=2)),
    "squeeze": (11, lambda g, x: g.Unsqueeze(g.Squeeze(x, axes=[0]), axes=[-1, 1])),
    "split": (11, lambda g, x: g.Split(x, split=[2, 4], axis=1, outputs=2)[1]),
    "sum": (11, lambda g, x: g.ReduceSum(x, axes=[1, 3], keepdims=0)),
    "mean-at-18": (18, lambda g, x: g.Mish(g.ReduceMean(x, [1]))),
}


@pytest.mark.parametrize("case", OLD_OPSETS)
def test_spelling_of_another_opset(case):
    opset, build = OLD_OPSETS[case]
    g = Graph(opset)
    check_float(g, g.save(build(g, g.input(1, 6, 8, 10))))


def test_dynamic_shapes_survive_and_run():
    g = Graph()
    x = g.input(1, 3, 8, 8, declared=["batch", 3, "height", "width"])
    small = g.Conv(x, g.weights(4, 3, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER")
    sizes = g.Concat(g.Shape(small, end=2), g.Shape(x, start=2), axis=0)
    large = g.conv(g.Resize(small, "", "", sizes), 4, 5)
    model = g.save(g.Reshape(large, g.Concat(g.Shape(x, end=1), [5, -1], axis=0)))
    Path("samples").mkdir()
    for size in range(6, 18):
        np.savez(f"samples/{size}.npz", x=g.normal(1, 3, size, 20 - size))

    exported = quantize(model, "samples")
    dims = Qdq(exported).model.graph.input[0].type.tensor_type.shape.dim
    assert [dim.dim_param for dim in dims] == ["batch", "", "height", "width"]
    feeds = {"x": g.normal(3, 3, 11, 14)}
    assert_close(interpret(model, feeds), run_ort(model, feeds))
    assert worst_sqnr(run_ort(exported, feeds), run_ort(model, feeds)) > 25


def test_shape_that_depends_on_data():
    g = Graph()
    reshaped = g.Reshape(g.input(4, 6), g.input(2, value=np.array([3, -1])))
    check_float(g, g.save(g.MatMul(g.Relu(reshaped), g.weights(8, 2))))


def test_outputs_that_are_inputs_constants_or_each_other():
    g = Graph()
    x = g.input(1, 3, 4, 4)
    y = g.conv(x, 3, 2)
    model = g.save(y, g.Identity(y), g.Identity(x), g.Neg(g.normal(2)))
    check_quantized(g, model, check_float(g, model))


def test_external_data():
    g = Graph()
    model = g.save(g.conv(g.input(1, 8, 4, 4), 8, 32))
    expected = run_ort(model, g.feeds)
    save_with_data(model, model, "weights.bin")
    assert_close(interpret(model, g.feeds), expected)
