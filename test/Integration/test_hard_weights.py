"""Weights that trip quantizers up. Each must be right in ONNX Runtime's fused kernels."""

from functools import partial

import numpy as np
import pytest

from harness import Graph, Qdq, interpret, quantize
from oracles import assert_heavy_ops_quantized, assert_valid, run_each, run_ort, worst_sqnr


def shared_square_weights(g):
    weights = g.constant(g.weights(16, 16) * np.logspace(-1, 0, 16, dtype=np.float32))
    x = g.input(4, 16)
    return g.Gemm(x, weights), g.Gemm(x, weights, transB=1)


def shared_bias(g):
    x, bias = g.input(1, 2, 6, 6), g.constant(g.normal(4))
    large = g.Mul(g.Tanh(x), 10.0)
    return g.Conv(x, g.weights(4, 2, 1, 1), bias), g.Conv(large, g.weights(4, 2, 1, 1), bias)


def bias_overflow(g):
    return (g.Conv(g.input(1, 2, 6, 6), g.weights(4, 2, 1, 1) * 1e-9, g.normal(4) + 5),)


def zero_channel(g):
    weights = g.weights(4, 2, 3, 3)
    weights[1] = 0
    return (g.Conv(g.input(1, 2, 6, 6), weights, g.normal(4)),)


def dead_relu(g):
    x = g.input(1, 2, 6, 6)
    dead = g.Relu(g.Conv(x, g.weights(4, 2, 1, 1), np.full(4, -100, np.float32)))
    return (g.conv(g.Add(g.conv(dead, 4, 2), x), 2, 2),)


def mixed_ranges_in_the_tail(g):
    x = g.input(1, 2, 6, 6)
    joined = g.Concat(g.Mul(g.conv(x, 2, 2), 640.0), g.Sigmoid(g.conv(x, 2, 2)), axis=1)
    return (g.Slice(joined, [2], [4], [1]),)


def clashing_names(g):
    first = g.conv(g.input(1, 2, 6, 6), 2, 2, name="x")
    return (g.conv(g.conv(first, 2, 2, name="x_1"), 2, 2, name="x_quantized"),)


@pytest.mark.parametrize(
    "build",
    [
        shared_square_weights,
        shared_bias,
        bias_overflow,
        zero_channel,
        dead_relu,
        mixed_ranges_in_the_tail,
        clashing_names,
    ],
)
def test_stays_close_to_float(build):
    g = Graph()
    model = g.save(*build(g))
    exported = quantize(model, g.samples(64))
    assert_valid(exported)
    assert_heavy_ops_quantized(exported)
    unseen = [{name: g.normal(*x.shape) for name, x in g.feeds.items()} for _ in range(8)]
    unseen.append(g.feeds)
    expected = run_each(partial(run_ort, model), unseen)
    assert worst_sqnr(run_each(partial(run_ort, exported, fused=True), unseen), expected) > 30
    assert worst_sqnr(run_each(partial(interpret, exported), unseen), expected) > 30


def test_small_values_survive_a_concatenation_with_large_ones():
    g = Graph()
    features = g.conv(g.input(1, 3, 6, 6), 3, 8)
    boxes = g.Mul(g.Sigmoid(g.conv(features, 8, 4)), 640.0)
    model = g.save(g.Concat(boxes, g.Sigmoid(g.conv(features, 8, 2)), axis=1))
    exported = quantize(model, g.samples())
    assert_heavy_ops_quantized(exported)
    (ours,), (theirs,) = (run_ort(path, g.feeds).values() for path in (exported, model))
    np.testing.assert_allclose(ours[:, 4:], theirs[:, 4:], atol=0.03)


def test_detection_tail_is_left_alone():
    g = Graph()
    x = g.input(1, 20, 8)
    boxes = g.MatMul(x, g.weights(8, 4))
    scores = g.Transpose(g.Sigmoid(g.MatMul(x, g.weights(8, 2))), perm=[0, 2, 1])
    kept = g.NonMaxSuppression(boxes, scores, [2], [0.5])
    model = g.save(kept, *g.TopK(scores, [3], outputs=2))
    exported = quantize(model, g.samples())
    assert_heavy_ops_quantized(exported)
    qdq = Qdq(exported)
    assert (qdq.count("NonMaxSuppression"), qdq.count("TopK")) == (1, 1)
    ours, theirs = (list(run_ort(path, g.feeds).values()) for path in (exported, model))
    assert ours[0].shape == theirs[0].shape
    np.testing.assert_allclose(ours[1], theirs[1], atol=0.02)


def test_finite_bias_whose_sum_overflows():
    g = Graph()
    bias = np.float32([np.finfo(np.float32).min] * 2 + [0] * 6)
    model = g.save(g.Relu(g.Gemm(g.input(4, 16), g.weights(16, 8), bias)))
    exported = quantize(model, g.samples())
    assert not next(iter(run_ort(exported, g.feeds).values()))[:, :2].any()
