"""Turns what people have into a stream of named arrays."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np
import numpy.typing as npt

from quant_opt._core import Error
from quant_opt._task import Task

Array = npt.NDArray[Any]
# The name and the shape of each input, and whether samples may lack it. Dynamic extents are
# negative.
Inputs = list[tuple[str, list[int], bool]]
T = TypeVar("T")


@runtime_checkable
class Reader(Protocol):
    """Such as ONNX Runtime's CalibrationDataReader."""

    def get_next(self) -> Any: ...


Samples = Iterable[Any] | Reader | str | os.PathLike[str]


def to_array(value: Any) -> Array:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        # NumPy has no such type.
        if str(value.dtype) == "torch.bfloat16":
            value = value.float()
    array = np.asarray(value)
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def name_arrays(sample: Any, inputs: Inputs) -> dict[str, Array]:
    """What the model does not take, such as the labels from a DataLoader, is left out."""
    names = [name for name, _, _ in inputs]
    needed = [name for name, _, is_optional in inputs if not is_optional]
    if isinstance(sample, Mapping):
        # Unless all are there, the message should list what was given.
        keys = [name for name in names if name in sample]
        if not keys or not set(needed) <= set(keys):
            keys = list(sample)
        return {str(key): to_array(sample[key]) for key in keys}
    if not isinstance(sample, tuple | list) or not sample:
        sample = [sample]
    if isinstance(sample[0], Mapping):
        return name_arrays(sample[0], inputs)
    if len(sample) < len(needed):
        raise Error(f"a sample needs an array for each of {needed}; give a dict or a tuple")
    if len(sample) < len(names):
        names = needed or names[:1]
    return {name: to_array(value) for name, value in zip(names, sample, strict=False)}


def split_batch(arrays: dict[str, Array], inputs: Inputs) -> Iterator[dict[str, Array]]:
    """Cuts a batch into those that a model with a fixed batch size takes."""
    shapes = {name: shape for name, shape, _ in inputs}
    sizes = {
        (len(array), shapes[name][0]) if 0 < array.ndim == len(shapes.get(name, [])) else (0, 0)
        for name, array in arrays.items()
    }
    given, taken = sizes.pop() if len(sizes) == 1 else (0, 0)
    if not 0 < taken < given or given % taken:
        yield arrays
        return
    for start in range(0, given, taken):
        yield {name: array[start : start + taken] for name, array in arrays.items()}


def _cut_rows(stacked: Mapping[str, Any] | Array, inputs: Inputs) -> Iterator[dict[str, Array]]:
    """The first axis counts samples, as in a file."""
    arrays = name_arrays(stacked, inputs)
    # A scalar, such as a sample rate, holds for all samples.
    scalars = {name: arrays.pop(name) for name in list(arrays) if arrays[name].ndim == 0}
    counts = {len(array) for array in arrays.values()}
    if len(counts) != 1:
        raise Error("the arrays differ in their first axis, which counts the samples")
    name, shape, _ = next((each for each in inputs if each[0] in arrays), inputs[0])
    is_batch = name in arrays and 0 < arrays[name].ndim == len(shape)
    step = max(shape[0], 1) if is_batch else 1
    for start in range(0, counts.pop(), step):
        rows = slice(start, start + step) if is_batch else start
        yield scalars | {name: to_array(array[rows]) for name, array in arrays.items()}


def tokenize(text: str, tokenizer: Any, inputs: Inputs) -> dict[str, Array]:
    """Takes one of `transformers`, `tokenizers` or ONNX Runtime GenAI, or a plain function."""
    if tokenizer is None:
        raise Error("a sample is a string; give 'tokenizer', or arrays of tokens")
    tokens = getattr(tokenizer, "encode", tokenizer)(text)
    ids = to_array(getattr(tokens, "ids", tokens)).reshape(1, -1)
    # A tokenizer that pads says where it has.
    mask = to_array(getattr(tokens, "attention_mask", np.ones_like(ids))).reshape(1, -1)
    known = {"attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    return {"input_ids": ids} | {name: known[name] for name, _, _ in inputs if name in known}


class Feed:
    """The native side sets `inputs`, and calls `next` and `rewind` while `task` runs."""

    def __init__(self, samples: Any, tokenizer: Any = None) -> None:
        self._samples, self._tokenizer = samples, tokenizer
        self.inputs: Inputs = []
        self._stream = self._read()
        self.task: Task[Any] | None = None
        if isinstance(samples, Reader):
            self.can_rewind = hasattr(samples, "rewind")
        else:
            self.can_rewind = not isinstance(samples, Iterator) and hasattr(samples, "__len__")

    def next(self) -> dict[str, Array] | None:
        return self._on_callers_thread(lambda: next(self._stream, None))

    def rewind(self) -> None:
        if isinstance(self._samples, Reader):
            self._on_callers_thread(getattr(self._samples, "rewind"))  # noqa: B009
        self._stream = self._read()

    def _on_callers_thread(self, request: Callable[[], T]) -> T:
        assert self.task
        return self.task.ask(request)

    def _read(self) -> Iterator[dict[str, Array]]:
        samples = self._samples
        if isinstance(samples, Mapping | np.ndarray) or hasattr(samples, "detach"):
            yield from _cut_rows(samples, self.inputs)
            return
        for sample in _drain(samples) if isinstance(samples, Reader) else samples:
            arrays = (
                tokenize(sample, self._tokenizer, self.inputs)
                if isinstance(sample, str)
                else sample
            )
            yield from split_batch(name_arrays(arrays, self.inputs), self.inputs)


def _drain(reader: Reader) -> Iterator[Any]:
    while (sample := reader.get_next()) is not None:
        yield sample
