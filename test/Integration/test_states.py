"""Models whose outputs feed their inputs, and the recipes of docs/LanguageModels.md."""

import json
import os
import re
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime_genai as genai
import pytest
import soundfile
from tokenizers import Tokenizer

import quant_opt
from benchmarks import audio, language, peer
from benchmarks.files import BUILD, cached, export_with_optimum
from harness import (
    ROOT,
    Graph,
    Qdq,
    command,
    execute,
    interpret,
    opt,
    quantize,
    read_sqnr,
    refusal,
    rename_tensors,
    run,
)
from oracles import assert_close, run_ort


def build_streaming(state, feeder):
    """The model's state grows for many frames, so no single frame tells the range."""
    g = Graph()
    frame, last = g.input(1, 16), g.input(1, 16)
    total = g.Add(g.Mul(last, 0.9), g.Abs(frame))
    g.save(g.MatMul(total, g.weights(16, 16), name="out"), total)
    rename_tensors({last: state, total: feeder})
    frames = g.normal(40, 1, 16)
    states = [np.zeros((1, 16), np.float32)]
    for each in frames:
        states.append(run_ort(Path("model.onnx"), {"x": each, state: states[-1]})[feeder])
    return frames, np.array(states)


@pytest.mark.parametrize(
    ("state", "feeder", "config"),
    [
        ("state", "stateN", {}),
        ("h0", "hn", {}),
        ("cache", "cache_out", {}),
        ("in_memory", "out_memory", {}),
        ("a:0", "b:0", {"state.links": ["b:0:a:0"]}),
    ],
)
def test_frames_alone_give_what_recorded_states_give(state, feeder, config):
    frames, states = build_streaming(state, feeder)
    np.savez("whole.npz", x=frames, **{state: states[:-1]})
    np.savez("frames.npz", x=frames)
    expected = quant_opt.quantize("model.onnx", "whole.npz").check["inputs"][1]
    assert expected["max"] > 8
    found = quant_opt.quantize("model.onnx", "frames.npz", config=config).check["inputs"][1]
    assert found == pytest.approx(expected)


def test_state_is_carried_past_a_last_op_that_cannot_run():
    frames, states = build_streaming("state", "stateN")
    model = onnx.load("model.onnx")
    result = model.graph.output[0]
    model.graph.node.append(onnx.helper.make_node("Shrink", [result.name], ["shrunk"], lambd=0.1))
    result.name = "shrunk"
    onnx.save(model, "model.onnx")
    np.savez("whole.npz", x=frames, state=states[:-1])
    np.savez("frames.npz", x=frames)
    found, expected = (
        Qdq(quantize("model.onnx", name)).constants for name in ("frames.npz", "whole.npz")
    )
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=1e-5)
    assert Qdq("quantized.onnx").operand("out", 0)


@pytest.mark.parametrize(
    ("generation", "start"),
    [
        ({}, [2]),
        ({"forced_bos_token_id": 7}, [2, 7]),
        ({"forced_bos_token_id": None, "forced_decoder_ids": [[1, 5], [2, 9], [4, 3]]}, [2, 5, 9]),
    ],
)
def test_decoder_starts_with_the_forced_tokens(generation, start):
    g = Graph()
    g.save(g.Tanh(g.input(1, 3, 16)), path="encoder_model.onnx")
    g = Graph()
    g.inputs = [
        onnx.helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, [1, "length"]),
        onnx.helper.make_tensor_value_info("encoder_hidden_states", 1, [1, 3, 16]),
    ]
    context = g.ReduceMean("encoder_hidden_states", axes=[1])
    hidden = g.Add(g.Gather(g.normal(40, 16), "input_ids"), context)
    model = g.save(g.MatMul(hidden, g.normal(16, 40)), "input_ids")
    Path("config.json").write_text(json.dumps({"decoder_start_token_id": 2}))
    Path("generation_config.json").write_text(json.dumps(generation))
    written = interpret(model, {"x": g.normal(1, 3, 16)})["input_ids"].ravel().tolist()
    assert written[: len(start)] == start
    assert len(written) == len(start) + 16


def test_run_carries_the_state():
    frames, states = build_streaming("state", "stateN")
    assert_close({"s": interpret("model.onnx", {"x": frames})["stateN"]}, {"s": states[1:]})


@pytest.mark.parametrize(
    ("options", "message"),
    [("", "'a'"), ("state.links=b:c", "must be OUTPUT:INPUT; the outputs are")],
)
def test_unknown_link_is_refused(options, message):
    np.savez("frames.npz", x=build_streaming("a", "b")[0])
    assert message in refusal("quant-opt", "model.onnx", f"--calibrate=data=frames.npz {options}")


def test_silero_needs_only_its_frames(data):
    model = data / "models/silero-vad/silero_vad.onnx"
    frames = np.array([feed["input"] for feed in audio.stream_float(data, "calib")[0][:200]])
    np.savez("frames.npz", input=frames, sr=np.array(audio.RATE))
    assert audio.score_agreement(peer.open_runner(quantize(model, "frames.npz")), data) > 97


def test_gtcrn_needs_only_its_frames(data):
    model = data / "models/gtcrn/gtcrn.onnx"
    np.savez("frames.npz", mix=np.load(model.with_name("calibration.npz"))["mix"])
    Path("gtcrn.onnx").write_bytes(model.read_bytes())
    assert read_sqnr(follow_recipe("gtcrn.int8"), "enh") > 25


