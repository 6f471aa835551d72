"""`evaluate=` scores the float and the quantized model on the user's own task."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import quant_opt
from harness import EXAMPLE, example_images
from oracles import run_ort, worst_sqnr

MODEL = EXAMPLE / "model.onnx"
IMAGES = np.load(EXAMPLE / "calibration.npz")["image"]
FEEDS = example_images(64)
LABELS = np.loadtxt(EXAMPLE / "test-labels.txt")[:64]


def accuracy(model):
    return (model(FEEDS["image"])["logits"].argmax(1) == LABELS).mean()


def test_scores_reach_the_check():
    result = quant_opt.quantize(MODEL, iter(IMAGES), evaluate=accuracy)
    scores = result.check["evaluation"]
    assert scores["float"] == pytest.approx(accuracy(lambda x: run_ort(MODEL, {"image": x})))
    assert scores["quantized"] == pytest.approx(accuracy(result.run))


def test_each_model_runs_and_exports_on_the_callers_thread():
    kinds = set()

    def evaluate(model):
        assert threading.current_thread() is threading.main_thread()
        exported = onnx.load_from_string(model.to_onnx())
        kinds.add(any(node.op_type == "DequantizeLinear" for node in exported.graph.node))
        assert worst_sqnr(model.run(FEEDS), run_ort(model.to_onnx(), FEEDS)) > 35
        with ThreadPoolExecutor(2) as pool:
            rows = list(pool.map(model, FEEDS["image"][:4]))
        assert worst_sqnr(rows[3], {"logits": model(FEEDS)["logits"][3:4]}) > 35
        return 1

    quant_opt.quantize(MODEL, IMAGES, evaluate=evaluate)
    assert kinds == {False, True}


def test_exceptions_propagate():
    def evaluate(model):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        quant_opt.quantize(MODEL, IMAGES, evaluate=evaluate)
    with pytest.raises(quant_opt.Error, match="shape"):
        quant_opt.quantize(MODEL, IMAGES, evaluate=lambda model: model(np.zeros((2, 3))))
    with pytest.raises(TypeError, match="'evaluate' must be a function"):
        quant_opt.quantize(MODEL, IMAGES, evaluate=0.9)


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (None, "returned None"),
        ("0.9", "type str"),
        (True, "type bool"),
        (np.ones(3), r"shape \(3,\)"),
        (float("nan"), "returned NaN"),
        (-np.inf, "returned an infinity"),
    ],
)
def test_score_must_be_one_number(score, message):
    with pytest.raises(quant_opt.Error, match=f"'evaluate'.*{message}"):
        quant_opt.quantize(MODEL, IMAGES, evaluate=lambda _: score)


def test_model_lasts_only_for_the_call():
    kept = []
    quant_opt.quantize(MODEL, IMAGES, evaluate=lambda model: kept.append(model) or np.float32(1))
    with pytest.raises(quant_opt.Error, match="lasts only for that call"):
        kept[0](IMAGES[0])


def test_goal_follows_the_function():
    exact = run_ort(MODEL, FEEDS)

    def measure_result(evaluate):
        goal = {"goal.top1_drop": 1, "goal.speed": False}
        result = quant_opt.quantize(MODEL, IMAGES, goal, evaluate=evaluate)
        return worst_sqnr(result.run(FEEDS), exact)

    assert measure_result(lambda model: min(worst_sqnr(model(FEEDS), exact), 35)) >= 34
    assert measure_result(lambda _: 100) < 30


def test_function_that_refers_to_the_result_is_freed():
    def quantize():
        results = []
        results.append(quant_opt.quantize(MODEL, IMAGES, evaluate=lambda _: 1 + len(results)))
        return weakref.ref(results[0])

    result = quantize()
    gc.collect()
    assert result() is None


def test_grade_and_repair_follow_the_function():
    exact = run_ort(MODEL, FEEDS)
    config = {"weight_bits": 4, "repair": True}
    content = quant_opt.quantize(MODEL, IMAGES, config, evaluate=lambda _: 0.9)
    assert content.check["grade"] == "good"
    assert not any("repaired" in remark for remark in content.remarks)

    def demand(least):
        return lambda model: min(worst_sqnr(model(FEEDS), exact), least)

    repaired = quant_opt.quantize(MODEL, IMAGES, config, evaluate=demand(26))
    assert worst_sqnr(repaired.run(FEEDS), exact) > worst_sqnr(content.run(FEEDS), exact) + 2
    with pytest.warns(quant_opt.QuantizationWarning, match="poor: your function scores it"):
        quant_opt.quantize(MODEL, IMAGES, {"repair": False}, evaluate=demand(60))


def test_function_needs_no_samples():
    result = quant_opt.quantize(MODEL, config={"weight_only": True}, evaluate=accuracy)
    assert (result.check["grade"], result.check["samples"]) == ("good", 0)
