"""Writing .tflite files through each interface, with LiteRT and TFLite Micro as the oracles."""

import re
from pathlib import Path

import numpy as np
import pytest
from tflite_micro import runtime as micro

import quant_opt
from benchmarks.lite_runtime import list_undelegated, open_interpreter
from harness import (
    EXAMPLE,
    Graph,
    command,
    example_images,
    interpret,
    opt,
    quantize,
    quantize_example,
    refusal,
    run,
)
from lite import count_ops, list_layer_types, run_lite, run_micro, run_resized
from oracles import assert_close, run_ort, worst_sqnr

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


WINDOWS = {
    "valid": lambda g, x: g.Conv(x, g.weights(4, 4, 3, 3)),
    "same": lambda g, x: g.conv(x, 4, 4),
    "strided": lambda g, x: g.Conv(x, g.weights(4, 4, 3, 3), strides=[2, 2], pads=[1] * 4),
    "auto": lambda g, x: g.Conv(x, g.weights(4, 4, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
    "max": lambda g, x: g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    "mean": lambda g, x: g.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4),
    "mean with zeros": lambda g, x: g.AveragePool(
        x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, count_include_pad=1
    ),
    "sequence": lambda g, x: g.Conv(
        g.ReduceMean(x, axes=[2], keepdims=0), g.weights(4, 4, 4), pads=[1, 2]
    ),
}


@pytest.mark.parametrize("case", WINDOWS)
def test_extents_stay_open(case):
    g = Graph()
    x = g.input(1, 3, 12, 12, declared=["n", 3, "h", "w"])
    model = g.save(WINDOWS[case](g, g.conv(x, 3, 4)))
    opt(model, "-o", "float.tflite")
    quantize("float.tflite", g.samples(), output="small.tflite")
    for image in (g.normal(2, 3, 9, 14), g.normal(1, 3, 10, 7)):
        expected = {"y": next(iter(run_ort(model, {"x": image}).values()))}
        assert_close(run_resized("float.tflite", image), expected)
        assert worst_sqnr(run_resized("small.tflite", image), expected) > 25


def test_check_resizes_before_it_allocates(monkeypatch):
    monkeypatch.delenv("QUANT_OPT_CHECK_RUNTIME")
    g = Graph()
    model = g.save(g.Conv(g.input(1, 3, 12, 12, declared=[1, 3, "h", "w"]), g.weights(4, 3, 5, 5)))
    passes = f"--quantize-pipeline=data={g.samples(32)}"
    assert "the file is good" in command("quant-opt", model, passes, "-o", "model.tflite")


def test_wide_weights_take_two_bytes():
    g = Graph()
    model = g.save(g.conv(g.input(1, 64, 4, 4), 64, 64, name="layer"))
    config = {"layer_overrides": {"layer": {"weight_only": True, "weight_bits": 16}}}
    path = quantize(model, g.samples(), output="model.tflite", config=config)
    assert path.stat().st_size == pytest.approx(2 * 64 * 64 * 9, rel=0.05)
    expected = run_ort(model, g.feeds)
    assert worst_sqnr(run_lite(path, g.feeds, expected), expected) > 65


def save_model_with_outlier(size):
    """One input is `size` times as large as those that count, which coarsens their steps."""
    g = Graph()
    weights = g.weights(32, 32, 3, 3)
    weights[:, 0] = 0
    model = g.save(g.Conv(g.input(1, 32, 16, 16), weights, pads=[1] * 4))
    samples = g.normal(32, 1, 32, 16, 16)
    samples[:, :, 0] = size * np.sign(samples[:, :, 0])
    np.save("samples.npy", samples)
    return model


@pytest.mark.parametrize(
    ("size", "options", "grade", "kind"),
    [
        (42, "", "only fair", "int8"),
        (42, "repair=true", "good", "float32"),
        (100, "", "good", "float32"),
        (100, "check.kind=embeddings", "good", "float32"),
        (100, "target=litert-micro", "good", "int16"),
    ],
)
def test_only_a_poor_result_is_worth_any_time(size, options, grade, kind):
    passes = f"--quantize-pipeline=data=samples.npy cross_layer=false {options}"
    said = run("quant-opt", save_model_with_outlier(size), passes, "-o", "model.tflite").stderr
    assert f"the result is {grade}" in said
    assert [types[0] for types in list_layer_types("model.tflite")] == [kind]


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


def slice_many_axes(g, rank, step):
    x = g.input(*[3] * rank)
    return g.Slice(x, [1, 0], [3, 3], [1, rank - 1], [1, step])


NOT_IN_MICRO = {
    "erf": lambda g: g.Erf(g.input(1, 500)),
    "gelu": lambda g: g.Gelu(g.input(1, 500)),
    "gelu_by_tanh": lambda g: g.Gelu(g.input(1, 500), approximate="tanh"),
    "mirror": lambda g: g.Pad(g.input(1, 2, 5, 5), [0, 0, 2, 1, 0, 0, 1, 3], mode="reflect"),
    "strided_slice": lambda g: slice_many_axes(g, 5, 2),
    "slice": lambda g: slice_many_axes(g, 6, 1),
}


@pytest.mark.parametrize("case", NOT_IN_MICRO)
def test_kernel_that_micro_lacks_is_spelled_out(case):
    g = Graph(opset=20)
    model = g.save(NOT_IN_MICRO[case](g))
    np.savez("samples.npz", **{name: np.stack([x] * 8) for name, x in g.feeds.items()})
    keys = "data=samples.npz target=litert-micro activation_bits=16 mode=Max"
    opt(model, f"--quantize-pipeline={keys}", "-o", "model.tflite")
    expected = run_ort(model, g.feeds)
    # The two forms of GELU are 74 dB apart.
    assert worst_sqnr(run_micro("model.tflite", g.feeds, expected), expected) > 78


@pytest.mark.parametrize("rank", [2, 6])
def test_tensor_behind_a_reshape_is_not_overwritten(rank):
    g = Graph()
    shared = g.Mul(g.Exp(g.input(64)), g.input(64))
    shape = [4, 16] if rank == 2 else [2] * 6
    total = g.Add(g.Reshape(shared, shape), g.input(*shape))
    model = g.save(g.Cos(total), g.Sin(shared))
    opt(model, "-o", "model.tflite")
    expected = run_ort(model, g.feeds)
    assert_close(run_lite("model.tflite", g.feeds, expected, delegates=False), expected)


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


def test_recurrent_layer_of_equal_weights():
    g = Graph()
    constants = [np.full((1, *shape), 0.01, np.float32) for shape in ((120, 32), (120, 40), (240,))]
    model = g.save(g.GRU(g.input(3, 1, 32), *constants, hidden_size=40))
    opt(model, "-o", "model.tflite")
    expected = run_ort(model, g.feeds)
    assert_close(run_lite("model.tflite", g.feeds, expected), expected)


def test_declared_function_is_no_subgraph():
    Path("model.mlir").write_text("""
        func.func private @unused()
        func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
          %y = net.neg "y" %x : tensor<2xf32>
          return %y : tensor<2xf32>
        }""")
    opt("model.mlir", "-o", "model.tflite")
    assert run_lite("model.tflite", {"x": np.float32([1, -2])}, "y")["y"].tolist() == [-1, 2]


def test_last_entry_of_an_open_axis_is_refused():
    g = Graph()
    model = g.save(g.Gather(g.input(3, 4, declared=["n", 4]), [0, -1]))
    assert "'input_shapes'" in refusal("quant-opt", model, "-o", "model.tflite")


def test_product_of_booleans_needs_all():
    Path("model.mlir").write_text("""
        func.func @main(%x: tensor<2x2xi1>) -> tensor<2xi1> {
          %y = net.reduce "y" %x prod axes [1] : tensor<2x2xi1> -> tensor<2xi1>
          return %y : tensor<2xi1>
        }""")
    opt("model.mlir", "-o", "model.tflite")
    feeds = {"x": np.array([[True, False], [True, True]])}
    assert run_lite("model.tflite", feeds, "y")["y"].tolist() == [False, True]
