"""Turns what people have into a stream of named arrays."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np

from quant_opt._arrays import Array, Inputs, holds_several, name_arrays, to_array
from quant_opt._core import Error
from quant_opt._task import Task
from quant_opt._text import PublishedTokenizer, is_text, list_tokenizers

T = TypeVar("T")


@runtime_checkable
class Reader(Protocol):
    """A source of samples in the style of ONNX Runtime's CalibrationDataReader."""

    def get_next(self) -> Any: ...


Samples = Iterable[Any] | Reader | str | os.PathLike[str]


def split_batch(arrays: dict[str, Array], inputs: Inputs) -> Iterator[dict[str, Array]]:
    """Cuts a batch into smaller batches of the model's fixed batch size."""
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
    """Cuts stacked arrays into samples along their first axis, as a .npz file is cut."""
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


class Feed:
    """The native side sets `inputs`, and calls `next` and `rewind` while `task` runs."""

    def __init__(self, samples: Any, tokenizer: Any, published: str) -> None:
        """`published` is the path of the model's own tokenizer, and is empty if it has none."""
        self._samples, self._tokenizer, self._published = samples, tokenizer, published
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
        is_stacked = isinstance(samples, Mapping | np.ndarray) or hasattr(samples, "cpu")
        if is_stacked and not is_text(samples):
            yield from _cut_rows(samples, self.inputs)
            return
        for item in _drain(samples) if isinstance(samples, Reader) else samples:
            for sample in self._unpack(item):
                yield from split_batch(name_arrays(sample, self.inputs), self.inputs)

    def _unpack(self, item: Any) -> Iterable[Any]:
        """An item of the user's iterable may hold any number of samples."""
        # Without a tokenizer, only a plain string is known to be meant as text.
        has_tokenizer = self._tokenizer is not None or self._published
        if is_text(item) and (has_tokenizer or isinstance(item, str)):
            if not has_tokenizer:
                raise Error("a sample is a string; give 'tokenizer', or arrays of tokens")
            if self._tokenizer is None:
                self._tokenizer = PublishedTokenizer(self._published, self.inputs)
            return (make() for make in list_tokenizers(item, self._tokenizer, self.inputs))
        return item if holds_several(item, self.inputs, least=3) else [item]


def _drain(reader: Reader) -> Iterator[Any]:
    while (sample := reader.get_next()) is not None:
        yield sample


def make_repeatable(samples: Samples | None) -> Samples | None:
    """Reads what can be read only once into a list, for the several models of a folder."""
    if isinstance(samples, Reader):
        return list(_drain(samples))
    return list(samples) if isinstance(samples, Iterator) else samples
