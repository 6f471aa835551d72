"""The default is the fastest plan that is good, and the goals are objectives that combine.

No test depends on a measured time.
"""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from harness import EXAMPLE, Graph, Qdq, example_images, read_speed, refusal, run
from oracles import LIBRARY, measure_fused, run_ort, worst_sqnr

MODEL = EXAMPLE / "model.onnx"
DATA = f"data={EXAMPLE / 'calibration.npz'}"


def say(model, options, *more):
    arguments = [f"--calibrate={options}", "--quantize", *more, "-o", "quantized.onnx"]
    return run("quant-opt", model, *arguments).stderr


def quantize(model, samples, options="", config=None):
    Path("config.json").write_text(json.dumps(config or {}))
    say(model, f"data={samples} config=config.json {options}")
    return Path("quantized.onnx")


@pytest.fixture
def tiny():
    """The model's casts take longer than its layers."""
    g = Graph()
    x = g.Tanh(g.MatMul(g.input(1, 16), g.weights(16, 16), name="first"))
    return g, g.save(g.MatMul(x, g.weights(16, 8), name="second")), g.samples(40)


@pytest.fixture
def noisy():
    """Integers gain much on each layer, but a common offset makes each of them noisy."""
    g = Graph()
    x = g.input(1, 64, 12, 12)
    for index in range(4):
        weights = g.weights(64, 64, 3, 3)
        weights -= weights.mean((1, 2, 3), keepdims=True)
        x = g.Conv(g.Add(g.Tanh(x), 40.0 / 2**index), weights, name=f"layer{index}")
    return g, g.save(x), g.samples(40)


def test_default_is_not_slower_than_float_and_keeps_small_weights(tiny):
    g, model, samples = tiny
    said = say(model, f"data={samples} summary")
    assert "2 of 2 layers compute in float" in said
    assert read_speed(said) >= 1
    qdq = Qdq("quantized.onnx")
    assert qdq.count("QuantizeLinear") == 0
    assert qdq.stored_weights("first").dtype == np.int8
    assert measure_fused("quantized.onnx", model, g.feeds) > 35


@pytest.mark.parametrize(
    "options",
    [
        "goal.speed=false",
        "repair=false",
        "mode=Max",
        "activations.mode=symmetric",
        "target=openvino",
    ],
)
def test_speed_plays_no_part_against_the_users_word_or_without_costs(tiny, options):
    _, model, samples = tiny
    assert Qdq(quantize(model, samples, options)).operand("first", 0)


def test_speed_plays_no_part_without_real_samples(tiny):
    _, model, _ = tiny
    assert Qdq(quantize(model, "random")).operand("first", 0)


def test_check_does_not_change_a_good_plan(tiny):
    _, model, samples = tiny
    checked = quantize(model, samples).read_bytes()
    assert quantize(model, samples, "check=false").read_bytes() == checked


def test_override_is_kept_among_float_neighbours(tiny):
    _, model, samples = tiny
    qdq = Qdq(quantize(model, samples, config={"layer_overrides": {"second": {"mode": "Max"}}}))
    assert qdq.operand("second", 0)
    assert not qdq.operand("first", 0)


def test_default_pays_any_time_for_a_good_result_but_no_more(noisy):
    g, model, samples = noisy
    assert "the result is poor" in say(model, f"data={samples} repair=false")
    said = say(model, f"data={samples} summary")
    assert "the result is good" in said
    assert measure_fused("quantized.onnx", model, g.feeds) > 24
    qdq = Qdq("quantized.onnx")
    assert not qdq.operand("layer0", 0)
    assert qdq.operand("layer3", 0)


@pytest.mark.parametrize("options", ["goal.speed=false", "target=openvino"])
def test_no_poor_file_is_written_where_speed_does_not_count(noisy, options):
    g, model, samples = noisy
    assert "poor" not in say(model, f"data={samples} {options}")
    assert worst_sqnr(run_ort("quantized.onnx", g.feeds), run_ort(model, g.feeds)) > 19


def test_ranges_that_fit_only_their_samples_are_given_up():
    g = Graph()
    model = g.save(g.conv(g.Relu(g.conv(g.input(1, 64, 12, 12), 64, 64)), 64, 64))
    np.save(
        "few.npy", g.normal(4, 1, 64, 12, 12) * np.float32([1, 1.2, 1.4, 5]).reshape(4, 1, 1, 1, 1)
    )
    assert "so give more" in say(model, "data=few.npy repair=false")
    assert "the result is good" in say(model, "data=few.npy")
    assert measure_fused("quantized.onnx", model, {"x": 10 * g.feeds["x"]}) > 25


