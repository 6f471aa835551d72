"""Without `image` keys, photos are prepared as the files beside the model say."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import quant_opt
from harness import Graph, refusal, run

BILINEAR, BICUBIC = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
NORMALIZED = {"do_normalize": True, "image_mean": MEAN, "image_std": STD}
TIMM = {"input_size": [3, 24, 24], "crop_pct": 0.8, "mean": MEAN, "std": STD}
PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (45, 60, 3), np.uint8))
ASSUMED = "no 'image' key is set, so it is assumed"


def publish(fields, name="preprocessor_config.json", side="n", model="hub/model.onnx"):
    Path(model).parent.mkdir(parents=True, exist_ok=True)
    Path("hub", name).write_text(json.dumps(fields))
    PHOTO.save("photo.png")
    g = Graph()
    shape = [1, 3, "h", "w"] if side == "n" else [1, 3, side, side]
    return g.save(g.Identity(g.input(1, 3, 1, 1, declared=shape)), path=model)


def assert_prepared(model, pixels, *arguments, mean=MEAN, std=STD):
    said = run("quant-run", model, "--input=photo.png", "--output=seen.npy", *arguments).stderr
    assert said == ""
    seen = np.moveaxis(np.load("seen.npy")[0], 0, 2)
    np.testing.assert_allclose((seen * std + mean) * 255, pixels, atol=1.01)


def resize(size, how=BILINEAR):
    return np.asarray(PHOTO.resize(size, how))


@pytest.mark.parametrize(
    ("fields", "pixels"),
    [
        ({"size": 20}, resize((20, 20))),
        ({"size": {"height": 20, "width": 25}, "resample": 3}, resize((25, 20), BICUBIC)),
        (
            {"size": {"shortest_edge": 30}, "crop_size": {"height": 23, "width": 23}},
            resize((40, 30))[3:26, 8:31],
        ),
        (
            {"size": 30, "crop_size": 24, "feature_extractor_type": "CLIPFeatureExtractor"},
            resize((40, 30))[3:27, 8:32],
        ),
        ({"size": 30, "crop_size": 24, "do_center_crop": False}, resize((30, 30))),
        (
            {"size": 24, "crop_pct": 0.8, "feature_extractor_type": "ConvNextFeatureExtractor"},
            resize((40, 30))[3:27, 8:32],
        ),
        ({"size": {"shortest_edge": 30, "longest_edge": 32}, "do_pad": True}, resize((32, 24))),
        (
            {"size": {"shortest_edge": 384}, "image_processor_type": "ConvNextImageProcessor"},
            resize((384, 384)),
        ),
        ({"size": 20, "do_resize": False}, resize((60, 45))),
    ],
)
def test_sizes_of_transformers(fields, pixels):
    assert_prepared(publish(NORMALIZED | fields), pixels)


@pytest.mark.parametrize(
    ("fields", "mean", "std", "step"),
    [
        (NORMALIZED | {"do_normalize": False}, 0, 1, 1),
        ({"do_rescale": False, "image_mean": 128, "image_std": 64}, 128 / 255, 64 / 255, 1),
        ({"rescale_factor": 1 / 127.5, "rescale_offset": True}, 0.5, 0.5, 1),
        ({"do_flip_channel_order": True}, 0, 1, -1),
    ],
)
def test_values_of_transformers(fields, mean, std, step):
    pixels = resize((20, 20))[:, :, ::step]
    assert_prepared(publish(fields | {"size": 20}), pixels, mean=mean, std=std)


@pytest.mark.parametrize(
    ("fields", "side", "pixels"),
    [
        ({"pretrained_cfg": TIMM}, 24, resize((40, 30), BICUBIC)[3:27, 8:32]),
        (TIMM | {"interpolation": "bilinear"}, "n", resize((40, 30))[3:27, 8:32]),
        (TIMM | {"crop_mode": "squash"}, 24, resize((30, 30), BICUBIC)[3:27, 3:27]),
        ({"pretrained_cfg": TIMM}, 48, resize((80, 60), BICUBIC)[6:54, 16:64]),
    ],
)
def test_timm(fields, side, pixels):
    assert_prepared(publish(fields, "config.json", side), pixels)


def test_where_the_file_is_found():
    model = publish(NORMALIZED | {"size": 30}, side=20, model="hub/onnx/model.onnx")
    assert_prepared(model, resize((20, 20)))
    assert_prepared("hub/onnx", resize((20, 20)))
    Path("copy.onnx").write_bytes(model.read_bytes())
    assert_prepared("copy.onnx", resize((20, 20)), f"--reference={model}")


def test_any_key_takes_the_place_of_the_file():
    Path("keys.yaml").write_text("image.mean: 0")
    model = publish(NORMALIZED, side=20)
    assert_prepared(model, resize((20, 20)), "--config=keys.yaml", mean=0, std=1)


def test_calibration_follows_the_file():
    model = publish({"image_mean": 0.5, "image_std": 0.25, "do_resize": False})
    said = run("quant-opt", model, "--quantize-pipeline=data=photo.png summary").stderr
    assert "prepared as 'hub/preprocessor_config.json' says" in said
    assert "'x' in [-2, 2]" in said
    with pytest.warns(Warning, match="one sample"):
        (found,) = quant_opt.quantize(model, "photo.png").check["inputs"]
    assert (found["min"], found["max"]) == (-2, 2)


@pytest.mark.parametrize("name", ["preprocessor_config.json", "config.json"])
def test_what_is_assumed_is_said(name):
    model = publish({"sampling_rate": 16000, "input_size": 80}, name, 20)
    assert run("quant-run", model, "--input=photo.png").stderr.count(ASSUMED) == 1
    assert run("quant-opt", model, "--quantize-pipeline=data=photo.png").stderr.count(ASSUMED) == 1
    keyed = run("quant-opt", model, "--quantize-pipeline=data=photo.png image.divisor=255")
    assert ASSUMED not in keyed.stderr
    with pytest.warns(Warning, match="assumed|one sample") as caught:
        quant_opt.quantize(model, "photo.png")
    assert sum(ASSUMED in str(each.message) for each in caught) == 1


def test_step_that_we_lack_is_named():
    model = publish({"size": 20, "do_thumbnail": True})
    said = run("quant-run", model, "--input=photo.png").stderr
    assert "'do_thumbnail' cannot be followed" in said


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"size": 20,', "hub/preprocessor_config.json: [1:"),
        ('{"size": -3}', "'size' must give"),
        ('{"image_mean": [0], "image_std": [0]}', "'image_std' must be positive"),
        ('{"image_mean": [0, 1], "image_std": 1}', "as 'hub/preprocessor_config.json' says"),
    ],
)
def test_broken_file_is_refused(text, expected):
    model = publish({})
    Path("hub/preprocessor_config.json").write_text(text)
    assert expected in refusal("quant-run", model, "--input=photo.png")


def test_calibrated_module_prepares_the_photos_alike_in_another_folder():
    model = publish({"size": 24, **NORMALIZED}, side=24)
    run("quant-opt", model, "--calibrate=data=photo.png check=error", "-o", "calibrated.mlir")
    assert "nothing was checked" not in run("quant-opt", "calibrated.mlir", "--quantize").stderr
    run("quant-opt", "calibrated.mlir", "--quantize", "-o", "quantized.mlirbc")
    assert b"hub" not in Path("quantized.mlirbc").read_bytes()


@pytest.mark.parametrize(
    ("side", "keys", "box", "centering"),
    [
        (32, {}, (32, 32), (0.5, 0.5)),
        ("n", {"resize": 32, "anchor": "top_left", "fill": 0}, (32, 32), (0, 0)),
        ("n", {"resize": "90x200"}, (200, 90), (0.5, 0.5)),
    ],
)
def test_letterbox(side, keys, box, centering):
    model = publish({}, side=side)
    Path("keys.json").write_text(json.dumps({"image": {"letterbox": True} | keys}))
    expected = ImageOps.pad(PHOTO, box, BILINEAR, (keys.get("fill", 114),) * 3, centering)
    assert_prepared(model, np.asarray(expected), "--config=keys.json", mean=0, std=1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"letterbox": True}, "set 'image.resize'"),
        ({"letterbox": True, "crop": 8}, "drop 'image.crop'"),
        ({"fill": 0}, "set 'image.letterbox' too"),
    ],
)
def test_letterbox_that_cannot_be_made(keys, message):
    Path("keys.json").write_text(json.dumps({"image": keys}))
    assert message in refusal("quant-run", publish({}), "--input=photo.png", "--config=keys.json")
