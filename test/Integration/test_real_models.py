"""The models of docs/Benchmarks.md, against ONNX Runtime and its quantizer."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks import accuracy, peer, runtime
from benchmarks.workloads import WORKLOADS
from harness import interpret, opt, quantize, run
from oracles import (
    assert_close,
    assert_heavy_ops_quantized,
    assert_integer_kernels,
    assert_valid,
    assert_within_one_step,
    get_model,
    run_ort,
)

# These are about 1 dB under the figures of `utils/bench --accuracy`, which vary with the CPU.
LEAST_SQNR = {
    "mnist": 43.5,
    "ultraface": 47,
    "espcn": 39,
    "ppocr": 19.3,
    "resnet18": 34,
    "resnet50": 32.7,
}


def get_feeds(workload, data):
    names = [port.name for port in peer.open_session(get_model(workload, data)).get_inputs()]
    return peer.select(next(peer.read_feeds(workload.get_samples(data, "eval"))), names)


@pytest.mark.parametrize("name", LEAST_SQNR)
def test_convolutional_model(name, data):
    workload = WORKLOADS[name]
    model = get_model(workload, data)
    samples = workload.get_samples(data, "calib")
    feeds = get_feeds(workload, data)

    expected = run_ort(model, feeds)
    assert_close(interpret(model, feeds), expected)
    opt(model, "--net-cleanup", "-o", "clean.onnx")
    assert_close(interpret("clean.onnx", feeds), expected)

    quantized = quantize(model, samples, "repair=false", output="quantized.mlirbc")
    exported = Path("quantized.onnx")
    opt(quantized, "-o", exported)
    assert_valid(exported)
    assert_heavy_ops_quantized(exported)
    assert_integer_kernels(exported)
    assert_within_one_step(quantized, exported, feeds)

    peer.quantize(model, samples, Path("peer.onnx"))
    scorer = accuracy.Scorer(workload, data)
    ours = scorer.get_sqnr(exported)
    assert ours >= scorer.get_sqnr(Path("peer.onnx")) - 0.5
    assert ours >= LEAST_SQNR[name]


@pytest.mark.parametrize(
    ("name", "options", "least"),
    [("basic-pitch", "repair=false", 35), ("gtcrn", "goal.speed=true", 25), ("ppocr", "", 23)],
)
def test_fragile_model(name, options, least, data):
    workload = WORKLOADS[name]
    exported = quantize(workload.get_model(data), workload.get_samples(data, "calib"), options)
    assert accuracy.Scorer(workload, data).get_sqnr(exported, fused=True) >= least


# The models that need PyTorch to export them are left to utils/bench.
@pytest.mark.parametrize(
    ("name", "least", "drop"),
    [("resnet18", 60, 1), ("resnet50", 60, 1), ("minilm", 0.8, 0.01), ("silero", 99, 2)],
)
def test_score_drops_little(name, least, drop, data):
    workload = WORKLOADS[name]
    model = get_model(workload, data)
    feeds = get_feeds(workload, data)
    assert_close(interpret(model, feeds), run_ort(model, feeds), tolerance=1e-3)
    exported = quantize(model, workload.get_samples(data, "calib"))
    assert_valid(exported)
    assert workload.get_float_score(data) > least
    assert workload.score(exported, data) >= workload.get_float_score(data) - drop


@pytest.mark.pytorch
def test_repair_keeps_integers_where_the_first_blame_misleads(data):
    """DINOv2's first mix falls 4 dB short, but its fair score shows less than 2 points of that."""
    workload = WORKLOADS["dinov2"]
    model = get_model(workload, data)
    job = f"--quantize-pipeline=data={workload.get_samples(data, 'calib')} summary"
    said = run("quant-opt", model, job, "-o", "quantized.onnx").stderr
    assert "the result is good" in said
    assert float(runtime.find_in_summary(runtime.EXPECTED_SPEED, said)) > 1.5


def test_text_detector_takes_samples_of_several_sizes(data):
    workload = WORKLOADS["ppocr"]
    photos = np.load(workload.get_samples(data, "calib", 8))
    Path("samples").mkdir()
    for index, photo in enumerate(photos):
        np.savez(f"samples/{index}.npz", x=photo[None, :, : 96 + 32 * index, : 320 - 32 * index])
    exported = quantize(workload.get_model(data), "samples")
    (scores,) = run_ort(exported, {"x": photos[:2, :, :256]}, fused=True).values()
    assert scores.shape == (2, 1, 256, 320)
    assert scores.max() > 0.9
