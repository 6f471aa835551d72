"""Models that are quantized already, or in half precision."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import upstream
from benchmarks import peer
from harness import EXAMPLE, Graph, Qdq, example_images, interpret, opt, quantize, quantize_example
from oracles import assert_heavy_ops_quantized, assert_valid, run_ort, worst_sqnr


def get_scales(path):
    qdq = Qdq(path)
    casts = [node for node in qdq.nodes.values() if node.op_type == "DequantizeLinear"]
    return {qdq.constants[node.input[1]].tobytes() for node in casts}


def test_quantizing_a_file_again_keeps_its_scales():
    np.save("images.npy", example_images()["image"])
    peer.quantize(EXAMPLE / "model.onnx", Path("images.npy"), Path("theirs.onnx"))
    again = quantize("theirs.onnx", example_images(4)["image"] * 9)
    assert get_scales(again) == get_scales("theirs.onnx")
    feeds = example_images()
    assert worst_sqnr(run_ort(again, feeds), run_ort("theirs.onnx", feeds)) > 60

    configure = "--configure=target=tosa input_shapes=1x1x28x28"
    opt("theirs.onnx", configure, "-o", "configured.mlir")
    upstream.lower("configured.mlir")
    upstream.validate("tosa.mlir")
    assert worst_sqnr(run_tosa_on(feeds), run_ort("theirs.onnx", example_images(1))) > 25


def run_tosa_on(feeds):
    integers = upstream.quantize_feeds({name: feed[:1] for name, feed in feeds.items()})
    (result,) = upstream.run_tosa("tosa.mlir", integers.values())
    return upstream.dequantize_results({"logits": result})


def test_file_for_tensorrt_goes_on_to_tosa():
    exported = quantize_example("target=tensorrt", "given.onnx")
    options = "target=tosa strict input_shapes=1x1x28x28"
    upstream.lower(quantize(exported, EXAMPLE / "calibration.npz", options, "quantized.mlir"))
    upstream.validate("tosa.mlir")
    opt("quantized.mlir", "-o", "both.onnx")
    assert get_scales(exported) < get_scales("both.onnx")
    feeds = example_images(1)
    assert worst_sqnr(run_tosa_on(feeds), run_ort(exported, feeds)) > 25


def test_fake_quantized_weights_become_integers_and_the_rest_is_quantized():
    g = Graph()

    def fake(value, scale, **attributes):
        zero = np.zeros(np.shape(scale), np.int8)
        stored = g.QuantizeLinear(value, scale, zero, **attributes)
        return g.DequantizeLinear(stored, scale, zero, **attributes)

    scales = np.linspace(0.01, 0.02, 6, dtype=np.float32)
    weights = g.Transpose(fake(g.weights(6, 8), scales, axis=0))
    given = g.MatMul(fake(g.input(4, 8), 0.03), weights, name="given")
    model = g.save(g.MatMul(g.Relu(given), g.weights(6, 3)))
    exported = quantize(model, g.samples())
    assert_heavy_ops_quantized(exported)
    stored, scale, _ = Qdq(exported).operand("given", 1)
    assert stored.dtype == np.int8
    np.testing.assert_array_equal(scale, scales)
    assert Qdq(exported).operand("given", 0)[1] == pytest.approx(0.03)
    assert worst_sqnr(run_ort(exported, g.feeds), run_ort(model, g.feeds)) > 30


def test_half_precision_model_keeps_its_inputs_and_outputs():
    g = Graph(11)
    x = g.input(1, 3, 6, 6, value=g.normal(1, 3, 6, 6).astype(np.float16))
    hidden = g.Relu(g.Conv(x, g.weights(8, 3, 3, 3).astype(np.float16)))
    model = g.save(g.Conv(hidden, g.weights(4, 8, 1, 1).astype(np.float16)))
    exported = quantize(model, g.samples(), "repair=false")
    assert_valid(exported)
    assert_heavy_ops_quantized(exported)
    graph = onnx.load(exported).graph
    assert {port.type.tensor_type.elem_type for port in (*graph.input, *graph.output)} == {10}
    assert worst_sqnr(run_ort(exported, g.feeds), interpret(model, g.feeds)) > 25


@pytest.mark.parametrize("form", ["matmul", "bias first", "other scale", "conv"])
def test_trained_bias_before_an_add(form):
    g = Graph()

    def fake(value, scale, zero):
        zero = np.array(zero, np.uint8)
        return g.DequantizeLinear(g.QuantizeLinear(value, scale, zero), scale, zero)

    def stored(dtype, limit, shape, scales):
        steps = g.random.integers(-limit, limit, shape).astype(dtype)
        return g.DequantizeLinear(steps, scales, np.zeros(8, dtype), axis=0)

    scales = np.linspace(0.002, 0.004, 8, dtype=np.float32)
    x = fake(g.input(2, 16, 16), 0.03, 128)
    if form == "conv":
        sums = g.Conv(x, stored(np.int8, 127, (8, 16, 9), scales), name="given")
    else:
        sums = g.MatMul(x, g.Transpose(stored(np.int8, 127, (8, 16), scales)), name="given")
    bias = stored(np.int32, 9000, 8, scales * np.float32(0.05 if form == "other scale" else 0.03))
    bias = g.Unsqueeze(bias, [1]) if form == "conv" else bias
    total = g.Add(bias, sums) if form == "bias first" else g.Add(sums, bias)
    hidden = fake(g.Relu(total), 0.02, 0)
    model = g.save(g.MatMul(hidden, g.weights(8, 8)), hidden)
    expected = run_ort(model, g.feeds)
    assert worst_sqnr(interpret(model, g.feeds), expected) > 55
    exported = quantize(model, g.samples())
    assert_valid(exported)
    assert_heavy_ops_quantized(exported)
    np.testing.assert_array_equal(Qdq(exported).operand("given", 1)[1], scales)
    results = run_ort(exported, g.feeds)
    assert worst_sqnr(results, expected) > 30
    assert np.mean(results[hidden] == expected[hidden]) > 0.99