def test_weights_that_8_bits_spoil_get_16():
    g = Graph()
    weights = g.weights(64, 64)
    # The large columns cancel, and leave the small ones a coarse step.
    first = np.concatenate([weights, weights], 1)
    second = np.concatenate([300 * weights + g.weights(64, 64), -300 * weights])
    model = g.save(g.MatMul(g.Tanh(g.MatMul(g.input(1, 64), first)), second, name="culprit"))
    assert "the result is good" in say(model, f"data={g.samples(40)}")
    assert Qdq("quantized.onnx").stored_weights("culprit").dtype == np.int16
    assert measure_fused("quantized.onnx", model, g.feeds) > 25


def read_report(options):
    say(MODEL, f"{DATA} {options}", "--quant-report=output=report.json")
    return json.loads(Path("report.json").read_text())


def test_size_combines_with_accuracy_and_with_speed():
    plain = read_report("repair=false")["bytes_after"]
    size = f"goal.size={0.8 * plain / 1e6}"
    images = example_images(200)
    assert read_report(f"{size} goal.sqnr=30")["bytes_after"] <= 0.8 * plain
    assert measure_fused("quantized.onnx", MODEL, images) >= 30
    accurate = read_report(f"goal.size={2.2 * plain / 1e6}")
    fast = read_report(f"goal.size={2.2 * plain / 1e6} goal.speed")
    assert max(accurate["bytes_after"], fast["bytes_after"]) <= 2.2 * plain
    assert accurate["outputs"][0]["sqnr"] > fast["outputs"][0]["sqnr"] + 10
    assert fast["speed"]["expected"] > 1.2 * accurate["speed"]["expected"]
    assert fast["grade"] == "good"
    message = refusal("quant-opt", MODEL, f"--quantize-pipeline={DATA} {size} goal.sqnr=70")
    assert "meets the goal within 'goal.size'" in message


def test_repair_adds_a_good_grade_to_a_low_goal():
    options = f"{DATA} goal.sqnr=5 goal.speed=false"
    assert "the result is good" not in say(MODEL, options)
    assert "the result is good" in say(MODEL, f"{options} repair=true")


def test_record_of_the_file_makes_it_again(noisy):
    _, model, samples = noisy
    first = quantize(model, samples).read_bytes()
    record = Qdq("quantized.onnx").config
    assert quantize(model, samples, "repair=false", record).read_bytes() == first


def test_host_by_its_index_times_plans():
    options = f"{DATA} cpu=2 check.runtime={LIBRARY}"
    assert " us in " in say(MODEL, options, "--remarks-filter=choose-precision")


def test_host_times_plans_and_the_saved_winner_replays():
    options = f"{DATA} cpu=host check.runtime={LIBRARY} goal.save_path=winner.json"
    said = say(MODEL, options, "--remarks-filter=choose-precision")
    assert len(re.findall(r"nodes take \S+ us in ONNX Runtime", said)) >= 2
    assert "the result is good" in said
    saved = json.loads(Path("winner.json").read_text())
    assert saved.get("cpu") != "host"
    winner = Path("quantized.onnx").read_bytes()
    say(MODEL, "config=winner.json")
    assert Path("quantized.onnx").read_bytes() == winner
    # Any other class is planned from its costs alone.
    assert " us in " not in say(
        MODEL, f"{DATA} cpu=vnni check.runtime={LIBRARY}", "--remarks-filter=choose-precision"
    )


def test_each_plan_of_the_report_is_what_its_configuration_gives():
    report = read_report("")
    plans = report["plans"]
    assert report["model"] == "model.onnx"
    (ours,) = (plan for plan in plans if plan["is_ours"])
    assert (ours["bytes"], ours["speed"]) == (report["bytes_after"], report["speed"]["expected"])
    assert min(plan["bytes"] for plan in plans) < 0.7 * ours["bytes"]
    assert max(plan["sqnr"] or 200 for plan in plans) > ours["sqnr"] + 15
    feeds = {"image": np.load(EXAMPLE / "calibration.npz")["image"][:32]}
    for plan in plans:
        Path("plan.json").write_text(json.dumps(plan["config"]))
        said = say(MODEL, f"{DATA} config=plan.json summary")
        assert read_speed(said) == plan["speed"]
        assert min(measure_fused("quantized.onnx", MODEL, feeds), 80) == pytest.approx(
            min(plan["sqnr"] or 80, 80), abs=1.5
        )
