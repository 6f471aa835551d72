"""The Python module gives what the command line gives, from any kind of samples."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import quant_opt
from benchmarks import peer
from harness import EXAMPLE, ROOT, Graph, example_images, get_environment, quantize_example
from oracles import run_ort, worst_sqnr
from quant_opt._text import list_tokenizers

MODEL = EXAMPLE / "model.onnx"
IMAGES = np.load(EXAMPLE / "calibration.npz")["image"]


class TorchLike:
    def __init__(self, array):
        self.array = array

    def detach(self):
        return self

    def cpu(self):
        return self.array


class BFloat16Like(TorchLike):
    dtype = "torch.bfloat16"

    def cpu(self):
        return self

    def float(self):
        return self.array


def make_reader():
    np.save("images.npy", IMAGES)
    return peer.SampleReader(MODEL, Path("images.npy"))


FORMS = {
    "path": lambda: EXAMPLE / "calibration.npz",
    "stacked": lambda: IMAGES,
    "stacked dict": lambda: {"image": IMAGES},
    "list": lambda: list(IMAGES),
    "generator": lambda: ({"image": image[None], "label": "shirt"} for image in IMAGES),
    "loader": lambda: [[TorchLike(image[None]), TorchLike(np.zeros(1))] for image in IMAGES],
    "bfloat16": lambda: [BFloat16Like(image) for image in IMAGES],
    "big-endian doubles": lambda: iter(np.asfortranarray(IMAGES.astype(">f8"))),
    "reader": make_reader,
}


@pytest.mark.parametrize("form", FORMS)
def test_samples_of_any_form(form):
    assert quant_opt.quantize(MODEL, FORMS[form]()).to_onnx() == quantize_example().read_bytes()


@pytest.mark.parametrize("form", ["generator", "list", "reader"])
def test_samples_that_are_needed_twice(form):
    result = quant_opt.quantize(onnx.load(MODEL), FORMS[form](), {"effort": "high"})
    assert result.to_onnx() == quantize_example("effort=high").read_bytes()


def test_only_a_second_reading_needs_the_disk(monkeypatch):
    monkeypatch.setenv("TMPDIR", "missing")
    quant_opt.quantize(MODEL, iter(IMAGES))
    quant_opt.quantize(MODEL, list(IMAGES), {"effort": "high"})
    with pytest.raises(quant_opt.Error, match="set TMPDIR"):
        quant_opt.quantize(MODEL, iter(IMAGES), {"effort": "high"})


def test_batches_are_cut_for_a_fixed_batch_size():
    g = Graph()
    model = g.save(g.conv(g.input(1, 3, 6, 6), 3, 4))
    samples = g.normal(8, 3, 6, 6)
    whole = quant_opt.quantize(model, samples).to_onnx()
    assert quant_opt.quantize(model, [samples[:5], samples[5:]]).to_onnx() == whole


def test_result_saves_runs_and_reports():
    result = quant_opt.quantize(MODEL, iter(IMAGES), {"float_node_list": ["/classifier/Gemm"]})
    assert any("stays in float" in remark for remark in result.remarks)
    result.save("result.onnx")
    feeds = example_images()
    assert worst_sqnr(result.run(feeds["image"]), run_ort(Path("result.onnx"), feeds)) > 35
    assert result.report("report.html")["outputs"][0]["sqnr"] > 25
    assert Path("report.html").exists()
    assert result.report(samples=iter(IMAGES[:3]))["samples"] == 3
    assert result.report(samples=EXAMPLE / "test.npz", max_samples=5)["samples"] == 5


def test_only_weights_need_no_samples(recwarn):
    result = quant_opt.quantize(MODEL, config={"weight_only": True})
    assert len(result.to_onnx()) < MODEL.stat().st_size / 2
    assert "'weight_only', which needs none" in quant_opt.quantize(MODEL).remarks[0]
    assert not recwarn


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("missing.onnx", IMAGES), "missing.onnx"),
        ((MODEL, IMAGES, {"wieght_bits": 4}), "did you mean 'weight_bits'"),
        ((MODEL, []), "no samples"),
        ((MODEL, [IMAGES[0], IMAGES[0, :, :9]]), "sample 1.*shape"),
        ((MODEL, [np.array(["text"])]), "convert it to numbers"),
    ],
)
def test_errors_carry_the_diagnostic(arguments, message):
    with pytest.raises(quant_opt.Error, match=message):
        quant_opt.quantize(*arguments)


def test_limits():
    with pytest.raises(quant_opt.Error, match="past the limit of 3"):
        quant_opt.quantize(MODEL, IMAGES, limits={"rank": 3})
    with pytest.raises(quant_opt.Error, match="unknown limit 'ranks'"):
        quant_opt.calibrate(MODEL, IMAGES, limits={"ranks": 3})


def test_samples_are_made_on_the_callers_thread_and_may_raise():
    def samples():
        for image in IMAGES[:5]:
            assert threading.current_thread() is threading.main_thread()
            yield image
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        quant_opt.quantize(MODEL, samples())


def test_ctrl_c_stops_it():
    script = f"""
