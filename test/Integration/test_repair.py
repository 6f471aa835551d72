"""The check tells the truth, and the repair finds a culprit whose own error is small."""

import json
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import quant_opt
from benchmarks.peer import measure_sqnr
from harness import Graph, interpret, opt, quantize, run
from oracles import measure_fused, run_each, run_ort, worst_sqnr


@pytest.fixture
def offset():
    """One thin layer adds a large offset, which the next takes off again."""
    g = Graph()
    x = g.Relu(g.conv(g.input(1, 16, 8, 8), 16, 16, "first"))
    ones = np.ones((16, 1, 1, 1), np.float32)
    raised = g.Conv(x, ones, np.full(16, 200, np.float32), group=16, name="culprit")
    x = g.Tanh(g.Sub(raised, g.Mul(g.Sign(raised), 200.5)))
    for index in range(3):
        x = g.Relu(g.conv(x, 16, 16, f"later{index}"))
    return g, g.save(x), g.samples(24)


def say(model, options, *more, status=0):
    arguments = [
        f"--calibrate=goal.speed=false {options}",
        "--quantize",
        *more,
        "-o",
        "quantized.onnx",
    ]
    return run("quant-opt", model, *arguments, status=status).stderr


def test_check_agrees_with_onnx_runtime_and_names_the_culprit(offset):
    g, model, samples = offset
    message = say(model, f"data={samples} repair=false")
    told = re.search(r"the result is poor: output '.*?' has (\S+) dB", message)
    unseen = [{"x": each} for each in g.normal(24, 1, 16, 8, 8)]
    (ours,), (exact,) = (
        run_each(partial(run_ort, Path(path), fused=True), unseen).values()
        for path in ("quantized.onnx", model)
    )
    mean = exact.mean(0)
    assert float(told[1]) == pytest.approx(measure_sqnr(ours - mean, exact - mean), abs=1.5)
    assert "comes from 'culprit'" in message


@pytest.mark.parametrize(
    ("count", "words"),
    [(3, "so give more"), (8, "on 8 unseen samples"), (40, "remark: the result is only fair")],
)
def test_fair_figure_is_trusted_only_on_unseen_samples(count, words):
    g = Graph()
    model = g.save(g.MatMul(g.input(64, 64), g.weights(64, 64)))
    assert words in say(model, f"data={g.samples(count)} act_scale_min=0.25")


def test_error_writes_no_file(offset):
    _, model, samples = offset
    say(model, f"data={samples} repair=false check=error", status=1)
    assert not Path("quantized.onnx").exists()


def test_repair_is_cheap_and_can_be_saved(offset):
    g, model, samples = offset
    message = say(model, f"data={samples} goal.save_path=saved.json summary=true")
    assert "repaired 'culprit' with float" in message
    assert "warning" not in message
    assert float(re.search(r"(\S+)% of the multiply-adds are on", message)[1]) > 99
    assert measure_fused("quantized.onnx", model, g.feeds) > 25
    opt(model, "--calibrate=config=saved.json", "--quantize", "-o", "again.onnx")
    assert Path("again.onnx").read_bytes() == Path("quantized.onnx").read_bytes()


def test_target_without_floats_gets_sixteen_bits(offset):
    g, model, samples = offset
    quantize(model, samples, "target=tosa goal.save_path=saved.json", "quantized.mlirbc")
    overrides = json.loads(Path("saved.json").read_text())["custom_quantization_configs"]
    assert overrides["culprit"] == {"activation_bits": 16}
    opt("quantized.mlirbc", "--lower-to-integer=strict=true")
    assert worst_sqnr(interpret("quantized.mlirbc", g.feeds), run_ort(model, g.feeds)) > 20


def test_repair_does_not_depend_on_order_threads_shards_or_processes(offset):
    _, model, samples = offset
    expected = quantize(model, samples).read_bytes()
    np.save("reversed.npy", np.load(samples)["x"][::-1])
    assert quantize(model, "reversed.npy", "threads=1", "other.onnx").read_bytes() == expected
    for shard in range(3):
        opt(model, f"--calibrate=data={samples} shard={shard}/3 statistics.save_path={shard}.stats")
    load = "statistics.load_path=2.stats,0.stats,1.stats"
    opt(model, f"--calibrate=data={samples} goal.speed=false {load}", "-o", "merged.mlirbc")
    opt("merged.mlirbc", "--repair-layers", "-o", "repaired.mlirbc")
    opt("repaired.mlirbc", "--quantize", "-o", "other.onnx")
    assert Path("other.onnx").read_bytes() == expected


def test_samples_are_kept_only_in_statistics_and_only_for_the_check(offset):
    _, model, samples = offset
    images = [image.tobytes() for image in np.load(samples)["x"]]

    def count_kept(path):
        return sum(image in Path(path).read_bytes() for image in images)

    quantize(
        model, samples, "statistics.save_path=on.stats statistics.keep_samples", "quantized.mlirbc"
    )
    quantize(model, samples, "statistics.save_path=off.stats statistics.keep_samples check=false")
    assert [count_kept(path) for path in ("on.stats", "off.stats", "quantized.mlirbc")] == [
        24,
        0,
        0,
    ]


def test_report_offers_what_it_has_tried(offset):
    g, model, samples = offset
    say(model, f"data={samples} repair=false", "--quant-report=output=report.json")
    report = json.loads(Path("report.json").read_text())
    assert (report["grade"], report["worst"][0]["name"]) == ("poor", "culprit")
    assert report["worst"][0]["effect"] > 0.9
    mended = quantize(model, samples, config=report["remedy"]["config"])
    assert measure_fused(mended, model, g.feeds) == pytest.approx(report["remedy"]["sqnr"], abs=1.5)


def test_python_result_has_the_figures(offset):
    _, model, samples = offset
    with pytest.warns(quant_opt.QuantizationWarning, match="the result is poor"):
        check = quant_opt.quantize(model, samples, {"repair": False}).check
    assert (check["samples"], check["calibration_samples"]) == (24, 24)
    assert check["inputs"][0]["max"] == pytest.approx(np.load(samples)["x"].max())
    assert check["culprits"][0]["name"] == "culprit"
    assert quant_opt.quantize(model, samples, {"check": False}).check is None


def test_chosen_rows_are_judged_by_what_they_are_chosen_from():
    g = Graph()
    scores = g.MatMul(g.input(1, 16), g.weights(16, 500), name="scores")
    _, indices = g.TopK(scores, np.int64([100]), outputs=2)
    rows = g.Gather(g.normal(500, 4), indices)
    message = say(g.save(rows), f"data={g.samples(64)} summary=true")
    assert "'scores', which an output is chosen from" in message
    assert "warning" not in message


def test_recurrent_layers_count_among_the_multiply_adds():
    g = Graph()
    x = g.MatMul(g.input(5, 1, 8), g.weights(8, 8))
    states = g.GRU(x, g.weights(1, 24, 8), g.weights(1, 24, 8), hidden_size=8)
    message = say(g.save(states), f"data={g.samples()} summary=true")
    assert f"{1 / 7:.1%} of the multiply-adds" in message
    assert f"to {Path('quantized.onnx').stat().st_size / 1e3:.1f} kB" in message
