"""Graphs that rounding ruins unless a rule guards them. ONNX Runtime judges, with no repair."""

import numpy as np
import pytest
from onnx import TensorProto

from harness import Graph, Qdq, quantize
from oracles import measure_fused


def measure(g, output, draw, unseen=None, options=""):
    """`draw` makes the arrays of one sample, and `unseen` those that the model is judged on."""
    model = g.save(output)
    samples = [draw() for _ in range(16)]
    np.savez("samples.npz", **{k: np.stack([s[i] for s in samples]) for i, k in enumerate(g.feeds)})
    quantized = quantize(model, "samples.npz", f"repair=false {options}")
    feeds = dict(zip(g.feeds, (unseen or draw)(), strict=True))
    return measure_fused(quantized, model, feeds)


def test_angles_hold_past_the_calibrated_positions():
    g = Graph()
    positions = np.arange(64)[None]
    rates = np.geomspace(1, 1e-3, 16, dtype=np.float32)[:, None]
    angles = g.MatMul(rates, g.Cast(g.input(1, 64, value=positions), to=TensorProto.FLOAT))
    assert measure(g, g.Cos(angles), lambda: [positions], lambda: [positions + 900]) > 60


def test_spectrogram_keeps_its_quiet_bands():
    g = Graph()
    bins = g.Conv(g.input(1, 1, 512), g.weights(32, 1, 32), strides=[16])
    bands = g.Conv(g.Mul(bins, bins), np.abs(g.weights(8, 32, 1)))
    output = g.Conv(g.Log(g.Add(bands, 1e-9)), g.weights(8, 8, 1), name="learned")
    swell = np.geomspace(1e-3, 1, 512, dtype=np.float32)
    assert measure(g, output, lambda: [g.normal(1, 1, 512) * swell]) > 30
    assert Qdq("quantized.onnx").count("QuantizeLinear") == 2


@pytest.mark.parametrize(("op", "guard"), [("Log", 1e-8), ("Sqrt", 0.0)])
def test_zero_rows_give_no_nan(op, guard):
    g = Graph()
    sums = g.Add(g.MatMul(g.input(8, 32), np.abs(g.weights(32, 8))), np.full(8, guard, np.float32))
    rows = np.float32([0, 1] * 4)[:, None]
    assert measure(g, getattr(g, op)(sums), lambda: [np.abs(g.normal(8, 32)) * rows]) > 60


def test_small_divisor():
    g = Graph()
    x, weights = g.input(1, 4, 8, 8), g.input(1, 1, 8, 8)
    quotient = g.Div(g.Conv(x, g.weights(4, 4, 1, 1)), g.Conv(weights, np.ones((1, 1, 1, 1), "f")))

    def draw():
        confidence = np.exp(3 * g.normal(1, 1, 8, 8))
        return [g.normal(1, 4, 8, 8) * confidence, confidence]

    assert measure(g, quotient, draw) > 60


@pytest.mark.parametrize("target", ["onnxruntime", "openvino"])
@pytest.mark.parametrize("groups", [2, 8])
def test_grouped_transposed_convolution(groups, target):
    g = Graph()
    spread = np.geomspace(1, 30, 8, dtype=np.float32)
    weights = g.weights(8, 8 // groups, 2, 2)
    wide = g.ConvTranspose(g.input(1, 8, 6, 6), weights, strides=[2, 2], group=groups)
    output = g.Conv(g.Relu(wide), g.weights(8, 8, 1, 1) * spread[:, None, None])
    assert measure(g, output, lambda: [g.normal(1, 8, 6, 6)], options=f"target={target}") > 25


def test_mask_before_a_maximum():
    g = Graph()
    x, mask = g.input(1, 8, 16), g.input(1, 1, 16)
    peaks = g.MaxPool(g.Add(g.Conv(x, g.weights(8, 8, 1)), mask), kernel_shape=[16])
    terms = np.float32([[[0] * 10 + [-1e9] * 6]])
    assert measure(g, g.Conv(peaks, g.weights(8, 8, 1)), lambda: [g.normal(1, 8, 16), terms]) > 30


def test_attention_of_dynamic_length():
    g = Graph()
    x = g.input(1, 1024, 8, declared=[1, "length", 8])
    scores = g.MatMul(g.MatMul(x, g.weights(8, 8) / 4), g.Transpose(x, perm=[0, 2, 1]))
    assert measure(g, g.MatMul(g.Softmax(scores), x), lambda: [g.normal(1, 1024, 8)]) > 28


def test_state_that_was_always_zero():
    g = Graph()
    x, state = g.input(8, 16), g.input(8, 16)
    output = g.Add(g.MatMul(x, g.weights(16, 16)), g.MatMul(state, g.weights(16, 16)))
    zeros = np.zeros((8, 16), np.float32)
    assert measure(g, output, lambda: [g.normal(8, 16), zeros], lambda: g.normal(2, 8, 16)) > 30


def test_sixteen_bits_clip_nothing_that_was_seen():
    g = Graph()
    output = g.MatMul(g.input(64, 64), g.weights(64, 8))
    sample = g.normal(64, 64) ** 3
    assert measure(g, output, lambda: [sample], options="activation_bits=16 weight_bits=16") > 65
