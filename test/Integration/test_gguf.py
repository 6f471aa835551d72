"""GGUF files, against the `gguf` package and against llama.cpp."""

import re
from pathlib import Path

import gguf
import numpy as np
import pytest

from benchmarks import llama
from benchmarks.peer import log_softmax, measure_kl, measure_sqnr
from gguf_models import VARIANTS, VOCABULARY, read_keys, read_tensors, read_types, write_model
from harness import EXAMPLE, interpret, opt, refusal, run

# Each format must reach this SQNR in dB on normally distributed weights.
FORMATS = {
    **{"Q2_K": 10, "Q3_K": 16, "IQ4_XS": 22, "Q4_K": 22.5, "IQ4_NL": 22, "Q4_0": 21.5},
    **{"Q4_1": 22.5, "Q5_K": 28.5, "Q5_0": 27.5, "Q5_1": 28.5, "Q6_K": 34.5, "Q8_0": 45},
}
TOKENS = np.random.default_rng(1).integers(0, VOCABULARY, (8, 64))
SHORT = "own_text=2048"


def quantize(options, model="model.gguf", output="small.gguf"):
    """Returns what the tool says."""
    return run("quant-opt", model, f"--quantize-pipeline={options}", "-o", output).stderr


def score(model, tokens=TOKENS[:1]):
    """Returns the log-probabilities from our interpreter."""
    return log_softmax(np.float64(interpret(model, {"input_ids": tokens})["logits"]))


def measure_divergence(model, reference="model.gguf"):
    return measure_kl(score(model, TOKENS), score(reference, TOKENS))


def write_decoded(source, name="llama", width=256):
    """Writes a float file with the weights that the package reads from `source`."""
    decoded = read_tensors(source)
    return write_model(name, "decoded.gguf", width, edit=lambda tensors: tensors.update(decoded))


@pytest.mark.parametrize("name", VARIANTS)
def test_a_copy_keeps_everything(name):
    opt(write_model(name), "-o", "model.mlirbc")
    opt("model.mlirbc", "-o", "copy.gguf")
    assert read_keys("copy.gguf") == read_keys("model.gguf")
    assert read_types("copy.gguf") == read_types("model.gguf")
    np.testing.assert_equal(read_tensors("copy.gguf"), read_tensors("model.gguf"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (" rms :", " rms {epsilon = 0.5 : f32} :"),
        (r"dense<-1\.0*e\+30>", "dense<-1.0>"),
        (r'("add_4" (%\d+)), %\d+', r"\1, \2"),
    ],
    ids=["attribute", "constant", "operand"],
)
def test_an_edit_that_the_file_cannot_hold_is_refused(old, new):
    text, count = re.subn(old, new, opt(write_model()), count=1)
    assert count == 1
    Path("edited.mlir").write_text(text)
    message = refusal("quant-opt", "edited.mlir", "-o", "edited.gguf")
    assert "which differs from its architecture" in message


@pytest.mark.parametrize(("kind", "least"), FORMATS.items())
def test_the_package_decodes_each_format(kind, least):
    write_model(width=256)
    quantize(f"weights.format={kind} effort=fast")
    matrix = "blk.0.ffn_up.weight"
    types = read_types("small.gguf")
    assert (types[matrix], types["token_embd.weight"]) == (kind, "Q8_0")
    rounded, exact = read_tensors("small.gguf")[matrix], read_tensors("model.gguf")[matrix]
    assert measure_sqnr(rounded, exact) > least
    # The rounding of the inputs is all that differs.
    assert measure_divergence("small.gguf", write_decoded("small.gguf")) < 3e-3


