"""The forms that samples come in, and what quant-run makes of them."""

import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image

from benchmarks.files import BUILD
from harness import EXAMPLE, Graph, Qdq, echo, interpret, quantize, refusal, run


@pytest.fixture(name="two_inputs")
def _two_inputs():
    g = Graph()
    model = g.save(g.MatMul(g.Add(g.input(1, 4), g.input(1, 4)), g.weights(4, 2)))
    return model, {"y": g.normal(5, 1, 4), "x": g.normal(5, 1, 4)}


def write_folder(arrays):
    Path("folder").mkdir()
    Path("folder/notes.md").touch()
    for i in range(5):
        np.savez(f"folder/{i}.npz", **{name: array[i] for name, array in arrays.items()})
    return "folder"


def write_list(arrays):
    write_folder(arrays)
    lines = ["\ufeff# samples", *(f"{i}.npz" for i in range(5)), ""]
    Path("folder/list.txt").write_text("\r\n".join(lines))
    return "folder/list.txt"


def write_test_data(arrays):
    for i in range(5):
        folder = Path(f"sets/test_data_set_{i}")
        folder.mkdir(parents=True)
        for position, name in enumerate("xy"):
            tensor = numpy_helper.from_array(arrays[name][i])
            onnx.save_tensor(tensor, folder / f"input_{position}.pb")
    return "sets"


def write_stacked(convert, save=np.savez):
    def write(arrays):
        save("stacked.npz", **{name: convert(array) for name, array in arrays.items()})
        return "stacked.npz"

    return write


FORMS = {
    "list": write_list,
    "test-data": write_test_data,
    "stacked": write_stacked(lambda a: a),
    "no-batch-axis": write_stacked(lambda a: a[:, 0]),
    "compressed-float64": write_stacked(lambda a: a.astype(np.float64), np.savez_compressed),
    "fortran-big-endian": write_stacked(lambda a: np.asfortranarray(a.astype(">f4"))),
}


@pytest.mark.parametrize("form", FORMS)
def test_form_equals_a_folder_of_npz(form, two_inputs):
    model, arrays = two_inputs
    actual = quantize(model, FORMS[form](arrays), output="actual.onnx").read_bytes()
    if not Path("folder").exists():
        write_folder(arrays)
    assert actual == quantize(model, "folder").read_bytes()


def test_folder_of_npy():
    images = np.load(EXAMPLE / "calibration.npz")["image"][:4]
    Path("folder").mkdir()
    for index, image in enumerate(images):
        np.save(f"folder/{index}.npy", image)
    actual = quantize(EXAMPLE / "model.onnx", "folder", output="actual.onnx")
    assert actual.read_bytes() == quantize(EXAMPLE / "model.onnx", images).read_bytes()


def test_non_finite_values_are_named_and_left_out(two_inputs):
    model, arrays = two_inputs
    arrays["y"][3, 0, 1] = np.inf
    np.savez("samples.npz", **arrays)
    calibrate = "--calibrate=data=samples.npz cross_layer=false goal.speed=false"
    result = run("quant-opt", model, calibrate, "--quantize", "-o", "q.onnx")
    assert result.stderr.count("warning:") == 1
    assert "samples.npz[3]: tensor 'y' holds NaN or infinity" in result.stderr
    assert 0 < Qdq("q.onnx").result("Add_0")[0] < 0.1


def test_results_follow_the_form_of_the_samples(two_inputs):
    model, arrays = two_inputs
    (stacked,) = interpret(model, arrays).values()
    (sliced,) = interpret(model, {name: array[:, 0] for name, array in arrays.items()}).values()
    assert (stacked.shape, sliced.shape) == ((5, 1, 2), (5, 2))
    run("quant-run", model, f"--input={write_folder(arrays)}", "--output=results/")
    np.testing.assert_array_equal(next(iter(np.load("results/result_3.npz").values())), sliced[3:4])


def test_a_file_that_fits_runs_whole_unless_told_otherwise():
    g = Graph()
    model = g.save(g.Softmax(g.input(3, 2, declared=["n", 2]), axis=0))
    assert next(iter(interpret(model, g.feeds).values())).sum() == pytest.approx(2)
    assert next(iter(interpret(model, g.feeds, "--each-sample").values())).sum() == pytest.approx(6)


def save_running_sum():
    """The model also takes a batch of frames, as silero-vad does."""
    g = Graph()
    g.inputs = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", 2])
        for name in ("frame", "state")
    ]
    g.nodes = [onnx.helper.make_node("Add", ["frame", "state"], ["stateN"])]
    return g.save("stateN"), g.normal(30, 2)


def test_frames_are_a_stream_only_if_their_states_are_filled_in():
    model, frames = save_running_sum()
    streamed = interpret(model, {"frame": frames})["stateN"]
    np.testing.assert_allclose(streamed, frames.cumsum(0), atol=1e-5)
    given = interpret(model, {"frame": frames, "state": frames})["stateN"]
    np.testing.assert_array_equal(given, 2 * frames)


@pytest.mark.parametrize("samples", ["all.npz", "folder"])
@pytest.mark.parametrize("command", ["quant-run --input=", "quant-opt --calibrate=data="])
def test_array_that_feeds_nothing_is_named(command, samples):
    model, frames = save_running_sum()
    np.savez("all.npz", frame=frames, states=frames)
    Path("folder").mkdir()
    np.savez("folder/0.npz", frame=frames[0])
    for index in 1, 2:
        np.savez(f"folder/{index}.npz", frame=frames[index], states=frames[index])
    said = run(*(command + samples).split(), model).stderr
    assert said.count("no input takes the array 'states', and there is none for 'state'") == 1


