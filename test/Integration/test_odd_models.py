"""Valid models in unusual forms: sparse tensors, open ranks and stacked weights."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from harness import Graph, Qdq, interpret, nest, quantize, refusal
from oracles import assert_close, check_float, run_ort, worst_sqnr


def build_sparse(indices, place="initializer"):
    g = Graph()
    values = numpy_helper.from_array(g.normal(len(indices)), "weights")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [8, 4])
    if place == "constant":
        g.nodes.append(helper.make_node("Constant", [], ["weights"], sparse_value=sparse))
    proto = onnx.load(g.save(g.MatMul(g.input(2, 8), "weights", name="layer")))
    if place == "initializer":
        proto.graph.sparse_initializer.append(sparse)
    onnx.save(proto, "model.onnx")
    return g, Path("model.onnx")


@pytest.mark.parametrize("place", ["initializer", "constant"])
@pytest.mark.parametrize("indices", [[0, 5, 14, 31], [[0, 1], [2, 3], [7, 0]]])
def test_sparse_weights_are_quantized(indices, place):
    g, model = build_sparse(indices, place)
    expected = run_ort(model, g.feeds)
    assert_close(interpret(model, g.feeds), expected)
    exported = quantize(model, g.samples())
    assert Qdq(exported).stored_weights("layer").dtype == np.int8
    assert worst_sqnr(run_ort(exported, g.feeds), expected) > 30


def test_sparse_index_out_of_range_is_refused():
    _, model = build_sparse([3, 32])
    assert "sparse tensor 'weights': index 32 is out of range" in refusal("quant-opt", model)


def squeeze_if_single(g, x, axis):
    """Builds what PyTorch writes for `x.squeeze(axis)` on an open extent."""
    single = g.Equal(g.Gather(g.Shape(x), [axis]), [1])
    less, same = nest(g, lambda: [g.Squeeze(x, [axis])]), nest(g, lambda: [g.Identity(x)])
    return g.If(single, then_branch=less, else_branch=same)


@pytest.mark.parametrize("place", ["output", "middle", "time"])
def test_squeeze_of_an_open_extent_runs_at_any(place):
    g = Graph()
    shape = (1, "n", 16) if place == "time" else ("n", 16)
    x = g.input(*(1 if each == "n" else each for each in shape), declared=shape)
    y = g.MatMul(g.Relu(g.MatMul(x, g.weights(16, 16))), g.weights(16, 8), name="layer")
    y = squeeze_if_single(g, y, shape.index("n"))
    if place == "middle":
        y = g.Softmax(g.MatMul(y, g.weights(8, 8)))
    model = g.save(y)
    exported = quantize(model, g.samples(64))
    assert Qdq(exported).operand("layer", 0)
    for count in 1, 4:
        feeds = {x: g.normal(*(count if each == "n" else each for each in shape))}
        expected, actual = run_ort(model, feeds), run_ort(exported, feeds)
        assert actual[y].shape == expected[y].shape
        assert worst_sqnr(actual, expected) > 25
        assert_close(interpret(model, feeds), expected)
        assert worst_sqnr(interpret(exported, feeds), expected) > 25


def test_squeeze_that_later_layers_need_is_no_obstacle():
    g = Graph()
    frames = g.Conv(g.input(2, 4, 3, declared=["n", 4, "length"]), g.weights(8, 4, 3))
    model = g.save(g.Gemm(squeeze_if_single(g, frames, 2), g.weights(8, 8), name="last"))
    exported = quantize(model, g.samples())
    assert Qdq(exported).operand("last", 0)
    assert worst_sqnr(run_ort(exported, g.feeds), run_ort(model, g.feeds)) > 30


def test_old_resize_that_shrinks_and_enlarges():
    g = Graph(10)
    check_float(g, g.save(g.Resize(g.input(1, 2, 7, 5), [1.0, 1.0, 0.6, 1.7])))


@pytest.mark.parametrize("weights", [(128, 8), (2, 128, 8)])
def test_tensorrt_gets_four_bits_only_in_blocks(weights):
    g = Graph()
    model = g.save(g.MatMul(g.input(2, 3, 128), g.normal(*weights), name="layer"))
    options = "target=tensorrt weight_only weight_bits=4 weights.level=block weights.block_size=64"
    stored = Qdq(quantize(model, g.samples(), f"{options} repair=false")).nodes.values()
    casts = [node for node in stored if node.op_type == "DequantizeLinear"]
    sizes = [helper.get_node_attr_value(node, "block_size") for node in casts]
    assert sizes == [64] * (len(weights) == 2)
    if len(weights) == 3:
        assert "only in blocks" in refusal("quant-opt", model, f"--configure={options} strict")


def test_sparse_weights_in_a_branch_of_a_function():
    helper, array = onnx.helper, onnx.numpy_helper.from_array
    sparse = helper.make_sparse_tensor(array(np.float32([5]), "w"), array(np.int64([1])), [3])
    nodes, port = (
        [helper.make_node("Add", ["a", "w"], ["sum"])],
        helper.make_empty_tensor_value_info,
    )
    branch = helper.make_graph(nodes, "branch", [], [port("sum")], sparse_initializer=[sparse])
    body = [helper.make_node("If", ["c"], ["b"], then_branch=branch, else_branch=branch)]
    g = Graph()
    model = onnx.load(g.save(g.Shift(g.input(3), g.input(value=np.array(True)), domain="own")))
    opsets = [helper.make_opsetid("", 17)]
    model.functions.append(helper.make_function("own", "Shift", ["a", "c"], ["b"], body, opsets))
    onnx.save(model, "model.onnx")
    (result,) = interpret("model.onnx", g.feeds).values()
    np.testing.assert_array_equal(result, g.feeds["x"] + np.float32([0, 5, 0]))
