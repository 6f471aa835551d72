"""A layer's share of the blame is its share of the error in ONNX Runtime."""

import warnings

import numpy as np
import pytest

import quant_opt
from benchmarks.peer import open_session
from harness import Graph

NARROW = {"weight_only": True, "weight_bits": 4}


def find_culprits(model, samples, **keys):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", quant_opt.QuantizationWarning)
        result = quant_opt.quantize(model, samples, {"repair": False} | keys)
    result.save("quantized.onnx")
    return {culprit["name"]: culprit["effect"] for culprit in result.check["culprits"]}


def test_effects_are_the_errors_of_each_rounding_alone(tmp_path):
    g = Graph()
    tokens = g.input(1, 64, value=np.zeros((1, 64), np.int64))
    x = g.Gather(g.normal(100, 64) ** 3, tokens, name="table")
    x = g.Add(x, g.Mul(g.Tanh(g.MatMul(x, g.weights(64, 64), name="branch")), 0.3))
    model = g.save(g.MatMul(g.Tanh(x), g.weights(64, 64), name="head"))
    samples = g.random.integers(0, 100, (16, 64))
    layers = ["table", "branch", "head"]

    def narrow(names):
        overrides = {name: NARROW if name in names else {"sensitive": True} for name in layers}
        effects = find_culprits(model, samples, layer_overrides=overrides)
        exact, ours = (
            np.array([session.run(None, {"x": row[None]})[0] for row in samples])
            for session in map(open_session, (model, tmp_path / "quantized.onnx"))
        )
        return effects, np.sum(np.square(ours - exact))

    errors = {name: narrow([name])[1] for name in layers}
    shares = {name: error / sum(errors.values()) for name, error in errors.items()}
    assert narrow(layers)[0] == pytest.approx(shares, rel=0.2)


def test_error_that_a_state_carries_on_is_blamed():
    """The layer that turns the state reaches the output only in later steps."""
    g = Graph()
    x, state = g.input(1, 8), g.input(1, 16)
    turn = np.linalg.qr(g.normal(16, 16))[0].astype(np.float32) * np.float32(0.98)
    after = g.Add(g.MatMul(state, turn, name="turn"), g.MatMul(x, g.weights(8, 16)))
    model = g.save(g.MatMul(state, g.weights(16, 4), name="head"), after)
    frames, states, session = g.normal(512, 8), [np.zeros((1, 16), np.float32)], open_session(model)
    for frame in frames[:-1]:
        states.append(session.run(None, {"x": frame[None], "y": states[-1]})[1])
    np.savez("frames.npz", x=frames, y=np.concatenate(states))
    keys = {"state.links": f"{after}:{state}", "layer_overrides": {"turn": NARROW, "head": NARROW}}
    assert find_culprits(model, "frames.npz", **keys)["turn"] > 0.7


def test_clipping_on_a_long_input_is_blamed():
    g = Graph()
    tokens = g.MatMul(g.input(1, 10, 8, declared=[1, "length", 8]), g.weights(8, 8))
    total = g.ReduceSum(g.Relu(tokens), np.int64([1]), keepdims=0, name="total")
    model = g.save(g.MatMul(total, g.weights(8, 8), name="head"))
    keys = {"target": "qnn", "layer_overrides": {"head": {"sensitive": True}}}
    assert find_culprits(model, g.normal(64, 10, 8), **keys)["total"] > 0.95
