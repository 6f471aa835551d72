"""The check runs the file in a real runtime. Other tests leave that off, in conftest.py."""

import dataclasses
import json
import re
import shutil
import sys
from pathlib import Path

import jsonschema
import numpy as np
import onnxruntime
import pytest

import quant_opt
from benchmarks.files import BUILD
from harness import EXAMPLE, Graph, execute, loads_openvino, opt, quantize_example, refusal, run
from oracles import LIBRARY
from quant_opt import _installed

MODEL = EXAMPLE / "model.onnx"
SAMPLES = EXAMPLE / "calibration.npz"
IMAGES = np.load(SAMPLES)["image"]
IN_RUNTIME = f"in ONNX Runtime {onnxruntime.__version__}"


@pytest.fixture(autouse=True)
def _let_the_runtime_be_found(monkeypatch):
    monkeypatch.delenv("QUANT_OPT_CHECK_RUNTIME")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)


def say(options="", model=MODEL, samples=SAMPLES, output="out.onnx", status=0):
    pipeline = f"--quantize-pipeline=data={samples} goal.speed=false {options}"
    return run("quant-opt", model, pipeline, "-o", output, status=status).stderr


def say_within(variables, options="", status=0):
    command = BUILD / "bin/quant-opt", MODEL, f"--quantize-pipeline=data={SAMPLES} {options}"
    return execute(*command, "-o", "out.onnx", env=variables, status=status).stderr


def plant_library(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    (Path(folder) / "libonnxruntime.so.1").symlink_to(LIBRARY)


@pytest.fixture
def _without_system_runtime():
    if "ONNX Runtime" in say_within({}):
        pytest.skip("this system has ONNX Runtime on its loader's path")


def test_tool_reports_accuracy_and_speed_and_changes_no_byte():
    message = say("report=report.json")
    assert re.search(rf"{IN_RUNTIME}.* [\d.]+ times the speed of float", message)
    assert "ONNX Runtime" not in say("check.runtime=false", output="plain.onnx")
    assert Path("out.onnx").read_bytes() == Path("plain.onnx").read_bytes()
    check = json.loads(Path("report.json").read_text())["check"]
    assert check["runtime"]["name"] == "onnxruntime"
    assert check["runtime"]["version"] == onnxruntime.__version__
    assert check["runtime"]["grade"] == check["grade"] == "good"
    assert check["runtime"]["samples"] == check["samples"]
    assert check["runtime"]["speed"] > 0


def test_other_formats_are_run_only_on_request():
    assert "ONNX Runtime" not in say(output="out.mlir")
    assert IN_RUNTIME in say("check.runtime", output="out.mlir")


@pytest.fixture
def oldest():
    libraries = list(BUILD.glob("oldest-runtime/onnxruntime/capi/libonnxruntime.so.*"))
    if not libraries:
        pytest.skip("run utils/test first")
    return libraries[0]


def test_oldest_runtime_by_its_path(oldest):
    assert re.search(r"in ONNX Runtime 1\.24.*speed", say(f"check.runtime={oldest}"))


@pytest.mark.usefixtures("_without_system_runtime")
def test_where_the_tool_looks():
    plant_library("libraries")
    for variables in (
        {"VIRTUAL_ENV": sys.prefix},
        {"CONDA_PREFIX": sys.prefix},
        {"PATH": f"/missing:{sys.prefix}/bin"},
        {"PYTHONPATH": str(LIBRARY.parents[2])},
        {"LD_LIBRARY_PATH": str(Path("libraries").absolute())},
        {"QUANT_OPT_CHECK_RUNTIME": str(LIBRARY)},
    ):
        assert IN_RUNTIME in say_within(variables), variables
    off = {"VIRTUAL_ENV": sys.prefix, "QUANT_OPT_CHECK_RUNTIME": "false"}
    assert "ONNX Runtime" not in say_within(off)
    assert IN_RUNTIME in say_within(off, "check.runtime=true")
    assert "QUANT_OPT_CHECK_RUNTIME must be" in say_within({"QUANT_OPT_CHECK_RUNTIME": "x"}, "", 1)


@pytest.mark.usefixtures("_without_system_runtime")
def test_working_folder_is_never_searched():
    for folder in ".", "lib", "onnxruntime/capi":
        plant_library(folder)
    here = f":.:lib:{Path.cwd()}"
    variables = {"LD_LIBRARY_PATH": here, "PYTHONPATH": here, "PATH": ":.", "VIRTUAL_ENV": "."}
    assert "ONNX Runtime" not in say_within(variables)
    message = say_within(variables, "check.runtime=true", status=1)
    assert re.search("'check.runtime': .*pip install onnxruntime", message)


def test_path_that_a_module_records_is_not_loaded():
    Path("mine.so").write_text("no library")
    opt(MODEL, f"--calibrate=data={SAMPLES} check.runtime=mine.so", "-o", "calibrated.mlir")
    assert "mine.so" in Path("calibrated.mlir").read_text()
    assert IN_RUNTIME in run("quant-opt", "calibrated.mlir", "--quantize", "-o", "a.onnx").stderr


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("check.runtime=ture", "'check.runtime': must be auto, true, false or the path"),
        ("check.runtime=missing.so", "cannot read 'missing.so'.*correct 'check.runtime'"),
        (f"check.runtime={MODEL}", "'check.runtime': the library cannot be loaded"),
        (f"check.runtime={BUILD}/lib/libQuantOptSupport.so", "is not ONNX Runtime's library"),
        ("check.runtime check=false", "'check.runtime' is a part of the check"),
    ],
)
def test_mistakes_in_the_key(options, expected):
    assert re.search(expected, say(options, status=1))
    assert not Path("out.onnx").exists()


