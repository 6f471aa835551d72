"""Schemes and statistics, for callers with a runtime or a cluster of their own."""

import json
import os
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import numpy.typing as npt

from quant_opt import _core
from quant_opt._arrays import Array, to_array
from quant_opt._config import Config, FilePath, to_option


class QParams(NamedTuple):
    scale: float
    zero_point: int


class QuantizedArray(NamedTuple):
    """real = (stored - zero point) * scale, for each group."""

    stored: Array
    scales: Array
    zero_points: Array


@dataclass(frozen=True)
class QuantScheme:
    level: Literal["tensor", "channel", "block"] = "tensor"
    mode: Literal["symmetric", "affine"] = "symmetric"
    # Such as "uint8", "int4" or "int8_narrow".
    q_type: str = "int8"
    block_size: int = 32
    acc_precision: Literal["full", "half"] = "full"
    propagation: Literal["propagate", "inhibit"] = "propagate"

    def __post_init__(self) -> None:
        _core.check_scheme(self.to_json())

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def compute_qparams(self, low: float, high: float) -> QParams:
        return QParams(*_core.compute_qparams(self.to_json(), low, high))

    def quantize(
        self, array: npt.ArrayLike, axis: int = 0, config: Config | None = None
    ) -> QuantizedArray:
        """Channels or blocks run along `axis`. `config` may choose other ranges than min-max."""
        values = to_array(array)
        axis += values.ndim if axis < 0 else 0
        option = to_option(config or {"mode": "Max"})
        return QuantizedArray(*_core.quantize_array(self.to_json(), values, axis, option))


class Statistics:
    """All that calibration keeps, by tensor name. It pickles, and merges exactly in any order.

    A pickle or a saved file holds no sample, unless `statistics.keep_samples` was set.
    """

    def __init__(self) -> None:
        self._native = _core.Statistics()

    @classmethod
    def _wrap(cls, native: _core.Statistics) -> "Statistics":
        statistics = cls()
        statistics._native = native
        return statistics

    @classmethod
    def load(cls, path: FilePath) -> "Statistics":
        """Reads a file that `save` or the key `statistics.save_path` has written."""
        return cls._wrap(_core.Statistics.load(os.fspath(path)))

    def save(self, path: FilePath) -> None:
        self._native.save(os.fspath(path))

    @property
    def names(self) -> list[str]:
        return self._native.names()

    def get_range(self, name: str) -> tuple[float, float] | None:
        """Returns the least and the greatest value, or None if the tensor has no finite one."""
        return self._native.get_range(name)

    def finalize(
        self, scheme: QuantScheme | None = None, config: Config | None = None
    ) -> dict[str, QParams]:
        """Returns each tensor's parameters. `config` may choose other ranges than min-max."""
        text = (scheme or QuantScheme()).to_json()
        params = self._native.finalize(text, to_option(config or {"mode": "Max"}))
        return {name: QParams(*pair) for name, pair in params.items()}

    def merge(self, other: "Statistics") -> None:
        self._native = self._native.merged(other._native)

    def __add__(self, other: "Statistics") -> "Statistics":
        return self._wrap(self._native.merged(other._native))

    def __radd__(self, other: Literal[0]) -> "Statistics":
        """Lets `sum` start from 0."""
        return self if other == 0 else NotImplemented

    def __getstate__(self) -> bytes:
        return self._native.serialize()

    def __setstate__(self, state: Any) -> None:
        self._native = _core.Statistics.deserialize(state)


class DynamicRangeCalibrator(Statistics):
    """Statistics of the arrays that you show it."""

    def collect(self, name: str, array: npt.ArrayLike) -> None:
        self._native.collect(name, to_array(array))

    def reset(self) -> None:
        self._native = _core.Statistics()
