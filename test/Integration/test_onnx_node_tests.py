"""ONNX's own operator tests: each is either right or refused."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from benchmarks.workloads import BUILD

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
LEAST_RIGHT = 390

# With align_corners and a fractional extent, ONNX's reference differs from ONNX Runtime and
# PyTorch, which round the extent first. We follow those two.
DISPUTED = {
    "test_resize_downsample_scales_cubic_align_corners": "wrong",
    "test_resize_downsample_scales_linear_align_corners": "wrong",
}


def judge(case):
    data = case / "test_data_set_0"
    inputs = [f"--input={data}"] if (data / "input_0.pb").exists() else []
    command = [BUILD / "bin/quant-run", case / "model.onnx", *inputs, "--output=results.npz"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 1 and "error:" in result.stderr:
        return "refused"
    if result.returncode:
        return "crashed"
    for index, actual in enumerate(np.load("results.npz").values()):
        expected = numpy_helper.to_array(onnx.load_tensor(data / f"output_{index}.pb"))
        tolerance = 1e-2 if expected.dtype == np.float16 else 1e-3
        if (actual.shape, actual.dtype) != (expected.shape, expected.dtype) or not np.allclose(
            actual, expected, rtol=tolerance, atol=1e-5, equal_nan=True
        ):
            return "wrong"
    return "right"


def test_node_tests_are_right_or_refused():
    verdicts = {case.name: judge(case) for case in sorted(CASES.iterdir())}
    assert {k: v for k, v in verdicts.items() if v in ("wrong", "crashed")} == DISPUTED
    assert list(verdicts.values()).count("right") >= LEAST_RIGHT