@pytest.mark.parametrize(
    "config",
    [
        {"check.runtime": False},
        {"check": {"runtime": False}},
        {"check": "error", "check.runtime": False},
    ],
)
def test_spellings_of_the_key(config):
    validator = jsonschema.Draft202012Validator(json.loads(opt("--print-config-schema")))
    validator.validate(config)
    assert not validator.is_valid({"check": {"runtime": "ture"}})
    quantize_example("dump_config=dump.json", config=config)
    dumped = json.loads(Path("dump.json").read_text())
    validator.validate(dumped)
    assert dumped["check.runtime"] is False
    assert "ONNX Runtime" not in say("config=dump.json")
    assert quant_opt.quantize(MODEL, IMAGES, config).check["runtime"] is None


def test_file_that_the_runtime_refuses_replaces_nothing(oldest):
    options = f"opset=27 check.runtime={oldest}"
    Path("out.onnx").write_text("earlier")
    opt(MODEL, "-o", "float.mlir")
    for model in MODEL, "float.mlir":
        message = say(options, model, status=1)
        assert re.search("error: .*the file does not load.*27.*'check.runtime=false'", message)
        assert Path("out.onnx").read_text() == "earlier"

    Path("folder").mkdir()
    shutil.copy(MODEL, "folder")
    refusal("quant-opt", "folder", f"--quantize-pipeline=data={SAMPLES} {options}", "-o", "new")
    assert not Path("new").exists()
    with pytest.raises(quant_opt.Error, match="does not load"):
        quant_opt.quantize(MODEL, IMAGES, {"opset": 27, "check.runtime": oldest})
    say("opset=27 check.runtime=false")


def test_failure_on_a_made_up_input_only_warns(monkeypatch):
    g = Graph()
    x = g.input(1, 8, 64, declared=[1, "tokens", 64])
    model = g.save(g.MatMul(x, g.weights(64, 64)))

    def refuse_long(inputs, output):
        assert inputs[0].shape[1] == 8, "too long"
        return output

    spoil_runtime(monkeypatch, refuse_long)
    with pytest.warns(quant_opt.QuantizationWarning, match="a longer input.*too long"):
        result = quant_opt.quantize(model, g.samples(64))
    assert result.check["runtime"]["grade"] == "good"


def test_float_model_that_does_not_load_is_no_error():
    g = Graph()
    y = g.Mystery(g.conv(g.input(1, 3, 6, 6), 3, 4), domain="mine")
    g.declare(y, 1, 4, 6, 6)
    message = say(model=g.save(y), samples=g.samples())
    assert re.search("remark: .*float model.*Mystery", message)


@pytest.mark.parametrize("target", ["tensorrt", "qnn", "openvino"])
def test_onnx_runtime_stands_in_for_others(target):
    say(f"target={target} report=report.json")
    runtime = json.loads(Path("report.json").read_text())["check"]["runtime"]
    assert (runtime["stand_in"], runtime["speed"], runtime["grade"]) == (True, None, "good")


def test_random_op_is_no_error():
    g = Graph()
    y = g.conv(g.input(1, 3, 6, 6), 3, 4)
    message = say(model=g.save(g.Add(y, g.RandomNormalLike(y))), samples=g.samples(32))
    assert re.search(rf"remark: {IN_RUNTIME}.*float model itself", message)


def test_chosen_outputs_are_no_error():
    g = Graph()
    y = g.MatMul(g.input(8, 64), g.weights(64, 100))
    model = g.save(g.ArgMax(y, axis=1), g.NonZero(g.Greater(y, 0.5)))
    assert re.search(rf"remark: {IN_RUNTIME}.*speed", say(model=model, samples=g.samples(32)))


def test_output_of_unknown_rank_runs():
    g = Graph()
    x = g.input(1, 8, 64, declared=[1, "tokens", 64])
    model = g.save(g.Softmax(g.Squeeze(g.MatMul(x, g.weights(64, 64)))))
    assert re.search(rf"{IN_RUNTIME}, the file runs.*speed", say(model=model, samples=g.samples()))


def test_other_routes_to_a_file():
    opt(MODEL, "-o", "float.mlir")
    opt(MODEL, f"--calibrate=data={SAMPLES}", "--choose-scales", "-o", "planned.mlirbc")
    planned = run("quant-opt", "planned.mlirbc", "--quantize", "-o", "a.onnx").stderr
    for message in say(model="float.mlir"), say("outputs=/residual/Relu_output_0"), planned:
        assert re.search(rf"{IN_RUNTIME}.*speed", message)


