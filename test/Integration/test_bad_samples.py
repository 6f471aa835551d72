"""Samples that cannot be right get a message that names the cause."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from harness import EXAMPLE, Graph, run

IMAGES = np.load(EXAMPLE / "calibration.npz")["image"][:40]


def say(samples, options="", status=0, model=EXAMPLE / "model.onnx"):
    if isinstance(samples, np.ndarray):
        np.save("samples.npy", samples)
        samples = "samples.npy"
    calibrate = f"--calibrate=summary=true {options} {f'data={samples}' if samples else ''}"
    return run("quant-opt", model, calibrate, "--quantize", "-o", "q.onnx", status=status).stderr


def test_good_samples_get_no_warning():
    assert "warning" not in say(IMAGES)


@pytest.mark.parametrize("spoil", [lambda x: x * 255, lambda x: np.where(x == x.max(), -9999, x)])
def test_outlier_is_named(spoil):
    images = IMAGES.copy()
    images[17] = spoil(images[17])
    assert "samples.npy[17]', but only" in say(images)


def test_all_zeros():
    assert "warning: every sample is all zeros" in say(IMAGES * 0)
    assert "error: every sample is all zeros" in say(IMAGES * 0, "goal.sqnr=30", status=1)


def test_state_that_is_always_zero_is_named():
    g = Graph()
    model = g.save(g.MatMul(g.Add(g.input(1, 4), g.input(1, 4)), g.weights(4, 4)))
    np.savez("samples.npz", x=g.normal(8, 4), y=np.zeros((8, 4), np.float32))
    assert "input 'y' is zero in every sample" in say("samples.npz", model=model)


def test_too_few():
    assert "error: no sample was run" in say(IMAGES, "shard=40/41", status=1)
    assert "warning: only shard 3/8 was run" in say(IMAGES, "shard=3/8")
    assert "warning: the ranges come from one sample" in say(IMAGES[:1])


def write_photos(paths):
    for path, image in zip(paths, IMAGES, strict=False):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((image[0] * 255).astype(np.uint8)).save(path)


def test_class_folders_are_read():
    write_photos(["photos/stray.png", *(f"photos/class{i % 3}/{i}.png" for i in range(9))])
    Path("photos/class0/loop").symlink_to("..")
    assert "calibrated on 10 samples" in say("photos")


def test_images_that_cannot_be_read_are_not_skipped_in_silence():
    write_photos(["photos/one.png", *(f"photos/{i}.bmp" for i in range(9))])
    assert "9 images in another format, such as" in say("photos", status=1)


def test_labels_that_count_from_one():
    test = np.load(EXAMPLE / "test.npz")
    np.save("labels.npy", np.loadtxt(EXAMPLE / "test-labels.txt", int)[:40] + 1)
    message = say(test["image"][:40], "goal.top1_drop=0 goal.labels=labels.npy", status=1)
    assert "take 1 off each label" in message


def test_generated_samples_are_neither_checked_nor_fitted_to():
    assert "nothing was checked" in say("random")
    plain = run("quant-opt", "q.onnx").stdout.partition("func.func")[2]
    assert "'effort=high' is left out" in say("random", "effort=high")
    assert run("quant-opt", "q.onnx").stdout.partition("func.func")[2] == plain
    assert "cannot be met on random samples" in say("random", "goal.sqnr=30", status=1)
