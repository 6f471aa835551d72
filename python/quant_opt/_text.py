"""Turns text into the arrays that a model of tokens takes."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from quant_opt._arrays import Array, Inputs, to_array
from quant_opt._core import Error
from quant_opt._extras import import_extra

# The scores of a decoder take much memory for each token.
LONGEST_WINDOW = 512
# The first exports of BERT have these names for their inputs.
OLD_NAMES = {"input_mask": "attention_mask", "segment_ids": "token_type_ids"}


def is_text(item: Any) -> bool:
    """Whether `item` is a string, a batch of strings, or either with labels after it."""
    if isinstance(item, np.ndarray):
        return item.dtype.kind in "USOT" and item.size > 0 and is_text(item.flat[0])
    if isinstance(item, tuple | list):
        return bool(item) and is_text(item[0])
    return isinstance(item, str | bytes)


def list_texts(item: Any) -> Iterator[str]:
    """Yields the strings of `item`, without blank lines, line ends and labels."""
    if not isinstance(item, str | bytes):
        for each in item.flat if isinstance(item, np.ndarray) else filter(is_text, item):
            yield from list_texts(each)
        return
    text = item.decode() if isinstance(item, bytes) else str(item)
    text = text.removeprefix("\ufeff").rstrip("\r\n")
    if text.strip():
        yield text


def _read_settings(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise Error(f"{path}: holds no JSON object ({error}); mend it") from error


class PublishedTokenizer:
    """The `tokenizer.json` of a model, set up for the lengths that the model takes."""

    def __init__(self, path: str, inputs: Inputs) -> None:
        loader = import_extra("text", "tokenizers").Tokenizer
        try:
            self._tokenizer = loader.from_str(Path(path).read_text("utf-8-sig"))
        except Exception as error:
            raise Error(f"{path}: holds no tokenizer ({error}); get the model's own") from error
        settings = _read_settings(Path(path).with_name("config.json"))
        settings |= _read_settings(Path(path).with_name("tokenizer_config.json"))
        keys = "model_max_length", "max_position_embeddings", "n_positions"
        limits = [settings[key] for key in keys if isinstance(settings.get(key), int)]
        # A file that truncates says that the model never sees the rest of a long text.
        truncation = self._tokenizer.truncation
        self._keeps_rest = not truncation
        self._length = min([*limits, truncation["max_length"] if truncation else LONGEST_WINDOW])

        shape = next((shape for name, shape, _ in inputs if name == "input_ids"), inputs[0][1])
        padding = self._tokenizer.padding or {"pad_id": settings.get("pad_token_id") or 0}
        self._tokenizer.no_padding()
        if shape and shape[-1] > 0:
            self._length = shape[-1]
            self._tokenizer.enable_padding(pad_id=padding["pad_id"], length=self._length)
        self._tokenizer.enable_truncation(self._length)

    def split(self, text: str) -> list[Callable[[], Any]]:
        """Returns a function for each window of `text`. Short texts are tokenized only on call."""
        most_added = 8
        if not self._keeps_rest or len(text.encode()) + most_added <= self._length:
            return [partial(self._tokenizer.encode, text)]
        first = self._tokenizer.encode(text)
        return [partial(lambda window: window, each) for each in (first, *first.overflowing)]


def list_tokenizers(
    item: Any, tokenizer: Any, inputs: Inputs
) -> list[Callable[[], dict[str, Array]]]:
    """Returns a function for each sample that the texts of `item` make.

    `tokenizer` is a published one, one of `transformers`, `tokenizers` or ONNX Runtime GenAI, or a
    plain function.
    """
    encoders: list[Callable[[], Any]] = []
    for text in list_texts(item):
        if isinstance(tokenizer, PublishedTokenizer):
            encoders += tokenizer.split(text)
        else:
            encoders.append(partial(getattr(tokenizer, "encode", tokenizer), text))
    return [partial(_tokenize, encode, inputs) for encode in encoders]


def _tokenize(encode: Callable[[], Any], inputs: Inputs) -> dict[str, Array]:
    tokens = encode()
    if isinstance(tokens, Mapping):
        fields = dict(tokens)
        if "input_ids" not in fields:
            raise Error(f"the tokenizer returns {list(fields)}, but no 'input_ids'")
    else:
        fields = {"input_ids": getattr(tokens, "ids", tokens)}
        # A tokenizer that pads marks the padding in its mask.
        if hasattr(tokens, "attention_mask"):
            fields["attention_mask"] = tokens.attention_mask
    ids = to_array(fields["input_ids"]).reshape(1, -1)
    fields = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)} | fields
    fields |= {old: fields[new] for old, new in OLD_NAMES.items()}
    taken = (name for name, _, _ in inputs if name in fields)
    return {"input_ids": ids} | {name: to_array(fields[name]).reshape(1, -1) for name in taken}
