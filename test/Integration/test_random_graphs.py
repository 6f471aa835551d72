"""Random graphs in each form, against its oracle. QUANT_OPT_GRAPHS sets how many."""

import os
from pathlib import Path

import numpy as np
import pytest

import upstream
from benchmarks.quantizers import STEPS, TO_TOSA
from harness import interpret, opt, refusal
from lite import count_ops, run_lite, run_micro
from oracles import assert_valid, assert_within_one_step, run_openvino, run_ort
from random_graphs import RandomGraph

COUNT = int(os.environ.get("QUANT_OPT_GRAPHS", "100"))
FOUND_FAULTS = [114, 170, 360, 438, 480, 541, 1073, 1130, 3378, 4439, 4897, 4942]
FOUND_IN_LITERT = [193, 252, 273, 380, 493, 542, 1154, 1271, 1602]
# ONNX Runtime's AveragePool is wrong on these; see docs/Targets.md.
ORACLE_FAULTS = {3909, 4654}
FOR_ONNX = [
    *("", "", "", "output=Layer", "output=Layer", "per_channel=false", "asymmetry=false"),
    *("weight_bits=4", "weights.mode=affine", "effort=high", "mode=Histogram", "weight_only"),
    *("target=tensorrt", "target=openvino"),
    *["activation_bits=16 weight_bits=16 mode=Max"] * 3,
]
FOR_SPEED = ["", "", "", "activations.dynamic=true", "goal.speed cpu=avx2"]
OTHER_KEYS = [
    *("opset=21 goal.speed=false", "opset=23 goal.speed=false", "check=false goal.speed=false"),
    *("repair=true weight_bits=4", "cpu=avx2", "target=qnn", "", "goal.sqnr=45"),
    *("preset=llm_int8", "preset=llm_int4 wide_share=0.2", "activations.dynamic=true goal.speed"),
]
FOR_TOSA = [
    *("", "", "rounding=double", "rounding=shift", "activation_bits=16", "weights.mode=affine"),
    *("asymmetry=false", "leaky_relu_uses_udf=false", "max_tables=3"),
]
FOR_LITERT = [
    *["target=litert goal.speed=false"] * 3,
    *("target=litert", "target=litert weight_only", "target=litert activations.dynamic"),
    *("target=litert weight_bits=4", "goal.speed=false"),
    *("target=litert-micro", "target=litert-micro", "target=litert-micro activation_bits=16"),
]


def save_with_samples(g):
    stacked = {name: np.stack([x, *g.normal(7, *x.shape)]) for name, x in g.feeds.items()}
    np.savez("samples.npz", **stacked)
    return g.save(*g.outputs)


def assert_near(actual, expected, share):
    """The error is at most a share of each output, or of 1 if that is more."""
    assert list(actual) == list(expected)
    for name, want in expected.items():
        assert actual[name].shape == want.shape, name
        error, size = (np.sqrt(np.mean(np.square(x))) for x in (actual[name] - want, want))
        assert error <= share * max(size, 1), name


def assert_same_pass_by_pass(model, options, expected, *ending):
    """Splits the passes over two processes, so the later ones see only what the module holds."""
    opt(model, f"--calibrate=data=samples.npz {options}", *STEPS[:-2], "-o", "planned.mlir")
    output = Path(expected).with_stem("split")
    opt("planned.mlir", *STEPS[-2:], *ending, "-o", output)
    assert output.read_bytes() == Path(expected).read_bytes()


