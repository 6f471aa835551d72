"""The installed runtimes, in which the check runs and times a whole model."""

import importlib
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from quant_opt._arrays import Array


class Session:
    """Takes all inputs and returns all outputs, in the order of the file."""

    def __init__(self, ports: list[Any], infer: Callable[[dict[Any, Array]], Any]) -> None:
        self._ports, self._infer = ports, infer

    def run(self, arrays: list[Array]) -> list[Array]:
        outputs = self._infer(self._bind(arrays))
        if not all(isinstance(output, np.ndarray) for output in outputs):
            raise TypeError("an output is no tensor")
        return [np.asarray(output, order="C") for output in outputs]

    def time(self, arrays: list[Array]) -> float:
        feeds = self._bind(arrays)
        start = time.perf_counter()
        self._infer(feeds)
        return time.perf_counter() - start

    def _bind(self, arrays: list[Array]) -> dict[Any, Array]:
        if len(arrays) != len(self._ports):
            raise ValueError(f"it takes {len(self._ports)} inputs, but a sample has {len(arrays)}")
        return dict(zip(self._ports, arrays, strict=True))


@dataclass(frozen=True)
class Runtime:
    title: str
    version: str
    # Takes the bytes or the path of a model, and whether to optimize its graph.
    open: Callable[[bytes | str, bool], Session]
    extension: str = ".onnx"


def import_onnx_runtime() -> Any:
    # Newer releases would otherwise tell their maker of each model they load.
    if "onnxruntime" not in sys.modules:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return importlib.import_module("onnxruntime")


def _import_openvino() -> Any:
    """Hides the optional telemetry package, through which OpenVINO would report the import."""
    modules: dict[str, ModuleType | None] = sys.modules  # type: ignore[assignment]
    if "openvino_telemetry" in modules:
        return importlib.import_module("openvino")
    modules["openvino_telemetry"] = None
    try:
        return importlib.import_module("openvino")
    finally:
        modules.pop("openvino_telemetry", None)


def _find_onnx_runtime() -> Runtime:
    onnxruntime = import_onnx_runtime()

    def open_model(model: bytes | str, is_optimized: bool) -> Session:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        if not is_optimized:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # The fallback would print a failure, and try the same provider again.
        session = onnxruntime.InferenceSession(
            model, options, ["CPUExecutionProvider"], enable_fallback=0
        )
        names = [port.name for port in session.get_inputs()]
        return Session(names, lambda feeds: session.run(None, feeds))

    return Runtime("ONNX Runtime", onnxruntime.__version__, open_model)


def _find_openvino() -> Runtime:
    openvino = _import_openvino()

    def open_model(model: bytes | str, is_optimized: bool) -> Session:
        # Without the hint, OpenVINO computes floats in 16 bits on some CPUs.
        settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
        if not is_optimized:
            settings["LP_TRANSFORMS_MODE"] = "NO"
        core = openvino.Core()
        compiled = core.compile_model(core.read_model(model), "CPU", settings)
        request, lock = compiled.create_infer_request(), threading.Lock()

        def infer(feeds: dict[Any, Array]) -> list[Array]:
            with lock:
                results = request.infer(feeds, share_inputs=True)
            return [results[port] for port in compiled.outputs]

        return Session(list(range(len(compiled.inputs))), infer)

    return Runtime("OpenVINO", openvino.__version__.split("-")[0], open_model)


def _open_litert(model: bytes | str, is_optimized: bool) -> Session:
    litert = importlib.import_module("ai_edge_litert.interpreter")
    kinds = litert.OpResolverType
    interpreter = litert.Interpreter(
        model_content=Path(model).read_bytes() if isinstance(model, str) else model,
        num_threads=1,
        experimental_op_resolver_type=(
            kinds.AUTO if is_optimized else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        ),
    )
    shapes = {
        port["index"]: tuple(port["shape_signature"]) for port in interpreter.get_input_details()
    }
    # The file has 1 for an open extent, which may be too small for its windows.
    if all(-1 not in shape for shape in shapes.values()):
        interpreter.allocate_tensors()
    outputs = [port["index"] for port in interpreter.get_output_details()]
    lock = threading.Lock()

    def infer(feeds: dict[Any, Array]) -> list[Array]:
        with lock:
            if any(array.shape != shapes[index] for index, array in feeds.items()):
                for index, array in feeds.items():
                    interpreter.resize_tensor_input(index, array.shape)
                    shapes[index] = array.shape
                interpreter.allocate_tensors()
            interpreter.reset_all_variables()
            for index, array in feeds.items():
                interpreter.set_tensor(index, array)
            interpreter.invoke()
            return [interpreter.get_tensor(index) for index in outputs]

    return Session(list(shapes), infer)


def _find_litert() -> Runtime:
    importlib.import_module("ai_edge_litert.interpreter")
    # This module is slow to import, and only LiteRT needs it.
    version = importlib.import_module("importlib.metadata").version("ai-edge-litert")
    return Runtime("LiteRT", version, _open_litert, ".tflite")


FINDERS = {"onnxruntime": _find_onnx_runtime, "openvino": _find_openvino, "litert": _find_litert}


def find(name: str) -> Runtime:
    """Imports the runtime `name`. The native side reports the message of any exception."""
    if name not in FINDERS:
        raise LookupError(f"quant_opt cannot run {name}")
    return FINDERS[name]()
