"""Language models: the presets, their samples, and the figures that judge them."""

import json
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import quant_opt
from benchmarks import language, peer
from benchmarks.decoders import HEAD, write_decoder
from harness import Graph, interpret, opt, quantize, refusal, run
from oracles import assert_close, assert_valid

VOCABULARY = 200


def make_tokens(count=8, length=48, seed=0):
    return np.random.default_rng(seed).integers(0, VOCABULARY, (count, length))


@pytest.fixture
def model():
    return write_decoder(Path("model.onnx"), 2, 64, VOCABULARY)


def get_logs(path, tokens):
    """Returns the log-probabilities from ONNX Runtime."""
    session = peer.open_session(Path(path))
    feeds = [language.make_feed(session, row, {}, HEAD) for row in tokens]
    scores = np.array([language.advance(session, feed)[0] for feed in feeds], np.float64)
    return peer.log_softmax(scores)


def measure_divergence(path, tokens):
    return peer.measure_kl(get_logs(path, tokens), get_logs("model.onnx", tokens))


def get_blocks(path):
    """Returns the attributes and the inputs of each node that reads blocks."""
    return {
        node.name: {each.name: each.i for each in node.attribute} | {"inputs": node.input}
        for node in onnx.load(path).graph.node
        if node.op_type in ("MatMulNBits", "GatherBlockQuantized")
    }


@pytest.mark.parametrize(
    ("options", "bits"), [("", 8), ("preset=llm_int8", 8), ("preset=llm_int4 wide_share=0", 4)]
)
def test_presets_need_no_samples(model, options, bits):
    said = run("quant-opt", model, f"--quantize-pipeline={options}", "-o", "out.onnx").stderr
    assert "warning" not in said
    blocks = get_blocks("out.onnx")
    table, head = blocks.pop("embedding"), blocks.pop("logits")
    assert [(each["bits"], each["accuracy_level"]) for each in blocks.values()] == [(bits, 4)] * 10
    assert (table["bits"], head["bits"]) == (8, 8)
    sizes = [np.prod(each.dims) for each in onnx.load("out.onnx").graph.initializer]
    assert sizes.count(VOCABULARY * 64) == 1
    # These texts are far longer than any calibration sample would be.
    assert measure_divergence("out.onnx", make_tokens(2, 400)) < {8: 1e-3, 4: 0.1}[bits]


@pytest.mark.parametrize("preset", ["llm_int8", "llm_int4"])
def test_interpreter_runs_blocks_as_onnx_runtime_does(model, preset):
    tokens = make_tokens(1)
    for name in "out.onnx", "out.mlir":
        opt(model, f"--quantize-pipeline=preset={preset}", "-o", name)
        session = peer.open_session(Path("out.onnx"))
        expected = language.advance(session, language.make_feed(session, tokens[0], {}, HEAD))[0]
        actual = interpret(name, {"input_ids": tokens})["logits"][0]
        assert peer.measure_sqnr(actual, expected) > 35


def test_samples_improve_four_bits(model):
    opt(model, "--quantize-pipeline=preset=llm_int4 own_text=0", "-o", "blind.onnx")
    fitted = quantize(model, make_tokens(32), "preset=llm_int4 wide_share=0")
    unseen = make_tokens(seed=1)
    assert measure_divergence(fitted, unseen) < 0.7 * measure_divergence("blind.onnx", unseen)


def test_same_bytes_from_any_order_threads_and_processes(model):
    tokens = make_tokens()
    expected = quantize(model, tokens, "preset=llm_int4 threads=1").read_bytes()
    assert quantize(model, tokens[::-1], "preset=llm_int4 threads=2").read_bytes() == expected
    opt(model, "--calibrate=preset=llm_int4 data=samples.npy", "--widen-layers", "-o", "1.mlirbc")
    opt("1.mlirbc", "--equalize-channels", "-o", "2.mlirbc")
    opt("2.mlirbc", "--quantize", "-o", "3.onnx")
    assert Path("3.onnx").read_bytes() == expected


