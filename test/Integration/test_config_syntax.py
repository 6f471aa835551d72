"""How configuration is spelled, layered, refused and recorded."""

import json
import re
from pathlib import Path

import pytest

from harness import EXAMPLE, ROOT, Qdq, opt, quantize_example, refusal

MODEL = EXAMPLE / "model.onnx"


def resolve(options="", text=None):
    if text is not None:
        Path("config.yaml").write_text(text, newline="")
        options += " config=config.yaml"
    opt(MODEL, f"--configure={options} dump-config=dump.json")
    return json.loads(Path("dump.json").read_text())


def test_options_beat_the_file_which_beats_the_preset():
    assert resolve()["min_clip_ratio"] != resolve("preset=detection")["min_clip_ratio"]
    text = "min_clip_ratio: 0.3\npreset: Detection"
    assert resolve(text=text)["min_clip_ratio"] == 0.3
    assert resolve("preset=transformer", text)["min_clip_ratio"] == 0.3
    assert resolve("preset=transformer", text)["mode"] == "MaxPercentile"
    assert resolve("min_clip_ratio=0.4", text)["min_clip_ratio"] == 0.4


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("histogram.search_type=2 histogram.num_bins=512 per_channel=false", None),
        ("histogram.searchType=kl histogram.num-bins=512 perChannel=False", None),
        ("", '{"histogram":{"search_type":"KL","num_bins":512},"per_channel":false}'),
        ("", '{\n\t"histogram": {\n\t\t"searchType": 2, "numBins": "512"\n\t},\n"perChannel": 0}'),
        ("", "\ufeffhistogram: # ok\r\n  searchType: Kl\r\n  num_bins: 512\r\nper_channel: no\r\n"),
        (
            "",
            "calibration:\n  histogram.search_type: KL\n  histogram: {num_bins: 5.12e2}\n"
            "weights: {level: TENSOR}",
        ),
    ],
)
def test_spellings_are_equal(options, text):
    config = resolve(options, text)
    assert config["histogram"]["search_type"] == "KL"
    assert config["histogram"]["num_bins"] == 512
    assert config["weights"]["level"] == "tensor"


def test_percentile_is_a_fraction_or_a_percentage():
    config = resolve("max_percentile.percentile=99.99")
    assert config == resolve("max_percentile.percentile=0.9999 mode=MaxPercentile")


def test_shorthands_conflict_only_within_one_level():
    assert resolve("asymmetry=false", "method: 3")["method"] == "WChAMulti"
    assert resolve("method=0 asymmetry=false per_channel")["method"] == "WChALayer"
    message = refusal("quant-opt", MODEL, "--configure=method=WChAMultiZeropoint asymmetry=false")
    assert "'method' contradicts 'asymmetry'" in message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "mode: Max\nhistogram:\n  num_bin: 3",
            ":3: unknown key .*did you mean 'histogram.num_bins'",
        ),
        ("\nmin_clip_ratio: 1.5", ":2: 'min_clip_ratio': must be a number from 0 to 1"),
        ("mode: 3", ":1: 'mode': must be one of 'Max', 'MaxPercentile', 'Histogram'"),
        ("weight_bits: 5", ":1: 'weight_bits': must be 2, 4, 8 or 16"),
        ("max_percentile: {percentile: 101}", ":1: .*must be a fraction"),
        ("method: 0\n\nper_channel: false", ":3: 'per_channel' contradicts 'method' .*:1"),
        ("mode: Max\nmode: Histogram", ":2: 'mode' contradicts 'mode'"),
        ("output_int32: true", ":1: 'output_int32' applies to a node"),
        ("layer_overrides:\n  conv:\n    threads: 1", ":3: 'threads' applies to the whole model"),
        ("layer_overrides:\n  conv:\n    mod: 1", ":3: unknown key 'mod'; did you mean 'mode'"),
        (
            "layer_overrides:\n  /residual/Ad: {mode: 1}",
            ":2: .* no node; did you mean '/residual/Add'",
        ),
        ("layer_overrides:\n  add: {output_int32: true}", ":2: 'output_int32' needs a convolution"),
        ("layer_overrides:\n  image: {activation_bits: 16}", ":2: 'image' is an input"),
        ("\nfloat_node_list: ['*nothing*']", ":2: 'float_node_list': .* matches no node"),
        ("mode: Max\nweights: {level: block}", ":2: .*set 'weight_only' too"),
        ("activations: {level: channel}", ":1: 'activations.level' must be 'tensor'"),
        ("statistics: {percentiles: [99], percentile_index: 1}", ":1: .*has 1 entries"),
        ("\ntarget: onnxrumtime", ":2: .*did you mean 'onnxruntime'"),
        ("\ncalibrator: msee", ":2: .*did you mean 'mse'"),
        ("mode: [Max", ":1: invalid JSON or YAML"),
        ("- mode", ":1: expected keys and values"),
    ],
)
def test_mistakes_name_their_line(text, expected):
    Path("config.yaml").write_text(text)
    message = refusal("quant-opt", MODEL, "--configure=config=config.yaml")
    assert re.search("config.yaml" + expected, message), message


def test_unknown_option_names_the_nearest():
    assert "did you mean 'asymmetry'" in refusal("quant-opt", MODEL, "--configure=asymetry=true")


def test_dumped_and_recorded_configurations_read_back():
    config = {
        "preset": "detection",
        "asymmetry": False,
        "fast_dist": {"distribution": "Laplace"},
        "float_node_list": ["/classifier/Gemm"],
        "custom_quantization_configs": {"/down/*": {"weights": {"q_type": "int4"}}},
        "layer_overrides": {"/residual/Relu": {"maxPercentile": {"percentile": 99.5}}},
    }
    first = quantize_example("dump-config=dump.json", "first.onnx", config)
    assert quantize_example("config=dump.json").read_bytes() == first.read_bytes()
    assert quantize_example(config=Qdq(first).config).read_bytes() == first.read_bytes()


def test_paths_in_a_file_are_relative_to_it():
    Path("folder").mkdir()
    Path("folder/samples.npz").symlink_to(EXAMPLE / "calibration.npz")
    Path("folder/config.yaml").write_text("data: samples.npz")
    opt(MODEL, "--configure=config=folder/config.yaml", "--calibrate", "--quantize", "-o", "a.onnx")
    assert Path("a.onnx").read_bytes() == quantize_example().read_bytes()


def test_reference_lists_exactly_the_keys():
    usage = opt("--help-hidden")
    section = re.search(r"^ +--configure .*?\n((?: {8,}--.*\n)+)", usage, re.MULTILINE)
    options = set(re.findall(r"^ +--([\w.]+)=", section[1], re.MULTILINE))
    file_only = {"custom_quantization_configs", "layer_overrides", "output_int32", "float"}
    file_only.update({"backend", "sensitive"})
    reference = (ROOT / "docs/reference/Keys.md").read_text()
    rows = re.findall(r"^\| (`.*?`) \|", reference, re.MULTILINE)
    assert {key for row in rows for key in re.findall(r"`([\w.]+)`", row)} == options | file_only
