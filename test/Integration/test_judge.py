"""The check's figures are those that NumPy finds in ONNX Runtime, for each kind of output."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

import quant_opt
from benchmarks.peer import open_session
from harness import EXAMPLE, Graph, Qdq, refusal, run

# These keys keep the faults that the repair would mend.
AS_IS = {"repair": False}


def check(model, samples, **keys):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", quant_opt.QuantizationWarning)
        result = quant_opt.quantize(model, samples, AS_IS | keys)
    result.save("quantized.onnx")
    return result.check


def run_both(model, rows, name="x"):
    """Returns the first output of the float and the quantized file, for each sample."""
    sessions = [open_session(Path(path)) for path in (model, "quantized.onnx")]
    return [
        np.concatenate([each.run(None, {name: row[None]})[0] for row in rows]) for each in sessions
    ]


def decibels(signal, error):
    return 10 * np.log10(np.sum(np.square(signal, dtype=float)) / np.sum(np.square(error)))


def softmax(logits):
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def make_table(g, count, spread=30):
    """One feature is far larger than the others, which leaves those few steps."""
    sizes = np.float32([spread, 1, 1, 1, 1, 1])
    x = g.input(1, 6, declared=["n", 6])
    hidden = g.Relu(g.MatMul(x, g.normal(6, 32) / sizes[:, None]))
    return hidden, g.normal(count, 6) * sizes


def test_offset_is_no_signal():
    g = Graph()
    hidden, rows = make_table(g, 300)
    model = g.save(g.Gemm(hidden, g.normal(32, 1), np.float32([5000])))
    result = check(model, rows, cross_layer=False)
    exact, ours = run_both(model, rows)
    assert result["grade"] == "poor"
    assert result["parts"][0]["kind"] == "numbers"
    told = result["parts"][0]["sqnr"]
    assert told == pytest.approx(decibels(exact - exact.mean(), ours - exact), abs=0.5)
    assert result["outputs"][0]["sqnr"] == pytest.approx(decibels(exact, ours - exact), abs=0.5)
    assert result["outputs"][0]["sqnr"] > 50


def test_correction_is_judged_without_its_input():
    g = Graph()
    hidden, rows = make_table(g, 300)
    model = g.save(g.Add("x", g.MatMul(hidden, g.normal(32, 6) / 1000), name="sum"))
    result = check(model, rows, cross_layer=False, float_node_list=["sum"])
    exact, ours = run_both(model, rows)
    correction = exact - rows
    truth = decibels(correction - correction.mean(0), ours - exact)
    assert result["parts"][0]["sqnr"] == pytest.approx(truth, abs=0.5)
    assert result["grade"] == "poor"
    assert "in what it adds to its input" in result["verdict"]


@pytest.mark.parametrize("kind", ["classes", "numbers"])
def test_mask_is_no_signal(kind):
    g = Graph()
    hidden, rows = make_table(g, 400, spread=60)
    mask = np.float32([0, 0, 0, 1e9, 0])
    model = g.save(g.Sub(g.MatMul(hidden, g.normal(32, 5)), mask))
    keys = {"check.kind": "numbers"} if kind == "numbers" else {}
    result = check(model, rows, cross_layer=False, **keys)
    exact, ours = run_both(model, rows)
    part = result["parts"][0]
    assert (part["kind"], result["grade"]) == (kind, "poor")
    if kind == "classes":
        truth = np.mean(exact.argmax(1) == ours.argmax(1))
        assert part["agreement"] == pytest.approx(truth, abs=0.005)
        assert f"the same class for {part['agreement']:.1%} of 400 samples" in result["verdict"]
    else:
        exact, ours = exact[:, mask == 0], ours[:, mask == 0]
        truth = decibels(exact - exact.mean(0), ours - exact)
        assert part["sqnr"] == pytest.approx(truth, abs=0.5)


def test_rare_class_counts():
    g = Graph()
    rows = g.normal(1000, 2) * np.float32([1000, 0.01])
    rows[::50, 1] = 1
    x = g.input(1, 2, declared=["n", 2])
    model = g.save(g.Softmax(g.Gemm(x, np.float32([[0, 0], [0, 20]]), np.float32([10, 0]))))
    result = check(model, rows, cross_layer=False)
    exact, ours = run_both(model, rows)
    assert (exact.argmax(1).sum(), ours.argmax(1).sum()) == (20, 0)
    assert (result["grade"], result["samples"]) == ("poor", 1000)
    assert "class 1 loses 20 of its 20 rows" in result["verdict"]


def test_rare_class_is_searched_for():
    """A wide layer makes the rows so costly that the check would take only an eighth of them."""
    g = Graph()
    rows = g.normal(2000, 2) * np.float32([1000, 0.01])
    rows[::200, 1] = 1
    spread = np.repeat(np.float32([[0, 0], [0, 20]]), 1024, 1)
    hidden = g.Relu(g.MatMul(g.input(1, 2, declared=["n", 2]), spread))
    hidden = g.Relu(g.MatMul(hidden, np.eye(2048, dtype=np.float32)))
    gather = np.repeat(np.eye(2, dtype=np.float32), 1024, 0) / 1024
    model = g.save(g.Softmax(g.Gemm(hidden, gather, np.float32([10, 0]))))
    result = check(model, rows, cross_layer=False)
    assert result["samples"] == 2000
    assert "class 1 loses 10 of its 10 rows" in result["verdict"]


def test_confident_classes_bear_noise():
    g = Graph()
    centres = g.normal(10, 256) * 3
    rows = centres[g.random.integers(10, size=1000)] + g.normal(1000, 256)
    x = g.input(1, 256, declared=["n", 256])
    model = g.save(g.MatMul(x, np.ascontiguousarray(centres.T / 256)))
    result = check(model, rows, weight_bits=2)
    exact, ours = run_both(model, rows)
    assert decibels(exact, ours - exact) < 20
    assert (exact.argmax(1) == ours.argmax(1)).all()
    assert (result["grade"], result["parts"][0]["kind"]) == ("good", "classes")


def test_divergence_of_classes():
    g = Graph()
    hidden, rows = make_table(g, 200, spread=60)
    model = g.save(g.MatMul(hidden, g.normal(32, 8)))
    part = check(model, rows, cross_layer=False, **{"check.kind": "classes"})["parts"][0]
    exact, ours = (softmax(each.astype(float)) for each in run_both(model, rows))
    truth = np.mean(np.sum(exact * np.log(exact / ours), -1))
    assert part["divergence"] == pytest.approx(truth, rel=0.02)


@pytest.mark.parametrize(("levels", "is_raw"), [(1, False), (2, False), (2, True)])
def test_scores_are_judged_apart_from_their_boxes(levels, is_raw):
    g = Graph()
    x = g.input(1, 64, 16)

    def make_level():
        boxes = g.Add(g.MatMul(x, g.weights(16, 4)), g.normal(64, 4) * 500)
        logits = g.Add(g.MatMul(x, g.normal(16, 3)), np.float32([-7] * 3))
        return g.Concat(boxes, logits if is_raw else g.Sigmoid(logits), axis=2)

    joined = g.Concat(*[make_level() for _ in range(levels)], axis=1)
    model = g.save(g.Transpose(joined, perm=[0, 2, 1]))
    rows = g.normal(40, 64, 16)
    result = check(model, rows, weight_bits=2, weight_only=True)
    exact, ours = (each[:, 4:] for each in run_both(model, rows))
    if is_raw:
        exact, ours = (1 / (1 + np.exp(-each)) for each in (exact, ours))
    part = next(each for each in result["parts"] if each["kind"] == "detections")
    assert part["name"].endswith("[:, 4:7]")
    assert part["sqnr"] == pytest.approx(decibels(exact, ours - exact), abs=0.2)
    assert part["agreement"] == pytest.approx(np.mean(ours[exact >= 0.3] >= 0.3), abs=0.005)
    assert result["grade"] == "poor"
    assert result["outputs"][0]["sqnr"] > part["sqnr"] + 30


def test_sound_is_judged_by_its_spectrum():
    """Rounding the pitch lets the phase drift, and rounding the waves fills the pause."""
    g = Graph()
    time = np.arange(16000, dtype=np.float32)[None]
    pitch = g.MatMul(g.input(1, 8), g.random.uniform(0.02, 0.03, (8, 1)).astype(np.float32))
    model = g.save(g.Mul(g.Sin(g.Mul(pitch, time)), np.hanning(16000).astype(np.float32)))
    rows = g.random.uniform(0.5, 1, (8, 8)).astype(np.float32)
    result = check(model, rows, weight_only=True, refine={"bias": False})
    exact, ours = run_both(model, rows)
    assert decibels(exact, ours - exact) < 10
    assert (result["grade"], result["parts"][0]["kind"]) == ("good", "sound")

    g = Graph()
    tones = np.sin(np.arange(1, 9)[:, None] * 0.02 * time) * np.exp(-time / 2000)
    model = g.save(g.MatMul(g.input(1, 8), tones.astype(np.float32)))
    result = check(model, rows, weight_only=True, weights={"level": "tensor"})
    exact, ours = run_both(model, rows)
    assert decibels(exact, ours - exact) > 30
    assert result["grade"] == "poor"
    assert "a log-mel distance of" in result["verdict"]


def test_sound_may_shift_and_keep_its_length():
    """Rounding the weights moves the start of a tone by several frames of 256."""
    g = Graph()
    time = np.arange(64 * 256, dtype=np.float32)[None]
    weights = np.float32([1270, *np.linspace(195, 205, 7)])[:, None]
    start = g.Mul(g.Round(g.Sub(g.MatMul(g.input(1, 8), weights), 168.0)), 256.0)
    gate = g.Clip(g.Sub(time, start), 0.0, 1.0)
    model = g.save(g.Mul(gate, np.sin(time * np.pi / 16)))
    rows = np.eye(8, dtype=np.float32)[1:]
    result = check(model, rows, weight_only=True, refine={"bias": False}, check={"kind": "sound"})
    exact, ours = run_both(model, rows)
    assert np.abs(np.argmax(exact != 0, 1) - np.argmax(ours != 0, 1)).max() >= 3 * 256
    assert result["parts"][0]["distance"] < 0.01


def test_sound_that_differs_from_itself_is_judged_by_the_rest_and_stays_in_float():
    """The phase of a hiss depends on the last bits of the input, which nobody hears."""
    g = Graph()
    x = g.input(1, 64)
    levels = g.Tanh(g.MatMul(x, g.weights(64, 256), name="levels"))
    gain = g.Add(g.ReduceMean(g.MatMul(levels, g.weights(256, 256))), 2.0)
    model = g.save(g.Sin(g.Mul(gain, 1e8 * g.normal(1, 16000))))
    result = quant_opt.quantize(model, g.normal(16, 64), {"check.kind": "sound"})
    assert result.check["parts"][0]["distance"] > 1.5
    assert result.check["grade"] == "good"
    assert "dB from itself" in result.check["verdict"]
    result.save("quantized.onnx")
    assert not Qdq("quantized.onnx").count("QuantizeLinear")


def test_normalized_vectors_are_embeddings():
    g = Graph()
    vectors = g.MatMul(g.input(1, 64), g.weights(64, 64))
    model = g.save(g.Div(vectors, g.ReduceL2(vectors, axes=[1])))
    assert check(model, g.normal(40, 64))["parts"][0]["kind"] == "embeddings"


def make_stream(g):
    x, state = g.input(1, 8), g.input(1, 16)
    turn = np.linalg.qr(g.normal(16, 16))[0].astype(np.float32) * np.float32(0.98)
    after = g.Add(g.MatMul(state, turn, name="turn"), g.MatMul(x, g.weights(8, 16)))
    model = g.save(g.MatMul(after, g.weights(16, 4)), after)
    return model, {"state.links": f"{after}:{state}"}


def run_stream(model, frames):
    session = open_session(Path(model))
    outputs, states = [], [np.zeros((1, 16), np.float32)]
    for frame in frames:
        output, state = session.run(None, {"x": frame[None], "y": states[-1]})
        outputs.append(output)
        states.append(state)
    return np.concatenate(outputs), np.concatenate(states[:-1])


def test_stream_runs_on_its_own_state_in_any_order():
    g = Graph()
    model, keys = make_stream(g)
    keys["layer_overrides"] = {"turn": {"weight_only": True, "weight_bits": 4}}
    frames = g.normal(2048, 8)
    exact, states = run_stream(model, frames)
    results = []
    for order in np.arange(2048), g.random.permutation(2048):
        np.savez("frames.npz", x=frames[order], y=states[order])
        results.append(check(model, "frames.npz", **keys)["parts"])
    assert results[0] == results[1]
    figures = {part["use"]: part["sqnr"] for part in results[0]}
    ours, _ = run_stream("quantized.onnx", frames)
    assert figures["stream"] == pytest.approx(decibels(exact, ours - exact), abs=1)
    assert figures["samples"] > figures["stream"] + 6


def make_translator(g):
    """Builds a decoder whose next token depends on its encoder, and on all that it has written."""
    g.save(g.Tanh(g.input(1, 3, 32)), path="encoder_model.onnx")
    Path("config.json").write_text(json.dumps({"decoder_start_token_id": 2}))
    g = Graph()
    g.inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "length"]),
        helper.make_tensor_value_info("encoder_hidden_states", 1, [1, 3, 32]),
        helper.make_tensor_value_info("past_key_values.0.key", 1, [1, 1, "past", 32]),
    ]
    tokens = g.Gather(g.normal(500, 32), "input_ids")
    keys = g.Unsqueeze(g.MatMul(tokens, g.weights(32, 32)), np.int64([1]))
    g.Concat("past_key_values.0.key", keys, axis=2)
    g.nodes[-1].output[0] = "present.0.key"
    context = g.Add(
        g.ReduceMean("encoder_hidden_states", axes=[1]),
        g.ReduceMean("present.0.key", axes=[2], keepdims=0),
    )
    return g.save(g.MatMul(g.Add(tokens, context), g.normal(32, 500) / 3), "present.0.key")


def test_decoder_is_judged_on_many_steps_of_its_own():
    g = Graph()
    model = make_translator(g)
    result = check(model, g.normal(4, 3, 32), weight_only=True, weight_bits=4)
    assert result["parts"][0]["use"] == "stream"
    assert int(re.search(r"(\d+) steps on its own cache", result["verdict"])[1]) >= 96

    sessions = open_session(model), open_session(Path("quantized.onnx"))
    divergences = []
    for encoded in np.tanh(g.normal(8, 1, 3, 32)):
        token, caches = 2, [np.zeros((1, 1, 0, 32), np.float32)] * 2
        for _ in range(24):
            feeds = {"input_ids": np.int64([[token]]), "encoder_hidden_states": encoded}
            scores, caches = zip(
                *(
                    session.run(None, feeds | {"past_key_values.0.key": cache})
                    for session, cache in zip(sessions, caches, strict=True)
                ),
                strict=True,
            )
            exact, ours = (softmax(each.ravel().astype(float)) for each in scores)
            divergences.append(np.sum(exact * np.log(exact / ours)))
            token = exact.argmax()
    assert result["kl_divergence"] == pytest.approx(np.mean(divergences), rel=0.3)


def test_classes_of_each_token():
    g = Graph()
    centres = g.normal(6, 64)
    model = g.save(g.MatMul(g.input(1, 20, 64), np.ascontiguousarray(centres.T / 8)))
    labels = g.random.choice(6, (40, 20), p=[0.9] + [0.02] * 5)
    assert check(model, centres[labels] + g.normal(40, 20, 64))["parts"][0]["kind"] == "classes"
    assert check(model, g.normal(40, 20, 64) * 5)["parts"][0]["kind"] == "numbers"


def test_open_length_is_tried_longer():
    g = Graph()
    tokens = g.MatMul(g.input(1, 10, 8, declared=[1, "length", 8]), g.weights(8, 8))
    total = g.ReduceSum(g.Relu(tokens), np.int64([1]), keepdims=0)
    model = g.save(g.MatMul(total, g.weights(8, 8)))
    result = check(model, g.normal(64, 10, 8), target="qnn")
    exact, ours = run_both(model, g.normal(4, 500, 8))
    assert decibels(exact, ours - exact) < 10
    assert (result["grade"], result["parts"][0]["use"]) == ("poor", "long_input")
    assert "a joined sample of length 500" in result["verdict"]


def test_batch_mates_are_tried():
    g = Graph()
    x = g.input(1, 4, 32, declared=["n", 4, 32])
    ones = np.ones(32, np.float32)
    model = g.save(g.LayerNormalization(g.MatMul(x, g.weights(32, 32), name="layer"), ones))
    rows = g.normal(64, 4, 32) * np.float32(10) ** g.random.uniform(0, 3, (64, 1, 1))
    rows = rows.astype(np.float32)
    result = check(model, rows, layer_overrides={"layer": {"activations.dynamic": True}})
    figures = {part["use"]: part["sqnr"] for part in result["parts"]}
    exact, ours = (
        np.concatenate([each.run(None, {"x": batch})[0] for batch in np.split(rows, 8)])
        for each in (open_session(model), open_session(Path("quantized.onnx")))
    )
    assert figures["batch"] == pytest.approx(decibels(exact, ours - exact), abs=3)
    assert figures["samples"] > 30 > 10 > figures["batch"]

    asked = check(model, rows, activations={"dynamic": True})
    assert [part["use"] for part in asked["parts"]] == ["samples"]


def test_few_samples_do_not_vouch_for_their_own_ranges():
    g = Graph()
    model = g.save(g.MatMul(g.input(1, 256), g.weights(256, 256)))

    def draw(count):
        return g.normal(count, 256) * np.float32(2) ** g.normal(count, 256)

    result = check(model, draw(8))
    exact, ours = run_both(model, draw(200))
    truth = decibels(exact, ours - exact)
    seen, unseen = result["outputs"][0]["sqnr"], result["parts"][0]["sqnr"]
    assert seen > truth + 10
    assert abs(unseen - truth) < (seen - truth) / 2
    assert (result["samples"], result["unseen_samples"]) == (8, 8)
    assert "8 unseen samples" in result["verdict"]


def test_fitted_weights_are_judged_on_other_samples():
    g = Graph()
    model = g.save(g.MatMul(g.input(1, 128), g.weights(128, 128)))
    mixing = g.weights(128, 128) * np.float32(0.97) ** np.arange(128, dtype=np.float32)[:, None]
    result = check(model, g.normal(100, 128) @ mixing, weight_bits=4, effort="high")
    rows = g.normal(200, 128) @ mixing
    exact, ours = run_both(model, rows)
    assert result["unseen_samples"] == result["samples"] == 20
    assert result["parts"][0]["sqnr"] == pytest.approx(decibels(exact, ours - exact), abs=1.5)


@pytest.mark.parametrize(("bits", "grade"), [(8, "good"), (2, "poor")])
def test_one_verdict_everywhere(bits, grade):
    model, samples = EXAMPLE / "model.onnx", EXAMPLE / "calibration.npz"
    printed = run(
        "quant-opt",
        model,
        f"--calibrate=data={samples} weight_bits={bits} repair=false",
        "--quantize",
        "--quant-report=output=report.json",
        "-o",
        "model.onnx",
    ).stderr
    report = json.loads(Path("report.json").read_text())
    result = check(model, samples, weight_bits=bits)
    assert report["grade"] == report["check"]["grade"] == result["grade"] == grade
    assert report["verdict"] == report["check"]["verdict"] == result["verdict"]
    assert result["verdict"] in printed


@pytest.mark.parametrize(
    ("value", "words"),
    [("words", "'words' is no kind of output"), ("scores:classes", "no output 'scores'")],
)
def test_wrong_kind_is_refused_before_calibration(value, words):
    message = refusal("quant-opt", EXAMPLE / "model.onnx", f"--configure=check.kind={value}")
    assert "'check.kind'" in message
    assert words in message


def test_kind_of_one_output():
    samples = EXAMPLE / "calibration.npz"
    result = check(EXAMPLE / "model.onnx", samples, **{"check.kind": "logits:embeddings"})
    assert result["verdict"].endswith("(judged as embeddings)")
