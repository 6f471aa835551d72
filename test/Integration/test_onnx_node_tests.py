"""ONNX's own operator tests: each is right, or is refused and listed as such."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from benchmarks.files import BUILD

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
REFUSED = Path(__file__).with_name("refused_node_tests.txt")


def judge(case):
    data = case / "test_data_set_0"
    inputs = [f"--input={data}"] if (data / "input_0.pb").exists() else []
    output = f"{case.name}.npz"
    command = [BUILD / "bin/quant-run", case / "model.onnx", *inputs, f"--output={output}"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 1 and "error:" in result.stderr:
        return "refused"
    if result.returncode:
        return "crashed"
    for index, actual in enumerate(np.load(output).values()):
        expected = numpy_helper.to_array(onnx.load_tensor(data / f"output_{index}.pb"))
        tolerance = 2e-3 if expected.dtype == np.float16 else 1e-3
        if (actual.shape, actual.dtype) != (expected.shape, expected.dtype) or not np.allclose(
            actual, expected, rtol=tolerance, atol=1e-6, equal_nan=True
        ):
            return "wrong"
    return "right"


def test_node_tests_are_right_or_refused():
    cases = sorted(CASES.iterdir())
    with ThreadPoolExecutor(2) as pool:
        verdicts = {case.name: v for case, v in zip(cases, pool.map(judge, cases), strict=True)}
    assert {k: v for k, v in verdicts.items() if v in ("wrong", "crashed")} == {}
    refused = [name for name, verdict in verdicts.items() if verdict == "refused"]
    Path(REFUSED.name).write_text("".join(f"{name}\n" for name in refused))
    assert refused == REFUSED.read_text().split(), f"if that is meant, copy {Path.cwd()}/*.txt"
