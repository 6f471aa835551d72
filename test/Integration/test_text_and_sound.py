"""Text and sound are samples for a model that has its tokenizer or preprocessor beside it."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import quant_opt
from benchmarks.decoders import write_decoder
from harness import Graph, command, opt, refusal

WORDS = ["[PAD]", "[UNK]", "[CLS]", "a", "cat", "café", "sat", "see", "cat.png", "#", "mat"]
SENTENCES = ["a cat sat", "see cat.png", "# a café mat", "a mat , a cat"]
RATE = 16000


def save_tokenizer(folder="hub", truncation=None):
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A", None, [("[CLS]", 2)])
    if truncation:
        tokenizer.enable_truncation(truncation)
        tokenizer.enable_padding(length=truncation)
    Path(folder).mkdir(exist_ok=True)
    tokenizer.save(f"{folder}/tokenizer.json")
    return tokenizer


def save_echo(names, shape, dtype, path="hub/model.onnx"):
    """The model returns its inputs."""
    g = Graph()
    for name in names:
        g.input(declared=shape, value=np.zeros(1, dtype))
        g.inputs[-1].name = name
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return g.save(*(g.Identity(name) for name in names), path=path)


def read_samples(model, samples):
    assert command("quant-run", model, f"--input={samples}", "--output=seen/") == ""
    return [list(np.load(path).values()) for path in sorted(Path("seen").iterdir())]


def read_tokens(text, shape=("b", "n"), names=("input_ids",), path="hub/model.onnx"):
    Path("text.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    samples = read_samples(save_echo(names, shape, np.int64, path), "text.txt")
    return [[array[0].tolist() for array in sample] for sample in samples]


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n\r\n"), ("utf-16", "\r")]
)
def test_each_line_is_a_sample(encoding, end):
    tokenizer = save_tokenizer()
    Path("cat.png").touch()
    expected = [[tokenizer.encode(sentence).ids] for sentence in SENTENCES]
    assert read_tokens((end.join(SENTENCES) + end).encode(encoding)) == expected


def test_published_truncation_holds_but_not_its_padding():
    save_tokenizer(truncation=4)
    tokens = read_tokens("cat\na cat sat a mat", path="hub/onnx/model.onnx")
    assert tokens == [[[2, 4]], [[2, 3, 4, 6]]]


def test_long_line_becomes_windows_that_the_model_can_take():
    save_tokenizer()
    Path("hub/config.json").write_text('{"n_positions": 3}')
    assert read_tokens("a cat sat a mat") == [[[2, 3, 4]], [[2, 6, 3]], [[2, 10]]]


def test_fixed_length_is_padded():
    save_tokenizer()
    tokens = read_tokens("a cat", (1, 5), ("input_ids", "input_mask", "token_type_ids"))
    assert tokens == [[[2, 3, 4, 0, 0], [1, 1, 1, 0, 0], [0] * 5]]


def test_list_of_paths_is_still_a_list():
    save_tokenizer()
    np.save("first one.npy", [[7, 7]])
    assert read_tokens("My samples\nof today\nfile\nfirst one.npy") == [[[7, 7]]]
    Path("text.txt").write_text("gone.npy\nlost.npy")
    said = command("quant-run", "hub/model.onnx", "--input=text.txt", status=1)
    assert "gone.npy' does not exist" in said


def test_text_gives_the_bytes_of_its_tokens_everywhere():
    tokenizer = save_tokenizer()
    model = write_decoder(Path("hub/model.onnx"), 1, 64, len(WORDS))
    Path("text.txt").write_text("\n".join(SENTENCES))
    Path("tokens").mkdir()
    for index, sentence in enumerate(SENTENCES):
        np.save(f"tokens/{index}.npy", [tokenizer.encode(sentence).ids])
    opt(model, "--quantize-pipeline=preset=llm_int4 data=tokens", "-o", "expected.onnx")
    command("quant-opt", model, "--quantize-pipeline=preset=llm_int4 data=text.txt", "-o", "a.onnx")
    expected = Path("expected.onnx").read_bytes()
    assert Path("a.onnx").read_bytes() == expected
    config = {"preset": "llm_int4"}
    assert quant_opt.quantize(model, "text.txt", config).to_onnx() == expected
    assert quant_opt.quantize(model, SENTENCES, config).to_onnx() == expected
    Path("hub/tokenizer.json").unlink()
    assert quant_opt.quantize(model, "text.txt", config, tokenizer=tokenizer).to_onnx() == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("text.txt", "a cat\ncafé".encode("cp1252"), "text.txt:2: the text is not in UTF-8"),
        ("hub/tokenizer.json", b"{", "tokenizer.json: holds no tokenizer"),
        ("hub/config.json", b"[1]", "config.json: holds no JSON object"),
        ("hub/tokenizer.json", None, "has no 'tokenizer.json' beside it"),
    ],
)
def test_bad_text(name, content, message):
    save_tokenizer()
    model = save_echo(["input_ids"], ["b", "n"], np.int64)
    Path("text.txt").write_text("a cat")
    Path(name).write_bytes(content) if content else Path(name).unlink()
    assert message in command("quant-run", model, "--input=text.txt", status=1)


def make_tone(seconds, rate=RATE):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(int(seconds * rate)) / rate)


def save_listener(shape=("b", "n"), kind="Wav2Vec2", name="input_values"):
    model = save_echo([name], shape, np.float32)
    fields = {"feature_extractor_type": f"{kind}FeatureExtractor", "sampling_rate": RATE}
    Path("hub/preprocessor_config.json").write_text(json.dumps(fields | {"do_normalize": False}))
    Path("clips").mkdir()
    return model


def test_clips_of_any_rate_and_format_become_the_same_wave():
    model = save_listener()
    soundfile.write("clips/1.wav", make_tone(1), RATE)
    soundfile.write("clips/2.FLAC", np.outer(make_tone(1, 44100), [1.5, 0.5]), 44100)
    soundfile.write("clips/3.wav", make_tone(1, 8000), 8000, "FLOAT")
    Path("clips/notes.txt").write_text("three tones")
    waves = [wave[0, 400:-400] for (wave,) in read_samples(model, "clips")]
    np.testing.assert_allclose(waves, [make_tone(1)[400:-400]] * 3, atol=2e-3)


@pytest.mark.parametrize(
    ("length", "seconds", "expected"),
    [("n", 61, [325333, 325333, 325334]), (RATE, 1.5, [RATE] * 2)],
)
def test_long_clip_is_cut(length, seconds, expected):
    model = save_listener(("b", length))
    soundfile.write("clips/long.wav", make_tone(seconds), RATE)
    Path("list.txt").write_text("clips/long.wav")
    assert [wave.shape[1] for (wave,) in read_samples(model, "list.txt")] == expected


def test_whisper_hears_a_tone_in_its_band():
    model = save_listener(("b", 80, 3000), "Whisper", "input_features")
    soundfile.write("clips/tone.wav", make_tone(1, 22050), 22050)
    ((features,),) = read_samples(model, "clips/tone.wav")
    # Below 1 kHz, each of the 81 steps up to 8 kHz on Slaney's scale has 37.2 Hz.
    assert features[0, :, 50].argmax() == round(440 / 37.2) - 1
    assert np.ptp(features[0, :, 200:]) == 0


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("clips/2.m4a", b"ftyp", "2.m4a: cannot be read as sound; convert it"),
        ("hub/preprocessor_config.json", b"{}", "finds no features of sound"),
        ("hub/preprocessor_config.json", None, "put its 'preprocessor_config.json' beside it"),
    ],
)
def test_bad_sound(name, content, message):
    model = save_listener()
    soundfile.write("clips/1.wav", make_tone(1), RATE)
    Path(name).write_bytes(content) if content else Path(name).unlink()
    with pytest.raises(quant_opt.Error, match=message):
        quant_opt.quantize(model, "clips")


def test_missing_wheel_or_extra_is_named():
    listener = save_listener()
    soundfile.write("clips/1.wav", make_tone(1), RATE)
    save_tokenizer()
    reader = save_echo(["input_ids"], ["b", "n"], np.int64, "hub/reader.onnx")
    Path("text.txt").write_text("a cat")
    for model, path, extra, package in (
        (listener, "clips", "sound", "soxr"),
        (reader, "text.txt", "text", "tokenizers"),
    ):
        said = refusal("quant-opt", model, f"--quantize-pipeline=data={path}")
        assert f"install the wheel of quant-opt with its extra [{extra}]" in said
        said = command("quant-run", model, f"--input={path}", status=1, without=package)
        assert f"needs the package '{package}'; install quant-opt with its extra [{extra}]" in said


def test_commands_start_without_numpy():
    assert command("quant-opt", "--version", without="numpy") == ""