@pytest.mark.parametrize("kind", FORMATS)
def test_any_bytes_decode_as_in_the_package(kind):
    """The blocks are in the embedding, whose lookup rounds no input, so the scores are equal."""
    kind = gguf.GGMLQuantizationType[kind]
    size, length = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.random.default_rng(2).integers(0, 256, (40000, length), np.uint8)
    with np.errstate(all="ignore"):
        peaks = np.abs(gguf.quants.dequantize(blocks, kind)).max(1)
    table = blocks[(peaks > 0.1) & (peaks < 10)][: VOCABULARY * 256 // size].reshape(VOCABULARY, -1)
    write_model(
        "llama3", width=256, edit=lambda all: all.update({"token_embd.weight": (table, kind)})
    )
    np.testing.assert_array_equal(score("model.gguf"), score(write_decoded("model.gguf", "llama3")))


@pytest.mark.parametrize("name", VARIANTS)
def test_a_goal_is_the_size_of_the_file(name):
    limit = int(write_model(name).stat().st_size * 0.5)
    said = quantize(f"goal.size={limit / 1e6} {SHORT}")
    assert 0.8 * limit < Path("small.gguf").stat().st_size <= limit
    assert re.search(r"KL divergence of 0\.\d+, .* 1 unseen sample", said)
    assert "warning" not in said
    before, after = read_keys("model.gguf"), read_keys("small.gguf")
    assert after.items() > before.items()
    types = read_types("small.gguf")
    assert types.keys() == read_types("model.gguf").keys()
    assert {kind for key, kind in types.items() if "gate_inp" in key or "norm" in key} == {"F32"}
    assert measure_divergence("small.gguf") < 0.03


def test_more_bytes_give_less_error():
    write_model(width=256)
    errors = []
    for megabytes in 0.4, 0.55, 0.8:
        quantize(f"goal.size={megabytes} {SHORT}")
        errors.append(measure_divergence("small.gguf"))
    assert errors[0] > 3 * errors[1] > 9 * errors[2]


def test_the_matrix_that_does_harm_gets_the_bits():
    def silence(tensors):
        tensors["blk.1.ffn_down.weight"] /= 100

    write_model(width=256, edit=silence)
    quantize(f"goal.size=0.55 goal.speed=false {SHORT}")
    types = read_types("small.gguf")
    assert types["blk.1.ffn_up.weight"] == "Q2_K"
    assert types["blk.0.ffn_up.weight"] in ("Q5_K", "Q6_K")
    # By default, the harmful matrix gets the widest format that llama.cpp runs quickly.
    quantize(f"goal.size=0.55 {SHORT}")
    types = read_types("small.gguf")
    assert (types["blk.1.ffn_up.weight"], types["blk.0.ffn_up.weight"]) == ("Q2_K", "Q4_K")


def test_rows_that_fit_no_quick_format_set_no_limit_on_the_time():
    # At this size, llama.cpp itself gives such rows the slow Q5_0.
    write_model(width=96)
    quantize("weights.format=Q5_1", output="plain.gguf")
    size = f"goal.size={Path('plain.gguf').stat().st_size / 1e6} {SHORT}"
    quantize(size)
    quantize(f"{size} goal.speed=false", output="free.gguf")
    assert measure_divergence("small.gguf") < 1.1 * measure_divergence("free.gguf")


def test_a_plan_replays_on_any_number_of_threads():
    write_model()
    quantize(f"goal.size=0.051 {SHORT} goal.save_path=plan.json threads=1")
    quantize("config=plan.json threads=3", output="again.gguf")
    assert read_types("small.gguf")["token_embd.weight"] != "Q8_0"
    assert Path("again.gguf").read_bytes() == Path("small.gguf").read_bytes()


def test_the_passes_may_run_in_two_processes():
    write_model()
    quantize(f"goal.size=0.05 {SHORT}")
    opt("model.gguf", f"--calibrate=goal.size=0.05 {SHORT}", "-o", "model.mlirbc")
    assert "unseen" in run("quant-opt", "model.mlirbc", "--quantize", "-o", "two.gguf").stderr
    assert Path("two.gguf").read_bytes() == Path("small.gguf").read_bytes()


def test_own_text_helps_without_samples():
    write_model()
    quantize("weight_bits=4 own_text=0", output="plain.gguf")
    quantize("weight_bits=4")
    assert measure_divergence("small.gguf") < 0.85 * measure_divergence("plain.gguf")


def test_positions_are_not_taken_for_padding():
    write_model()
    np.save("tokens.npy", np.arange(128).reshape(2, 64))
    assert "'input_ids' in [0, 127]" in quantize("data=tokens.npy summary")


@pytest.mark.parametrize(
    ("options", "layers"),
    [("", {"Q8_0"}), ("preset=llm_int8", {"Q8_0"}), ("preset=llm_int4 own_text=0", {"IQ4_NL"})],
)
def test_presets(options, layers):
    write_model()
    quantize(options)
    types = read_types("small.gguf")
    assert types.pop("token_embd.weight") == "Q8_0"
    assert set(types.values()) == {"F32", *layers}


def test_overrides_hold_beside_a_goal():
    write_model()
    Path("keys.yaml").write_text(
        "layer_overrides: {'blk.0.attn_q': {weights: {format: Q4_0}}}\n"
        "float_node_list: [blk.1.ffn_up]"
    )
    quantize(f"config=keys.yaml goal.size=0.08 {SHORT}")
    types = read_types("small.gguf")
    assert (types["blk.0.attn_q.weight"], types["blk.1.ffn_up.weight"]) == ("Q4_0", "F16")
    assert Path("small.gguf").stat().st_size <= 80000


def test_a_goal_for_accuracy_chooses_formats():
    write_model()
    quantize(f"goal.sqnr=22 {SHORT}")
    assert {"IQ4_NL", "Q4_1", "Q5_0", "Q5_1"} & set(read_types("small.gguf").values())
    ours, theirs = (
        interpret(path, {"input_ids": TOKENS})["logits"] for path in ("small.gguf", "model.gguf")
    )
    assert measure_sqnr(ours, theirs) > 21


def test_rows_that_no_block_divides_stay_in_float():
    write_model(width=48)
    quantize("")
    assert read_types("small.gguf") == read_types("model.gguf")


def test_split_files_are_read():
    whole = write_model()
    write_model(path="parts.gguf", split_max_tensors=8)
    parts = sorted(Path().glob("parts-*"))
    np.testing.assert_array_equal(score(parts[0]), score(whole))
    opt(parts[1], "-o", "joined.gguf")
    assert read_keys("joined.gguf") == read_keys(whole)
    assert "parts-00002" in refusal("quant-opt", parts[0], "-o", parts[1])
    parts[2].unlink()
    assert "cannot read 'parts-00003-of-00003.gguf'" in refusal("quant-opt", parts[0])


def test_perplexity():
    write_model()
    quantize("")
    np.save("tokens.npy", TOKENS)
    options = "--reference=model.gguf", "--input=tokens.npy", "--perplexity"
    printed = run("quant-run", "small.gguf", *options).stdout
    losses = np.take_along_axis(score("model.gguf", TOKENS)[:, :-1], TOKENS[:, 1:, None], 2)
    said = float(re.search(r"perplexity of the reference: (\S+)", printed)[1])
    assert said == pytest.approx(np.exp(-losses.mean()), 1e-4)


UNREAD = np.zeros((64, 66), np.uint8), gguf.GGMLQuantizationType.IQ2_XXS


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"architecture": "mamba"}, "the architecture is 'mamba', but quant-opt knows only"),
        ({"keys": {"block_count": None}}, "the key 'llama.block_count' is missing"),
        ({"keys": {"block_count": 3}}, "the tensor 'blk.2.attn_norm.weight' is missing"),
        ({"keys": {"attention.head_count": 2}}, "do not fit the metadata"),
        ({"edit": lambda all: all.update({"odd": np.ones(4, "f4")})}, "the tensor 'odd'"),
        ({"edit": lambda all: all.update({"output.weight": UNREAD})}, "has the type IQ2_XXS"),
    ],
)
def test_bad_files_are_refused(fault, message):
    assert message in refusal("quant-opt", write_model(**fault))


