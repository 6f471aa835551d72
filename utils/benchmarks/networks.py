"""Small random networks that, between them, do each kind of work that a target prices."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from benchmarks.peer import Array


class Network:
    """A chain that is built op by op. `x` names its present end."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.x = "input"
        self.shape: list[int] = []

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def add(self, op: str, *inputs: str | Array, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if isinstance(value, np.ndarray):
                self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        self.x = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [self.x], **attributes))
        return self.x

    def weights(self, *shape: int) -> Array:
        """Their rows differ in size, so that equalization has work."""
        rows = np.exp(self.random.normal(-0.5, 0.7, (shape[0],) + (1,) * (len(shape) - 1)))
        values = self.random.standard_normal(shape) * rows / np.sqrt(np.prod(shape[1:]))
        return np.asarray(values, np.float32)

    def conv(self, inputs: int, outputs: int, size: int, groups: int = 1, stride: int = 1) -> str:
        axes = len(self.shape) - 2
        weights = self.weights(outputs, inputs // groups, *[size] * axes)
        layout = {"pads": [size // 2] * 2 * axes, "strides": [stride] * axes, "group": groups}
        return self.add("Conv", self.x, weights, self.weights(outputs), **layout)

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        product = self.add("MatMul", x, self.weights(outputs, inputs).T.copy())
        return self.add("Add", product, self.weights(outputs))

    def activate(self, kind: str) -> str:
        x = self.x
        return self.add("Mul", x, self.add("Sigmoid", x)) if kind == "Silu" else self.add(kind, x)

    def start_image(self, *widths: int) -> int:
        """Deep layers of real networks are wide and small. Returns the width."""
        width: int = self.pick(*widths)
        side = int(np.clip(self.pick(600, 1200, 2400, 3600) // width, 4, 128))
        self.shape = [1, width, side, side]
        return width

    def save(self, path: Path) -> None:
        ports = [helper.make_tensor_value_info("input", TensorProto.FLOAT, self.shape)]
        results = [helper.make_empty_tensor_value_info(self.x)]
        graph = helper.make_graph(self.nodes, "network", ports, results, self.constants)
        opsets = [helper.make_opsetid("", 20)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


def make_residual(net: Network) -> None:
    width, size = net.start_image(16, 24, 32, 64, 128, 256, 512), net.pick(1, 3, 3)
    activation = net.pick("Relu", "Relu", "Silu", "LeakyRelu")
    for _ in range(3):
        skip = net.x
        net.conv(width, width, size)
        net.activate(activation)
        net.add("Add", net.conv(width, width, size), skip)


def make_mobile(net: Network) -> None:
    width = net.start_image(8, 16, 24, 40, 96, 160)
    net.shape[2:] = [max(net.shape[2] // 2, 7)] * 2
    wide, size, excites = width * net.pick(1, 3, 6), net.pick(3, 5), net.pick(True, False)
    activation = net.pick("Relu", "Relu", "HardSwish", "Silu")
    for _ in range(3):
        net.conv(width, wide, 1)
        net.activate(activation)
        net.conv(wide, wide, size, groups=wide)
        x = net.activate(activation)
        if excites:
            net.add("GlobalAveragePool", x)
            net.conv(wide, wide, 1)
            net.add("Mul", x, net.activate(net.pick("Sigmoid", "HardSigmoid")))
        net.conv(wide, width, 1)


def make_stem(net: Network) -> None:
    channels, width, side = net.pick(1, 3), net.pick(8, 16, 32, 64), net.pick(28, 96, 224)
    net.shape = [1, channels, side, side]
    net.conv(channels, width, net.pick(3, 3, 5, 7), stride=net.pick(1, 2, 2))
    net.activate(net.pick("Relu", "HardSwish"))
    net.add(net.pick("MaxPool", "AveragePool"), net.x, kernel_shape=[3, 3], strides=[2, 2])
    net.conv(width, width, 1)


def make_narrow(net: Network) -> None:
    """Few outputs leave a kernel little to do with each input."""
    width, side = net.pick(8, 16, 32), net.pick(16, 48, 96)
    net.shape = [1, width, side, side]
    outputs = net.pick(1, 8, 8, 16, 24)
    for _ in range(2):
        net.conv(width, outputs, net.pick(3, 5, 7))
        net.activate("Relu")
        net.conv(outputs, width, 1)


def make_decoder(net: Network) -> None:
    width = net.start_image(32, 64, 96)
    x = net.conv(width, width, 1)
    if net.pick(True, False):
        net.add("ConvTranspose", x, net.weights(width, width, 2, 2), strides=[2, 2])
    else:
        net.add("Resize", x, "", np.array([1, 1, 2, 2], np.float32))
    net.add("Concat", net.x, net.x, axis=1)
    net.conv(2 * width, 16, 1)


def make_irregular(net: Network) -> None:
    """Convolutions that fit no blocks of channels."""
    width = net.start_image(18, 30, 66, 130, 258)
    if net.pick(True, False):
        net.shape[2:] = [net.pick(4, 100, 1000)]
    groups = net.pick(1, 1, 2, width)
    for _ in range(3):
        net.conv(width, width, net.pick(1, 3, 5), groups)
        net.activate("Relu")


def make_perceptron(net: Network) -> None:
    width = net.pick(16, 64, 256, 768, 1536)
    net.shape = [net.pick(1, 1, 8, 128), width]
    activation = net.pick("Relu", "Tanh", "Gelu")
    for _ in range(4):
        net.dense(net.x, width, width)
        net.activate(activation)


def make_transformer(net: Network) -> None:
    width, tokens = net.pick(128, 384, 768), net.pick(1, 16, 128, 400)
    net.shape = [1, tokens, width]
    skip, heads = net.x, np.array([1, tokens, -1, 64])
    x = net.add("LayerNormalization", skip, np.ones(width, np.float32))
    query, key, value = (
        net.add("Transpose", net.add("Reshape", net.dense(x, width, width), heads), perm=order)
        for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    net.add("MatMul", net.add("Softmax", net.add("MatMul", query, key)), value)
    net.add("Reshape", net.add("Transpose", net.x, perm=[0, 2, 1, 3]), np.array(net.shape))
    net.dense(net.add("Add", net.x, skip), width, 4 * width)
    net.dense(net.activate("Gelu"), 4 * width, width)


def make_recurrent(net: Network) -> None:
    width, (op, gates) = net.pick(8, 32, 128, 384), net.pick(("LSTM", 4), ("LSTM", 4), ("GRU", 3))
    net.shape = [net.pick(1, 20, 100), net.pick(1, 1, 16), width]
    for _ in range(2):
        matrices = (net.weights(gates * width, width)[None] for _ in range(2))
        net.add("Squeeze", net.add(op, net.x, *matrices, hidden_size=width), np.array([1]))


def make_light(net: Network) -> None:
    """One kind of op without weights takes most of the time."""
    side = net.pick(32, 64, 96)
    net.shape = [1, 16, side, side]
    op = net.pick(
        "Softmax", "LayerNormalization", "Transpose", "ReduceMax", "Add", "Mul", "Sigmoid"
    )
    first = net.conv(16, 16, 1)
    for _ in range(8):
        if op in ("Add", "Mul"):
            net.add(op, net.x, first)
        elif op == "ReduceMax":
            net.add("Sub", net.x, net.add(op, net.x, np.array([3])))
        elif op == "Transpose":
            net.add("Sub", net.add(op, net.x, perm=[0, 1, 3, 2]), first)
        else:
            net.add(op, net.x, *[np.ones(side, np.float32)] * (op == "LayerNormalization"))
    net.conv(16, 16, 1)


FAMILIES: list[Callable[[Network], None]] = [
    *(make_residual, make_mobile, make_mobile, make_stem, make_decoder, make_irregular),
    *(make_perceptron, make_transformer, make_recurrent, make_light, make_narrow),
]