def follow_recipe(mark):
    text = (ROOT / "docs/LanguageModels.md").read_text()
    script = next(each for each in re.findall(r"```sh\n(.*?)```", text, re.DOTALL) if mark in each)
    path = f"{BUILD / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return execute("bash", "-ec", script, env=os.environ | {"PATH": path}).stdout


def follow_wheel_recipe(folder):
    text = (ROOT / "docs/LanguageModels.md").read_text()
    (line,) = re.findall(rf"^\$ (quant-opt {folder} .*)", text, re.MULTILINE)
    command(*line.split())


def link_export(repository, name):
    export = partial(export_with_optimum, repository)
    Path(name).symlink_to(cached(f"{name}-optimum", export))
    return Tokenizer.from_file(f"{name}/tokenizer.json")


def generate(folder, feeds, tokens, count=24):
    """Returns the greedy tokens from ONNX Runtime, which decodes with its cache."""
    end = json.loads(Path(folder, "config.json").read_text())["eos_token_id"]
    encoded = peer.open_session(Path(folder, "encoder_model.onnx")).run(None, feeds)[0]
    decoder = peer.open_session(Path(folder, "decoder_model_merged.onnx"))
    ports = decoder.get_inputs()
    pool = {
        port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
        for port in ports
        if port.name.startswith("past")
    }
    pool |= {
        "encoder_hidden_states": encoded,
        "encoder_attention_mask": feeds.get("attention_mask"),
    }
    written = []
    while len(written) < count and end not in written:
        pool["input_ids"] = np.array([written[-1:] or tokens])
        pool["use_cache_branch"] = np.array([bool(written)])
        pool["cache_position"] = np.arange(len(tokens) + len(written))[-pool["input_ids"].size :]
        scores, cache = language.advance(decoder, {port.name: pool[port.name] for port in ports})
        pool |= {name: each for name, each in cache.items() if not written or "decoder" in name}
        written.append(int(scores[-1].argmax()))
    return written


def assert_smaller(folder, share):
    for path in Path(f"{folder}-int8").glob("*.onnx"):
        assert path.stat().st_size < share * Path(folder, path.name).stat().st_size


def test_t5_translates(data):
    tokenizer = link_export("google-t5/t5-small", "t5")
    sentences = [row.split("\t")[0] for row in (data / "sst2/dev.tsv").read_text().splitlines()]
    prompts = [f"translate English to German: {each}" for each in sentences[1:33]]
    Path("prompts.txt").write_text("\n".join(prompts))
    follow_wheel_recipe("t5")
    assert_smaller("t5", 0.35)
    tokens = np.array([tokenizer.encode("translate English to German: The house is small.").ids])
    feeds = {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
    assert tokenizer.decode(generate("t5-int8", feeds, [0])) == "Das Haus ist klein."


def test_whisper_transcribes(data):
    tokenizer = link_export("openai/whisper-tiny", "whisper")
    Path("clips").mkdir()
    for index in range(4):
        soundfile.write(f"clips/{index}.wav", audio.make_clip(data, "calib", index), audio.RATE)
    follow_wheel_recipe("whisper")
    assert_smaller("whisper", 0.35)
    marks = "startoftranscript", "en", "transcribe", "notimestamps"
    start = [tokenizer.token_to_id(f"<|{each}|>") for each in marks]
    feeds = {"input_features": audio.make_whisper(data, "eval", 0)[None]}
    ours, theirs = (
        re.findall(r"\w+", tokenizer.decode(generate(folder, feeds, start)).lower())
        for folder in ("whisper-int8", "whisper")
    )
    assert len(theirs) > 10
    assert ours[:10] == theirs[:10]


@pytest.mark.usefixtures("data")
def test_genai_loads_the_folder():
    source = language.get_export("smollm2", "genai").parent
    opt(source, "--quantize-pipeline=preset=llm_int8", "-o", "small")
    model = genai.Model("small")
    tokenizer = genai.Tokenizer(model)
    options = genai.GeneratorParams(model)
    options.set_search_options(do_sample=False, max_length=10)
    generator = genai.Generator(model, options)
    generator.append_tokens(tokenizer.encode("The capital of France is"))
    while not generator.is_done():
        generator.generate_next_token()
    assert "Paris" in tokenizer.decode(generator.get_sequence(0))


def test_padded_tokens_of_an_encoder_need_their_mask():
    g = Graph()
    g.inputs = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.INT64, [1, "length"])
        for name in ("input_ids", "attention_mask")
    ]
    mask = g.Unsqueeze(g.Cast("attention_mask", to=1), [2])
    model = g.save(g.Mul(g.Gather(g.normal(9, 4), "input_ids"), mask))
    tokens = np.array([[3, 5, 1, 7]])
    expected = run_ort(model, {"input_ids": tokens, "attention_mask": np.ones_like(tokens)})
    assert_close(interpret(model, {"input_ids": tokens}), expected)
    np.savez("padded.npz", input_ids=[[3, 5, 0, 0]])
    result = run("quant-run", model, "--input=padded.npz", status=1)
    assert "seems to end in padding" in result.stderr
