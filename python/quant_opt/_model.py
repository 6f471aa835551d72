"""Quantizes whole models."""

import json
import os
import threading
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from quant_opt import _core
from quant_opt._arrays import Array, name_batch
from quant_opt._calibration import Statistics
from quant_opt._config import Config, FilePath, to_option
from quant_opt._evaluation import Evaluate, Evaluation
from quant_opt._runtime import find_runtime
from quant_opt._samples import Feed, Samples
from quant_opt._task import Task

if TYPE_CHECKING:
    from onnx import ModelProto

T = TypeVar("T")
Limits = Mapping[str, int] | None


class QuantizationWarning(UserWarning):
    """The result may be worse than it should be."""


class _Model:
    """A native model, whose work can be interrupted, and is done by one caller at a time."""

    def __init__(
        self,
        source: "FilePath | ModelProto | bytes",
        config: Config | None,
        limits: Limits,
        tokenizer: Any,
        evaluate: Evaluate | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        limit_text = ",".join(f"{name}={value}" for name, value in (limits or {}).items())
        self._keys = {"config": to_option(config)}
        self._make_job = partial(_core.Job, limit_text, _core.FileLedger())
        self._evaluation = None if evaluate is None else Evaluation(evaluate, self._make_job)
        if isinstance(source, str | os.PathLike):
            load = partial(_core.Model.load, os.fspath(source))
        else:
            data = source if isinstance(source, bytes) else source.SerializeToString()
            load = partial(_core.Model.from_onnx, data)
        self.native = self._start(lambda: load(self._keys, find_runtime(), self._evaluation)).run()
        self.remarks: list[str] = []
        self._lock = threading.Lock()
        self._feed: Feed | None = None

    def _start(self, work: Callable[[], T]) -> Task[T]:
        return Task(work, self._make_job())

    def do(self, work: Callable[[], T], feed: Feed | None = None) -> T:
        with self._lock:
            task = self._start(work)
            served = [each for each in (feed or self._feed, self._evaluation) if each]
            for each in served:
                each.task = task
            try:
                result = task.run()
            finally:
                # The native model holds these, which must not hold it in turn.
                for each in served:
                    each.task = None
            messages = self.native.take_messages()
        for is_warning, text in messages:
            if is_warning:
                warnings.warn(text, QuantizationWarning, stacklevel=4)
            else:
                self.remarks.append(text)
        return result

    def calibrate(
        self,
        samples: Samples | None,
        statistics: Statistics | None = None,
        will_quantize: bool = False,
    ) -> None:
        keys = dict(self._keys)
        if isinstance(samples, str | os.PathLike):
            keys["data"], samples = os.fspath(samples), None
        self.do(lambda: self.native.configure(keys))
        if will_quantize:
            self.do(self.native.check_runtime_is_found)
        if samples is not None:
            self._feed = Feed(samples, self.tokenizer)
        given = statistics._native if statistics else None
        self.do(lambda: self.native.calibrate(self._feed, given))


class Result:
    """A quantized model."""

    def __init__(self, model: _Model) -> None:
        self._model = model

    @property
    def remarks(self) -> list[str]:
        """Among them, what stays in float and why."""
        return list(self._model.remarks)

    @property
    def check(self) -> dict[str, Any] | None:
        """How near each output is to float on a few samples. None if nothing was checked."""
        check: dict[str, Any] | None = json.loads(self._model.do(self._model.native.get_check))
        return check

    def save(self, path: FilePath) -> None:
        """Writes `.onnx`, `.tosa`, `.mlir` or `.mlirbc`, or a folder if the model came from one."""
        self._model.do(lambda: self._model.native.save(os.fspath(path)))

    def to_onnx(self) -> bytes:
        """For `onnx.load_from_string`, or an `InferenceSession`."""
        return self._model.do(self._model.native.to_onnx)

    def run(self, inputs: Any) -> dict[str, Array]:
        """Runs an array, a tuple, a dict or a list of those. Returns the outputs by name."""
        arrays = name_batch(inputs, self._model.native.get_inputs())
        return self._model.do(lambda: self._model.native.run(arrays))

    def report(
        self, path: FilePath | None = None, samples: Samples | None = None, max_samples: int = 32
    ) -> dict[str, Any]:
        """Measures the error of each layer, by default on the first calibration samples.

        Writes the page and its JSON if there is a `path`.
        """
        native = self._model.native
        if path is not None:
            self._model.do(lambda: _core.claim_report(os.fspath(path)))
        data = os.fspath(samples) if isinstance(samples, str | os.PathLike) else ""
        feed = None if samples is None or data else Feed(samples, self._model.tokenizer)
        text = self._model.do(lambda: native.build_report(feed, data, max_samples), feed)
        if path is not None:
            self._model.do(lambda: _core.write_report(text, os.fspath(path)))
        report: dict[str, Any] = json.loads(text)
        return report


def calibrate(
    model: "FilePath | ModelProto | bytes",
    samples: Samples,
    config: Config | None = None,
    *,
    limits: Limits = None,
    tokenizer: Any = None,
) -> Statistics:
    """Runs a share of the samples. Add the results up, and pass them to `quantize`."""
    loaded = _Model(model, config, limits, tokenizer)
    loaded.calibrate(samples)
    return Statistics._wrap(loaded.do(loaded.native.get_statistics))


def quantize(
    model: "FilePath | ModelProto | bytes",
    samples: Samples | None = None,
    config: Config | None = None,
    *,
    statistics: Statistics | None = None,
    evaluate: Evaluate | None = None,
    limits: Limits = None,
    tokenizer: Any = None,
) -> Result:
    """Calibrates on `samples`, or takes `statistics`, and quantizes.

    `samples` is an iterable of arrays, tuples or dicts, a CalibrationDataReader, stacked arrays
    or a path. With a `tokenizer`, the samples may be strings.
    `config` is a dict of configuration keys, or the path of a file of them.
    `evaluate` scores a `RunnableModel` on your own task, where more is better.
    `limits` changes those on input, as in `{"tensor_mb": 32768}`.
    """
    loaded = _Model(model, config, limits, tokenizer, evaluate)
    loaded.calibrate(samples, statistics, will_quantize=True)
    loaded.do(loaded.native.quantize)
    return Result(loaded)
