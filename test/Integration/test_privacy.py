"""Stored files hold no sample and no path that the user did not type, and are still checked."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import quant_opt
from harness import EXAMPLE, opt, refusal, run

IMAGES = np.load(EXAMPLE / "calibration.npz")["image"]
CALIBRATE = "--calibrate=data=samples.npz"
CHECKED = "the result is good"


@pytest.fixture(autouse=True)
def _inputs():
    shutil.copy(EXAMPLE / "model.onnx", "model.onnx")
    shutil.copy(EXAMPLE / "calibration.npz", "samples.npz")


def count_samples(content):
    """MLIR text spells bytes in hexadecimal digits."""
    spellings = ((x.tobytes(), x.tobytes().hex().upper().encode()) for x in IMAGES)
    return sum(raw in content or text in content for raw, text in spellings)


def finish(source, *passes, status=0):
    passes = passes or ["--configure=summary"]
    return run("quant-opt", source, *passes, "--quantize", "-o", "out.onnx", status=status).stderr


@pytest.mark.parametrize(("keys", "count"), [("", 0), ("statistics.keep_samples", 100)])
def test_samples_are_stored_only_on_request(keys, count):
    calibrate = f"{CALIBRATE} statistics.save_path=a.stats {keys}"
    opt("model.onnx", calibrate, "-o", "a.mlir")
    opt("model.onnx", calibrate, "--choose-scales", "-o", "a.mlirbc")
    statistics = quant_opt.calibrate("model.onnx", IMAGES, {"statistics.keep_samples": bool(keys)})
    statistics.save("b.stats")
    stored = [Path(name).read_bytes() for name in ("a.stats", "a.mlir", "a.mlirbc", "b.stats")]
    assert [count_samples(each) for each in (*stored, pickle.dumps(statistics))] == [count] * 5

    Path("samples.npz").unlink()
    for message in (
        finish("a.mlir"),
        finish("model.onnx", "--calibrate=statistics.load_path=a.stats summary"),
    ):
        assert (CHECKED in message, "warning: nothing was checked" in message) == (
            count > 0,
            count == 0,
        )
        assert count or "'data'" in message


def test_samples_that_were_stored_do_not_spread():
    opt("model.onnx", f"{CALIBRATE} statistics.save_path=a.stats statistics.keep_samples")
    opt("model.onnx", "--calibrate=statistics.load_path=a.stats statistics.save_path=b.stats")
    assert count_samples(Path("b.stats").read_bytes()) == 0


def test_module_finds_its_samples_again(monkeypatch):
    expected = run("quant-opt", "model.onnx", f"{CALIBRATE} summary", "--quantize").stderr
    (figures,) = (line.split("remark")[1] for line in expected.splitlines() if CHECKED in line)
    opt("model.onnx", CALIBRATE, "-o", "a.mlir")
    assert figures in finish("a.mlir")

    # The module and its samples may move together.
    Path("moved").mkdir()
    for name in ("a.mlir", "samples.npz"):
        shutil.move(name, "moved")
    assert figures in finish("moved/a.mlir")

    # They may also move apart, if the user gives the new path.
    Path("moved/samples.npz").rename("renamed.npz")
    monkeypatch.chdir("moved")
    assert "cannot read 'samples.npz'" in finish("a.mlir", "--configure=check=error", status=1)
    assert figures in finish("a.mlir", "--configure=data=../renamed.npz summary")


def test_other_samples_are_not_taken_for_those_of_calibration():
    opt("model.onnx", f"{CALIBRATE} statistics.save_path=a.stats", "-o", "a.mlir")
    np.savez("samples.npz", image=IMAGES[:20] / 2)
    message = finish("a.mlir")
    assert "warning: nothing was checked, as 'samples.npz' no longer holds" in message
    message = finish("model.onnx", f"{CALIBRATE} statistics.load_path=a.stats summary")
    assert "warning: the samples are not those" in message
    assert CHECKED in message


def test_statistics_find_their_witnesses_among_more_samples():
    opt("model.onnx", f"{CALIBRATE} statistics.save_path=a.stats max_calib_data_size=40")
    message = finish("model.onnx", f"{CALIBRATE} statistics.load_path=a.stats summary")
    assert CHECKED in message
    assert "warning" not in message


def test_pickled_statistics_are_checked_on_the_samples_that_are_given():
    statistics = pickle.loads(pickle.dumps(quant_opt.calibrate("model.onnx", IMAGES)))
    with pytest.warns(quant_opt.QuantizationWarning, match="nothing was checked.*give the samples"):
        assert quant_opt.quantize("model.onnx", statistics=statistics).check is None
    result = quant_opt.quantize("model.onnx", iter(IMAGES[::-1]), statistics=statistics)
    assert result.check == quant_opt.quantize("model.onnx", IMAGES).check
    assert result.to_onnx() == quant_opt.quantize("model.onnx", IMAGES).to_onnx()


def test_paths_are_stored_as_they_were_typed():
    Path("out").mkdir()
    Path("keys").mkdir()
    Path("keys/a.yaml").write_text("data: ../samples.npz")
    keys = "goal.sqnr=25 goal.save_path=out/mix.json dump_config=dump.json"
    opt("model.onnx", f"{CALIBRATE} {keys}", "--quantize", "-o", "mix.onnx")
    opt("model.onnx", "--calibrate=config=keys/a.yaml", "-o", "a.mlirbc")
    opt("model.onnx", CALIBRATE, "-o", "a.mlir")
    for name in ("out/mix.json", "dump.json", "a.mlirbc", "a.mlir"):
        assert str(Path.cwd()).encode() not in Path(name).read_bytes()
    assert json.loads(Path("dump.json").read_text())["data"] == "samples.npz"
    # A configuration's paths start at its own folder.
    assert json.loads(Path("out/mix.json").read_text())["data"] == "../samples.npz"
    assert CHECKED in finish("a.mlirbc")


@pytest.mark.parametrize("form", ["quantized", "integer", "tosa"])
def test_quantized_model_holds_no_path(form):
    model, samples = Path("model.onnx").absolute(), Path("samples.npz").absolute()
    opt(model, f"--calibrate=data={samples} target=tosa input_shapes=1x1x28x28", "-o", "a.mlirbc")
    opt("a.mlirbc", f"--quantize-pipeline=form={form}", "-o", "b.mlirbc")
    quant_opt.quantize(model, samples).save("c.mlirbc")
    for name in ("b.mlirbc", "c.mlirbc"):
        content = Path(name).read_bytes()
        assert not any(word in content for word in (b"model.onnx", b"samples.npz", b"a.mlirbc"))


def test_locations_of_a_front_end_stay():
    text = opt("model.onnx", CALIBRATE).splitlines()
    (line,) = (index for index, each in enumerate(text) if each.lstrip().startswith("return"))
    text[line] += ' loc("network.py":12:3)'
    Path("a.mlir").write_text("\n".join(text))
    opt("a.mlir", "--quantize", "-o", "a.mlirbc")
    assert b"network.py" in Path("a.mlirbc").read_bytes()


def test_samples_at_a_missing_path_are_refused():
    assert "correct 'data'" in refusal("quant-opt", "model.onnx", "--calibrate=data=absent")
