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
from quant_opt._core import Error
from quant_opt._evaluation import Evaluate, Evaluation
from quant_opt._runtime import find_runtime
from quant_opt._samples import Feed, Samples, make_repeatable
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
        self._tokenizer, self._published_tokenizer = tokenizer, ""
        limit_text = ",".join(f"{name}={value}" for name, value in (limits or {}).items())
        self._keys = {"config": to_option(config)}
        self._make_job = partial(
            _core.Job, limit_text, _core.FileLedger(), _core.make_media_reader(tokenizer)
        )
        self._evaluation = None if evaluate is None else Evaluation(evaluate, self._make_job)
        if isinstance(source, str | os.PathLike):
            load = partial(_core.Model.load, os.fspath(source))
            file = os.path.abspath(_core.find_model_files(os.fspath(source))[0])
            self._published_tokenizer = _core.find_published_file(file, "tokenizer.json")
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
                # The native model holds these objects, so keeping the task would make a cycle.
                for each in served:
                    each.task = None
            messages = self.native.take_messages()
        for is_warning, text in messages:
            if is_warning:
                warnings.warn(text, QuantizationWarning, stacklevel=4)
            else:
                self.remarks.append(text)
        return result

    def make_feed(self, samples: Samples) -> Feed:
        return Feed(samples, self._tokenizer, self._published_tokenizer)

    def calibrate(
        self,
        samples: Samples | None,
        statistics: Statistics | None = None,
        will_quantize: bool = False,
        shared_folder: str = "",
    ) -> None:
        """`shared_folder` is the model's folder, if other models there get the same keys."""
        keys = dict(self._keys)
        if isinstance(samples, str | os.PathLike):
            keys["data"], samples = os.fspath(samples), None
        self.do(lambda: self.native.configure(keys))
        if shared_folder:
            self.do(lambda: _core.check_no_file_is_shared(shared_folder))
        if will_quantize:
            self.do(self.native.check_runtime_is_found)
        if samples is not None:
            self._feed = self.make_feed(samples)
        given = statistics._native if statistics else None
        self.do(lambda: self.native.calibrate(self._feed, given))


class Result:
    """A quantized model, or those of a folder."""

    def __init__(self, models: dict[str, _Model], folder: str = "") -> None:
        self._models, self._folder = models, folder

    @property
    def _model(self) -> _Model:
        first, *others = self._models
        if others:
            raise Error(f"the folder holds several models; ask one, such as parts['{first}']")
        return self._models[first]

    @property
    def parts(self) -> dict[str, "Result"]:
        """The result for each model, by the name of its file."""
        return {name: Result({name: model}) for name, model in self._models.items()}

    @property
    def remarks(self) -> list[str]:
        """The remarks of the passes, which include what stays in float and why."""
        return [
            f"{name}: {remark}" if self._folder else remark
            for name, model in self._models.items()
            for remark in model.remarks
        ]

    @property
    def check(self) -> dict[str, Any] | None:
        """How near each output is to float on a few samples. None if nothing was checked."""
        check: dict[str, Any] | None = json.loads(self._model.do(self._model.native.get_check))
        return check

    def save(self, path: FilePath) -> None:
        """Writes the format that the extension names, or a folder if the source was a folder."""
        if not self._folder:
            self._model.do(lambda: self._model.native.save(os.fspath(path)))
            return
        models = list(self._models.values())
        natives = [model.native for model in models]
        models[0].do(lambda: _core.save_all(natives, os.fspath(path), self._folder))

    def to_onnx(self) -> bytes:
        """Returns the model as ONNX, for `onnx.load_from_string` or an `InferenceSession`."""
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
        feed = None if samples is None or data else self._model.make_feed(samples)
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
    or a path. They may be strings, if you give a `tokenizer` or the model has one beside it.
    If `model` is a folder, each model in it is quantized.
    `config` is a dict of configuration keys, or the path of a file of them.
    `evaluate` scores a `RunnableModel` on your own task, where more is better.
    `limits` changes the limits on input, as in `{"tensor_mb": 32768}`.
    """
    files = _core.find_model_files(os.fspath(model)) if isinstance(model, str | os.PathLike) else []
    sources = {os.path.basename(files[0]) if files else "": model}
    folder = ""
    if len(files) > 1:
        assert isinstance(model, str | os.PathLike)
        if statistics or evaluate:
            raise Error(
                f"'statistics' and 'evaluate' are for one model, but '{model}' holds several; "
                "quantize each by its own name"
            )
        sources = {os.path.basename(file): file for file in files}
        folder, samples = os.path.abspath(model), make_repeatable(samples)
    models = {}
    for name, source in sources.items():
        loaded = models[name] = _Model(source, config, limits, tokenizer, evaluate)
        loaded.calibrate(samples, statistics, will_quantize=True, shared_folder=folder)
        loaded.do(loaded.native.quantize)
    return Result(models, folder)
