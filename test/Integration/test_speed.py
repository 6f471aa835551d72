"""Dynamic activations, recurrent layers, small weights in float layers, and the costs.

Nothing is timed. The tests look at the kernels that ONNX Runtime chooses.
"""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from benchmarks import timing
from harness import Graph, Qdq, interpret, opt, quantize, read_speed, run
from oracles import (
    FLOAT_LAYERS,
    assert_valid,
    count_kernels,
    measure_fused,
    run_openvino,
    run_ort,
    worst_sqnr,
)

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


def measure(g, quantized, feeds=None):
    return measure_fused(quantized, "model.onnx", feeds or g.feeds)


def quantize_blind(model, options):
    opt(model, f"--configure={options}", "--quantize", "-o", "quantized.mlir")
    opt("quantized.mlir", "-o", "quantized.onnx")
    assert_valid("quantized.onnx")
    return Path("quantized.onnx")


def build_perceptron(*shape):
    g = Graph()
    x = g.Add(g.MatMul(g.input(*shape, 64), g.weights(64, 96), name="up"), g.normal(96))
    return g, g.save(g.MatMul(g.Relu(x), g.weights(96, 32), name="down"))


@pytest.mark.parametrize("shape", [(5,), (2, 5)])
@pytest.mark.parametrize("more", ["", "per_channel=false", "weights.mode=affine", "weight_bits=4"])
def test_dynamic_activations_need_no_samples_and_fuse(shape, more):
    g, model = build_perceptron(*shape)
    exported = quantize_blind(model, f"activations.dynamic=true {more}")
    assert count_kernels(exported)["DynamicQuantizeMatMul"] == 2
    ours = interpret("quantized.mlir", g.feeds)
    assert worst_sqnr(ours, run_ort(exported, g.feeds, fused=True)) > 55
    assert worst_sqnr(ours, interpret(exported, g.feeds)) > 55
    for gain in (1, 1000):
        loud = {"x": g.feeds["x"] * gain}
        assert measure(g, exported, loud) > (14 if more == "weight_bits=4" else 30)


def test_dynamic_gemm_with_transposed_weights():
    g = Graph()
    model = g.save(g.Gemm(g.input(4, 64), g.weights(32, 64), g.normal(32), transB=1))
    exported = quantize_blind(model, "activations.dynamic=true")
    assert set(count_kernels(exported)) == {"DynamicQuantizeMatMul"}
    assert measure(g, exported) > 35


def test_dynamic_activations_do_not_saturate():
    g = Graph()
    model = g.save(g.MatMul(g.input(4, 64), 1 + g.normal(64, 16) / 100))
    exported = quantize_blind(model, "activations.dynamic=true")
    weights = max(Qdq(exported).constants.values(), key=np.size).astype(int)
    assert 255 * np.abs(weights[::2] + weights[1::2]).max() <= 2**15 - 1
    assert measure(g, exported, {"x": np.ones((4, 64), np.float32)}) > 40


def test_dynamic_activations_for_one_node():
    g, model = build_perceptron(5)
    config = {"layer_overrides": {"down": {"activations": {"dynamic": True}}}}
    kernels = count_kernels(quantize(model, g.samples(), config=config))
    assert kernels["DynamicQuantizeMatMul"] == 1
    assert not FLOAT_LAYERS & set(kernels)
    assert measure(g, "quantized.onnx") > 30


def test_dynamic_activations_gain_from_samples():
    g = Graph()
    gains = np.ones(32, np.float32)
    gains[3] = 60
    x = g.LayerNormalization(g.input(1, 12, 32), gains, np.zeros(32, np.float32))
    model = g.save(g.MatMul(x, g.weights(32, 32) / gains[:, None]))
    blind = measure(g, quantize_blind(model, "activations.dynamic=true"))
    assert measure(g, quantize(model, g.samples(64), "activations.dynamic=true")) > blind + 10


def test_repair_chooses_dynamic_activations_where_loudness_varies():
    g = Graph()
    model = g.save(g.LayerNormalization(g.MatMul(g.input(8, 64), g.weights(64, 64)), g.normal(64)))
    loudness = np.logspace(-2, 1, 48, dtype=np.float32)[:, None, None]
    np.save("samples.npy", g.normal(48, 8, 64) * loudness)
    arguments = ["--calibrate=data=samples.npy", "--quantize", "-o", "quantized.onnx"]
    assert "with dynamic activations" in run("quant-opt", model, *arguments).stderr
    assert measure(g, "quantized.onnx", {"x": g.feeds["x"] / 100}) > 30
    goal = quantize(model, "samples.npy", "goal.sqnr=30")
    assert count_kernels(goal)["DynamicQuantizeMatMul"] == 1


def build_cell(kind, direction="forward"):
    g = Graph()
    count, rows = 1 + (direction == "bidirectional"), GATES[kind] * 32
    weights = [g.normal(count, rows, size) / 6 for size in (48, 32)]
    bias = g.normal(count, 2 * rows) / 10
    cell = getattr(g, kind)
    x = g.input(6, 2, 48)
    return g, g.save(cell(x, *weights, bias, hidden_size=32, direction=direction, name="cell"))


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_lstm_runs_on_integers(direction):
    g, model = build_cell("LSTM", direction)
    opt(quantize(model, g.samples(), output="quantized.mlir"), "-o", "quantized.onnx")
    assert count_kernels("quantized.onnx")["DynamicQuantizeLSTM"] == 1
    assert Path("quantized.onnx").stat().st_size < 0.45 * model.stat().st_size
    assert measure(g, "quantized.onnx") > 30
    theirs = run_ort("quantized.onnx", g.feeds, fused=True)
    for path in ("quantized.mlir", "quantized.onnx"):
        assert worst_sqnr(interpret(path, g.feeds), theirs) > 50


