"""The forms in which exporters write decoders, and GenAI's own exports."""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime_genai as genai
import pytest
from onnx import TensorProto, helper

import quant_opt
from benchmarks import peer
from benchmarks.files import get_torch_python
from harness import Graph, execute, interpret, opt, run
from oracles import assert_close

MS = {"domain": "com.microsoft"}
VOCABULARY, WIDTH, HEAD, WINDOW = 100, 32, 16, 4


def rename(g, **names):
    names = {old: new for new, old in names.items()}
    for node in g.nodes:
        node.output[:] = [names.get(name, name) for name in node.output]
        node.input[:] = [names.get(name, name) for name in node.input]


def add_port(g, name, kind, *shape):
    g.inputs.append(helper.make_tensor_value_info(name, kind, shape))
    return name


def convolve(g, x, is_fused):
    past = add_port(g, "past.0.conv", TensorProto.FLOAT, "batch", WIDTH, 2)
    frames, weights = g.Transpose(x, perm=[0, 2, 1]), g.weights(WIDTH, 1, 3)
    if is_fused:
        mixed, present = g.CausalConvWithState(frames, weights, "", past, outputs=2, **MS)
    else:
        frames = g.Concat(past, frames, axis=2)
        mixed, present = g.Conv(frames, weights, group=WIDTH), g.Slice(frames, [-2], [2**31], [2])
    rename(g, **{"present.0.conv": present})
    return g.Transpose(mixed, perm=[0, 2, 1])


