"""Writing .tflite files through each interface, with LiteRT and TFLite Micro as the oracles."""

import re
from pathlib import Path

import numpy as np
import pytest
from tflite_micro import runtime as micro

import quant_opt
from benchmarks.lite_runtime import list_undelegated, open_interpreter
from harness import EXAMPLE, command, example_images, interpret, opt, quantize_example, refusal, run
from lite import count_ops, list_layer_types, run_lite, run_micro
from oracles import worst_sqnr

MODEL = EXAMPLE / "model.onnx"
DATA = f"data={EXAMPLE / 'calibration.npz'}"
ONE_IMAGE = "input_shapes=1x1x28x28"


def measure(path, run_file=run_lite):
    feeds = example_images(1)
    return worst_sqnr(run_file(path, feeds, ["logits"]), interpret(MODEL, feeds))


def test_output_selects_the_target():
    by_name = quantize_example(output="by-name.tflite")
    assert by_name.read_bytes() == quantize_example("target=litert", "by-key.tflite").read_bytes()
    assert set(list_layer_types(by_name)) == {("int8", "int8")}
    assert measure(by_name) > 28


def test_delegate_takes_the_whole_graph():
    assert list_undelegated(quantize_example(ONE_IMAGE, "model.tflite")) == []


@pytest.mark.parametrize("source", ["model.tosa", "model.mlir"])
def test_other_inputs(source):
    lowering = ["--convert-net-to-tosa"] * source.endswith(".tosa")
    opt(MODEL, f"--configure={ONE_IMAGE}", *lowering, "-o", source)
    opt(source, "-o", "float.tflite")
    assert measure("float.tflite") > 100
    opt(source, f"--quantize-pipeline={DATA}", "-o", "model.tflite")
    assert measure("model.tflite") > 28


@pytest.mark.parametrize("target", ["litert", "litert-micro"])
def test_ports_of_integers_with_channels_last(target):
    options = f"target={target} {ONE_IMAGE} keep_signature=false channels_last=true"
    path = quantize_example(options, "model.tflite")
    interpreter = open_interpreter(path)
    (image,), (logits,) = interpreter.get_input_details(), interpreter.get_output_details()
    assert (image["dtype"], list(image["shape"])) == (np.int8, [1, 28, 28, 1])
    assert not {"QUANTIZE", "DEQUANTIZE", "TRANSPOSE"} & set(count_ops(path))

    def run_on_integers(path, feeds, names):
        scale, zero = image["quantization"]
        pixels = np.rint(np.moveaxis(feeds["image"], 1, 3) / scale + zero).astype(np.int8)
        run_file = run_micro if "micro" in target else run_lite
        scale, zero = logits["quantization"]
        results = run_file(path, {"image": pixels}, names)
        return {"logits": (results["logits"].astype(np.float32) - zero) * scale}

    assert measure(path, run_on_integers) > 28


def test_other_formats_refuse_channels_last():
    passes = f"--quantize-pipeline={DATA} channels_last=true"
    assert "drop 'channels_last'" in refusal("quant-opt", MODEL, passes, "-o", "model.onnx")
    assert not Path("model.onnx").exists()


def test_model_fits_the_expected_arena():
    passes = f"--quantize-pipeline={DATA} target=litert-micro {ONE_IMAGE}"
    said = run("quant-opt", MODEL, passes, "-o", "model.tflite").stderr
    flash, arena = re.search(r"takes ([\d.]+) kB of flash.* about (\d+) kB", said).groups()
    assert float(flash) == pytest.approx(Path("model.tflite").stat().st_size / 1000, abs=0.1)
    micro.Interpreter.from_file("model.tflite", arena_size=int(arena) * 1050)
    with pytest.raises(RuntimeError):
        micro.Interpreter.from_file("model.tflite", arena_size=int(arena) * 850)


def test_check_runs_in_litert(monkeypatch):
    monkeypatch.delenv("QUANT_OPT_CHECK_RUNTIME")
    passes = f"--quantize-pipeline={DATA}"
    said = command("quant-opt", MODEL, passes, "-o", "checked.tflite")
    assert re.search(r"in LiteRT [\d.]+, the file is good", said)
    said = command("quant-opt", MODEL, passes, "-o", "plain.tflite", without="ai_edge_litert")
    assert "in LiteRT" not in said
    assert Path("checked.tflite").read_bytes() == Path("plain.tflite").read_bytes()


def test_python_writes_the_tools_bytes(monkeypatch):
    monkeypatch.delenv("QUANT_OPT_CHECK_RUNTIME")
    opt(MODEL, "-o", "float.tflite")
    opt("float.tflite", f"--quantize-pipeline={DATA}", "-o", "tool.tflite")
    result = quant_opt.quantize("float.tflite", EXAMPLE / "calibration.npz")
    result.save("python.tflite")
    assert result.check["runtime"]["name"] == "litert"
    assert Path("python.tflite").read_bytes() == Path("tool.tflite").read_bytes()
