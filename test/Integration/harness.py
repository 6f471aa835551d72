"""Runs the tools, and builds small ONNX models. Each test has its own working directory."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from benchmarks.files import BUILD

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs/examples/fashion-mnist"
IS_SANITIZED = "-fsanitize" in (BUILD / "CMakeCache.txt").read_text()
loads_openvino = pytest.mark.skipif(IS_SANITIZED, reason="ASan refuses OpenVINO's RTLD_DEEPBIND")


def execute(*command, status=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == status, result.stdout[-2000:] + result.stderr
    return result


def run(tool, *arguments, status=0, within=()):
    """`within` holds options of `prlimit`."""
    limits = ["prlimit", *within] if within else []
    return execute(*limits, BUILD / "bin" / tool, *map(str, arguments), status=status)


def opt(*arguments):
    return run("quant-opt", *arguments).stdout


def get_environment():
    return {**os.environ, "PYTHONPATH": str(BUILD / "python")}


def command(tool, *arguments, status=0, without="nothing"):
    """Runs a command as the wheel does, with the module `without` hidden. Returns its stderr."""
    start = f"import sys; sys.modules['{without}'] = None; from quant_opt import _tools"
    program = f"{start}; sys.exit(_tools.{tool.replace('-', '_')}())"
    return execute(
        sys.executable, "-c", program, *map(str, arguments), status=status, env=get_environment()
    ).stderr


def refusal(tool, *arguments, within=()):
    """Returns the message of a command that must be refused."""
    message = run(tool, *arguments, status=1, within=within).stderr
    assert "error:" in message
    return message


def read_sqnr(printed, output=""):
    """Returns the first SQNR that a tool has printed, or the first one of `output`."""
    return float(re.search(rf"{output}: SQNR ([\d.]+)", printed)[1])


def read_speed(said):
    return float(re.search(r"the expected speed is (\S+) times", said)[1])


def read_tree(folder="."):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def interpret(model, feeds, *arguments):
    np.savez("feeds.npz", **feeds)
    run("quant-run", model, "--input=feeds.npz", "--output=results.npz", *arguments)
    return dict(np.load("results.npz"))


def quantize(model, samples, options="", output="quantized.onnx", config=None):
    """`samples` is a path, or the stacked array for the only input.

    Integers gain no time on most small graphs, so `goal.speed` is off unless `options` set it.
    """
    if "goal.speed" not in options:
        options += " goal.speed=false"
    if isinstance(samples, np.ndarray):
        np.save("samples.npy", samples)
        samples = "samples.npy"
    if config is not None:
        Path("config.json").write_text(json.dumps(config, indent=1))
        options += " config=config.json"
    opt(model, f"--configure={options}", f"--calibrate=data={samples}", "--quantize", "-o", output)
    return Path(output)


def quantize_example(options="", output="quantized.onnx", config=None):
    return quantize(EXAMPLE / "model.onnx", EXAMPLE / "calibration.npz", options, output, config)


def example_images(count=32):
    return {"image": np.load(EXAMPLE / "test.npz")["image"][:count]}


def save_with_data(model, path, location):
    onnx.save(onnx.load(model), path, save_as_external_data=True, location=location)


def rename_tensors(names, path="model.onnx"):
    """Renames tensors of a saved model. `names` maps old names to new ones."""
    model = onnx.load(path)
    for node in model.graph.node:
        for each in node.input, node.output:
            each[:] = [names.get(name, name) for name in each]
    for port in *model.graph.input, *model.graph.output:
        port.name = names.get(port.name, port.name)
    onnx.save(model, path)


class Graph:
    """`g.Relu(x)` adds a node, and arrays among its inputs become initializers."""

    def __init__(self, opset=17, seed=0):
        self.opset = opset
        self.random = np.random.default_rng(seed)
        self.nodes, self.inputs, self.initializers, self.feeds = [], [], [], {}
        self.declared, self.versions = [], {}

    def normal(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def weights(self, *shape):
        return self.normal(*shape) / np.float32(np.sqrt(np.prod(shape[1:])))

    def input(self, *shape, declared=None, value=None):
        name = "xyzwabcdef"[len(self.inputs)]
        self.feeds[name] = self.normal(*shape) if value is None else value
        kind = helper.np_dtype_to_tensor_dtype(self.feeds[name].dtype)
        self.inputs.append(helper.make_tensor_value_info(name, kind, declared or shape))
        return name

    def declare(self, name, *shape):
        self.declared.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))

    def constant(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        if not isinstance(value, np.ndarray) and array.dtype == np.float64:
            array = array.astype(np.float32)
        self.initializers.append(numpy_helper.from_array(array, f"c{len(self.initializers)}"))
        return self.initializers[-1].name

    def __getattr__(self, op):
        def add(*inputs, name=None, outputs=1, **attributes):
            names = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
            inputs = [self.constant(value) for value in inputs]
            self.nodes.append(helper.make_node(op, inputs, names, name, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def conv(self, x, inputs, outputs, name=None, size=3):
        weights = self.weights(outputs, inputs, size, size)
        return self.Conv(x, weights, self.normal(outputs) / 10, pads=[size // 2] * 4, name=name)

    def save(self, *outputs, path="model.onnx"):
        ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
        nodes = [node for node in self.nodes if node is not None]
        graph = helper.make_graph(nodes, "test", self.inputs, ports, self.initializers)
        graph.value_info.extend(self.declared)
        versions = {node.domain: 1 for node in nodes} | self.versions | {"": self.opset}
        opsets = [helper.make_opsetid(*entry) for entry in versions.items()]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
        return Path(path)

    def samples(self, count=16):
        """Writes samples for all inputs, and returns the path."""
        stacked = {name: self.normal(count, *feed.shape) for name, feed in self.feeds.items()}
        np.savez("samples.npz", **stacked)
        return "samples.npz"


def nest(g, build, inputs=()):
    """Returns a subgraph of the nodes that `build` adds. Its weights stay in the outer graph."""
    first = len(g.nodes)
    outputs = [helper.make_empty_tensor_value_info(name) for name in build()]
    graph = helper.make_graph(g.nodes[first:], f"net{first}", inputs, outputs)
    # Placeholders keep the names of later tensors unique.
    g.nodes[first:] = [None] * len(graph.node)
    return graph


def list_subgraphs(graph):
    return [a.g for node in graph.node for a in node.attribute if a.HasField("g")]


def find_quantized_matmuls(graph):
    dequantized = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    products = [node for node in graph.node if node.op_type in ("MatMul", "Gemm")]
    names = [node.name for node in products if set(node.input) <= dequantized]
    return names + [
        name for inner in list_subgraphs(graph) for name in find_quantized_matmuls(inner)
    ]


def echo(path, shape=(1, 4), dtype=np.float32, config=None):
    """Returns the samples at `path` as a model with such an input sees them."""
    g = Graph()
    value = np.zeros([1 if isinstance(n, str) else n for n in shape], dtype)
    arguments = [g.save(g.Identity(g.input(*shape, value=value))), f"--input={path}"]
    if config is not None:
        Path("config.yaml").write_text(config)
        arguments.append("--config=config.yaml")
    run("quant-run", *arguments, "--output=seen.npy")
    return np.load("seen.npy")


class Qdq:
    """Looks up the parameters around the nodes of an exported file."""

    def __init__(self, path):
        self.model = onnx.load(path)
        graph = self.model.graph
        self.constants = {i.name: numpy_helper.to_array(i) for i in graph.initializer}
        self.nodes = {node.name: node for node in graph.node}
        self.producers = {node.output[0]: node for node in graph.node}

    @property
    def config(self):
        return json.loads({p.key: p.value for p in self.model.metadata_props}["quant_opt.config"])

    def count(self, op):
        return sum(node.op_type == op for node in self.nodes.values())

    def operand(self, name, index):
        """Returns the stored constant (or None), scale and zero point. A float operand has None."""
        cast = self.producers.get(self.nodes[name].input[index])
        if not cast or cast.op_type != "DequantizeLinear":
            return None
        return tuple(self.constants.get(tensor) for tensor in cast.input)

    def stored_weights(self, name):
        """Returns the integers that a layer's weights are computed from, or None for floats."""
        tensor = self.nodes[name].input[1]
        while tensor in self.producers:
            tensor = self.producers[tensor].input[0]
        stored = self.constants.get(tensor)
        return stored if stored is not None and stored.dtype.kind in "iu" else None

    def result(self, name):
        """Returns the scale and zero point of a node or input, or None if it is not quantized."""
        if f"{name}_scale" not in self.constants:
            return None
        return self.constants[f"{name}_scale"], self.constants[f"{name}_zero_point"]

    def range(self, name):
        scale, zero = self.result(name)
        limits = np.iinfo(zero.dtype)
        return (limits.min - zero.astype(int)) * scale, (limits.max - zero.astype(int)) * scale
