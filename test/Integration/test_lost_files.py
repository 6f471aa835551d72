"""No output replaces an input of another kind, or another output."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import quant_opt
from harness import EXAMPLE, opt, read_tree, refusal, save_with_data

CALIBRATE = "--calibrate=data=samples.npz"


@pytest.fixture(autouse=True)
def _inputs():
    save_with_data(EXAMPLE / "model.onnx", "model.onnx", "weights")
    shutil.copy(EXAMPLE / "calibration.npz", "samples.npz")
    Path("net.json").write_text('{"weight_bits": 8}')
    Path("target.yaml").write_text("base: tosa")
    Path("labels.txt").write_text("1\n")
    Path("folder").mkdir()
    np.save("folder/0.npy", np.load("samples.npz")["image"][0])
    Path("link").symlink_to("samples.npz")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (
            [f"{CALIBRATE} config=net.json", "--quantize", "--quant-report=output=net.html"],
            "over the configuration",
        ),
        (
            [f"{CALIBRATE} statistics.save_path=model.onnx"],
            "'statistics.save_path' would write the statistics over the model",
        ),
        ([f"{CALIBRATE} statistics.save_path=./folder/../samples.npz"], "over the samples"),
        ([f"{CALIBRATE} statistics.save_path=weights"], "over the model's weights"),
        ([CALIBRATE, "-o", "samples.npz"], "-o would write the model over the samples"),
        ([CALIBRATE, "-o", "link"], "over the samples"),
        (["--calibrate=data=folder", "-o", "folder/0.npy"], "over the samples"),
        ([f"{CALIBRATE} dump_config=samples.npz"], "over the samples"),
        (["--configure=target=target.yaml dump_config=target.yaml"], "over the target"),
        (
            [f"{CALIBRATE} goal.top1_drop=1 goal.labels=labels.txt goal.save_path=labels.txt"],
            "over the labels",
        ),
        ([f"{CALIBRATE} dump_config=new.json goal.save_path=new.json"], "of 'dump_config'"),
        ([f"{CALIBRATE} statistics.save_path=new.onnx", "-o", "new.onnx"], "of -o"),
        ([CALIBRATE, "--print-quantization-plan=output=model.onnx"], "over the model"),
        (["--list-nodes", "-o", "model.onnx"], "over the model"),
    ],
)
def test_quant_opt(arguments, words):
    before = read_tree()
    assert words in refusal("quant-opt", "model.onnx", *arguments)
    assert read_tree() == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["--output=samples.npz"],
        ["--output=model.onnx"],
        ["--output=new.npz", "--dump-nodes=new.npz"],
        ["--dump-nodes=link"],
    ],
)
def test_quant_run(arguments):
    before = read_tree()
    assert "name another file" in refusal(
        "quant-run", "model.onnx", "--input=samples.npz", *arguments
    )
    assert read_tree() == before


def test_python():
    before = read_tree()
    result = quant_opt.quantize("model.onnx", "samples.npz", "net.json")
    with pytest.raises(quant_opt.Error, match="over the configuration"):
        result.report("net.html")
    with pytest.raises(quant_opt.Error, match="over the samples"):
        result.save("samples.npz")
    assert read_tree() == before


def test_output_may_replace_an_input_of_its_own_kind():
    before = read_tree()
    opt("model.onnx", f"{CALIBRATE} statistics.save_path=a,b.stats")
    keys = "config=net.json dump_config=net.json"
    keys += " statistics.load_path=a,b.stats statistics.save_path=a,b.stats"
    opt("model.onnx", f"--calibrate={keys}", "--quantize", "-o", "model.onnx")
    changed = {path for path, content in read_tree().items() if before.get(path) != content}
    assert changed == {"model.onnx", "net.json", "a,b.stats"}