def test_file_is_loaded_even_without_samples():
    message = run("quant-opt", MODEL, "--quantize-pipeline=weight_only", "-o", "out.onnx").stderr
    assert re.search(f"{IN_RUNTIME}.*loads", message)


def test_model_too_large_for_the_memory_is_not_run():
    g = Graph()
    model = g.save(g.MatMul(g.input(1, 1024), g.weights(1024, 1024)))
    command = model, "--limits=memory_mb=16", f"--quantize-pipeline=data={g.samples()}"
    assert "too little memory" in run("quant-opt", *command, "-o", "out.onnx").stderr


@pytest.mark.parametrize("target", ["onnxruntime", pytest.param("openvino", marks=loads_openvino)])
def test_python_uses_the_targets_package(target):
    for model in MODEL, MODEL.read_bytes():
        runtime = quant_opt.quantize(model, iter(IMAGES), {"target": target}).check["runtime"]
        assert (runtime["name"], runtime["grade"], runtime["stand_in"]) == (target, "good", False)
        assert runtime["speed"] > 0


def test_runtime_does_not_raise_the_grade():
    scores = iter([1, 0])
    with pytest.warns(quant_opt.QuantizationWarning, match="poor"):
        check = quant_opt.quantize(MODEL, IMAGES, evaluate=lambda _: next(scores, 0)).check
    assert check["runtime"]["grade"] == "poor"


def test_python_without_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert quant_opt.quantize(MODEL, IMAGES).check["runtime"] is None
    with pytest.raises(quant_opt.Error, match="pip install onnxruntime"):
        quant_opt.quantize(MODEL, (1 / 0 for _ in IMAGES), {"check.runtime": True})
    result = quant_opt.quantize(MODEL, IMAGES, {"check.runtime": LIBRARY})
    assert result.check["runtime"]["grade"] == "good"


def spoil_runtime(monkeypatch, spoil, only_optimized=False, version=None):
    """Makes ONNX Runtime return `spoil(inputs, output)` for a quantized file."""
    real = _installed.find("onnxruntime")

    def open_model(model, is_optimized):
        session = real.open(model, is_optimized)
        if isinstance(model, bytes) and (is_optimized or not only_optimized):
            run_well = session.run
            session.run = lambda inputs: [spoil(inputs, each) for each in run_well(inputs)]
        return session

    spoiled = dataclasses.replace(real, open=open_model, version=version or real.version)
    monkeypatch.setitem(_installed.FINDERS, "onnxruntime", lambda: spoiled)


def shuffle(_, output):
    return np.roll(output, 1, -1)


@pytest.mark.parametrize("spoil", [shuffle, lambda _, y: y * np.nan])
def test_file_that_computes_something_else(monkeypatch, spoil):
    spoil_runtime(monkeypatch, spoil)
    with pytest.raises(quant_opt.Error, match=r"computes something else.*'check.runtime=false'"):
        quant_opt.quantize(MODEL, IMAGES)
    result = quant_opt.quantize(MODEL, IMAGES, {"target": "tensorrt"})
    assert result.check["runtime"]["grade"] == "poor"


def test_runtime_lowers_the_one_verdict(monkeypatch):
    g = Graph()
    model, rows = g.save(g.MatMul(g.input(1, 64), g.weights(64, 64))), g.normal(64, 64)
    config = {"act_scale_min": 0.2}
    assert quant_opt.quantize(model, rows, config).check["grade"] == "good"
    spoil_runtime(monkeypatch, lambda _, y: y * np.float32(1.07))
    check = quant_opt.quantize(model, rows, config).check
    assert check["grade"] == check["runtime"]["grade"] == "fair"
    assert "64 samples in ONNX Runtime" in check["verdict"]


def test_file_that_returns_another_shape(monkeypatch):
    spoil_runtime(monkeypatch, lambda _, y: y[:, 1:])
    with pytest.raises(quant_opt.Error, match="'logits' has the shape 1x9"):
        quant_opt.quantize(MODEL, IMAGES)


def test_error_tells_if_the_optimizer_is_at_fault(monkeypatch):
    spoil_runtime(monkeypatch, shuffle, only_optimized=True)
    with pytest.raises(quant_opt.Error, match="without its graph optimizations"):
        quant_opt.quantize(MODEL, IMAGES)


def test_runtime_older_than_supported_only_warns(monkeypatch):
    spoil_runtime(monkeypatch, shuffle, version="1.9.0")
    with pytest.warns(quant_opt.QuantizationWarning, match="older than 1.24"):
        check = quant_opt.quantize(MODEL, IMAGES).check
    assert check["grade"] == "poor"


def test_difference_that_a_nudge_of_the_inputs_removes_is_chance(monkeypatch):
    known = {image.tobytes() for image in IMAGES}
    spoil_runtime(monkeypatch, lambda x, y: shuffle(x, y) if x[0].tobytes() in known else y)
    with pytest.warns(quant_opt.QuantizationWarning, match="chance"):
        quant_opt.quantize(MODEL, IMAGES)
