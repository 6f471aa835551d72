"""Small random networks that, between them, do each kind of work that a target prices."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from benchmarks.peer import Array

ACTIVATIONS = ("Relu", "Relu", "Relu6", "Silu", "Silu", "HardSwish", "LeakyRelu", "PRelu")
WIDTHS = (8, 12, 16, 24, 32, 40, 48, 58, 64, 72, 96, 128, 160, 256)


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
        self.nodes.append(helper.make_node(op, names, [self.x], self.x, **attributes))
        return self.x

    def weights(self, *shape: int) -> Array:
        """Returns weights whose rows differ in magnitude, so that equalization has work."""
        rows = np.exp(self.random.normal(-0.5, 0.7, (shape[0],) + (1,) * (len(shape) - 1)))
        values = self.random.standard_normal(shape) * rows / np.sqrt(np.prod(shape[1:]))
        return np.asarray(values, np.float32)

    def conv(
        self, inputs: int, outputs: int, size: int, groups: int = 1, stride: int = 1, gap: int = 1
    ) -> str:
        axes = len(self.shape) - 2
        weights = self.weights(outputs, inputs // groups, *[size] * axes)
        layout = {"pads": [(size - 1) // 2 * gap] * 2 * axes, "strides": [stride] * axes}
        bias = self.weights(outputs)
        return self.add(
            "Conv", self.x, weights, bias, group=groups, dilations=[gap] * axes, **layout
        )

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        product = self.add("MatMul", x, self.weights(outputs, inputs).T.copy())
        return self.add("Add", product, self.weights(outputs))

    def activate(self, kind: str, channels: int = 1) -> str:
        x = self.x
        if kind == "Silu":
            return self.add("Mul", x, self.add("Sigmoid", x))
        if kind == "Relu6":
            return self.add("Clip", x, np.array(0, np.float32), np.array(6, np.float32))
        if kind == "PRelu":
            return self.add(kind, x, self.weights(channels, *[1] * (len(self.shape) - 2)))
        if kind == "TanhGelu":
            return self.add("Gelu", x, approximate="tanh")
        return self.add(kind, x)

    def normalize(self, width: int) -> str:
        return self.add("LayerNormalization", self.x, self.weights(width), self.weights(width))

    def pool(self, op: str, size: int, stride: int) -> str:
        pads = [(size - 1) // 2] * 4
        return self.add(op, self.x, kernel_shape=[size] * 2, strides=[stride] * 2, pads=pads)

    def cut(self, x: str, start: int, end: int, axis: int = 1, step: int = 1) -> str:
        return self.add("Slice", x, *(np.array([each]) for each in (start, end, axis, step)))

    def halve(self) -> tuple[str, str]:
        first = self.add("Split", self.x, axis=1, num_outputs=2)
        self.nodes[-1].output.append(f"{first}b")
        return first, f"{first}b"

    def start_image(self, *widths: int) -> int:
        """Deep layers of real networks are wide and small. Returns the width."""
        width: int = self.pick(*widths)
        side = int(np.clip(self.pick(300, 600, 1200, 2400) // width, 4, 112)) // 2 * 2
        self.shape = [1, width, side, side]
        return width

    def save(self, path: Path) -> None:
        """An open batch keeps the runtime from some fusions."""
        batch = self.pick(1, "batch") if self.shape[0] == 1 else self.shape[0]
        shape = [batch, *self.shape[1:]]
        ports = [helper.make_tensor_value_info("input", TensorProto.FLOAT, shape)]
        results = [helper.make_empty_tensor_value_info(self.x)]
        graph = helper.make_graph(self.nodes, "network", ports, results, self.constants)
        opsets = [helper.make_opsetid("", 20)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


def make_residual(net: Network) -> None:
    width, activation = net.start_image(*WIDTHS, 384), net.pick(*ACTIVATIONS)
    inner, groups = net.pick((width, 1), (width // 2, 1), (width, max(width // 8, 1)))
    groups = groups if width % groups == 0 else 2
    for _ in range(2):
        skip = net.x
        net.conv(width, inner, net.pick(1, 1, 3))
        net.activate(activation, inner)
        net.add("Add", net.conv(inner, width, 3, groups), skip)
        net.activate("Relu")


def make_mobile(net: Network) -> None:
    width = net.start_image(8, 16, 24, 32, 40, 48, 80, 96, 112, 160)
    net.shape[2:] = [max(net.shape[2] // 2, 7)] * 2
    wide, size, excites = width * net.pick(1, 3, 4, 6), net.pick(3, 3, 5), net.pick(True, False)
    activation = net.pick(*ACTIVATIONS[:6])
    for stride in (1, 1, net.pick(1, 2)):
        skip = net.x
        net.conv(width, wide, 1)
        net.activate(activation)
        net.conv(wide, wide, size, wide, stride)
        x = net.activate(activation)
        if excites:
            net.add("GlobalAveragePool", x)
            net.conv(wide, wide // 4, 1)
            net.activate("Relu")
            net.conv(wide // 4, wide, 1)
            net.add("Mul", x, net.activate(net.pick("Sigmoid", "HardSigmoid")))
        net.conv(wide, width, 1)
        if stride == 1:
            net.add("Add", net.x, skip)


def make_separable(net: Network) -> None:
    """Each block pads its shortcut to more channels, as small models of faces do."""
    width, activation = net.start_image(*WIDTHS[:-2]), net.pick("Relu", "PRelu", "HardSwish")
    for more in (0, net.pick(4, 8, 16), 0):
        skip = net.x
        net.conv(width, width, net.pick(3, 3, 5), width)
        x = net.conv(width, width + more, 1)
        if more:
            skip = net.add("Pad", skip, np.array([0, 0, 0, 0, 0, more, 0, 0]))
        width += more
        net.add("Add", x, skip)
        net.activate(activation, width)


def make_shuffled(net: Network) -> None:
    width, activation = net.start_image(24, 48, 64, 96, 116, 192), net.pick("Relu", "Silu")
    half = width // 2
    for _ in range(3):
        kept, net.x = net.halve()
        net.conv(half, half, 1)
        net.activate(activation)
        net.conv(half, half, 3, half)
        net.conv(half, half, 1)
        net.add("Concat", kept, net.activate(activation), axis=1)
        net.add("Reshape", net.x, np.array([1, 2, half, *net.shape[2:]]))
        net.add("Reshape", net.add("Transpose", net.x, perm=[0, 2, 1, 3, 4]), np.array(net.shape))


def make_branched(net: Network) -> None:
    """Branches are joined along the channels, as in the neck of a detector."""
    width, activation = net.start_image(16, 32, 48, 64, 128, 256), net.pick(*ACTIVATIONS[:7])
    half, pools = width // 2, net.pick(True, False, False)
    net.conv(width, width, 1)
    net.activate(activation)
    parts = list(net.halve())
    for _ in range(2):
        net.x = parts[-1]
        if pools:
            net.pool("MaxPool", 5, 1)
        else:
            net.conv(half, half, 3)
            net.add("Add", net.activate(activation), parts[-1])
        parts.append(net.x)
    net.add("Concat", *parts, axis=1)
    net.conv(2 * width, width, 1)
    net.activate(activation)


def make_dense(net: Network) -> None:
    width, growth = net.start_image(24, 32, 64, 128), net.pick(12, 16, 32)
    net.conv(width, width, 1)
    for _ in range(3):
        skip, ones = net.x, np.ones(width, np.float32)
        net.add("BatchNormalization", skip, *(net.weights(width) for _ in range(3)), ones)
        net.activate("Relu")
        net.add("Concat", skip, net.conv(width, growth, net.pick(1, 3)), axis=1)
        width += growth
    net.pool("AveragePool", 2, 2)


def make_modern(net: Network) -> None:
    """Wide windows alternate with norms and perceptrons over the channels."""
    width, has_matmuls = net.start_image(40, 64, 80, 96, 160, 192), net.pick(True, False)
    for _ in range(2):
        skip = net.x
        net.add("Transpose", net.conv(width, width, 7, width), perm=[0, 2, 3, 1])
        net.normalize(width)
        if has_matmuls:
            net.dense(net.x, width, 4 * width)
            net.dense(net.activate("Gelu"), 4 * width, width)
        net.add("Transpose", net.x, perm=[0, 3, 1, 2])
        if not has_matmuls:
            net.conv(width, 4 * width, 1)
            net.activate("Gelu")
            net.conv(4 * width, width, 1)
        net.add("Add", net.x, skip)


def make_stem(net: Network) -> None:
    channels, width, side = net.pick(1, 3, 3), net.pick(8, 16, 24, 32, 64), net.pick(28, 96, 224)
    size, stride = net.pick((3, 1), (3, 2), (3, 2), (5, 1), (5, 2), (7, 2), (4, 4))
    net.shape = [1, channels, *[min(side, 112 * stride)] * 2]
    net.conv(channels, width, size, stride=stride)
    net.activate(net.pick(*ACTIVATIONS), width)
    net.pool(net.pick("MaxPool", "MaxPool", "AveragePool"), net.pick(2, 3), 2)
    net.conv(width, width, 1)


def make_plain(net: Network) -> None:
    """The layers have any number of channels, so many fit no blocks."""
    inputs = net.start_image(*WIDTHS, 6, 18, 30, 66, 130)
    for _ in range(3):
        outputs = net.pick(1, 4, 8, 12, 16, 18, 24, 32, 64, 85, 96, 128)
        size = net.pick(1, 1, 3, 3, 5)
        net.conv(inputs, outputs, size, stride=net.pick(1, 1, 1, 2), gap=net.pick(1, 1, 1, 2))
        net.activate(net.pick("Relu", "Relu", "Tanh", "Sigmoid"))
        inputs = outputs


def make_large(net: Network) -> None:
    """The tensors, or the patches of a layer with few outputs, overflow the caches."""
    width, side = net.pick((8, 256), (16, 192), (16, 320), (32, 160), (32, 224))
    net.shape = [1, 1, side, side]
    net.conv(1, width, 3)
    net.activate(net.pick("Relu", "Silu"))
    if net.pick(True, False):
        net.conv(width, net.pick(1, 3, 8, 12), net.pick(3, 3, 5) if width < 32 else 3)
    else:
        net.conv(width, width, *net.pick((1, 1), (3, width)))
        net.pool("MaxPool", 2, 2)


def make_deep(net: Network) -> None:
    """The weights overflow the nearer caches, as those of most real networks do."""
    width, wide, side = net.pick(96, 160, 256), net.pick(576, 960, 1280), net.pick(1, 4, 7, 7, 14)
    net.shape = [1, width, side, side]
    for _ in range(4):
        net.conv(width, wide, 1)
        net.activate("Relu")
        net.conv(wide, width, 1)


def make_grouped(net: Network) -> None:
    groups, inputs, outputs = net.pick(2, 8, 32, 66), net.pick(1, 1, 4, 16), net.pick(2, 4, 16)
    width = net.start_image(groups * max(inputs, outputs))
    net.conv(width, groups * inputs, 1)
    net.conv(groups * inputs, groups * outputs, net.pick(1, 3, 3), groups)
    net.activate("Relu")
    net.conv(groups * outputs, 16, 1)


def make_decoder(net: Network) -> None:
    width = net.start_image(24, 32, 64, 96)
    net.shape[2:] = [max(net.shape[2] // 2, 8)] * 2
    x, size = net.conv(width, width, 1), net.pick(2, 4)
    way = net.pick("ConvTranspose", "ConvTranspose", "nearest", "nearest", "linear", "DepthToSpace")
    if way == "ConvTranspose":
        weights = net.weights(width, width, size, size)
        net.add(way, x, weights, strides=[2, 2], pads=[size // 2 - 1] * 4)
    elif way == "DepthToSpace":
        net.add(way, net.conv(width, 4 * width, 1), blocksize=2, mode="CRD")
    else:
        exported = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        scales = np.array([1, 1, 2, 2], np.float32)
        net.add("Resize", x, "", scales, mode=way, **exported if way == "nearest" else {})
    net.add("Concat", net.x, net.x, axis=1)
    net.conv(2 * width, 16, 1)


def make_sound(net: Network) -> None:
    """The convolutions have one axis."""
    width = net.pick(16, 32, 64, 128, 192, 256)
    net.shape = [1, width, max(net.pick(500, 8000, 64000) // width, 2)]
    groups, activation = net.pick(1, 1, 1, width), net.pick("Relu", "LeakyRelu", "Gelu", "Tanh")
    for gap in (1, net.pick(1, 3), 1):
        skip = net.x
        net.conv(width, width, net.pick(1, 3, 5, 7), groups, gap=gap)
        net.activate(activation)
        net.add("Add", net.conv(width, width, 1), skip)
    if net.pick(True, False, False):
        net.add("ConvTranspose", net.x, net.weights(width, width // 2, 8), strides=[4])


def make_perceptron(net: Network) -> None:
    widths = [net.pick(16, 64, 128, 256, 512, 1024) for _ in range(5)]
    net.shape = [*net.pick([], [1]), net.pick(1, 1, 4, 16, 128), widths[0]]
    activation = net.pick("Relu", "Relu", "Tanh", "Gelu", "Silu")
    for inputs, outputs in pairwise(widths):
        net.dense(net.x, inputs, outputs)
        net.activate(activation)


def make_transformer(net: Network) -> None:
    width, tokens = net.pick(
        (64, 500), (128, 16), (128, 400), (192, 197), (256, 64), (384, 1), (384, 24), (384, 128)
    )
    net.shape = [1, tokens, width]
    skip, heads = net.x, np.array([1, tokens, -1, net.pick(32, 64)])
    x = net.normalize(width)
    query, key, value = (
        net.add("Transpose", net.add("Reshape", net.dense(x, width, width), heads), perm=order)
        for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    net.add("Mul", net.add("MatMul", query, key), np.array(0.125, np.float32))
    if net.pick(True, False):
        net.add("Add", net.x, net.weights(1, 1, 1, tokens))
    net.add("MatMul", net.add("Softmax", net.x), value)
    net.add("Reshape", net.add("Transpose", net.x, perm=[0, 2, 1, 3]), np.array(net.shape))
    skip = net.add("Add", net.dense(net.x, width, width), skip)
    net.dense(net.normalize(width), width, 4 * width)
    net.dense(net.activate(net.pick("Gelu", "Gelu", "TanhGelu", "Relu")), 4 * width, width)
    net.add("Add", net.x, skip)


def make_recurrent(net: Network) -> None:
    width, (op, gates) = net.pick(8, 32, 128, 256), net.pick(("LSTM", 4), ("LSTM", 4), ("GRU", 3))
    net.shape = [net.pick(1, 20, 60), net.pick(1, 1, 8), width]
    for _ in range(2):
        matrices = (net.weights(gates * width, width)[None] for _ in range(2))
        net.add("Squeeze", net.add(op, net.x, *matrices, hidden_size=width), np.array([1]))


def make_light(net: Network) -> None:
    """One kind of op without weights takes most of the time."""
    side = net.pick(4, 24, 48, 96)
    net.shape = [1, 16, side, side]
    first = net.conv(16, 16, 1)
    steps: list[Callable[[], object]] = [
        lambda: net.add("Softmax", net.x, axis=net.pick(1, 3)),
        lambda: net.normalize(side),
        lambda: net.add("InstanceNormalization", net.x, net.weights(16), net.weights(16)),
        lambda: net.add(net.pick("Add", "Mul", "Sub"), net.x, first),
        lambda: net.add("Mul", net.add("Abs", net.x), net.weights(16, 1, 1)),
        lambda: net.add("Sub", net.x, net.add("ReduceMax", net.x, np.array([net.pick(1, 3)]))),
        lambda: net.add("Sub", net.add("Transpose", net.x, perm=[0, 1, 3, 2]), first),
        lambda: net.add("Sub", net.add("Transpose", net.x, perm=[0, 3, 2, 1]), net.weights(1)),
        lambda: net.add(net.pick("Sigmoid", "Tanh", "Erf"), net.x),
        lambda: net.add(net.pick("Sin", "Softplus", "Elu"), net.x),
        lambda: net.add("Where", net.add("Less", net.x, first), f"t{len(net.nodes) - 2}", first),
        lambda: net.add(
            "Concat", net.cut(net.x, 0, side, 3, 2), net.cut(first, 0, side, 3, 2), axis=3
        ),
    ]
    step = net.pick(*steps)
    for _ in range(6):
        step()
    net.conv(16, 16, 1)


FAMILIES: list[Callable[[Network], None]] = [
    *(make_residual, make_mobile, make_mobile, make_separable, make_shuffled, make_branched),
    *(make_dense, make_modern, make_stem, make_plain, make_plain, make_decoder, make_sound),
    *(make_perceptron, make_transformer, make_recurrent, make_light, make_light),
    *(make_large, make_grouped, make_deep, make_deep),
]
