"""ONNX's own operator tests: each is right, or is refused and listed as such."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

from benchmarks.files import BUILD
from node_cases import collect_cases, to_array, write_case
from oracles import run_ort

REFUSED = Path(__file__).with_name("refused_node_tests.txt")
# ONNX Runtime departs from the expected values just as we do.
DISPUTED = ["test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"]
# The expected values of these cases are one draw of random numbers.
RANDOM = [
    "test_bernoulli_double_expanded",
    "test_bernoulli_expanded",
    "test_bernoulli_seed_expanded",
]
TOLERANCES = {"float16": 2e-3, "bfloat16": 2**-6}


@pytest.fixture(scope="module")
def cases():
    return collect_cases()


def call(tool, *arguments):
    """Returns "refused", "crashed", or None if the tool succeeded."""
    result = subprocess.run(
        [BUILD / "bin" / tool, *arguments], capture_output=True, text=True, check=False
    )
    if result.returncode:
        return "refused" if result.returncode == 1 and "error:" in result.stderr else "crashed"


def agree(actual, expected):
    tolerance = TOLERANCES.get(expected.dtype.name, 1e-3)
    if expected.dtype.name == "bfloat16":
        expected = expected.astype(np.float32)
    return (actual.shape, actual.dtype) == (expected.shape, expected.dtype) and np.allclose(
        actual, expected, rtol=tolerance, atol=1e-6, equal_nan=True
    )


def judge(case):
    folder = Path(case.name)
    write_case(case, folder)
    inputs = [f"--input={folder}"] if (folder / "input_0.pb").exists() else []
    if failure := call("quant-run", folder / "model.onnx", *inputs, f"--output={folder}.npz"):
        return failure
    pairs = zip(np.load(f"{folder}.npz").values(), map(to_array, case.data_sets[0][1]), strict=True)
    return "right" if all(agree(*pair) for pair in pairs) else "wrong"


def judge_all(judge, cases):
    with ThreadPoolExecutor(2) as pool:
        verdicts = list(pool.map(judge, cases))
    return lambda verdict: [
        case.name for case, each in zip(cases, verdicts, strict=True) if each == verdict
    ]


def get_feeds(case):
    names = [port.name for port in case.model.graph.input]
    return dict(zip(names, map(to_array, case.data_sets[0][0]), strict=True))


def test_node_tests_are_right_or_refused(cases):
    those = judge_all(judge, cases)
    assert those("crashed") == []
    assert those("wrong") == DISPUTED + RANDOM
    for case in (case for case in cases if case.name in DISPUTED):
        theirs = run_ort(case.model.SerializeToString(), get_feeds(case))
        assert all(map(agree, np.load(f"{case.name}.npz").values(), theirs.values()))
    Path(REFUSED.name).write_text("".join(f"{name}\n" for name in those("refused")))
    assert those("refused") == REFUSED.read_text().split(), (
        f"if that is meant, copy {Path.cwd()}/*.txt"
    )


def copy(case):
    source, output = f"{case.name}.onnx", f"{case.name}.copy.onnx"
    onnx.save(case.model, source)
    if failure := call("quant-opt", source, "--quantize-pipeline=weight_only", "-o", output):
        return failure
    try:
        onnx.checker.check_model(output, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        print(case.name, error)
        return "invalid"
    return "copied"


def test_those_that_we_cannot_run_pass_through(cases):
    refused = set(REFUSED.read_text().split())
    those = judge_all(copy, [case for case in cases if case.name in refused])
    assert those("crashed") + those("invalid") == []
    # The refused cases have old opsets, training modes, or a few shapes that runtimes disagree on.
    assert len(those("refused")) <= 20, those("refused")
