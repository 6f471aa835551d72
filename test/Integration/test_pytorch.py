"""What torch-mlir emits, against PyTorch, the route through ONNX, and Arm's tools."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import arm
import upstream
from benchmarks.files import get_torch_python
from benchmarks.workloads import WORKLOADS
from harness import interpret, opt, quantize
from oracles import worst_sqnr
from test_npus import check_real_model

pytestmark = pytest.mark.pytorch

# The clean-up must leave these ops in each model, besides those in COMMON_OPS.
EXPECTED_OPS = {
    "linear": "",
    "layer-norm": "layer_norm",
    "rms-norm": "layer_norm",
    "gelu": "gelu",
    "tanh-gelu": "gelu",
    "attention": "mul softmax",
    "causal-attention": "add mul softmax",
    "masked-fill": "mul select softmax",
    "where": "compare select",
    "embedding": "cast gather",
    "argmax": "arg_max",
    "batch-norm": "",
    "group-norm": "add layer_norm mul",
    "plain-group-norm": "layer_norm",
    "instance-norm": "add layer_norm mul",
    "prelu": "prelu",
    "leaky-relu": "leaky_relu",
    "elu": "add clamp exp sub",
    "mish": "mish",
    "silu": "silu",
    "hard-swish": "hard_swish",
    "bilinear": "resize",
    "bilinear-corners": "resize",
    "bicubic": "resize",
    "reflection": "pad",
    "encoder": "add layer_norm mul softmax",
    "mobilenetv3": "add global_avg_pool hard_sigmoid hard_swish mul",
    "vit": "add concat gelu layer_norm mul softmax",
}
COMMON_OPS = {"constant", "conv", "matmul", "reshape", "slice", "squeeze", "transpose"}


@pytest.fixture(scope="module")
def exported(tmp_path_factory, data):
    root = tmp_path_factory.mktemp("exported")
    (root / "mobilenetv3").mkdir()
    photos = WORKLOADS["mobilenetv3"].get_samples(data, "calib", 96)
    (root / "mobilenetv3/samples.npy").symlink_to(photos)
    script = Path(__file__).with_name("torch_models.py")
    subprocess.run([get_torch_python(), script, *EXPECTED_OPS], cwd=root, check=True)
    return root


def run_unseen(model, folder):
    samples = np.load(folder / "unseen.npy")
    return interpret(model, {"input": samples}, "--each-sample")


def measure_route(model, folder):
    """Returns the SQNR of the integer form, and leaves integer.mlir and tosa.mlir behind."""
    upstream.lower(quantize(model, folder / "calibration.npy", "target=tosa strict", "q.mlir"))
    results = run_unseen("integer.mlir", folder)
    if "net.scale" in upstream.get_ports("tosa.mlir")[1][0]:
        results = upstream.dequantize_results(results)
    return measure(results, folder)


def measure(results, folder):
    expected = np.load(folder / "expected.npy")
    (actual,) = results.values()
    return worst_sqnr({"": actual.reshape(expected.shape)}, {"": expected})


@pytest.mark.parametrize("name", EXPECTED_OPS)
def test_model(name, exported):
    folder = exported / name
    assert measure(run_unseen(folder / "float.mlir", folder), folder) > 100
    opt(folder / "float.mlir", "--convert-tosa-to-net", "--net-cleanup", "-o", "clean.mlir")
    found = set(re.findall(r"= (?:net\.|tosa)([\w.]+)", Path("clean.mlir").read_text()))
    assert " ".join(sorted(found - COMMON_OPS)) == EXPECTED_OPS[name]

    through_onnx = measure_route(folder / "float.onnx", folder)
    assert measure_route("clean.mlir", folder) > max(through_onnx - 0.5, 15)
    opt("tosa.mlir", "-o", "model.tosa")
    sample = np.load(folder / "unseen.npy")[0]
    if sample.dtype == np.float32:
        feeds = upstream.quantize_feeds({"input0": sample})
    else:
        feeds = {"input0": sample.astype(np.int32)}
    arm.assert_same_bits("integer.mlir", "model.tosa", feeds)


@pytest.mark.parametrize("name", ["encoder", "vit"])
def test_transformer_compiles_for_the_u55(name, exported):
    options = f"target=ethos-u55 strict data={exported / name / 'calibration.npy'}"
    opt(exported / name / "float.mlir", f"--quantize-pipeline={options}", "-o", "model.tosa")
    arm.assert_compiles("model.tosa", "ethos-u55")


@pytest.mark.parametrize("target", [*arm.CHIPS, "qnn"])
def test_mobilenet_compiles_whole(target, data):
    check_real_model("mobilenetv3", target, data)