def test_comparison_with_a_reference():
    g = Graph()
    x = g.input(1, 2)
    reference = g.save(g.Identity(x), path="reference.onnx")
    model = g.save(g.Mul(x, [1.0, 0.5]))
    Path("folder").mkdir()
    for name, row in ("a", [3, 4]), ("b", [0, 4]):
        np.save(f"folder/{name}.npy", np.array(row, np.float32))
    Path("labels.csv").write_text("file,class\nb.jpg,1\na.jpg,0\n")
    arguments = "--input=folder", f"--reference={reference}", "--labels=labels.csv"
    lines = run("quant-run", model, *arguments).stdout.splitlines()
    sqnr, cosine = 10 * np.log10(41 / 8), 25 / np.sqrt(41 * 17)
    assert lines[0].endswith(f": SQNR {sqnr:.2f} dB, cosine similarity {cosine:.6f}")
    assert lines[1:] == [
        "top-1 of the reference: 50.00% (1 of 2)",
        "top-1 of the model: 100.00% (2 of 2)",
    ]


def show_on_terminal(*passes):
    ours, theirs = pty.openpty()
    command = [BUILD / "bin/quant-opt", EXAMPLE / "input.mlir", *passes]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    os.write(theirs, b"the end")
    shown = b""
    while not shown.endswith(b"the end"):
        shown += os.read(ours, 4096)
    os.close(theirs)
    os.close(ours)
    return shown


def test_progress_bar_shows_on_a_terminal():
    shown = show_on_terminal("--calibrate=max_calib_data_size=4")
    assert b"Calibrating [###############...............] 2/4" in shown
    assert shown.endswith(b"\x1b[Kthe end")


@pytest.mark.parametrize("keys", ["", "summary=false"])
def test_summary_shows_on_a_terminal_unless_it_is_turned_off(keys):
    shown = show_on_terminal(f"--calibrate=max_calib_data_size=4 {keys}", "--quantize")
    assert (b"the weights went from" in shown) == (not keys)


def make_photo(mode="RGB"):
    noise = np.random.default_rng(0).integers(0, 256, (9, 12, 4), np.uint8)
    return Image.fromarray(noise).resize((60, 45), Image.Resampling.BICUBIC).convert(mode)


def preprocess(path, shape, config="", dtype=np.float32):
    return echo(path, shape, dtype, f"image: {{{config}}}")[0]


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("RGB", "jpg"), ("L", "JPEG"), ("CMYK", "jpg"), ("RGBA", "png"), ("LA", "png"), ("P", "png")],
)
def test_images_decode_as_pillow_does(mode, suffix):
    make_photo(mode).save(f"photo.{suffix}")
    expected = np.asarray(Image.open(f"photo.{suffix}").convert("RGBA"))[:, :, :3]
    actual = preprocess(f"photo.{suffix}", [1, "h", "w", 3], dtype=np.uint8)
    np.testing.assert_allclose(actual.astype(int), expected, atol=2)


def test_image_preprocessing_matches_pillow():
    photo = make_photo()
    photo.save("photo.png")
    bilinear = Image.Resampling.BILINEAR

    config = "resize: 30, crop: 24, mean: [0.4, 0.5, 0.6], std: [0.2, 0.25, 0.5], channels: bgr"
    pixels = np.asarray(photo.resize((40, 30), bilinear))[3:27, 8:32, ::-1] / 255
    expected = np.moveaxis((pixels - [0.4, 0.5, 0.6]) / [0.2, 0.25, 0.5], 2, 0)
    actual = preprocess("photo.png", [1, 3, "h", "w"], config)
    np.testing.assert_allclose(actual, expected, atol=0.021)

    stretched = np.asarray(photo.resize((70, 20), bilinear).convert("L"))
    actual = preprocess("photo.png", [1, 1, 20, 70], "divisor: 1, mean: 127")
    np.testing.assert_allclose(actual[0], stretched - 127.0, atol=1.01)

    actual = preprocess("photo.png", [1, 3, 4, 3], "layout: NHWC, resize: [3, 4]")
    np.testing.assert_allclose(actual * 255, np.asarray(photo.resize((4, 3), bilinear)), atol=1.01)

    make_photo("RGBA").save("alpha.png")
    alpha = np.asarray(make_photo("RGBA"))[:, :, 3]
    np.testing.assert_allclose(preprocess("alpha.png", [1, 4, 45, 60])[3] * 255, alpha, atol=0.01)


def test_calibrating_on_images_equals_calibrating_on_their_pixels():
    images = np.load(EXAMPLE / "calibration.npz")["image"][:8]
    Path("photos").mkdir()
    for index, image in enumerate(images):
        Image.fromarray(np.round(image[0] * 255).astype(np.uint8)).save(f"photos/{index}.png")
    actual = quantize(EXAMPLE / "model.onnx", "photos", "image.mean=0.5", "actual.onnx")
    assert actual.read_bytes() == quantize(EXAMPLE / "model.onnx", images - 0.5).read_bytes()


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_truncated_image_is_refused(suffix):
    photo = Path(f"photo.{suffix}")
    make_photo().save(photo)
    photo.write_bytes(photo.read_bytes()[:800])
    assert f"{photo}: is a damaged" in refusal(
        "quant-run", EXAMPLE / "model.onnx", f"--input={photo}"
    )
