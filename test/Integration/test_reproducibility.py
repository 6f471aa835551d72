"""Equal samples and configuration give equal bytes, however the work is arranged."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import EXAMPLE, opt, quantize, quantize_example, refusal, run

MODEL = EXAMPLE / "model.onnx"
DATA = f"data={EXAMPLE / 'calibration.npz'}"
METHODS = ["", "mode=Histogram", "histogram.search_type=KL", "calibrator=mean_extremes"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("suffix", [".onnx", ".mlir"])
def test_order_and_threads_change_nothing(method, suffix):
    images = np.load(EXAMPLE / "calibration.npz")["image"]
    expected = quantize_example(f"{method} threads=1", "expected" + suffix).read_bytes()
    for threads in 2, 5:
        shuffled = np.random.default_rng(threads).permutation(images)
        actual = quantize(MODEL, shuffled, f"{method} threads={threads}", "actual" + suffix)
        assert actual.read_bytes() == expected


@pytest.mark.parametrize("stored", [".mlir", ".mlirbc"])
@pytest.mark.parametrize("suffix", [".onnx", ".mlir"])
def test_passes_split_over_processes(stored, suffix):
    Path("config.yaml").write_text("layer_overrides: {'/down/*': {mode: Max, activation_bits: 16}}")
    passes = [f"--configure=config=config.yaml {DATA}", "--calibrate", "--quantize"]
    opt(MODEL, *passes, "-o", "expected" + suffix)
    opt(MODEL, "-o", "step" + stored)
    for each in passes:
        opt("step" + stored, each, "-o", "step" + stored)
    opt("step" + stored, "-o", "actual" + suffix)
    assert Path("actual" + suffix).read_bytes() == Path("expected" + suffix).read_bytes()


def test_upstream_passes_in_between_change_nothing():
    upstream = ["--canonicalize", "--cse"]
    passes = ["--configure", *upstream, f"--calibrate={DATA}", *upstream, "--quantize", *upstream]
    opt(MODEL, *upstream, *passes, "-o", "actual.onnx")
    assert Path("actual.onnx").read_bytes() == quantize_example().read_bytes()


def test_reconfiguring_keeps_the_statistics_unless_the_samples_change():
    Path("samples.npz").symlink_to(EXAMPLE / "calibration.npz")
    opt(MODEL, "--calibrate=data=samples.npz", "-o", "calibrated.mlirbc")
    Path("samples.npz").unlink()
    opt("calibrated.mlirbc", "--configure=mode=Histogram", "--quantize", "-o", "actual.onnx")
    assert Path("actual.onnx").read_bytes() == quantize_example("mode=Histogram").read_bytes()

    fewer = f"--configure={DATA} max_calib_data_size=3"
    assert "run --calibrate first" in refusal("quant-opt", "calibrated.mlirbc", fewer, "--quantize")
    opt("calibrated.mlirbc", fewer, "--calibrate", "--quantize", "-o", "actual.onnx")
    expected = quantize_example("max_calib_data_size=3")
    assert Path("actual.onnx").read_bytes() == expected.read_bytes()


def load(paths, options=""):
    return MODEL, f"--configure=statistics.load_path={paths} {options}", "--quantize"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("first", [0, 1])
def test_merged_shards_equal_one_run(method, first):
    # The statistics hold no samples, which a repair would need.
    method += " repair=false"
    for index in range(3):
        opt(MODEL, f"--calibrate={DATA} shard={first + index}/3 statistics.save_path={index}.stats")
    opt(*load("2.stats,0.stats,1.stats", method), "-o", "actual.onnx")
    assert Path("actual.onnx").read_bytes() == quantize_example(method).read_bytes()
    assert "lack shard" in run("quant-opt", *load("0.stats,1.stats")).stderr
    assert "given twice" in refusal("quant-opt", *load("0.stats,0.stats"))


def test_statistics_of_other_weights_are_refused():
    model = onnx.load(MODEL)
    raw = model.graph.initializer[0].raw_data
    model.graph.initializer[0].raw_data = bytes([raw[0] ^ 1]) + raw[1:]
    onnx.save(model, "other.onnx")
    opt("other.onnx", f"--calibrate={DATA} statistics.save_path=other.stats")
    assert "other.stats: the statistics are stale" in refusal("quant-opt", *load("other.stats"))


def test_statistics_fit_the_same_model_in_another_format():
    opt(EXAMPLE / "model.onnx", "-o", "model.mlir")
    data = f"--configure=data={EXAMPLE / 'calibration.npz'}"
    opt("model.mlir", "--cse", data, "--calibrate=statistics.save_path=all.stats")
    opt(*load("all.stats"), "-o", "actual.onnx")
    assert Path("actual.onnx").read_bytes() == quantize_example().read_bytes()

    saved = Path("all.stats").read_bytes()
    for damaged in saved[:-100], saved[:5000] + bytes([saved[5000] ^ 1]) + saved[5001:]:
        Path("all.stats").write_bytes(damaged)
        assert "all.stats: is truncated or damaged" in refusal("quant-opt", *load("all.stats"))


def test_quantized_module_names_no_path():
    text = quantize_example("threads=1 statistics.save_path=saved.stats", "a.mlir").read_text()
    for part in "calibration.npz", "saved.stats", "threads", "shard":
        assert part not in text