@pytest.mark.parametrize("seed", sorted({*range(COUNT), *FOUND_FAULTS} - ORACLE_FAULTS))
def test_random_graph(seed):
    g = RandomGraph(seed)
    shapes = g.hide_extents() if seed % 3 == 0 else ""
    model = save_with_samples(g)
    expected = run_ort(model, g.feeds)
    assert_near(interpret(model, g.feeds), expected, 1e-4)

    options = g.pick(*FOR_ONNX)
    # The seeds that found faults keep their options.
    if not options and seed < COUNT:
        options = FOR_SPEED[seed % len(FOR_SPEED)]
    if "goal.speed" not in options:
        options += " goal.speed=false"
    exported = Path("quantized.onnx")
    opt(model, f"--quantize-pipeline=data=samples.npz {options}", "-o", "quantized.mlir")
    opt("quantized.mlir", "-o", exported)
    assert_valid(exported)
    ours, theirs = assert_within_one_step("quantized.mlir", exported, g.feeds)
    assert_near(theirs, ours, 0.01)
    if seed % 4 == 1:
        assert_same_pass_by_pass(model, options, "quantized.onnx")
    assert_near(run_ort(exported, g.feeds, fused=True), ours, 0.15)
    if seed % 4 == 0:
        assert_near(interpret(exported, g.feeds), ours, 0.15)
    assert_near(ours, expected, 0.005 if "weight_bits=16" in options else 0.6)

    options = f"target=tosa strict {shapes} {g.pick(*FOR_TOSA)}"
    opt(model, f"--quantize-pipeline=data=samples.npz form=integer {options}", "-o", "integer.mlir")
    opt("integer.mlir", "--convert-net-to-tosa", "-o", "tosa.mlir")
    if seed % 4 == 2:
        assert_same_pass_by_pass(model, options, "tosa.mlir", *TO_TOSA)
    upstream.validate("tosa.mlir", "int16,doubleround")
    integers = upstream.assert_same_bits(upstream.quantize_feeds(g.feeds))
    assert_near(upstream.dequantize_results(integers), expected, 0.6)


@pytest.mark.parametrize("seed", sorted({*range(COUNT)} - ORACLE_FAULTS))
def test_random_graph_with_other_keys(seed):
    g = RandomGraph(seed)
    model = save_with_samples(g)
    keys = f"data=samples.npz {OTHER_KEYS[seed % len(OTHER_KEYS)]}"
    opt(model, f"--quantize-pipeline={keys}", "-o", "quantized.onnx")
    assert_valid(Path("quantized.onnx"))
    # Only the default target avoids the faults of ONNX Runtime's CPU fusions.
    outputs = run_ort("quantized.onnx", g.feeds, fused="target=" not in keys)
    assert_near(outputs, run_ort(model, g.feeds), 0.6)


@pytest.mark.parametrize("seed", sorted({*range(COUNT), 230, 648, 654}))
def test_random_graph_in_openvino(seed):
    g = RandomGraph(seed)
    model = save_with_samples(g)
    opt(model, "--quantize-pipeline=data=samples.npz target=openvino", "-o", "quantized.onnx")
    assert_near(
        run_openvino("quantized.onnx", g.feeds)[0], run_ort("quantized.onnx", g.feeds), 0.05
    )


@pytest.mark.parametrize("seed", sorted({*range(COUNT), *FOUND_IN_LITERT} - ORACLE_FAULTS))
def test_random_graph_in_litert(seed):
    g = RandomGraph(seed)
    model = save_with_samples(g)
    expected = run_ort(model, g.feeds)
    opt(model, "-o", "float.tflite")
    assert_near(run_lite("float.tflite", g.feeds, expected), expected, 1e-4)
    assert_near(interpret("float.tflite", g.feeds), expected, 1e-4)

    options = FOR_LITERT[seed % len(FOR_LITERT)]
    opt(model, f"--quantize-pipeline=data=samples.npz {options}", "-o", "quantized.mlir")
    if "micro" in options and "CONV_3D" in count_ops("float.tflite"):
        assert "TFLite Micro has no CONV_3D" in refusal(
            "quant-opt", "quantized.mlir", "-o", "x.tflite"
        )
        return
    opt("quantized.mlir", "-o", "quantized.tflite")
    ours = interpret("quantized.mlir", g.feeds)
    assert_near(ours, expected, 0.6)
    for delegates in (True, False):
        actual = run_lite("quantized.tflite", g.feeds, expected, delegates=delegates)
        assert_near(actual, ours, 0.15)
    assert_near(interpret("quantized.tflite", g.feeds), ours, 0.15)
    if "micro" in options:
        assert_near(run_micro("quantized.tflite", g.feeds, expected), ours, 0.15)
