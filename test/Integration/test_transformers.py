"""Attention masks, padding, outliers and embeddings."""

from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest

import upstream
from harness import Graph, Qdq, interpret, opt, quantize, run
from oracles import (
    assert_heavy_ops_quantized,
    assert_integer_kernels,
    assert_valid,
    measure_fused,
    run_each,
    run_ort,
    worst_sqnr,
)

WIDTH, LENGTH = 16, 12
LOWEST = float(np.finfo(np.float32).min)


def linear(g, x, name):
    return g.Add(g.MatMul(x, g.weights(WIDTH, WIDTH), name=name), g.normal(WIDTH) / 10)


def attend(g, x, apply_mask):
    query, key, value = (linear(g, x, name) for name in "qkv")
    scores = g.Div(g.MatMul(query, g.Transpose(key, perm=[0, 2, 1]), name="scores"), 4.0)
    return linear(g, g.MatMul(g.Softmax(apply_mask(scores), axis=-1), value), "out")


def build_encoder(dynamic, style="ones", fill=-10000.0):
    g = Graph()
    axes = ["batch", "length"] if dynamic else [1, LENGTH]
    x = g.input(1, LENGTH, WIDTH, declared=[*axes, WIDTH])
    mask = g.input(1, LENGTH, declared=axes, value=mark(np.arange(LENGTH) < 7, style, fill))
    mask = g.Unsqueeze(mask, [1])
    styles = {
        "ones": lambda s: g.Add(s, g.Mul(g.Sub(1.0, g.Cast(mask, to=1)), fill)),
        "true-is-padding": lambda s: g.Where(mask, fill, s),
        "additive": lambda s: g.Add(s, mask),
    }
    return g, g.save(attend(g, x, styles[style]))


def mark(real, style, fill):
    if style == "additive":
        return np.where(real, 0, fill).astype(np.float32)[None]
    return (real.astype(np.int64) if style == "ones" else ~real)[None]


def write_samples(folder, style, fill, padding):
    """`padding` is what the padded tokens hold; None leaves them out."""
    Path(folder).mkdir()
    random = np.random.default_rng(5)
    for index in range(16):
        real = np.arange(LENGTH) < 4 + index % 8
        x = random.standard_normal((1, LENGTH, WIDTH)).astype(np.float32)
        x[0, ~real] = padding or 0
        kept = real if padding is None else slice(None)
        np.savez(f"{folder}/{index}.npz", x=x[:, kept], y=mark(real, style, fill)[:, kept])
    return folder


MASKS = [("ones", -10000.0), ("ones", LOWEST), ("true-is-padding", -np.inf), ("additive", -np.inf)]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("style", "fill"), MASKS)
def test_masks_and_padding_leave_the_scales_alone(style, fill, dynamic):
    g, model = build_encoder(dynamic, style, fill)
    loud = write_samples("loud", style, fill, 500)
    assert "warning" not in run("quant-opt", model, f"--calibrate=data={loud}").stderr
    # Over an open length, attention runs on integers only on request.
    config = {"layer_overrides": {"matmul": {"activation_bits": 8}}} if dynamic else None
    exported = quantize(model, loud, config=config)
    quiet = quantize(
        model, write_samples("quiet", style, fill, None if dynamic else 0), "", "q.onnx", config
    )
    assert exported.read_bytes() == quiet.read_bytes()
    assert_valid(exported)
    assert_heavy_ops_quantized(exported)
    assert_integer_kernels(exported)
    assert measure_fused(exported, model, g.feeds) > 25


@pytest.mark.parametrize("fill", [-10000.0, -np.inf])
@pytest.mark.parametrize("is_constant", [False, True])
def test_mask_in_an_integer_softmax(fill, is_constant):
    if is_constant:
        g = Graph()
        causal = np.triu(np.full((LENGTH, LENGTH), fill, np.float32), 1)
        model = g.save(attend(g, g.input(1, LENGTH, WIDTH), lambda scores: g.Add(scores, causal)))
        samples = g.samples()
    else:
        g, model = build_encoder(False, "additive", fill)
        samples = write_samples("samples", "additive", fill, 0)
    upstream.lower(quantize(model, samples, "target=tosa strict", "quantized.mlir"))
    results = upstream.dequantize_results(interpret("integer.mlir", g.feeds))
    assert worst_sqnr(results, run_ort(model, g.feeds)) > 22


@pytest.mark.parametrize("has_residual", [False, True])
def test_outliers_move_into_the_weights(has_residual):
    g = Graph()
    gains = np.ones(WIDTH, np.float32)
    gains[3] = 60
    x = g.LayerNormalization(g.input(1, LENGTH, WIDTH), gains, np.zeros(WIDTH, np.float32))
    y = g.MatMul(x, g.weights(WIDTH, WIDTH) / gains[:, None])
    model = g.save(y, *([g.Tanh(x)] if has_residual else []))
    expected = run_ort(model, g.feeds)
    plain = quantize(model, g.samples(64), "cross_layer=false repair=false", "plain.onnx")
    smoothed = quantize(model, "samples.npz")
    assert Qdq(smoothed).count("Mul") == has_residual
    before, after = (worst_sqnr(run_ort(path, g.feeds), expected) for path in (plain, smoothed))
    assert after > before + 15


def test_neurons_that_seldom_fire_keep_their_range():
    g = Graph()
    x = g.MatMul(g.input(1, 32, 256), g.normal(256, 512) / 16)
    model = g.save(g.MatMul(g.Relu(g.Sub(x, 2.5)), g.weights(512, WIDTH)))
    exported = quantize(model, g.samples(8), "repair=false")
    plain = quantize(model, "samples.npz", "repair=false cross_layer=false", "plain.onnx")
    unseen = [{"x": each} for each in g.normal(16, 1, 32, 256)]
    expected, before, after = (
        run_each(partial(run_ort, path), unseen) for path in (model, plain, exported)
    )
    # Factors that fit the samples alone lose over 20 dB.
    assert worst_sqnr(after, expected) > worst_sqnr(before, expected) - 3


def test_embedding_rows_have_their_own_scales():
    g = Graph()
    table = g.normal(200, WIDTH)
    table[0] *= 1000
    model = g.save(g.Gather(table, g.input(2, 3, value=np.arange(1, 7).reshape(2, 3))))
    opt(model, "--configure=weight_only", "--quantize", "-o", "quantized.onnx")
    assert_valid("quantized.onnx")
    largest = max(Qdq("quantized.onnx").constants.values(), key=np.size)
    assert (largest.dtype, largest.shape) == (np.int8, table.shape)
    assert worst_sqnr(run_ort("quantized.onnx", g.feeds), run_ort(model, g.feeds)) > 40


def test_gelu_with_tanh_is_recognised():
    g = Graph(opset=20)
    x = g.input(4, 5)
    inner = g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)), 0.7978845608)
    opt(g.save(g.Mul(g.Mul(x, 0.5), g.Add(g.Tanh(inner), 1.0))), "--net-cleanup", "-o", "c.onnx")
    assert [node.op_type for node in onnx.load("c.onnx").graph.node] == ["Gelu"]
    assert worst_sqnr(run_ort("c.onnx", g.feeds), run_ort("model.onnx", g.feeds)) > 100
