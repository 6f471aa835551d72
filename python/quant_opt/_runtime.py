"""Runs the ops that the native interpreter lacks through ONNX Runtime."""

import contextlib
import hashlib
import importlib.util
import threading
from typing import Any

import numpy as np

from quant_opt._arrays import Array
from quant_opt._installed import import_onnx_runtime

# An empty array of the element type, and the extents, with None for a dynamic one.
OutputType = tuple[Array, list[int | None]]

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = {"float": "float32", "double": "float64"} | {n: n for n in ("float16", "bool", *INTEGERS)}


def _make_empty(port: Any) -> Array | None:
    """Returns an empty array of the port's type, or None if NumPy has no such type."""
    name = port.type.removeprefix("tensor(").removesuffix(")")
    return np.empty(0, DTYPES[name]) if name in DTYPES else None


def _get_extents(port: Any) -> list[int | None]:
    return [extent if isinstance(extent, int) else None for extent in port.shape]


class Session:
    """Runs an ONNX model of one node."""

    def __init__(self, model: bytes) -> None:
        onnxruntime = import_onnx_runtime()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Our threads each run a sample of their own.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.outputs = [self._describe(port) for port in self._session.get_outputs()]

    def run(self, arrays: list[Array]) -> list[Array]:
        names = [port.name for port in self._session.get_inputs()]
        outputs = self._session.run(None, dict(zip(names, arrays, strict=True)))
        return [np.asarray(output, order="C") for output in outputs]

    def _describe(self, port: Any) -> OutputType | None:
        empty = _make_empty(port)
        if empty is None:
            return None
        if port.shape:
            return empty, _get_extents(port)
        # A scalar and an unknown rank look alike, so a run on ones must tell them apart.
        with contextlib.suppress(Exception):
            feeds = {
                each.name: np.ones_like(
                    _make_empty(each), shape=[n or 1 for n in _get_extents(each)]
                )
                for each in self._session.get_inputs()
            }
            return empty, [None] * self._session.run([port.name], feeds)[0].ndim
        return None


class Runtime:
    def __init__(self) -> None:
        self._sessions: dict[bytes, Session | None] = {}
        self._lock = threading.Lock()

    def open(self, model: bytes) -> Session | None:
        """Returns the cached session of `model`, or None if ONNX Runtime cannot run it either."""
        key = hashlib.sha256(model).digest()
        with self._lock:
            if key not in self._sessions:
                self._sessions[key] = None
                # ONNX Runtime's errors have no common base class.
                with contextlib.suppress(Exception):
                    self._sessions[key] = Session(model)
            return self._sessions[key]


def find_runtime() -> Runtime | None:
    return Runtime() if importlib.util.find_spec("onnxruntime") else None