def test_layer_that_does_most_harm_gets_eight_bits(model):
    proto = onnx.load(model)
    name = next(node.input[1] for node in proto.graph.node if node.name == "1.out")
    weights = next(each for each in proto.graph.initializer if each.name == name)
    weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights) * 30, name))
    onnx.save(proto, model)
    # The share has room for one such layer.
    blocks = get_blocks(
        quantize(model, make_tokens(), "preset=llm_int4 wide_share=0.04 own_text=0")
    )
    assert [name for name, each in blocks.items() if each["bits"] == 8] == [
        "embedding",
        "1.out",
        "logits",
    ]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_halves_keep_their_types(model, dtype):
    half = write_decoder(Path("half.onnx"), 2, 64, VOCABULARY, dtype)
    result = quantize(half, make_tokens())
    graphs = [onnx.load(path).graph for path in (half, result)]
    for ports in zip(*([*graph.input, *graph.output] for graph in graphs), strict=True):
        assert ports[0].type.tensor_type.elem_type == ports[1].type.tensor_type.elem_type
    assert_valid(result)
    graph = onnx.shape_inference.infer_shapes(onnx.load(result)).graph
    types = {each.name: each.type.tensor_type.elem_type for each in graph.value_info}
    read = {
        types.get(node.input[0]) for node in graph.node if node.op_type in ("MatMul", "MatMulNBits")
    }
    assert read - {None} == {graphs[0].output[0].type.tensor_type.elem_type}
    tokens = make_tokens(1, seed=1)
    ours, floats = (interpret(path, {"input_ids": tokens})["logits"] for path in (result, model))
    assert peer.measure_sqnr(ours, floats) > 28
    # The runtime has kernels for bf16 only on a GPU, for the float model as for ours.
    if dtype == np.float16:
        session = peer.open_session(result)
        feed = language.make_feed(session, tokens[0], {}, HEAD)
        feed = {name: x.astype(dtype) if x.dtype.kind == "f" else x for name, x in feed.items()}
        assert peer.measure_sqnr(session.run(None, feed)[0].astype(np.float32), floats) > 28


def test_tokens_alone_give_what_whole_samples_give(model):
    tokens = make_tokens(1)
    session = peer.open_session(model)
    whole = language.make_feed(session, tokens[0], {}, HEAD)
    expected = dict(
        zip((o.name for o in session.get_outputs()), session.run(None, whole), strict=True)
    )
    assert_close(interpret(model, {"input_ids": tokens}), expected)
    assert_close(interpret(model, whole), expected)


def test_figures_are_those_of_onnx_runtime(model):
    tokens = make_tokens(4)
    result = quant_opt.quantize(model, tokens, config={"preset": "llm_int4", "effort": "fast"})
    result.save("out.onnx")
    ours, theirs = get_logs("out.onnx", tokens), get_logs(model, tokens)
    divergence = measure_divergence("out.onnx", tokens)
    agreement = np.mean(ours.argmax(-1) == theirs.argmax(-1))
    perplexities = [
        np.exp(-np.take_along_axis(logs[:, :-1], tokens[:, 1:, None], -1).mean())
        for logs in (theirs, ours)
    ]

    np.save("tokens.npy", tokens)
    text = run(
        "quant-run", "out.onnx", "--input=tokens.npy", f"--reference={model}", "--perplexity"
    ).stdout
    found = re.search(r"KL divergence (\S+), the same for (\S+)% of 192 tokens", text)
    assert float(found[1]) == pytest.approx(divergence, rel=0.05)
    assert float(found[2]) / 100 == pytest.approx(agreement, abs=0.03)
    printed = re.findall(r"perplexity of the \w+: (\S+) \(188 tokens", text)
    assert list(map(float, printed)) == pytest.approx(perplexities, rel=5e-3)
    for figures in result.check, result.report("report.html"):
        assert figures["kl_divergence"] == pytest.approx(divergence, rel=0.15)
        assert figures["top_class_agreement"] == pytest.approx(agreement, abs=0.03)
    assert "KL divergence" in Path("report.html").read_text()


def test_check_is_not_flattered_by_the_fit(model):
    result = quant_opt.quantize(
        model, make_tokens(4, 128), config={"preset": "llm_int4", "own_text": 0}
    )
    result.save("out.onnx")
    unseen = measure_divergence("out.onnx", make_tokens(16, 128, seed=1))
    assert result.check["kl_divergence"] == pytest.approx(unseen, rel=0.3)


def test_perplexity_leaves_out_padding(model):
    tokens = make_tokens(1)
    np.savez("padded.npz", input_ids=tokens, attention_mask=(np.arange(48) < 20)[None].astype(int))
    text = run("quant-run", model, "--input=padded.npz", "--perplexity").stdout
    logs = get_logs(model, tokens[:, :20])[0]
    expected = np.exp(-logs[np.arange(19), tokens[0, 1:20]].mean())
    assert float(re.search(r"model: (\S+) \(19 tokens", text)[1]) == pytest.approx(
        expected, rel=1e-3
    )


