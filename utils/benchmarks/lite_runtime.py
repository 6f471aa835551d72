"""Runs .tflite files in LiteRT and in TFLite Micro."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from benchmarks.peer import Array

# A runner takes all inputs and returns all outputs, in the order of the file.
Runner = Callable[[Sequence[Array]], list[Array]]


def open_interpreter(model: Path, *, delegates: bool = True) -> Any:
    kind = OpResolverType.AUTO if delegates else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(model), num_threads=1, experimental_op_resolver_type=kind)
    interpreter.allocate_tensors()
    return interpreter


def open_litert(model: Path, *, delegates: bool = True) -> Runner:
    interpreter = open_interpreter(model, delegates=delegates)
    inputs = [port["index"] for port in interpreter.get_input_details()]
    outputs = [port["index"] for port in interpreter.get_output_details()]

    def run(arrays: Sequence[Array]) -> list[Array]:
        interpreter.reset_all_variables()
        for index, array in zip(inputs, arrays, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def list_undelegated(model: Path) -> list[str]:
    """Returns the ops that XNNPACK leaves to the built-in kernels."""
    interpreter = open_interpreter(model)
    ops = interpreter._get_ops_details()
    writers = {index: op for op in ops for index in op["outputs"]}
    pending = [port["index"] for port in interpreter.get_output_details()]
    found = {}
    while pending:
        if (op := writers.pop(pending.pop(), None)) is not None:
            found[op["index"]] = op["op_name"]
            pending += list(op["inputs"])
    return [name for _, name in sorted(found.items()) if name != "DELEGATE"]


def open_micro(model: Path, arena: int = 1 << 26) -> Runner:
    from tflite_micro import runtime

    interpreter = runtime.Interpreter.from_file(str(model), arena_size=arena)
    count = len(Interpreter(str(model)).get_output_details())

    def run(arrays: Sequence[Array]) -> list[Array]:
        interpreter.reset()
        for index, array in enumerate(arrays):
            interpreter.set_input(np.ascontiguousarray(array), index)
        interpreter.invoke()
        return [interpreter.get_output(index).copy() for index in range(count)]

    return run
