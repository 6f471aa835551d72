"""Turns text into the arrays that a model of tokens takes."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from quant_opt._arrays import Array, Inputs, to_array
from quant_opt._core import Error


def is_text(item: Any) -> bool:
    """Whether `item` is a string, a batch of strings, or either with labels after it."""
    if isinstance(item, np.ndarray):
        return item.dtype.kind in "USOT" and item.size > 0 and is_text(item.flat[0])
    if isinstance(item, tuple | list):
        return bool(item) and is_text(item[0])
    return isinstance(item, str | bytes)


def list_texts(item: Any) -> Iterator[str]:
    """Leaves out blank lines, the ends of lines, and labels."""
    if not isinstance(item, str | bytes):
        for each in item.flat if isinstance(item, np.ndarray) else filter(is_text, item):
            yield from list_texts(each)
        return
    text = item.decode() if isinstance(item, bytes) else str(item)
    text = text.removeprefix("\ufeff").rstrip("\r\n")
    if text.strip():
        yield text


def tokenize(text: str, tokenizer: Any, inputs: Inputs) -> dict[str, Array]:
    """Takes one of `transformers`, `tokenizers` or ONNX Runtime GenAI, or a plain function."""
    if tokenizer is None:
        raise Error("a sample is a string; give 'tokenizer', or arrays of tokens")
    tokens = getattr(tokenizer, "encode", tokenizer)(text)
    if isinstance(tokens, Mapping):
        fields = dict(tokens)
        if "input_ids" not in fields:
            raise Error(f"the tokenizer returns {list(fields)}, but no 'input_ids'")
    else:
        fields = {"input_ids": getattr(tokens, "ids", tokens)}
        # A tokenizer that pads says where it has.
        if hasattr(tokens, "attention_mask"):
            fields["attention_mask"] = tokens.attention_mask
    ids = to_array(fields["input_ids"]).reshape(1, -1)
    fields = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)} | fields
    taken = (name for name, _, _ in inputs if name in fields)
    return {"input_ids": ids} | {name: to_array(fields[name]).reshape(1, -1) for name in taken}