def test_classes_of_a_decoder_are_its_tokens(model):
    def measure(kind):
        return quant_opt.quantize(model, make_tokens(), {"check.kind": kind}).check["parts"][0]

    assert measure("classes")["agreement"] == pytest.approx(
        measure("tokens")["agreement"], abs=0.02
    )
    assert measure("classes")["agreement"] < 1


def test_samples_may_be_strings(model):
    texts = ["The quick brown fox", "jumps over the lazy dog, twice."]

    def tokenizer(text):
        return list(text.encode())

    options = {"config": {"preset": "llm_int4"}}
    expected = quant_opt.quantize(model, [np.array([tokenizer(t)]) for t in texts], **options)
    result = quant_opt.quantize(model, texts, tokenizer=tokenizer, **options)
    assert result.to_onnx() == expected.to_onnx()
    with pytest.raises(quant_opt.Error, match="give 'tokenizer'"):
        quant_opt.quantize(model, texts)


def test_token_outside_the_vocabulary_is_refused(model):
    np.save("tokens.npy", make_tokens() + VOCABULARY)
    assert "'embedding'" in refusal("quant-opt", model, "--calibrate=data=tokens.npy")


def test_folder_gives_a_folder():
    source = Path("my model")
    source.mkdir()
    write_decoder(source / "net.onnx", 1, 64, VOCABULARY)
    config = json.dumps({"model": {"decoder": {"filename": "net.onnx"}}})
    (source / "genai_config.json").write_text(config)
    (source / "tokenizer.json").write_text("{}")
    opt(source, "--quantize-pipeline", "-o", "out")
    quant_opt.quantize(source).save("saved")
    for folder in map(Path, ("out", "saved")):
        names = sorted(path.name for path in folder.iterdir())
        assert names == ["genai_config.json", "net.onnx", "tokenizer.json"]
        assert get_blocks(folder / "net.onnx")
    assert "holds the float model" in refusal(
        "quant-opt", source, "--quantize-pipeline", "-o", source
    )


@pytest.mark.parametrize(
    ("preset", "names", "bits", "copies"),
    [
        ("llm_int4", ["embedding", "logits"], [4, 4], 1),
        ("llm_int8", ["embedding", "logits"], [4, 4], 1),
        ("llm_int4", ["embedding"], [4, 4], 1),
        ("llm_int8", ["embedding"], [4, 8], 2),
        ("llm_int4", ["logits"], [8, 4], 2),
    ],
)
def test_override_gives_the_table_and_the_head_four_bits(model, preset, names, bits, copies):
    config = {"preset": preset, "layer_overrides": {name: {"weight_bits": 4} for name in names}}
    blocks = get_blocks(quantize(model, make_tokens(), "repair=false", config=config))
    assert [blocks[name]["bits"] for name in ("embedding", "logits")] == bits
    stored = [each.dims for each in onnx.load("quantized.onnx").graph.initializer]
    assert sum(len(dims) == 3 and dims[0] == VOCABULARY for dims in stored) == copies
    tokens = make_tokens(1, seed=1)
    assert measure_divergence("quantized.onnx", tokens) < 0.1
    ours = interpret("quantized.onnx", {"input_ids": tokens})["logits"].astype(np.float64)
    logs = peer.log_softmax(ours)
    assert peer.measure_sqnr(logs, get_logs("quantized.onnx", tokens)) > 45


def test_override_that_a_table_cannot_follow_is_refused(model):
    config = {"weight_only": True, "layer_overrides": {"embedding": {"weight_bits": 4}}}
    Path("config.json").write_text(json.dumps(config))
    message = refusal("quant-opt", model, "--quantize-pipeline=config=config.json")
    assert "'embedding'" in message
    assert "preset=llm_int4" in message


def test_perplexity_of_no_tokens_is_refused():
    g = Graph()
    g.inputs = [onnx.helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, [1, "n"])]
    model = g.save(g.MatMul(g.Gather(g.normal(9, 4), "input_ids"), g.normal(4, 9)))
    np.savez("empty.npz", input_ids=np.zeros((1, 0), np.int64))
    assert "token" in refusal("quant-run", model, "--input=empty.npz", "--perplexity")
