"""The Python module reads lists, tuples and text as users mean them, or refuses them."""

from pathlib import Path

import numpy as np
import pytest

import quant_opt
from benchmarks.decoders import write_decoder
from harness import EXAMPLE, Graph
from quant_opt._arrays import name_arrays

MODEL = EXAMPLE / "model.onnx"
IMAGES = np.load(EXAMPLE / "calibration.npz")["image"][:60]


@pytest.fixture(scope="module")
def result():
    return quant_opt.quantize(MODEL, IMAGES)


LISTS = {
    "arrays": list,
    "tuple": tuple,
    "batches of one": lambda images: [image[None] for image in images],
    "dicts": lambda images: [{"image": image} for image in images],
    "pairs": lambda images: [(image, 3) for image in images],
}


@pytest.mark.parametrize("form", LISTS)
def test_list_of_samples_is_a_batch(result, form):
    for count in (2, 4):
        logits = result.run(LISTS[form](IMAGES[:count]))["logits"]
        np.testing.assert_array_equal(logits, result.run(IMAGES[:count])["logits"])
    batches = [LISTS[form](part) for part in np.split(IMAGES, 3)]
    other = quant_opt.quantize(MODEL, batches)
    assert other.check["calibration_samples"] == 60
    assert other.to_onnx() == result.to_onnx()


def test_target_of_the_same_shape_is_no_sample(result):
    pairs = [[part, part * 50] for part in np.split(IMAGES, 3)]
    assert quant_opt.quantize(MODEL, pairs).to_onnx() == result.to_onnx()


def test_list_of_numbers_is_one_array():
    g = Graph()
    model = g.save(g.MatMul(g.input(1, 4, declared=["n", 4]), g.weights(4, 3)))
    rows = g.normal(40, 4)
    result = quant_opt.quantize(model, rows.tolist())
    assert result.to_onnx() == quant_opt.quantize(model, rows).to_onnx()
    ((ours,), (expected,)) = (result.run(x).values() for x in (rows[:3].tolist(), rows[:3]))
    np.testing.assert_array_equal(ours, expected)


IDS, MASK = np.array([[5, 6, 0]]), np.array([[1, 1, 0]])
TOKENS = ("input_ids", [-1, -1], False)
TYPES = ("token_type_ids", [-1, -1], False)
OPTIONAL_MASK = ("attention_mask", [-1, -1], True)


@pytest.mark.parametrize("inputs", [[TOKENS, TYPES, OPTIONAL_MASK], [TOKENS, OPTIONAL_MASK, TYPES]])
def test_mask_never_feeds_the_token_types(inputs):
    with pytest.raises(quant_opt.Error, match="'token_type_ids' or 'attention_mask'; give a dict"):
        name_arrays((IDS, MASK), inputs)


def test_mask_is_fed_and_labels_are_not():
    inputs = [TOKENS, OPTIONAL_MASK, ("position_ids", [-1, -1], True)]
    assert list(name_arrays((IDS, MASK), inputs)) == ["input_ids", "attention_mask"]
    assert list(name_arrays((IDS, IDS), inputs)) == ["input_ids"]


def test_misspelt_key_is_named():
    inputs = [TOKENS, ("state", [2, -1], True)]
    assert list(name_arrays({"input_ids": IDS, "labels": IDS}, inputs)) == ["input_ids"]
    with pytest.raises(quant_opt.Error, match="'states'; did you mean 'state'"):
        name_arrays({"input_ids": IDS, "states": IDS}, inputs)


TEXTS = ["the first text", "a second one", "yet another text", "and the last one"]


def encode(text):
    return [ord(letter) for letter in text]


def open_file(mode):
    Path("texts.txt").write_bytes(("\ufeff" + "\r\n\r\n".join(TEXTS) + "\r\n").encode())
    return open(Path("texts.txt"), mode)


TEXT_FORMS = {
    "blank lines": lambda: (["", *TEXTS, " \n"], encode),
    "array": lambda: (np.array(TEXTS), encode),
    "objects": lambda: (np.array(TEXTS, object), encode),
    "file": lambda: (open_file("r"), encode),
    "binary file": lambda: (open_file("rb"), encode),
    "batches": lambda: ([TEXTS[:3], np.array(TEXTS[3:])], encode),
    "labelled batches": lambda: ([[tuple(TEXTS), np.zeros(4)]], encode),
    "dict": lambda: (TEXTS, lambda text: {"input_ids": encode(text), "offsets": None}),
}


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_of_any_form(form):
    model = write_decoder(Path("model.onnx"), 1, 64, 200)
    expected = quant_opt.quantize(model, TEXTS, tokenizer=encode)
    samples, tokenizer = TEXT_FORMS[form]()
    result = quant_opt.quantize(model, samples, tokenizer=tokenizer)
    getattr(samples, "close", list)()
    assert result.check == expected.check
    assert result.to_onnx() == expected.to_onnx()
