"""Imports the packages that only text and sound need."""

import importlib
from typing import Any

from quant_opt._core import Error

PACKAGES = {"text": ["tokenizers"], "sound": ["soundfile", "soxr", "transformers"]}


def import_extra(extra: str, package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ModuleNotFoundError as error:
        raise Error(
            f"reading {extra} needs the package '{error.name}'; install quant-opt with its extra "
            f"[{extra}], or run 'pip install {' '.join(PACKAGES[extra])}'"
        ) from error