def build_decoder(form, path="model.onnx"):
    """Builds a decoder of one layer. The forms 'fused-norms' and 'norms' have the same weights."""
    g = Graph(21)
    tokens = add_port(g, "input_ids", TensorProto.INT64, "batch", "length")
    mask = add_port(g, "attention_mask", TensorProto.INT64, "batch", "total")
    capacity = WINDOW if form == "static-window" else "past"
    pasts = [
        add_port(g, f"past_key_values.0.{name}", TensorProto.FLOAT, "batch", 2, capacity, HEAD)
        for name in ("key", "value")
    ]
    x = g.Gather(g.normal(VOCABULARY, WIDTH), tokens)
    if form == "token-types":
        x = g.Add(x, g.Gather(g.normal(2, WIDTH), g.Mod(tokens, 2)))
    if "convolution" in form:
        x = convolve(g, x, form == "fused-convolution")
    inputs = [g.MatMul(x, g.weights(WIDTH, WIDTH)) for _ in range(3)]
    norms, attributes = [1 + g.normal(HEAD) / 3 for _ in range(2)], {}
    for index, epsilon in enumerate((0.1, 0.5) if form == "norms" else ()):
        rows = g.Reshape(inputs[index], [0, -1, HEAD])
        rows = g.SimplifiedLayerNormalization(rows, norms[index], epsilon=epsilon, axis=-1)
        inputs[index] = g.Reshape(rows, [0, -1, WIDTH])
    angles = g.normal(64, HEAD // 2)
    inputs += [*pasts, g.Cast(g.Sub(g.ReduceSum(mask, [1], keepdims=0), 1), to=TensorProto.INT32)]
    inputs += [g.Cast(g.Gather(g.Shape(mask), 1), to=TensorProto.INT32)]
    inputs += [np.cos(angles), np.sin(angles)]
    if form == "fused-norms":
        inputs += [""] * 5 + norms
        attributes = {"qk_norm_epsilon": 0.1, "k_norm_epsilon": 0.5}
    if "window" in form:
        attributes = {"local_window_size": WINDOW, "sliding_window_cache": 1}
    attended, key, value = g.GroupQueryAttention(
        *inputs, num_heads=2, kv_num_heads=2, do_rotary=1, outputs=3, **attributes, **MS
    )
    if form == "flat-cache":
        key = g.Reshape(key, [-1])
    hidden = g.MatMul(attended, g.weights(WIDTH, WIDTH))
    scores = g.MatMul(hidden, g.normal(WIDTH, VOCABULARY) / 2)
    rename(g, logits=scores, hidden=hidden, **{"present.0.key": key, "present.0.value": value})
    outputs = {"hidden-first": ["hidden", "logits"], "no-scores": ["hidden"]}.get(form, ["logits"])
    outputs += ["present.0.key", "present.0.value"] + ["present.0.conv"] * ("convolution" in form)
    return g.save(*outputs, path=path)


def run_texts(path, tokens, output="logits", window=0):
    """Runs each row as a separate text in ONNX Runtime. `window` is the size of a fixed cache."""
    session = peer.open_session(Path(path))
    feeds = {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
    for port in session.get_inputs()[2:]:
        is_windowed = window and ".0." in port.name
        shape = port.shape[1:] if "conv" in port.name else (2, window if is_windowed else 0, HEAD)
        dtype = np.float16 if "16" in port.type else np.float32
        feeds[port.name] = np.zeros((len(tokens), *shape), dtype)
    return session.run([output], feeds)[0].astype(np.float32)


def get_logs(scores):
    return peer.log_softmax(scores.astype(np.float64))


def make_tokens(count, length=24, seed=0, vocabulary=VOCABULARY):
    return np.random.default_rng(seed).integers(3, vocabulary, (count, length))


FORMS = [
    "hidden-first",
    "convolution",
    "fused-convolution",
    "window",
    "static-window",
    "fused-norms",
]


def build_with_reference(form):
    """Returns the model and its oracle, which unfuses the norms for ONNX Runtime's CPU kernel."""
    model = build_decoder(form)
    reference = build_decoder("norms", "reference.onnx") if form == "fused-norms" else model
    window = WINDOW if "window" in form else 0
    return model, lambda tokens, path=reference: run_texts(path, tokens, window=window)


@pytest.mark.parametrize("form", FORMS)
def test_each_row_is_a_text_of_its_own(form):
    model, run_reference = build_with_reference(form)
    tokens = make_tokens(3)
    expected = run_reference(tokens)
    for options in [], ["--each-sample"]:
        actual = interpret(model, {"input_ids": tokens}, *options)["logits"]
        assert_close({"logits": actual}, {"logits": expected})
    said = run("quant-run", model, "--input=feeds.npz", "--perplexity").stdout
    losses = -np.take_along_axis(get_logs(expected)[:, :-1], tokens[:, 1:, None], -1)
    assert float(re.search(r"model: (\S+)", said)[1]) == pytest.approx(np.exp(losses.mean()), 1e-4)


def test_so_it_is_without_the_last_layer():
    model, tokens = build_decoder("no-scores"), make_tokens(3)
    actual = interpret(model, {"input_ids": tokens}, "--each-sample")["hidden"]
    assert_close({"hidden": actual}, {"hidden": run_texts(model, tokens, "hidden")})


def test_cache_starts_empty_though_its_output_has_another_rank():
    model, tokens = build_decoder("flat-cache"), make_tokens(1)
    actual = interpret(model, {"input_ids": tokens})["logits"]
    assert_close({"logits": actual}, {"logits": run_texts(model, tokens)})


def assert_fitted_and_checked(model, run_reference, vocabulary=VOCABULARY, output="fitted.onnx"):
    config = {"preset": "llm_int4", "wide_share": 0, "repair": False}
    result = quant_opt.quantize(model, make_tokens(64, 48, 0, vocabulary), config=config)
    result.save(output)
    source = Path(model, "model.onnx") if Path(model).is_dir() else model
    opt(source, "--quantize-pipeline=preset=llm_int4 own_text=0", "-o", "blind.onnx")
    unseen = make_tokens(16, 48, 1, vocabulary)
    expected = get_logs(run_reference(unseen))
    fitted, blind = (
        peer.measure_kl(get_logs(run_reference(unseen, path)), expected)
        for path in (Path(output, "model.onnx") if Path(output).is_dir() else output, "blind.onnx")
    )
    assert fitted < 0.9 * blind
    assert result.check["unreached"] == []
    assert result.check["kl_divergence"] == pytest.approx(fitted, rel=0.35)


@pytest.mark.parametrize("form", FORMS)
def test_it_is_fitted_and_checked(form):
    assert_fitted_and_checked(*build_with_reference(form))


def test_table_of_token_types_does_not_shorten_its_own_text():
    passes = "--quantize-pipeline=preset=llm_int4 own_text=512 summary"
    said = run("quant-opt", build_decoder("token-types"), passes, "-o", "out.onnx").stderr
    # The table of angles has 64 positions.
    assert f"calibrated on {512 // 64} samples" in said


def test_state_that_starts_as_zeros_gets_no_warning():
    np.save("tokens.npy", make_tokens(4))
    model = build_decoder("fused-convolution")
    said = run("quant-opt", model, "--quantize-pipeline=data=tokens.npy", "-o", "out.onnx").stderr
    assert "warning" not in said


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    execute(get_torch_python(), "-I", Path(__file__).with_name("genai_models.py"), folder)
    return folder


def generate(folder, prompt, count):
    """Returns the greedy tokens. It runs on the CPU, whichever device the export is for."""
    config = genai.Config(str(folder))
    config.clear_providers()
    config.overlay(json.dumps({"search": {"do_sample": False}}))
    model = genai.Model(config)
    options = genai.GeneratorParams(model)
    options.set_search_options(min_length=len(prompt) + count, max_length=len(prompt) + count)
    generator = genai.Generator(model, options)
    generator.append_tokens(prompt)
    while not generator.is_done():
        generator.generate_next_token()
    return np.array(generator.get_sequence(0), np.int64)


@pytest.mark.pytorch
@pytest.mark.parametrize("name", ["llama", "gemma3", "qwen3", "lfm2", "qwen3-gpu"])
def test_export_of_genai_is_fitted_checked_and_generates(exports, name):
    # The export for a CPU has the same weights.
    reference = exports / name.removesuffix("-gpu") / "model.onnx"

    def run_reference(tokens, path=reference):
        return run_texts(path, tokens, window=8 if name == "gemma3" else 0)

    tokens = make_tokens(2, vocabulary=320)
    ours = interpret(exports / name, {"input_ids": tokens}, "--each-sample")["logits"]
    assert peer.measure_sqnr(ours, run_reference(tokens)) > (45 if "gpu" in name else 90)
    assert_fitted_and_checked(exports / name, run_reference, 320, "fitted")

    text = generate("fitted", tokens[0, :12], 20)
    assert len(text) == 32
    # Through its caches, GenAI has chosen what is about the likeliest in the whole text.
    scores = interpret("fitted", {"input_ids": text[None]})["logits"][0, 11:-1].astype(np.float32)
    assert np.all(scores[np.arange(20), text[12:]] > scores[:, 3:].max(-1) - 0.1)
