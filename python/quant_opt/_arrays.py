"""Matches the arrays of one sample to the inputs of a model."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import numpy.typing as npt

from quant_opt._core import Error

Array = npt.NDArray[Any]
# The name and the shape of each input, and whether samples may lack it. Dynamic extents are
# negative.
Inputs = list[tuple[str, list[int], bool]]


def to_array(value: Any) -> Array:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        # NumPy has no bfloat16.
        if str(value.dtype) == "torch.bfloat16":
            value = value.float()
    array = np.asarray(value)
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def _fits(array: Array, shape: list[int]) -> bool:
    """Whether `array` has `shape`, apart from a batch axis that it may lack or differ in."""
    if not shape or array.ndim not in (len(shape), len(shape) - 1):
        return array.ndim == len(shape)
    extents = zip(array.shape[::-1], shape[:0:-1], strict=False)
    return all(wanted < 0 or given == wanted for given, wanted in extents)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number)


def _list_needed(inputs: Inputs) -> Inputs:
    return [each for each in inputs if not each[2]] or inputs[:1]


def holds_several(item: Any, inputs: Inputs, least: int) -> bool:
    """Whether `item` is a list of samples, and not one sample with its labels.

    Arrays with a batch axis count as samples only if there are `least` of them, since two may be
    an input and its label.
    """
    if not isinstance(item, tuple | list) or len(item) < 2 or not inputs:
        return False
    first = item[0]
    if isinstance(first, Mapping):
        return all(isinstance(each, Mapping) and each.keys() == first.keys() for each in item)
    if isinstance(first, tuple | list) and first and not np.isscalar(first[0]):
        is_sample = not isinstance(first[0], tuple | list)
        if is_sample and _fits(to_array(first[0]), inputs[0][1]):
            return all(type(each) is type(first) and len(each) == len(first) for each in item)
    needed = _list_needed(inputs)
    if len(needed) != 1 or any(_is_number(each) or isinstance(each, Mapping) for each in item):
        return False
    # A tuple that could fill the inputs, such as tokens and their mask, is one sample.
    if len(item) <= len(inputs) and (isinstance(item, tuple) or len(item) <= 3):
        return False
    shape = needed[0][1]
    try:
        arrays = [to_array(each) for each in item]
    except ValueError:
        return False
    kinds = {(array.ndim, array.dtype.kind) for array in arrays}
    if len(kinds) != 1 or not all(_fits(array, shape) for array in arrays):
        return False
    return len(item) >= least or (isinstance(item, list) and arrays[0].ndim < len(shape))


def _name_short_tuple(values: Sequence[Any], inputs: Inputs) -> dict[str, Array]:
    """Matches a tuple that is shorter than `inputs`, some of which are optional."""
    needed = _list_needed(inputs)
    named = {name: to_array(value) for (name, _, _), value in zip(needed, values, strict=False)}
    optional = [each for each in inputs if each[0] not in named]
    for name, array in list(named.items())[1:]:
        for other, shape, _ in optional:
            if array.dtype.kind in "biu" and array.ndim > 0 and _could_fill(array, other, shape):
                raise Error(
                    f"a tuple of {len(values)} arrays could feed '{name}' or '{other}'; "
                    "give a dict by input name"
                )
    if inputs[: len(needed)] != needed:
        return named
    # Further entries feed the next inputs, unless they can only be labels.
    for (name, shape, _), value in zip(optional, values[len(needed) :], strict=False):
        if isinstance(value, Mapping) or not _could_fill(to_array(value), name, shape):
            break
        named[name] = to_array(value)
    return named


def _could_fill(array: Array, name: str, shape: list[int]) -> bool:
    is_mask = bool(np.isin(array, (0, 1)).all()) if "mask" in name else array.dtype.kind == "f"
    return array.ndim > 0 and _fits(array, shape) and is_mask


def name_arrays(sample: Any, inputs: Inputs) -> dict[str, Array]:
    """Returns the arrays by input name, without extras such as the labels from a DataLoader."""
    names = [name for name, _, _ in inputs]
    needed = [name for name, _, is_optional in inputs if not is_optional]
    if isinstance(sample, Mapping):
        # If an input is missing, all keys are passed on, so that the error lists them.
        keys = [name for name in names if name in sample]
        if not keys or not set(needed) <= set(keys):
            keys = list(sample)
        absent = [name for name in names if name not in sample]
        for key in sample.keys() - keys:
            for meant in get_close_matches(str(key), absent, n=1, cutoff=0.8):
                raise Error(f"no input takes the array '{key}'; did you mean '{meant}'?")
        return {str(key): to_array(sample[key]) for key in keys}
    if not isinstance(sample, tuple | list) or not sample or _is_one_array(sample, inputs):
        sample = [sample]
    if isinstance(sample[0], Mapping):
        return name_arrays(sample[0], inputs)
    if len(sample) < len(needed):
        raise Error(f"a sample needs an array for each of {needed}; give a dict or a tuple")
    if len(sample) < len(names):
        return _name_short_tuple(sample, inputs)
    return {name: to_array(value) for name, value in zip(names, sample, strict=False)}


def _is_one_array(values: Sequence[Any], inputs: Inputs) -> bool:
    """Whether the entries are the numbers of the only input, as a list of tokens is."""
    needed = _list_needed(inputs)
    return len(needed) == 1 and bool(needed[0][1]) and all(map(_is_number, values))


def name_batch(given: Any, inputs: Inputs) -> dict[str, Array]:
    """Joins a list of samples into one batch."""
    if not holds_several(given, inputs, least=2):
        return name_arrays(given, inputs)
    samples = [name_arrays(sample, inputs) for sample in given]
    ranks = {name: len(shape) for name, shape, _ in inputs}
    batch = {}
    for name, first in samples[0].items():
        join = np.concatenate if 0 < first.ndim == ranks.get(name) else np.stack
        try:
            batch[name] = join([sample[name] for sample in samples])
        except ValueError as error:
            raise Error(f"the samples differ in the shape of '{name}'; run each alone") from error
    return batch