@pytest.mark.parametrize(("kind", "options"), [("GRU", ""), ("RNN", ""), ("LSTM", "weight_only")])
def test_other_cells_store_small_weights_at_no_cost(kind, options):
    g, model = build_cell(kind)
    exported = quantize(model, g.samples(), options)
    assert_valid(exported)
    assert set(count_kernels(exported)) == {kind}
    sizes = {(each.dtype.name, each.ndim) for each in Qdq(exported).constants.values()}
    assert ("int8", 3) in sizes
    assert measure(g, exported) > 35
    assert worst_sqnr(interpret(exported, g.feeds), run_ort(exported, g.feeds)) > 90


@pytest.mark.parametrize("kind", GATES)
def test_openvino_needs_float_weights_in_cells(kind):
    g, model = build_cell(kind)
    exported = quantize(model, g.samples(), "target=openvino")
    assert Qdq(exported).stored_weights("cell") is None
    assert worst_sqnr(run_openvino(exported, g.feeds)[0], run_ort(model, g.feeds)) > 80


@pytest.mark.parametrize("more", ["", "weights.mode=affine", "weight_bits=16"])
def test_weight_only_is_expanded_when_the_model_loads(more):
    g, model = build_perceptron(2, 5)
    exported = quantize_blind(model, f"weight_only {more}")
    assert count_kernels(exported) == count_kernels(model)
    assert worst_sqnr(interpret("quantized.mlir", g.feeds), run_ort(exported, g.feeds)) > 90


@pytest.mark.parametrize("shape", [(4,), (1, 4)])
def test_sum_of_two_matmuls_stays_on_integers(shape):
    g = Graph()
    products = [g.MatMul(g.input(*shape, 64), g.weights(64, 64)) for _ in range(2)]
    exported = quantize(g.save(g.Tanh(g.Add(*products))), g.samples())
    assert not FLOAT_LAYERS & set(count_kernels(exported))
    assert measure(g, exported) > 30


@pytest.mark.parametrize("activation", ["Relu", "Tanh"])
def test_gemm_before_a_float_activation_stays_on_integers(activation):
    g = Graph()
    x = g.Gemm(g.input(4, 64), g.weights(64, 64), g.normal(64))
    exported = quantize(g.save(g.Exp(getattr(g, activation)(x))), g.samples())
    assert count_kernels(exported)["QGemm"] == 1
    assert measure(g, exported) > 25


def build_unequal_halves():
    """Wide convolutions gain on integers. Thin ones on a large picture do not."""
    g = Graph()
    x = g.input(1, 8, 96, 96)
    for index in range(6):
        thin = g.Conv(x, g.weights(8, 1, 3, 3), group=8, pads=[1] * 4, name=f"thin{index}")
        x = g.Tanh(thin)
    x = g.Conv(x, g.weights(64, 8, 8, 8), strides=[8, 8], name="patches")
    for index in range(2):
        x = g.conv(g.Relu(x), 64, 64, f"wide{index}")
    return g, g.save(x)


def read_expected_speed(model, options):
    arguments = [f"--calibrate=data=samples.npz summary {options}", "--quantize"]
    said = run("quant-opt", model, *arguments, "-o", "quantized.onnx").stderr
    return read_speed(said), said


def test_goal_for_speed_quantizes_only_what_pays():
    g, model = build_unequal_halves()
    g.samples(8)
    before, said = read_expected_speed(model, "cpu=avx2 repair=false")
    assert before < 1
    assert "set 'goal.speed'" in said
    size = Path("quantized.onnx").stat().st_size
    after, said = read_expected_speed(model, "cpu=avx2 goal.speed goal.save_path=saved.json")
    assert after > 1
    qdq = Qdq("quantized.onnx")
    assert qdq.operand("wide1", 0)
    assert not qdq.operand("thin3", 0)
    assert Path("quantized.onnx").stat().st_size < 1.05 * size
    assert measure(g, "quantized.onnx") > 25
    opt(model, "--calibrate=config=saved.json", "--quantize", "-o", "again.onnx")
    assert onnx.load("again.onnx").graph == onnx.load("quantized.onnx").graph


def test_host_is_recorded_as_its_class():
    _, model = build_perceptron(5)
    opt(model, "--configure=cpu=host dump_config=config.json")
    recorded = json.loads(Path("config.json").read_text()).get("cpu", "vnni")
    assert recorded == timing.get_cpu_class()


def test_report_has_the_expected_speed():
    g, model = build_perceptron(5)
    g.samples()
    expected, _ = read_expected_speed(model, "cpu=avx2")
    calibrate = "--calibrate=data=samples.npz cpu=avx2"
    opt(model, calibrate, "--quantize", "--quant-report=output=report.html")
    speed = json.loads(Path("report.json").read_text())["speed"]
    assert speed == {"expected": pytest.approx(expected), "cpu": "avx2", "measured_costs": False}
