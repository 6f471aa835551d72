"""The bodies of If and Loop are nested nets."""

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import (
    Graph,
    find_quantized_matmuls,
    interpret,
    list_subgraphs,
    nest,
    opt,
    quantize,
    refusal,
    run,
)
from oracles import assert_close, assert_valid, check_float, measure_fused, run_ort, worst_sqnr


def build_branches():
    g = Graph()
    x = g.MatMul(g.input(2, 8), g.weights(8, 8), name="before")
    flag = g.input(1, value=np.array([True]))
    shared = g.constant(g.weights(8, 8))
    yes = nest(g, lambda: [g.Relu(g.MatMul(x, shared, name="yes"))])
    no = nest(g, lambda: [g.MatMul(g.Mul(x, 50.0), shared, name="no")])
    chosen = g.If(flag, then_branch=yes, else_branch=no, name="branch")
    return g, g.save(g.MatMul(chosen, g.weights(8, 4), name="after"))


def test_both_branches_are_quantized():
    g, model = build_branches()
    check_float(g, model)
    np.savez("samples.npz", x=g.normal(32, 2, 8), y=np.arange(32)[:, None] % 2 == 0)
    quantized = quantize(model, "samples.npz", "measure_error repair=false", "quantized.mlir")
    opt(quantized, "-o", "quantized.onnx")
    assert_valid("quantized.onnx")
    names = find_quantized_matmuls(onnx.load("quantized.onnx").graph)
    assert sorted(names) == ["after", "before", "no", "yes"]
    feeds = {**g.feeds, "y": np.array([False])}
    assert measure_fused("quantized.onnx", model, feeds) > 25
    assert worst_sqnr(interpret(quantized, feeds), run_ort("quantized.onnx", feeds)) > 40


def test_branch_that_no_sample_reached_stays_float():
    g, model = build_branches()
    np.savez("samples.npz", x=g.normal(8, 2, 8), y=np.ones((8, 1), bool))
    result = run("quant-opt", model, "--calibrate=data=samples.npz", "--quantize", "-o", "q.onnx")
    assert "warning: 'branch/Mul_0' stays in float: no calibration sample" in result.stderr
    assert "no" not in find_quantized_matmuls(onnx.load("q.onnx").graph)
    assert worst_sqnr(run_ort("q.onnx", g.feeds), run_ort(model, g.feeds)) > 25


def build_loop(trips):
    g = Graph()
    x = g.input(2, 8)
    ports = [("i", 7, []), ("go", 9, []), ("state", 1, [2, 8]), ("log", 1, [None, 8])]

    def step():
        state = g.Tanh(g.Add(g.MatMul("state", g.weights(8, 8), name="step"), x))
        return [g.Identity("go"), state, g.Concat("log", state, axis=0), g.Neg(state)]

    body = nest(g, step, [helper.make_tensor_value_info(*port) for port in ports])
    return g, g.save(*g.Loop(trips, True, x, x, body=body, outputs=3))


def test_loop_with_carried_growing_and_stacked_values():
    g, model = build_loop(5)
    expected = check_float(g, model)
    exported = quantize(model, g.samples())
    assert find_quantized_matmuls(onnx.load(exported).graph) == ["step"]
    assert worst_sqnr(run_ort(exported, g.feeds, fused=True), expected) > 30


def test_recurrent_layer_is_reported():
    g = Graph()
    x = g.MatMul(g.input(3, 1, 8), g.weights(8, 8))
    model = g.save(g.GRU(x, g.weights(1, 12, 8), g.weights(1, 12, 4), hidden_size=4, name="memory"))
    arguments = [f"--calibrate=explain_float data={g.samples()}", "--quantize", "-o", "q.onnx"]
    assert "'memory' stays in float" in run("quant-opt", model, *arguments).stderr
    assert worst_sqnr(run_ort("q.onnx", g.feeds), run_ort(model, g.feeds)) > 30


def test_rank_that_depends_on_the_branch_passes_through():
    g = Graph()
    x = g.input(2, 8)
    flat, same = nest(g, lambda: [g.Reshape(x, [-1])]), nest(g, lambda: [g.Neg(x)])
    model = g.save(g.If(g.input(1, value=np.array([True])), then_branch=flat, else_branch=same))
    assert "rank of a result" in refusal("quant-run", model)
    opt(model, "-o", "copy.onnx")
    assert_close(run_ort("copy.onnx", g.feeds), run_ort(model, g.feeds))


def count_copies(graph, shape):
    own = sum(tuple(tensor.dims) == shape for tensor in graph.initializer)
    return own + sum(count_copies(inner, shape) for inner in list_subgraphs(graph))


@pytest.mark.parametrize("reached", [1, 2])
@pytest.mark.parametrize("options", ["", "weight_only", "effort=high"])
def test_weights_of_both_branches_are_stored_once(reached, options):
    g = Graph()
    x, flag = g.input(2, 32), g.input(1, value=np.array([True]))
    first, second = g.constant(g.weights(32, 48)), g.constant(g.weights(48, 8))
    yes, no = (
        nest(
            g,
            lambda gain=gain: [
                g.MatMul(g.Relu(g.MatMul(g.Mul(x, g.Tanh(g.Mul(x, gain))), first)), second)
            ],
        )
        for gain in (1.0, 0.3)
    )
    model = g.save(g.If(flag, then_branch=yes, else_branch=no))
    np.savez("samples.npz", x=g.normal(64, 2, 32), y=np.arange(64)[:, None] % reached == 0)
    exported = quantize(model, "samples.npz", options)
    assert_valid(exported)
    assert count_copies(onnx.load(exported).graph, (32, 48)) == 1
    for feeds in (g.feeds, g.feeds | {"y": np.array([False])}):
        assert measure_fused(exported, model, feeds) > 25


def test_weights_of_many_layers_are_stored_once():
    g = Graph()
    x, tied = g.input(4, 32), g.constant(g.weights(32, 32))
    for _ in range(6):
        x = g.Tanh(g.MatMul(x, tied))
    exported = quantize(g.save(x), g.samples(64))
    assert count_copies(onnx.load(exported).graph, (32, 32)) == 1
    assert measure_fused(exported, "model.onnx", g.feeds) > 25