import itertools, numpy, quant_opt
def samples():
    print(flush=True)
    yield from itertools.repeat(numpy.ones((1, 28, 28)))
quant_opt.quantize({str(MODEL)!r}, samples())
"""
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=get_environment(),
        # A job in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]


def test_two_models_at_once():
    def work(bits):
        return quant_opt.quantize(MODEL, iter(IMAGES), {"weight_bits": bits}).to_onnx()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, [8, 4])) == [work(8), work(4)]


def test_statistics_pickle_and_merge():
    parts = [pickle.loads(pickle.dumps(quant_opt.calibrate(MODEL, IMAGES[i::3]))) for i in range(3)]
    assert sum(parts).get_range("image") == (IMAGES.min(), IMAGES.max())
    assert (
        quant_opt.quantize(MODEL, IMAGES, statistics=sum(parts)).to_onnx()
        == quantize_example().read_bytes()
    )
    g = Graph()
    with pytest.raises(quant_opt.Error, match="another graph"):
        quant_opt.quantize(g.save(g.Relu(g.input(2))), statistics=parts[0])
    with pytest.raises(quant_opt.Error, match="statistics cannot stand in"):
        quant_opt.quantize(MODEL, config={"effort": "high"}, statistics=parts[0])


def test_dask_example():
    script = ROOT / "docs/examples/calibrate_with_dask.py"
    command = [sys.executable, script, MODEL, EXAMPLE / "calibration.npz", "dask.onnx"]
    subprocess.run(command, check=True, env=get_environment())
    assert Path("dask.onnx").read_bytes() == quantize_example().read_bytes()


def test_scheme_and_calibrator():
    scheme = quant_opt.QuantScheme(mode="affine", q_type="uint8")
    calibrator = quant_opt.DynamicRangeCalibrator()
    calibrator.collect("x", [-1, 0.5])
    calibrator.collect("x", [1.55])
    params = pickle.loads(pickle.dumps(calibrator)).finalize(scheme)["x"]
    assert params == scheme.compute_qparams(-1, 1.55) == (pytest.approx(0.01), 100)

    stored, scales, _ = quant_opt.QuantScheme("channel", q_type="int4").quantize([[7, 1], [2, -14]])
    assert (stored.tolist(), scales.tolist()) == ([[7, 1], [1, -7]], [1, 2])
    with pytest.raises(quant_opt.Error, match="q_type"):
        quant_opt.QuantScheme(q_type="int7")


def test_a_tokenizer_that_pads_marks_its_padding():
    tokens = SimpleNamespace(ids=[5, 6, 0], attention_mask=[1, 1, 0])
    (tokenize,) = list_tokenizers("text", lambda _: tokens, [("attention_mask", [1, -1], "int64")])
    arrays = tokenize()
    assert arrays["attention_mask"].tolist() == [[1, 1, 0]]


def test_configuration_from_a_pipe():
    reader, writer = os.pipe()
    os.write(writer, b'{"weight_only": true}')
    os.close(writer)
    piped = quant_opt.quantize(MODEL, IMAGES, config=f"/dev/fd/{reader}")
    os.close(reader)
    expected = quant_opt.quantize(MODEL, IMAGES, config={"weight_only": True})
    piped.save("piped.onnx")
    expected.save("expected.onnx")
    assert Path("piped.onnx").read_bytes() == Path("expected.onnx").read_bytes()
