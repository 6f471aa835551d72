"""A key that was set and that nothing used gets a warning."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from harness import EXAMPLE, Qdq, opt, quantize_example, refusal, run

MODEL = EXAMPLE / "model.onnx"
DATA = f"data={EXAMPLE / 'calibration.npz'}"


def find_unused(model, options, *passes):
    said = run(
        "quant-opt", model, f"--calibrate={options}", *(passes or ["--quantize"]), "-o", "out.mlir"
    ).stderr
    return re.findall(r"warning: .*?: (.*) has no effect", said)


@pytest.mark.parametrize(
    ("base", "setting"),
    [
        ("", "image.mean=0.5"),
        ("", "weights.block_size=64"),
        ("", "pack_weights=true"),
        ("", "min_weight_sqnr=30"),
        ("", "act16_scale_min=0.001"),
        ("", "leaky_relu_uses_udf=false"),
        ("mode=Max", "histogram.num_bins=100"),
        ("mode=Histogram", "max_percentile.percentile=99"),
        ("mode=Max", "fast_dist.distribution=Laplace"),
        ("target=tosa", "saturation_guard=true"),
        ("target=tensorrt", "saturation_guard=false"),
        ("weight_only", "activation_bits=16"),
        ("weight_only", "mode=Max"),
        ("weight_only", "preset=detection"),
    ],
)
def test_key_is_named_and_changes_nothing(base, setting):
    assert find_unused(MODEL, f"{DATA} {base}") == []
    assert find_unused(MODEL, f"{DATA} {base} {setting}") == [f"'{setting.split('=')[0]}'"]
    plain, changed = (
        Qdq(quantize_example(f"repair=false {base} {each}")).constants for each in ("", setting)
    )
    np.testing.assert_equal(changed, plain)


@pytest.mark.parametrize(
    "setting",
    [
        "goal.sqnr=50",
        "weight_bits=4",
        "effort=high",
        "target=openvino",
        "mode=Max",
        "weight_only=true",
    ],
)
def test_quantized_file_has_nothing_left_to_change(setting):
    assert find_unused(quantize_example(), f"{DATA} {setting}") == [f"'{setting.split('=')[0]}'"]


def test_quantized_file_and_its_nodes():
    exported = quantize_example()
    assert find_unused(exported, DATA) == []
    assert find_unused(exported, f"{DATA} float_node_list=Conv") == ["'Conv' in 'float_node_list'"]
    message = refusal("quant-opt", exported, "--configure=target=tensorrt strict")
    assert "uint8 activations, which target 'tensorrt' lacks" in message


def test_key_of_an_override():
    config = {
        "layer_overrides": {
            "Conv": {"weight_bits": 4, "weights.block_size": 8},
            "Add": {"weight_bits": 4},
        }
    }
    Path("config.json").write_text(json.dumps(config))
    assert sorted(find_unused(MODEL, f"{DATA} config=config.json")) == [
        "'weight_bits' for 'Add'",
        "'weights.block_size' for 'Conv'",
    ]


def test_warning_survives_a_split_over_processes_but_not_a_dump():
    find_unused(MODEL, f"{DATA} weight_only dump_config=dump.json")
    assert find_unused(MODEL, "config=dump.json") == []
    opt(MODEL, "--configure=weights.block_size=64", "-o", "configured.mlir")
    assert find_unused("configured.mlir", DATA) == ["'weights.block_size'"]


def test_image_keys_matter_for_images():
    Image.new("L", (28, 28), 100).save("photo.png")
    assert find_unused(MODEL, "data=photo.png image.mean=0.5") == []


def test_samples_beside_saved_statistics():
    opt(MODEL, f"--calibrate={DATA} statistics.save_path=saved.stats")
    load = "statistics.load_path=saved.stats"
    assert find_unused(MODEL, f"{DATA} {load} check=false") == ["'data'"]
    assert find_unused(MODEL, f"{DATA} {load}") == []
    assert find_unused(MODEL, f"{DATA} {load} effort=high") == []
    assert "absent.npz" in refusal("quant-opt", MODEL, f"--calibrate=data=absent.npz {load}")


def test_statistics_of_a_few_samples_do_not_outlast_their_method():
    passes = "--configure=fast_dist=false", "--calibrate", "--quantize"
    opt(MODEL, f"--calibrate={DATA} fast_dist=true", *passes, "-o", "again.onnx")
    assert Path("again.onnx").read_bytes() == quantize_example().read_bytes()
