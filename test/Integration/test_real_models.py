"""The models of docs/Benchmarks.md, against ONNX Runtime and its quantizer."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks import accuracy, peer
from benchmarks.workloads import WORKLOADS
from harness import interpret, opt, quantize
from oracles import (
    assert_close,
    assert_heavy_ops_quantized,
    assert_integer_kernels,
    assert_valid,
    assert_within_one_step,
    get_model,
    run_ort,
)


@pytest.mark.parametrize("name", WORKLOADS)
def test_model(name, data):
    workload = WORKLOADS[name]
    model = get_model(workload, data)
    samples = workload.get_samples(data, "calib", accuracy.CALIBRATION_SAMPLES)
    scorer = accuracy.Scorer(workload, data, with_labels=False)
    feeds = next(peer.read_feeds(peer.open_session(model).get_inputs()[0].name, scorer.samples))

    expected = run_ort(model, feeds)
    assert_close(interpret(model, feeds), expected)
    opt(model, "--net-cleanup", "-o", "clean.onnx")
    assert_close(interpret("clean.onnx", feeds), expected)

    quantized = quantize(model, samples, output="quantized.mlirbc")
    exported = Path("quantized.onnx")
    opt(quantized, "-o", exported)
    assert_valid(exported)
    assert_heavy_ops_quantized(exported)
    assert_integer_kernels(exported)
    assert_within_one_step(quantized, exported, feeds)

    peer.quantize(model, samples, Path("peer.onnx"))
    ours = scorer.get_sqnr(scorer.run(exported))
    assert ours >= scorer.get_sqnr(scorer.run(Path("peer.onnx"))) - 0.5
    assert name != "mnist" or ours >= 28


@pytest.mark.parametrize("name", [name for name, w in WORKLOADS.items() if w.is_imagenet])
def test_top1_drops_by_a_point_at_most(name, data):
    workload = WORKLOADS[name]
    model = get_model(workload, data)
    exported = quantize(model, workload.get_samples(data, "calib", accuracy.CALIBRATION_SAMPLES))
    scorer = accuracy.Scorer(workload, data, with_labels=True)
    assert scorer.get_top1(scorer.reference) > 60
    assert scorer.get_top1(scorer.run(exported)) >= scorer.get_top1(scorer.reference) - 1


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
