"""The rules for faults that no sample shows, measured in ONNX Runtime as a model is deployed."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from benchmarks import peer
from harness import (
    Graph,
    Qdq,
    find_quantized_matmuls,
    nest,
    opt,
    quantize,
    read_sqnr,
    rename_tensors,
    run,
)


def sqnr(actual, expected):
    return peer.measure_sqnr(np.asarray(actual), np.asarray(expected))


def compare(path, feeds):
    """Returns the SQNR of the first output against `model.onnx`."""
    ours, theirs = (peer.open_session(Path(each)) for each in (path, "model.onnx"))
    return sqnr(*([each.run(None, feed)[0] for feed in feeds] for each in (ours, theirs)))


def plan(samples, options=""):
    """Returns how each node runs, by its name."""
    passes = (
        f"--configure=goal.speed=false {options}",
        f"--calibrate=data={samples}",
        "--print-quantization-plan",
    )
    text = opt("model.onnx", *passes, "-o", "/dev/null")
    return dict(re.findall(r"^(\S+) \(\w+\) runs (.*)$", text, re.MULTILINE))


def rotation(g, size, radius):
    return (np.linalg.qr(g.normal(size, size))[0] * radius).astype(np.float32)


# States


def leak(g, drive, last):
    return g.Add(g.Mul(last, 0.998), drive)


def rotate(g, drive, last):
    return g.Add(g.MatMul(last, rotation(g, 32, 0.999), name="inner"), drive)


def squash(g, drive, last):
    return g.Tanh(rotate(g, g.Mul(drive, 0.002), last))


def gate(g, drive, last):
    inner = g.MatMul(last, g.weights(32, 32), name="inner")
    share = g.Sigmoid(g.Add(g.Add(inner, drive), -6.0))
    return g.Add(g.Mul(g.Sub(1.0, share), last), g.Mul(share, g.Tanh(drive)))


def branch(g, drive, last):
    yes, no = (nest(g, lambda: [rotate(g, drive, last)]) for _ in range(2))
    for net, name in (yes, "inner"), (no, "other"):
        net.node[0].name = name
    flag = g.Greater(g.ReduceSum("x", keepdims=0), 0.0)
    return g.Identity(g.If(flag, then_branch=yes, else_branch=no, name="net"))


def loop(g, drive, last):
    kinds = [("i", 7, []), ("go", 9, []), ("carried", 1, [1, 32])]
    ports = [helper.make_tensor_value_info(*each) for each in kinds]
    body = nest(g, lambda: [g.Identity("go"), rotate(g, drive, "carried")], ports)
    return g.Loop(2, True, last, body=body, name="net")


def build_stream(update, names=("y", "y_out")):
    g = Graph()
    frame, last = g.input(1, 16), g.input(1, 32)
    state = update(g, g.MatMul(frame, g.weights(16, 32), name="before"), last)
    result = g.MatMul(state, g.weights(32, 8), name="after")
    g.save(result, state)
    rename_tensors({last: names[0], state: names[1], result: "result"})
    frames = g.normal(2, 2000, 1, 16)
    np.savez("frames.npz", x=frames[0])
    np.savez("unseen.npz", x=frames[1])
    return frames


def stream(path, frames):
    """Returns the results, and the states that went in."""
    session = peer.open_session(Path(path))
    frame, last = session.get_inputs()
    results, states = [], [np.zeros(last.shape, np.float32)]
    for each in frames:
        result, state = session.run(None, {frame.name: each, last.name: states[-1]})
        results.append(result)
        states.append(state)
    return np.array(results), np.array(states[:-1])


def drift(path, frames):
    return sqnr(stream(path, frames)[0], stream("model.onnx", frames)[0])


@pytest.mark.parametrize("options", ["", "activations.dynamic", "weight_only"])
@pytest.mark.parametrize("update", [leak, rotate, squash, gate, branch, loop])
def test_stream_does_not_drift(update, options):
    frames = build_stream(update)
    quantized = quantize("model.onnx", "frames.npz", options)
    assert drift(quantized, frames[1]) > 25
    if not options:
        assert find_quantized_matmuls(onnx.load(quantized).graph) == ["before", "after"]


def test_slow_state_has_room_to_grow():
    frames = build_stream(leak)
    np.savez("frames.npz", x=frames[0, :400])
    seen, later = (
        np.abs(stream("model.onnx", each)[1]).max() for each in (frames[0, :400], frames[1])
    )
    assert later > 1.5 * seen
    assert drift(quantize("model.onnx", "frames.npz"), frames[1]) > 25


def test_only_gated_layers_on_a_state_get_quantized_weights():
    build_stream(gate)
    assert Qdq(quantize("model.onnx", "frames.npz")).stored_weights("inner") is not None
    build_stream(rotate)
    assert Qdq(quantize("model.onnx", "frames.npz")).stored_weights("inner") is None
    config = {"layer_overrides": {"inner": {"weight_bits": 16}}}
    stored = Qdq(quantize("model.onnx", "frames.npz", config=config)).stored_weights("inner")
    assert stored.dtype == np.int16


@pytest.mark.parametrize("options", ["", "state.links=b:a"])
def test_state_under_other_names(options):
    frames = build_stream(rotate, names=("a", "b"))
    states = stream("model.onnx", frames[0])[1]
    # Samples that are no neighbours do not show the link.
    step = 7 if options else 1
    np.savez("whole.npz", x=frames[0, ::step], a=states[::step])
    opt("model.onnx", f"--calibrate=data=whole.npz {options}", "-o", "calibrated.mlir")
    opt("calibrated.mlir", "--quantize", "-o", "quantized.onnx")
    assert drift("quantized.onnx", frames[1]) > 25


def test_two_refined_inputs_are_no_states():
    g = Graph()
    left, right = g.input(4, 32), g.input(4, 32)
    change = g.MatMul(g.Add(left, right), g.weights(32, 32) / 10, name="inner")
    g.save(g.Add(left, change), g.Sub(right, change))
    assert "on integers" in plan(g.samples(64))["inner"]


@pytest.mark.parametrize("writer", ["Concat", "ScatterND"])
def test_layers_between_the_parts_of_a_packed_state_are_quantized(writer):
    g = Graph()
    x, packed = g.input(1, 16), g.input(3, 4, 16)
    parts = []
    for index in range(2):
        window = g.Concat(g.Gather(packed, index), x, axis=0)
        parts.append(g.Slice(window, [1], [5], [0]))
        flat = g.Reshape(window, [1, 80])
        x = g.Relu(g.MatMul(flat, g.weights(80, 16), name=f"window{index}"))
    slow = g.MatMul(g.Gather(packed, 2), rotation(g, 16, 0.99), name="inner")
    parts.append(g.Add(slow, x))
    parts = [g.Unsqueeze(part, [0]) for part in parts]
    state = g.Concat(*parts, axis=0) if writer == "Concat" else packed
    for index, part in enumerate(parts if writer == "ScatterND" else []):
        state = g.ScatterND(state, [[index]], part)
    g.save(g.MatMul(slow, g.weights(16, 8), name="after"), state)
    rename_tensors({state: "y_out"})
    frames = g.normal(2, 600, 1, 16)
    np.savez("frames.npz", x=frames[0])
    quantized = quantize("model.onnx", "frames.npz")
    assert find_quantized_matmuls(onnx.load(quantized).graph) == ["window0", "window1", "after"]
    assert drift(quantized, frames[1]) > 25


def test_cache_comes_back_as_it_went_in():
    g = Graph()
    x, past = g.input(1, 1, 16), g.input(1, 5, 16, declared=[1, "past", 16])
    present = g.Concat(past, g.MatMul(x, g.weights(16, 16), name="key"), axis=1)
    g.save(g.MatMul(present, g.weights(16, 8), name="reader"), present)
    samples = g.samples()
    arrays = dict(np.load(samples))
    np.savez(samples, x=arrays["x"], past=arrays["y"])
    rename_tensors({past: "past", present: "present"})
    quantized = quantize("model.onnx", samples)
    assert find_quantized_matmuls(onnx.load(quantized).graph) == ["key", "reader"]
    cache = 3 * g.normal(1, 9, 16)
    returned = peer.open_session(quantized).run(["present"], {"x": g.feeds["x"], "past": cache})
    np.testing.assert_array_equal(returned[0][:, :9], cache)


@pytest.mark.parametrize("target", ["tosa", "qnn", "ethos-u55", "ethos-u85"])
@pytest.mark.parametrize("update", [leak, gate])
def test_state_is_wide_without_floats(update, target):
    frames = build_stream(update)
    quantize("model.onnx", "frames.npz", f"target={target} repair=false", "quantized.mlir")
    path = "quantized.onnx" if target == "qnn" else "integer.mlir"
    if target == "qnn":
        opt("quantized.mlir", "-o", path)
        assert drift(path, frames[1]) > 25
    else:
        opt("quantized.mlir", "-o", "quantized.tosa")
        opt("quantized.mlir", "--lower-to-integer", "-o", path)
        # The integers of one step can be fed to the next as they are.
        ports = re.findall(r'xi16> {net.name = "y(?:_out)?", (.*?)}', Path(path).read_text())
        assert len(ports) == 2
        assert ports[0] == ports[1]
    report = run("quant-run", path, "--reference=model.onnx", "--input=unseen.npz").stdout
    assert read_sqnr(report, "result") > 25


@pytest.mark.parametrize("threads", [1, 4])
def test_run_gives_each_model_its_own_state(threads):
    frames = build_stream(rotate)
    # Under other names nothing tells the state, so it is rounded.
    build_stream(rotate, names=("a", "b"))
    states = stream("model.onnx", frames[0])[1]
    np.savez("whole.npz", x=frames[0, ::7], a=states[::7] * np.float32(1.5))
    quantized = quantize("model.onnx", "whole.npz")
    Path("links.json").write_text(json.dumps({"state.links": ["b:a"]}))
    arguments = "--reference=model.onnx", "--config=links.json", f"--num-threads={threads}"
    alone, given = (
        float(
            re.search(r"result: SQNR (\S+)", run("quant-run", quantized, *arguments, each).stdout)[
                1
            ]
        )
        for each in ("--input=unseen.npz", "--input=whole.npz")
    )
    assert given > 30
    assert alone < 12
    assert alone == pytest.approx(drift(quantized, frames[1]), abs=3)


def test_run_reports_the_caches_in_one_line():
    g = Graph()
    x = g.input(1, 16)
    outputs = [g.MatMul(x, g.weights(16, 16)) for _ in range(4)]
    g.save(*outputs)
    rename_tensors(dict(zip(outputs, ["y", "present.0", "present.1", "present.2"], strict=True)))
    quantized = quantize("model.onnx", g.samples())
    report = run("quant-run", quantized, "--reference=model.onnx", "--input=samples.npz").stdout
    figures = dict(re.findall(r"(.*): SQNR (\S+)", report))
    assert list(figures) == ["y", "3 caches"]
    assert 30 < float(figures["3 caches"]) < 60


# Ranges that rest on too few rows


def build_experts():
    """The first feature of a token picks its expert."""
    g = Graph()
    tokens = g.input(8, 32)
    rare = g.Greater(g.Gather(tokens, 0, axis=1), 0.0)
    total = g.constant(np.zeros((8, 32), np.float32))
    for name, picks in ("busy", g.Not(rare)), ("rare", rare):
        rows = g.Transpose(g.NonZero(picks))
        hidden = g.Relu(g.MatMul(g.GatherND(tokens, rows), g.weights(32, 64), name=f"{name}.up"))
        total = g.ScatterND(total, rows, g.MatMul(hidden, g.weights(64, 32), name=f"{name}.down"))
    g.save(total)
    return g


def build_rare_branch():
    g = Graph()
    tokens = g.input(8, 32)

    def expert(name):
        hidden = g.Relu(g.MatMul(tokens, g.weights(32, 64), name=f"{name}.up"))
        return [g.MatMul(hidden, g.weights(64, 32), name=f"{name}.down")]

    rare, busy = nest(g, lambda: expert("rare")), nest(g, lambda: expert("busy"))
    flag = g.Greater(g.Gather(g.Reshape(tokens, [-1]), 0), 0.0)
    g.save(g.If(flag, then_branch=rare, else_branch=busy))
    return g


def route(g, count, rare_rows, gain=0.1):
    """Writes samples of which `rare_rows` have one token for the rare layers, scaled by `gain`."""
    samples = g.normal(count, 8, 32)
    samples[..., 0] = -1
    samples[:rare_rows] *= np.float32(gain)
    samples[:rare_rows, 0, 0] = 0.1
    np.save("samples.npy", samples)
    return samples


@pytest.mark.parametrize("options", ["", "effort=high"])
@pytest.mark.parametrize("rare_rows", [0, 3])
@pytest.mark.parametrize("build", [build_experts, build_rare_branch])
def test_rare_layers_need_no_range(build, rare_rows, options):
    g = build()
    route(g, 64, rare_rows)
    quantized = quantize("model.onnx", "samples.npy", options)
    unseen = g.normal(16, 8, 32)
    unseen[..., 0] = 1
    assert compare(quantized, [{"x": each} for each in unseen]) > 35
    assert sorted(find_quantized_matmuls(onnx.load(quantized).graph)) == ["busy.down", "busy.up"]
    assert quantized.stat().st_size < 0.5 * Path("model.onnx").stat().st_size


@pytest.mark.parametrize(
    "options", ["", "effort=high", "weight_only", "activations.dynamic weights.level=block"]
)
def test_rare_rows_do_not_shape_the_weights(options):
    g = build_experts()
    unseen = g.normal(8, 32)
    unseen[:, 0] = 1
    results = []
    for rare_rows in 0, 3:
        route(g, 64, rare_rows, gain=3)
        quantized = quantize("model.onnx", "samples.npy", options)
        results.append(peer.open_session(quantized).run(None, {"x": unseen})[0])
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("build", [build_experts, build_rare_branch])
def test_shards_find_the_same_rare_layers(build):
    # Each shard alone would take the branch for rare.
    route(build(), 64, 12)
    whole = quantize("model.onnx", "samples.npy", output="whole.onnx")
    for index in range(2):
        keys = f"data=samples.npy shard={index}/2 statistics.save_path={index}.stats"
        opt("model.onnx", f"--calibrate={keys}", "-o", "/dev/null")
    keys = "data=samples.npy statistics.load_path=0.stats,1.stats"
    opt("model.onnx", f"--quantize-pipeline=goal.speed=false {keys}", "-o", "merged.onnx")
    assert onnx.load("merged.onnx").graph == onnx.load(whole).graph
    count = 2 if build is build_experts else 4
    assert len(find_quantized_matmuls(onnx.load(whole).graph)) == count


def test_small_calibration_that_reaches_a_branch_each_time_is_used():
    route(build_rare_branch(), 2, 0)
    quantized = quantize("model.onnx", "samples.npy")
    assert sorted(find_quantized_matmuls(onnx.load(quantized).graph)) == ["busy.down", "busy.up"]


# Open lengths


def attend(g, x):
    query, key, value = (g.MatMul(x, g.weights(32, 32), name=name) for name in ("q", "k", "v"))
    scores = g.MatMul(query, g.Transpose(key, perm=[0, 2, 1]), name="scores")
    return g.MatMul(g.Softmax(g.Mul(scores, 0.1), axis=-1), value, name="mix")


def add_up(g, x):
    return g.ReduceSum(g.Relu(g.MatMul(x, g.weights(32, 32), name="v")), [1])


def accumulate(g, x):
    return g.CumSum(g.Relu(g.MatMul(x, g.weights(32, 32), name="v")), 1)


def attend_linearly(g, x):
    key, value = (g.Relu(g.MatMul(x, g.weights(32, 32), name=name)) for name in ("k", "v"))
    return g.MatMul(x, g.MatMul(g.Transpose(key, perm=[0, 2, 1]), value), name="mix")


def build_encoder(mix, declared=("batch", "length", 32)):
    g = Graph()
    x = g.input(1, 12, 32, declared=declared)
    # This is how exporters split heads, and it hides a static length from the types.
    x = g.Reshape(x, g.Concat(g.Slice(g.Shape(x), [0], [1]), [-1, 32], axis=0))
    hidden = g.Relu(g.MatMul(mix(g, x), g.weights(32, 32), name="head"))
    normal = g.LayerNormalization(hidden, np.ones(32, np.float32))
    g.save(g.MatMul(normal, g.weights(32, 8), name="last"))
    np.save("samples.npy", g.normal(64, 1, 12, 32) + 0.5)
    return g


@pytest.mark.parametrize("target", ["onnxruntime", "openvino"])
@pytest.mark.parametrize("mix", [attend, add_up, accumulate, attend_linearly])
def test_long_input_after_short_samples(mix, target):
    g = build_encoder(mix)
    quantized = quantize("model.onnx", "samples.npy", f"target={target}")
    assert compare(quantized, [{"x": each} for each in g.normal(4, 1, 500, 32) + 0.5]) > 25
    placed = plan("samples.npy", f"target={target}")
    assert placed["v"] == placed["last"] == "on integers: it sums products"
    assert "over an open length" in placed["mix" if mix is attend else "head"]


def test_attention_over_a_static_length_runs_on_integers():
    build_encoder(attend, declared=("batch", 12, 32))
    placed = plan("samples.npy")
    assert placed["scores"] == placed["mix"] == "on integers: it sums products"
    build_encoder(attend)
    assert plan("samples.npy", "input_shapes=1x12x32")["mix"] == placed["mix"]


# Batch mates


def build_loud_and_quiet():
    g = Graph()
    x = g.input(1, 16, 64, declared=["batch", 16, 64])
    first = g.MatMul(x, g.weights(64, 128), name="first")
    normal = g.LayerNormalization(first, np.ones(128, np.float32))
    g.save(g.MatMul(normal, g.weights(128, 16), name="second"))
    gains = 10 ** g.random.uniform(-2.5, 0, (2, 64, 1, 1)).astype(np.float32)
    return g.normal(2, 64, 16, 64) * gains


def test_repair_does_not_mix_a_batch():
    samples, unseen = build_loud_and_quiet()
    quantized = quantize("model.onnx", samples)
    alone, together = (
        compare(quantized, [{"x": each} for each in np.split(unseen, count)]) for count in (64, 8)
    )
    assert alone > 30
    assert together > alone - 1
    # Behind the normalization, the faster kernel is safe.
    assert (Qdq(quantized).count("MatMulNBits"), Qdq(quantized).count("MatMulInteger")) == (1, 1)


@pytest.mark.parametrize("options", ["", "goal.sqnr=28 data=samples.npy"])
def test_other_choices_do_not_mix_a_batch(options):
    samples, unseen = build_loud_and_quiet()
    np.save("samples.npy", samples)
    opt("model.onnx", f"--quantize-pipeline={options}", "-o", "quantized.onnx")
    assert compare("quantized.onnx", [{"x": each} for each in np.split(unseen, 8)]) > 25


def test_dynamic_activations_on_request_keep_one_scale():
    quantized = quantize("model.onnx", build_loud_and_quiet()[0], "activations.dynamic")
    assert Qdq(quantized).count("MatMulInteger") == 2


@pytest.mark.parametrize("batch", ["batch", 1])
def test_lstm_does_not_mix_a_batch(batch):
    g = Graph()
    x = g.Transpose(g.input(1, 10, 16, declared=[batch, 10, 16]), perm=[1, 0, 2])
    g.save(g.LSTM(x, g.normal(1, 64, 16) / 4, g.normal(1, 64, 16) / 4, hidden_size=16))
    quantized = quantize("model.onnx", g.normal(32, 1, 10, 16))
    assert Qdq(quantized).count("DynamicQuantizeLSTM") == (batch == 1)
    if batch != 1:
        pair = g.normal(2, 10, 16) * np.float32([[[0.1]], [[30]]])
        ours, theirs = (
            peer.open_session(Path(each)).run(None, {"x": pair})[0][:, :, 0]
            for each in (quantized, "model.onnx")
        )
        assert sqnr(ours, theirs) > 30