def test_a_cut_file_is_refused():
    whole = write_model().read_bytes()
    for length in 10, 300, 5000, len(whole) - 40:
        Path("cut.gguf").write_bytes(whole[:length])
        assert "cut.gguf" in refusal("quant-opt", "cut.gguf", "-o", "small.gguf")
    assert not Path("small.gguf").exists()


@pytest.mark.parametrize(
    ("model", "options", "output", "message"),
    [
        ("model.gguf", f"goal.size=0.01 {SHORT}", "out.gguf", "the smallest mix takes 0.050"),
        ("model.gguf", "weight_only", "out.gguf", "has no scheme but blocks"),
        (
            "model.gguf",
            "target=gguf check.runtime=true",
            "out.gguf",
            "cannot run the files of target 'gguf'",
        ),
        ("model.gguf", "target=onnxruntime", "out.gguf", "for the target 'gguf'"),
        ("model.gguf", "target=gguf", "out.onnx", "target=onnxruntime"),
        ("small.gguf", "", "out.gguf", "has weights in Q8_0 already"),
        (EXAMPLE / "model.onnx", "", "out.gguf", "only a model that was read from GGUF"),
        (EXAMPLE / "model.onnx", "weights.format=Q4_K", "out.onnx", "has no weights in Q4_K"),
    ],
)
def test_impossible_jobs_are_refused(model, options, output, message):
    write_model()
    quantize("")
    assert message in refusal("quant-opt", model, f"--quantize-pipeline={options}", "-o", output)
    assert not Path(output).exists()


def ask_llama(model, context=64):
    """Returns a window of tokens, and the log-probabilities after those of its second half."""
    Path("text.txt").write_text(Path(__file__).read_text()[:1000])
    llama.save_scores(Path(model), Path("text.txt"), context, 1, Path("scores"))
    stored = Path("scores").read_bytes()
    tokens = np.frombuffer(stored, np.int32, context, 20)
    row = np.dtype([("scale", "f4"), ("least", "f4"), ("steps", "u2", VOCABULARY)])
    rows = np.frombuffer(stored, row, offset=20 + tokens.nbytes)
    return np.int64(tokens), rows["least"][:, None] + rows["scale"][:, None] * rows["steps"]


@pytest.mark.llama
@pytest.mark.parametrize("name", VARIANTS)
def test_scores_are_those_of_llama(name):
    tokens, theirs = ask_llama(write_model(name))
    ours = score("model.gguf", tokens[None])[0, 32:-1]
    # llama.cpp keeps the cache in f16, and no score that is far below the best.
    likely = theirs > theirs.max(1, keepdims=True) - 10
    np.testing.assert_allclose(ours[likely], theirs[likely], atol=0.03)


@pytest.mark.llama
@pytest.mark.parametrize("name", VARIANTS)
def test_llama_runs_what_we_write(name):
    limit = write_model(name, width=256).stat().st_size * 0.35
    quantize(f"goal.size={limit / 1e6} {SHORT}")
    (_, ours), (_, theirs) = ask_llama("small.gguf"), ask_llama("model.gguf")
    assert measure_kl(ours, theirs) < 0.05
