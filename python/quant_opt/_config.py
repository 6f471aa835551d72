"""Spells a configuration as the passes take it."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

FilePath = str | os.PathLike[str]
Config = Mapping[str, Any] | FilePath


def _simplify(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a configuration cannot hold {value!r}")


def to_option(config: Config | None) -> str:
    """Returns the value for the pass option `config`, which is a path or JSON."""
    if config is None or isinstance(config, Mapping):
        return json.dumps(dict(config or {}), default=_simplify, ensure_ascii=False, indent=1)
    return os.fspath(config)
