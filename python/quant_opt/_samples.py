"""Turns what people have into a stream of named arrays."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np
import numpy.typing as npt

from quant_opt._core import Error
from quant_opt._task import Task

Array = npt.NDArray[Any]
# The name and the shape of each input. Dynamic extents are negative.
Inputs = list[tuple[str, list[int]]]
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
    names = [name for name, _ in inputs]
    if isinstance(sample, Mapping):
        # Unless all are there, the message should list what was given.
        keys = names if set(names) <= set(sample) else list(sample)
        return {str(key): to_array(sample[key]) for key in keys}
    if not isinstance(sample, tuple | list) or not sample:
        sample = [sample]
    if isinstance(sample[0], Mapping):
        return name_arrays(sample[0], inputs)
    if len(sample) < len(names):
        raise Error(f"a sample needs an array for each of {names}; give a dict or a tuple")
    return {name: to_array(value) for name, value in zip(names, sample, strict=False)}


def split_batch(arrays: dict[str, Array], inputs: Inputs) -> Iterator[dict[str, Array]]:
    """Cuts a batch into those that a model with a fixed batch size takes."""
    shapes = dict(inputs)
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
    counts = {len(array) if array.ndim else 0 for array in arrays.values()}
    if len(counts) != 1:
        raise Error("the arrays differ in their first axis, which counts the samples")
    name, shape = inputs[0]
    is_batch = name in arrays and 0 < arrays[name].ndim == len(shape)
    step = max(shape[0], 1) if is_batch else 1
    for start in range(0, counts.pop(), step):
        rows = slice(start, start + step) if is_batch else start
        yield {name: to_array(array[rows]) for name, array in arrays.items()}


class Feed:
    """The native side calls `next` and `rewind`, on any thread, while `task` runs."""

    def __init__(self, samples: Any, inputs: Inputs) -> None:
        self._samples, self._inputs = samples, inputs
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
            yield from _cut_rows(samples, self._inputs)
            return
        for sample in _drain(samples) if isinstance(samples, Reader) else samples:
            yield from split_batch(name_arrays(sample, self._inputs), self._inputs)


def _drain(reader: Reader) -> Iterator[Any]:
    while (sample := reader.get_next()) is not None:
        yield sample
