"""Each target's file keeps to that runtime's rules."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import upstream
from harness import (
    EXAMPLE,
    Qdq,
    example_images,
    interpret,
    opt,
    quantize_example,
    refusal,
    run,
)
from oracles import HEAVY_OPS, assert_heavy_ops_quantized, assert_valid, run_ort, worst_sqnr

MODEL = EXAMPLE / "model.onnx"
CALIBRATE = f"--calibrate=data={EXAMPLE / 'calibration.npz'}"


def get_readers(qdq, tensor):
    return [node for node in qdq.nodes.values() if tensor in node.input]


def check_export(target):
    exported = quantize_example(f"target={target}")
    assert_valid(exported)
    assert_heavy_ops_quantized(exported)
    feeds = example_images()
    assert worst_sqnr(run_ort(exported, feeds), run_ort(MODEL, feeds)) > 25
    assert worst_sqnr(interpret(exported, feeds), run_ort(exported, feeds)) > 45
    qdq = Qdq(exported)
    for node in qdq.nodes.values():
        if node.op_type in HEAVY_OPS:
            assert qdq.constants[node.input[2]].dtype == np.float32
    return exported, qdq


def test_tensorrt_rules():
    _, qdq = check_export("tensorrt")
    assert qdq.config["method"] == "WChAMulti"
    readers = Counter()
    for node in qdq.nodes.values():
        assert not node.op_type.startswith("QLinear")
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            scale, zero = (qdq.constants[name] for name in node.input[1:])
            assert zero.dtype == np.int8
            assert not zero.any()
            assert (scale > 0).all()
        if node.op_type == "DequantizeLinear":
            readers.update(reader.op_type for reader in get_readers(qdq, node.output[0]))
        if node.op_type == "Conv":
            assert get_readers(qdq, node.output[0])[0].op_type in ("Relu", "Clip", "Add")
    assert set(readers) == {"Conv", "Gemm", "Add"}
    assert readers["Add"] == qdq.count("Add")


def test_openvino_runs_integer_convolutions():
    import openvino

    exported, qdq = check_export("openvino")
    for node in qdq.nodes.values():
        if node.op_type == "QuantizeLinear":
            assert len(get_readers(qdq, node.output[0])) == 1
    compiled = openvino.Core().compile_model(exported, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    feeds = example_images()
    # Without VNNI its kernels saturate, which leaves about 20 dB.
    assert worst_sqnr({"logits": compiled(feeds)[0]}, run_ort(MODEL, feeds)) > 15
    layers = [op.get_rt_info() for op in compiled.get_runtime_model().get_ordered_ops()]
    precisions = [
        info["runtimePrecision"].astype(str)
        for info in layers
        if info["layerType"].astype(str) == "Convolution"
    ]
    assert precisions
    assert set(precisions) <= {"u8", "i8"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("target=tensorrt asymmetry=true", ["no zero points", "activations.mode"]),
        ("target=tensorrt method=3", ["no zero points"]),
        ("target=tensorrt activation_bits=16", ["only int8"]),
        ("target=tosa weight_bits=16", ["no int16", "weights.bits"]),
        ("target=tosa weight_only", ["float activations"]),
        ("target=tensort", ["did you mean 'tensorrt'"]),
        ("target=missing.yaml", ["missing.yaml"]),
        ("max_tables=2", ["needs a target with lookup tables"]),
        ("target=tosa clustering_methods=Scale", ["needs 'max_tables'"]),
    ],
)
def test_key_that_contradicts_the_target(options, words):
    message = refusal("quant-opt", MODEL, f"--configure={options}")
    assert all(word in message for word in words), message


NPU = """\
name: npu
integer_only: true
activations: {types: [int8], zero_point_bits: []}
weights: {types: [int8, int4], zero_point: false}
rounding: [shift]
fusions: {clamp: false}
ops:
  conv: {weights: [int8]}
  matmul:
  add: {}
  clamp: true
  global_avg_pool:
  flatten:
"""


def test_target_from_a_file_outlives_the_file():
    Path("chips").mkdir()
    Path("chips/mine.yaml").write_text(NPU)
    Path("chips/config.yaml").write_text("target: mine.yaml\nstrict: true\n")
    opt(EXAMPLE / "input.mlir", "--configure=config=chips/config.yaml", "-o", "configured.mlir")
    Path("chips/mine.yaml").unlink()
    opt("configured.mlir", "--calibrate", "--quantize", "-o", "quantized.mlir")
    upstream.lower("quantized.mlir")
    feeds = example_images()
    results = upstream.dequantize_results(interpret("integer.mlir", feeds))
    assert worst_sqnr(results, run_ort(MODEL, feeds)) > 15


def test_what_a_target_cannot_run_is_a_remark_or_an_error():
    Path("npu.yaml").write_text(NPU.replace("  add: {}\n", ""))
    arguments = [MODEL, "--configure=target=npu.yaml weight_bits=4 explain_float"]
    remarks = run("quant-opt", *arguments, CALIBRATE, "--quantize").stderr
    assert "no integer kernel for Add" in remarks
    assert "no int4_narrow weights, only int8, for Conv" in remarks
    message = refusal("quant-opt", MODEL, "--configure=target=npu.yaml strict=true")
    assert "/residual/Add" in message
    opt(MODEL, "--configure=target=npu.yaml strict=true float_node_list=add")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name: x\nintger_only: true", ["npu.yaml:2", "'integer_only'"]),
        ("ops:\n  conv: {float_result: sometimes}", ["npu.yaml:2", "'never'"]),
        ("ops: [conv, maxpool]", ["did you mean 'max_pool'"]),
        ("base: toza", ["did you mean 'tosa'"]),
        ("version: 4", ["upgrade"]),
        ("max_tables: 4", ["'tables: true'"]),
    ],
)
def test_bad_target_file(text, words):
    Path("npu.yaml").write_text(text)
    message = refusal("quant-opt", MODEL, "--configure=target=npu.yaml")
    assert all(word in message for word in words), message
