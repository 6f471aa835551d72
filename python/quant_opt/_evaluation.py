"""Lets the user's own function score the forms of a model."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from quant_opt import _core
from quant_opt._arrays import Array, name_batch, to_array
from quant_opt._task import Task

T = TypeVar("T")


class RunnableModel:
    """The float model or a quantized one, for as long as the call of `evaluate` lasts."""

    def __init__(self, native: _core.RunnableModel, make_job: Callable[[], _core.Job]) -> None:
        self._native: _core.RunnableModel | None = native
        self._make_job = make_job
        self._inputs = native.get_inputs()
        # This needs its own lock, since the work that waits for the score holds the model's.
        self._lock = threading.Lock()

    def run(self, inputs: Any) -> dict[str, Array]:
        """Runs an array, a tuple, a dict or a list of those. Returns the outputs by name."""
        arrays = name_batch(inputs, self._inputs)
        return self._do(lambda native: native.run(arrays))

    def __call__(self, inputs: Any) -> dict[str, Array]:
        return self.run(inputs)

    def to_onnx(self) -> bytes:
        """Returns the model as ONNX, for an `InferenceSession` of your own."""
        return self._do(lambda native: native.to_onnx())

    def _do(self, work: Callable[[_core.RunnableModel], T]) -> T:
        with self._lock:
            native = self._native
            if native is None:
                raise _core.Error(
                    "the model that 'evaluate' gets lasts only for that call; "
                    "keep its to_onnx() instead"
                )
            return Task(lambda: work(native), self._make_job()).run()

    def _close(self) -> None:
        with self._lock:
            self._native = None


Evaluate = Callable[[RunnableModel], Any]


def _to_score(value: Any) -> float:
    """Takes a number of Python, NumPy or PyTorch."""
    if isinstance(value, int | float | np.generic | np.ndarray) or hasattr(value, "detach"):
        array = to_array(value)
        if array.size == 1 and array.dtype.kind in "iuf":
            return float(array.item())
    shape = f" of shape {tuple(value.shape)}" if getattr(value, "shape", ()) else ""
    found = "None" if value is None else f"a value of type {type(value).__name__}{shape}"
    raise _core.Error(f"'evaluate' returned {found}; return one number, where more is better")


class Evaluation:
    """The native side calls `score` while `task` runs."""

    def __init__(self, evaluate: Evaluate, make_job: Callable[[], _core.Job]) -> None:
        if not callable(evaluate):
            raise TypeError(f"'evaluate' must be a function of a model, not {evaluate!r}")
        self._evaluate, self._make_job = evaluate, make_job
        self.task: Task[Any] | None = None

    def score(self, native: _core.RunnableModel) -> float:
        def request() -> float:
            model = RunnableModel(native, self._make_job)
            try:
                return _to_score(self._evaluate(model))
            finally:
                model._close()

        assert self.task
        return self.task.ask(request)
