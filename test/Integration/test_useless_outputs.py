"""A command that cannot give a useful file is refused, and before its work where possible."""

import os
from pathlib import Path

import numpy as np
import pytest

import quant_opt
from harness import EXAMPLE, Graph, Qdq, example_images, interpret, opt, refusal, run
from oracles import run_ort, worst_sqnr

MODEL = EXAMPLE / "model.onnx"
DATA = f"data={EXAMPLE / 'calibration.npz'}"
FIXED = "input_shapes=1x1x28x28"


@pytest.mark.parametrize(("keys", "output"), [("", "a.onnx"), (f"{FIXED} target=tosa", "a.tosa")])
def test_random_ranges_reach_a_runtime_only_on_request(keys, output):
    calibrate = f"--calibrate={keys}"
    opt(MODEL, f"{calibrate} statistics.save_path=a.stats", "--quantize", "-o", "a.mlir")
    load = f"{calibrate} statistics.load_path=a.stats"
    for arguments in ([MODEL, calibrate, "--quantize"], [MODEL, load, "--quantize"], ["a.mlir"]):
        assert "'data=random'" in refusal("quant-opt", *arguments, "-o", output)
    assert not Path(output).exists()

    opt(MODEL, f"{calibrate} data=random", "--quantize", "-o", output)
    expected = Path(output).read_bytes()
    opt(MODEL, f"{load} data=random", "--quantize", "-o", output)
    assert Path(output).read_bytes() == expected


def test_random_ranges_are_known_in_every_form():
    opt(MODEL, f"--quantize-pipeline={FIXED} target=tosa form=tosa", "-o", "tosa.mlir")
    assert "random samples" in refusal("quant-opt", "tosa.mlir", "-o", "a.tosa")
    opt(MODEL, "--calibrate", "--quantize", "-o", "a.mlir")
    assert "random samples" in refusal("quant-translate", "--export-onnx", "a.mlir", "-o", "a.onnx")
    with pytest.warns(quant_opt.QuantizationWarning, match="no calibration data"):
        result = quant_opt.quantize(MODEL, config={"target": "qnn", "input_shapes": "1x1x28x28"})
    for write in (result.to_onnx, lambda: result.save("a.onnx")):
        with pytest.raises(quant_opt.Error, match="random samples"):
            write()


def test_file_named_random_is_read():
    Path("random").mkdir()
    np.save("random/0.npy", example_images(1)["image"])
    assert "one sample" in run("quant-opt", MODEL, "--quantize-pipeline=data=random").stderr


def test_empty_data():
    assert "'data' is empty" in refusal("quant-opt", MODEL, "--quantize-pipeline=data=")


@pytest.mark.parametrize(
    ("keys", "scheme"),
    [
        ("input_shapes=32x1x28x28", "activations.dynamic"),
        ("", "weight_only"),
        ("target=openvino input_shapes=32x1x28x28", "weight_only"),
    ],
)
def test_pipeline_without_samples_takes_a_scheme_that_needs_none(keys, scheme):
    message = run("quant-opt", MODEL, f"--quantize-pipeline={keys}", "-o", "a.onnx").stderr
    assert f"the model gets '{scheme}'" in message
    assert Qdq("a.onnx").count("QuantizeLinear") == 0
    assert Path("a.onnx").stat().st_size < MODEL.stat().st_size / 2
    feeds = example_images()
    assert worst_sqnr(run_ort(Path("a.onnx"), feeds), run_ort(MODEL, feeds)) > 30


def test_scheme_that_the_user_chose_is_not_replaced():
    arguments = MODEL, "--quantize-pipeline=activation_bits=16", "-o", "a.onnx"
    assert "random samples" in refusal("quant-opt", *arguments)


def test_calibrated_model_is_not_written_as_float():
    opt(MODEL, f"--calibrate={DATA}", "-o", "a.mlir")
    assert "add --quantize" in refusal("quant-opt", "a.mlir", "-o", "a.onnx")


@pytest.mark.parametrize(
    ("keys", "arguments", "words"),
    [
        ("", ["-o", "a.onnx"], "add --quantize"),
        ("weight_only", ["--choose-scales", "-o", "a.tosa"], "add --quantize"),
        ("", ["--quantize", "--lower-to-integer", "-o", "a.onnx"], "cannot express the integer"),
        ("", ["--quantize", "-o", "a.tosa"], "TOSA needs static shapes"),
        (f"{FIXED} weight_only", ["--quantize", "-o", "a.tosa"], "no weight-only"),
        (f"{FIXED} activation_bits=16", ["--quantize", "--convert-net-to-tosa"], "no zero point"),
        ("", ["--quantize", "-o", "a.npz"], "those hold samples"),
        ("", ["--quantize", "-o", "no/a.onnx"], "cannot write 'no/a.onnx'"),
        ("", ["--quant-report=output=no/a.html"], "cannot write 'no/a.html'"),
        ("", ["--quant-report=data=absent"], "cannot read 'absent'"),
        ("", ["--quantize", "--print-costs=output=no/a.txt"], "cannot write 'no/a.txt'"),
        ("", ["--configure=goal.save_path=no/a.json"], "cannot write 'no/a.json'"),
        ("statistics.save_path=no/a", [], "cannot write 'no/a'"),
        ("statistics.save_path=.", [], "it is a folder"),
        ("goal.top1_drop=1 goal.labels=absent", ["--quantize"], "correct 'goal.labels'"),
    ],
)
def test_mistake_is_found_before_any_sample_is_read(keys, arguments, words):
    # A run that got as far as these samples would complain of them.
    Path("broken.npz").write_text("no archive")
    message = refusal("quant-opt", MODEL, f"--calibrate=data=broken.npz {keys}", *arguments)
    assert words in message
    assert os.listdir() == ["broken.npz"]


def test_python_finds_mistakes_before_any_sample_is_read():
    def samples():
        raise AssertionError
        yield

    with pytest.raises(quant_opt.Error, match=r"cannot write 'no/a\.json'"):
        quant_opt.quantize(MODEL, samples(), {"goal.sqnr": 30, "goal.save_path": "no/a.json"})
    result = quant_opt.quantize(MODEL, example_images())
    with pytest.raises(quant_opt.Error, match=r"cannot write 'no/a\.html'"):
        result.report("no/a.html", samples())


def test_goal_that_cannot_be_measured():
    g = Graph()
    x = g.Mystery(g.MatMul(g.input(1, 32), g.weights(32, 32)), domain="acme")
    g.declare(x, 1, 32)
    model = g.save(g.MatMul(x, g.weights(32, 8), name="last"))
    keys = f"--quantize-pipeline=data={g.samples(40)} goal.sqnr=60 check=error"
    message = refusal("quant-opt", model, keys, "-o", "a.onnx")
    assert "the goal cannot be measured" in message
    assert "'last'" in message
    opt(model, f"{keys} float_node_list=last", "-o", "a.onnx")
    assert Qdq("a.onnx").stored_weights("last") is None


def test_quantized_embedding_is_no_obstacle_to_tosa():
    g = Graph()
    ids = g.input(1, 6, value=np.int32([[0, 1, 2, 3, 4, 5]]))
    model = g.save(g.MatMul(g.Gather(g.weights(64, 32), ids), g.weights(32, 8)))
    np.save("ids.npy", g.random.integers(0, 64, (40, 6), np.int32))
    opt(model, "--quantize-pipeline=data=ids.npy", "-o", "a.tosa")
    assert worst_sqnr(interpret("a.tosa", g.feeds), run_ort(model, g.feeds)) > 25
