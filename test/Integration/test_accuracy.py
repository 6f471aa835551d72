"""Each algorithm for accuracy does what it is there for."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from benchmarks import files, peer, quantizers
from benchmarks.workloads import Workload
from harness import (
    EXAMPLE,
    Graph,
    Qdq,
    example_images,
    interpret,
    opt,
    quantize,
    quantize_example,
    refusal,
    run,
)
from oracles import (
    assert_integer_kernels,
    assert_valid,
    count_kernels,
    measure_fused,
    run_ort,
    worst_sqnr,
)

MODEL = EXAMPLE / "model.onnx"


def measure_example(options="", config=None):
    feeds = example_images(200)
    return worst_sqnr(
        run_ort(quantize_example(options, config=config), feeds), run_ort(MODEL, feeds)
    )


def measure(model, samples, options=""):
    """Calibrates on one half, and measures on the other."""
    seen, unseen = np.array_split(samples, 2)
    path = quantize(model, seen, options)
    return worst_sqnr(run_ort(path, {"x": unseen}), run_ort(model, {"x": unseen}))


def has_four_bit_weights(path):
    return {"weight_bits": 4} in Qdq(path).config["custom_quantization_configs"].values()


def batch(g, *shape):
    return g.input(1, *shape, declared=["N", *shape])


@pytest.mark.parametrize("activation", ["HardSwish", "Relu", "Relu6"])
def test_equalization_passes_through(activation):
    g = Graph()
    gains = np.float32([1.5, *[0.03] * 7]).reshape(8, 1, 1, 1)
    x = g.Conv(batch(g, 4, 12, 12), g.weights(8, 4, 1, 1) * gains)
    x = g.Clip(x, 0.0, 6.0) if activation == "Relu6" else getattr(g, activation)(x)
    x = g.Conv(x, g.weights(8, 1, 3, 3) / gains, group=8)
    model, samples = g.save(g.conv(g.Relu(x), 8, 8)), g.normal(64, 4, 12, 12)
    plain = measure(model, samples, "repair=false cross_layer=false")
    assert measure(model, samples, "repair=false") > plain + 6
    assert_integer_kernels(quantize(model, samples))


def test_outliers_after_gelu_move_into_the_weights():
    g = Graph(opset=20)
    gains = np.float32([300, *[1] * 63])
    x = g.Gelu(g.MatMul(batch(g, 6, 32), g.weights(64, 32).T * gains))
    model, samples = g.save(g.MatMul(x, g.weights(64, 16) / gains[:, None])), g.normal(64, 6, 32)
    assert measure(model, samples) > 25


def test_long_attention_keeps_its_small_probabilities():
    g = Graph()
    x = batch(g, 600, 8)
    probabilities = g.Softmax(g.MatMul(g.Mul(x, 0.2), g.Transpose(x, perm=[0, 2, 1])))
    model, samples = g.save(g.MatMul(probabilities, x)), g.normal(4, 600, 8)
    assert measure(model, samples) > 25
    Path("long.yaml").write_text("{base: onnxruntime, stretches_attention: true}")
    assert measure(model, samples, "target=long.yaml") > 25
    assert Qdq("quantized.onnx").count("QuantizeLinear") >= 3


def test_bias_correction_removes_the_mean_error():
    g = Graph()
    model = g.save(g.Gemm(batch(g, 256), g.weights(32, 256), g.normal(32), transB=1))
    samples = g.normal(128, 256) + 3
    assert (
        measure(model, samples, "weight_bits=4")
        > measure(model, samples, "weight_bits=4 refine.bias=false") + 6
    )


def test_filter_rounding_suits_smooth_images():
    g = Graph()
    model = g.save(g.conv(batch(g, 8, 8, 8), 8, 16))
    samples = g.normal(64, 8, 1, 1) + g.normal(64, 8, 8, 8) / 10
    assert (
        measure(model, samples, "weight_bits=4")
        > measure(model, samples, "weight_bits=4 refine.rounding=false") + 2
    )


def test_weight_scales_clip_at_four_bits():
    g = Graph()
    model = g.save(g.MatMul(batch(g, 1024), g.random.laplace(size=(1024, 16)).astype(np.float32)))
    samples = g.normal(64, 1024)
    assert (
        measure(model, samples, "weight_bits=4")
        > measure(model, samples, "weight_bits=4 refine.weight_scales=false") + 1
    )


@pytest.mark.parametrize(("options", "gain"), [("", 0), ("weight_bits=4", 3)])
def test_high_effort_is_better(options, gain):
    assert measure_example(f"{options} effort=high") > measure_example(options) + gain


def test_high_effort_is_the_same_on_any_number_of_threads():
    one = quantize_example("effort=high threads=1").read_bytes()
    assert quantize_example("effort=high threads=3").read_bytes() == one


@pytest.mark.parametrize("effort", ["fast", "high"])
def test_blocks_run_as_matmul_nbits(effort):
    g = Graph()
    model = g.save(g.MatMul(batch(g, 5, 128), g.weights(128, 64)))
    options = (
        f"weight_only weights.level=block weights.q_type=uint4 weights.mode=affine effort={effort}"
    )
    assert measure(model, g.normal(64, 5, 128), options) > 20
    assert_valid("quantized.onnx")
    assert count_kernels("quantized.onnx")["MatMulNBits"] == 1


@pytest.mark.parametrize("goal", [20, 45])
def test_goal_of_sqnr_is_met_and_reproduced(goal):
    feeds = dict(np.load(EXAMPLE / "calibration.npz"))
    found = quantize_example(f"goal.sqnr={goal} goal.save_path=found.json", "found.onnx")
    for images in feeds, example_images(300):
        assert worst_sqnr(run_ort(found, images), run_ort(MODEL, images)) >= goal
    again = quantize_example("config=found.json")
    assert onnx.load(again).graph == onnx.load(found).graph
    if goal == 20:
        assert has_four_bit_weights(found)


def test_goal_that_8_bits_meet_takes_no_more():
    found = quantize_example("goal.sqnr=35 goal.save_path=found.json")
    assert not re.search(r'bits": "?16|"float"', Path("found.json").read_text())
    images = example_images(300)
    assert worst_sqnr(run_ort(found, images), run_ort(MODEL, images)) >= 35


def test_goal_of_size():
    def count_bytes(options):
        opt(
            MODEL,
            f"--quantize-pipeline=data={EXAMPLE / 'calibration.npz'} report=r.json {options}",
            "-o",
            "q.onnx",
        )
        return json.loads(Path("r.json").read_text())["bytes_after"]

    budget = 0.8 * count_bytes("")
    smallest = count_bytes("weight_bits=4 pack_weights")
    assert smallest < count_bytes(f"goal.size={budget / 1e6}") <= budget
    assert Path("q.onnx").stat().st_size < quantize_example().stat().st_size - budget / 8
    feeds = example_images()
    assert measure_fused(Path("q.onnx"), MODEL, feeds) > 20
    assert "goal.size" in refusal(
        "quant-opt", EXAMPLE / "input.mlir", "--quantize-pipeline=goal.size=0.001"
    )


def test_goal_of_top_one():
    labels = EXAMPLE / "test-labels.txt"
    found = quantize(MODEL, EXAMPLE / "test.npz", f"goal.top1_drop=1 goal.labels={labels}")
    feeds, classes = dict(np.load(EXAMPLE / "test.npz")), np.loadtxt(labels)
    ours, theirs = (
        np.mean(interpret(m, feeds)["logits"].argmax(1) == classes) for m in (found, MODEL)
    )
    assert ours >= theirs - 0.01
    assert has_four_bit_weights(found)


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
def test_guard_holds_without_vnni():
    g = Graph()
    model = g.save(g.Conv(batch(g, 16, 6, 6), np.sign(g.weights(16, 16, 1, 1))))
    samples = g.random.random((8, 16, 6, 6), np.float32)

    def emulate(options):
        path = quantize(model, samples, options)
        actual = peer.run_without_vnni(path, Path("samples.npy"))
        return peer.measure_worst_sqnr(actual, peer.run_samples(model, Path("samples.npy")))

    assert emulate("") > 35
    assert emulate("saturation_guard=false") < 25


def test_guard_holds_for_affine_weights():
    g = Graph()
    model = g.save(g.MatMul(batch(g, 16), np.abs(g.weights(16, 8))))
    path = quantize(model, np.eye(16, dtype=np.float32), "weights.mode=affine")
    arrays = map(onnx.numpy_helper.to_array, onnx.load(path).graph.initializer)
    (stored,) = (array.astype(int) for array in arrays if array.shape == (16, 8))
    assert np.abs(stored[::2] + stored[1::2]).max() * 255 < 2**15
    assert len(np.unique(stored)) > 30


def test_summary_is_printed_on_request():
    arguments = [EXAMPLE / "input.mlir", "--quantize", "-o", "q.onnx"]
    assert "multiply-adds" not in run("quant-opt", "--calibrate", *arguments).stderr
    assert (
        "100.0% of the multiply-adds" in run("quant-opt", "--calibrate=summary", *arguments).stderr
    )


def test_failure_of_a_peer_is_told_and_not_cached(monkeypatch, capsys):
    monkeypatch.setattr(files, "CACHE", Path("cache"))
    monkeypatch.setitem(quantizers.PEERS, "flaky", lambda *paths: ["cp", "result", paths[-1]])
    workload = Workload("example", str(MODEL), lambda *_: np.zeros((1, 28, 28), np.float32))
    assert quantizers.run_peer(workload, Path(), "flaky") is None
    assert "flaky failed on example: cp: cannot stat" in capsys.readouterr().err
    Path("result").write_text("model")
    assert quantizers.run_peer(workload, Path(), "flaky").read_text() == "model"


def test_peers_get_a_graph_without_batch_norms():
    g = Graph()
    x = g.conv(batch(g, 4, 8, 8), 4, 8)
    x = g.BatchNormalization(x, g.normal(8), g.normal(8), g.normal(8), np.ones(8, np.float32))
    peer.prepare(g.save(x), Path("prepared.onnx"))
    assert [node.op_type for node in onnx.load("prepared.onnx").graph.node] == ["Conv"]
