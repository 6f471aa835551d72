"""Builds and inspects .tflite files with LiteRT's own schema, and runs them in LiteRT."""

from collections import Counter
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from benchmarks.lite_runtime import open_litert, open_micro
from harness import interpret, opt
from oracles import assert_close

TYPES = {
    "float32": 0, "float16": 1, "int32": 2, "uint8": 3, "int64": 4, "bool": 6, "int16": 7,
    "complex64": 8, "int8": 9,
}  # fmt: skip
SAME, VALID = 0, 1
FLAG = ("bool",)
OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


def load(path):
    return schema.ModelT.InitFromPackedBuf(Path(path).read_bytes(), 0)


def save(model, path="model.tflite"):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    Path(path).write_bytes(builder.Output())
    return Path(path)


def name_op(model, op):
    code = model.operatorCodes[op.opcodeIndex]
    builtin = OP_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]
    return code.customCode.decode() if code.customCode else builtin


def count_ops(path):
    model = load(path)
    return Counter(name_op(model, op) for graph in model.subgraphs for op in graph.operators)


def list_layer_types(path):
    """Returns the types of each layer's input and weights, as pairs of NumPy's names."""
    model = load(path)
    names = {code: name for name, code in TYPES.items()} | {17: "int4"}
    tensors = model.subgraphs[0].tensors
    return [
        tuple(names[tensors[index].type] for index in op.inputs[:2])
        for op in model.subgraphs[0].operators
        if name_op(model, op) in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    ]


def run_lite(path, feeds, names, **options):
    return dict(zip(names, open_litert(path, **options)(list(feeds.values())), strict=True))


def run_micro(path, feeds, names):
    return dict(zip(names, open_micro(path)(list(feeds.values())), strict=True))


def run_resized(path, image):
    interpreter = Interpreter(str(path))
    port = interpreter.get_input_details()[0]["index"]
    interpreter.resize_tensor_input(port, image.shape, strict=True)
    interpreter.allocate_tensors()
    interpreter.set_tensor(port, image)
    interpreter.invoke()
    return {"y": interpreter.get_tensor(interpreter.get_output_details()[0]["index"])}


def assert_reads(g, model, tolerance=1e-4):
    """The interpreter, and the file that we write, compute what LiteRT does."""
    expected = run_lite(model, g.feeds, g.output_names, delegates=False)
    assert_close(interpret(model, g.feeds), expected, tolerance)
    opt(model, "-o", "copy.tflite")
    assert_close(run_lite("copy.tflite", g.feeds, expected), expected, tolerance)
    return expected


def conv(g, x, inputs=6, outputs=6, size=3, **options):
    weights = g.normal(outputs, size, size, inputs) / (size * inputs**0.5)
    options = {"strideW": 1, "strideH": 1} | options
    return g.op("CONV_2D", x, weights, g.normal(outputs), options="Conv2D", **options)


class LiteGraph:
    """`g.op("ADD", x, y)` adds an op, and arrays among its inputs become constants.

    The built-in kernels work out the shape of each result, so that a test need not.
    """

    def __init__(self, model=None):
        self.model = model or schema.ModelT(3, [], [], None, [schema.BufferT()], None, [], [])
        self.graph = schema.SubGraphT([], [], [], [])
        self.index = len(self.model.subgraphs)
        self.model.subgraphs.append(self.graph)
        self.random = np.random.default_rng(self.index)
        self.feeds = {}

    def normal(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def tensor(self, shape, dtype="float32", **fields):
        name = f"t{len(self.graph.tensors)}"
        self.graph.tensors.append(schema.TensorT(list(shape), TYPES[dtype], name=name, **fields))
        return np.intp(len(self.graph.tensors) - 1)

    def buffer(self, data):
        self.model.buffers.append(schema.BufferT(np.frombuffer(data, np.uint8)))
        return len(self.model.buffers) - 1

    def input(self, *shape, value=None, **fields):
        value = self.normal(*shape) if value is None else value
        index = self.tensor(value.shape, value.dtype.name, **fields)
        self.feeds[f"t{index}"] = value
        self.graph.inputs.append(index)
        return index

    def constant(self, value, **fields):
        if isinstance(value, np.intp) or value is None:
            return -1 if value is None else value
        array = np.asarray(value)
        if not isinstance(value, np.ndarray):
            array = array.astype(np.int32 if array.dtype.kind == "i" else np.float32)
        buffer = self.buffer(array.tobytes())
        return self.tensor(array.shape, array.dtype.name, buffer=buffer, **fields)

    def op(self, name, *inputs, options=None, results=("float32",), custom=None, **fields):
        """Each of `results` is a type, or a tensor that exists."""
        code = getattr(schema.BuiltinOperator, "CUSTOM" if custom else name)
        versions = {"BROADCAST_TO": 2}
        self.model.operatorCodes.append(
            schema.OperatorCodeT(min(code, 127), custom and name, versions.get(name, 1), code)
        )
        op = schema.OperatorT(len(self.model.operatorCodes) - 1, list(map(self.constant, inputs)))
        op.outputs = [self.tensor([], each) if isinstance(each, str) else each for each in results]
        op.customOptions = custom and list(custom)
        if options:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            op.builtinOptions = getattr(schema, f"{options}OptionsT")(**fields)
        self.graph.operators.append(op)
        return op.outputs[0] if len(results) == 1 else op.outputs

    def finish(self, *outputs):
        self.graph.outputs = list(outputs)
        return self.index

    def save(self, *outputs):
        results = [index for op in self.graph.operators for index in op.outputs]
        self.finish(*results)
        arrays = open_litert(save(self.model), delegates=False)(list(self.feeds.values()))
        for index, array in zip(results, arrays, strict=True):
            self.graph.tensors[index].shape = list(array.shape)
        self.finish(*outputs)
        return save(self.model)

    @property
    def output_names(self):
        return [f"t{index}" for index in self.graph.outputs]
