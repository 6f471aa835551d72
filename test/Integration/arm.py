"""Runs Arm's own tools on .tosa files."""

import json
import re
from pathlib import Path

import numpy as np

from benchmarks.files import BUILD
from harness import execute, interpret

TOOLS = BUILD / "arm/bin"
CHIPS = {"ethos-u55": "ethos-u55-128", "ethos-u85": "ethos-u85-256"}


def call(tool, *arguments):
    result = execute(TOOLS / tool, *arguments)
    return result.stdout + result.stderr


def run_reference(path, feeds, outputs):
    """The reference model fails on any step that TOSA leaves unpredictable, such as an overflow."""
    for index, array in enumerate(feeds.values()):
        np.save(f"arm-input{index}.npy", array)
    job = {
        "tosa_file": str(Path(path).resolve()),
        "ifm_name": list(feeds),
        "ifm_file": [f"arm-input{index}.npy" for index in range(len(feeds))],
        "ofm_name": list(outputs),
        "ofm_file": [f"arm-output{index}.npy" for index in range(len(outputs))],
    }
    Path("arm.json").write_text(json.dumps(job))
    call("tosa_reference_model", "--test_desc", Path("arm.json").resolve())
    return dict(zip(outputs, map(np.load, job["ofm_file"]), strict=True))


def assert_same_bits(model, path, feeds):
    """`quant-run` on `model`, and on the file that it became, agree with the reference model."""
    ours = interpret(model, feeds)
    theirs = run_reference(path, feeds, ours)
    for results in ours, interpret(path, feeds):
        for name, expected in theirs.items():
            np.testing.assert_array_equal(results[name], expected)


def assert_compiles(path, target):
    report = call("vela", path, "--accelerator-config", CHIPS[target], "--output-dir", "vela")
    assert re.search(r"NPU operators = \d+ \(100.0%\)", report), report[-2000:]
