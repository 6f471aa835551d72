"""Seeded, valid graphs with odd shapes, groups, strides, broadcasts, fan-out and shared weights."""

import math

import numpy as np
import onnx
from onnx import helper

from harness import Graph

MAX_ELEMENTS = 3000


class RandomGraph(Graph):
    """Each `add_` method may return None, if its op does not suit the tensor."""

    def __init__(self, seed):
        super().__init__(seed=seed)
        self.opset = self.pick(11, 13, 14, 17, 18, 19, 21)
        self.shapes, self.shared = {}, {}
        rank = self.pick(2, 3, 3, 4, 4, 4, 4, 5)
        for _ in range(self.pick(1, 1, 2)):
            shape = (self.pick(1, 1, 2), self.pick(1, 2, 3, 4, 6, 8, 12, 17))
            shape += tuple(self.between(1, 12 - 2 * rank + 5) for _ in range(rank - 2))
            self.shapes[self.input(*shape)] = shape
        steps = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        steps += [self.add_conv] * 5 + [self.add_binary] * 3 + [self.add_unary, self.add_matmul] * 2
        for _ in range(self.between(2, 9)):
            while not self.try_step(self.pick(*steps)):
                pass
        read = {name for node in self.nodes for name in node.input}
        self.outputs = [node.output[0] for node in self.nodes if node.output[0] not in read]
        self.inputs = [port for port in self.inputs if port.name in read]
        self.feeds = {name: feed for name, feed in self.feeds.items() if name in read}

    def hide_extents(self):
        """Declares some extents as dynamic. Returns the option that fixes them again."""
        for port in self.inputs:
            for axis, dim in enumerate(port.type.tensor_type.shape.dim):
                if axis != 1 and self.pick(True, False):
                    dim.dim_param = f"{port.name}{axis}"
        shapes = (f"{name}:{'x'.join(map(str, x.shape))}" for name, x in self.feeds.items())
        return f"input_shapes={','.join(shapes)}"

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def between(self, low, high, count=None):
        return self.random.integers(low, high + 1, count).tolist()

    def divisor(self, number):
        return self.pick(*(n for n in range(1, number + 1) if number % n == 0))

    def axis(self, shape):
        return self.between(-len(shape), len(shape) - 1)

    def parameter(self, *shape):
        """Returns a constant, which is often shared with another node."""
        if shape not in self.shared or self.pick(True, False):
            values = np.asarray(self.normal(*shape) / np.sqrt(math.prod(shape[1:])), np.float32)
            self.shared[shape] = self.constant(values)
        return self.shared[shape]

    def try_step(self, step):
        names = list(self.shapes)
        x = self.pick(names[-1], names[-1], self.pick(*names))
        before = len(self.nodes)
        y = step(x, self.shapes[x])
        shape = y and self.infer_shape(y)
        if shape and min(shape) > 0 and math.prod(shape) <= MAX_ELEMENTS and len(shape) <= 5:
            self.shapes[y] = shape
            return True
        del self.nodes[before:]
        return False

    def infer_shape(self, name):
        graph = helper.make_graph(self.nodes, "", self.inputs, [], self.initializers)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)])
        for value in onnx.shape_inference.infer_shapes(model).graph.value_info:
            if value.name == name:
                return tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)
        return None

    def with_axes(self, op, x, axes, since, **attributes):
        """Passes the axes as an input from opset `since` on, and as an attribute before."""
        if self.opset >= since:
            return getattr(self, op)(x, axes, **attributes)
        return getattr(self, op)(x, axes=axes, **attributes)

    def window(self, shape, dilates=True):
        """Returns a kernel that fits, and the other attributes."""
        count = len(shape) - 2
        gaps = self.between(1, self.pick(1, 1, 2) if dilates else 1, count)
        kernel = [
            self.pick(*(k for k in (1, 2, 3, 3, 4) if (k - 1) * gap < extent))
            for extent, gap in zip(shape[2:], gaps, strict=True)
        ]
        attributes = {"strides": self.between(1, self.pick(1, 2, 3), count)}
        if max(gaps) > 1:
            attributes["dilations"] = gaps
        if max(gaps) == 1 and min(kernel) >= max(attributes["strides"]) and self.pick(0, 0, 1):
            attributes["auto_pad"] = self.pick("SAME_UPPER", "SAME_LOWER", "VALID")
        else:
            attributes["pads"] = [self.between(0, size - 1) for size in kernel * 2]
        return kernel, attributes

    def add_conv(self, x, shape):
        if len(shape) > 2:
            kernel, attributes = self.window(shape)
            groups = self.pick(1, shape[1], self.divisor(shape[1]))
            outputs = groups * self.pick(1, 1, 2, 3, 5, 16 if groups == 1 else 1)
            weights = self.parameter(outputs, shape[1] // groups, *kernel)
            bias = [self.parameter(outputs)] * self.pick(0, 1, 1)
            return self.Conv(x, weights, *bias, group=groups, **attributes)

    def add_conv_transpose(self, x, shape):
        if len(shape) in (3, 4):
            kernel, attributes = self.window(shape)
            groups, outputs = self.divisor(shape[1]), self.between(1, 3)
            if "pads" in attributes:
                extras = [self.between(0, stride - 1) for stride in attributes["strides"]]
                attributes["output_padding"] = extras
            weights = self.parameter(shape[1], outputs, *kernel)
            bias = [self.parameter(outputs * groups)] * self.pick(0, 1)
            return self.ConvTranspose(x, weights, *bias, group=groups, **attributes)

    def add_pool(self, x, shape):
        if len(shape) > 2:
            is_max = self.pick(True, False) or len(shape) == 5
            kernel, attributes = self.window(shape, is_max or self.opset >= 19)
            attributes |= {"kernel_shape": kernel}
            # ONNX's shape inference keeps a last window that starts in the padding.
            if (
                "pads" in attributes
                and not any(attributes["pads"])
                and min(kernel) >= max(attributes["strides"])
            ):
                attributes["ceil_mode"] = self.pick(0, 1)
            if is_max:
                return self.MaxPool(x, **attributes)
            counts = 0 if attributes.get("ceil_mode") else self.pick(0, 1)
            return self.AveragePool(x, count_include_pad=counts, **attributes)

    def add_global_pool(self, x, shape):
        if len(shape) > 2:
            return self.pick(self.GlobalAveragePool, self.GlobalMaxPool)(x)

    def add_matmul(self, x, shape):
        depth, columns = shape[-1], self.pick(1, 3, shape[-1], 18)
        if len(shape) == 2 and self.pick(0, 1):
            flips = self.pick(0, 1)
            weights = self.parameter(*(depth, columns)[:: -1 if flips else 1])
            bias = self.parameter(*self.pick((columns,), (1, columns), (1,), (shape[0], columns)))
            factors = {"alpha": self.pick(1.0, 0.5), "beta": self.pick(1.0, -2.0)}
            return self.Gemm(x, weights, bias, transB=flips, **factors)
        if len(shape) > 1 and self.pick(0, 0, 1):
            order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
            return self.MatMul(x, self.Transpose(x, perm=order))
        product = self.MatMul(x, self.parameter(depth, columns))
        return self.Add(product, self.parameter(columns)) if self.pick(0, 1) else product

    def add_binary(self, x, shape):
        def broadcasts(other):
            return all(
                a == b or 1 in (a, b) for a, b in zip(shape[::-1], other[::-1], strict=False)
            )

        part = tuple(self.pick(1, extent) for extent in shape)[self.between(0, len(shape)) :]
        kind = self.pick("Add", "Add", "Sub", "Mul", "Mul", "Max", "Min", "Div", "PRelu")
        if kind == "Div":
            return self.Div(x, np.asarray(1 + self.normal(*part) ** 2, np.float32))
        if kind == "PRelu":
            return self.PRelu(x, self.parameter(*part))
        others = [name for name, other in self.shapes.items() if broadcasts(other)]
        y = self.pick(self.pick(*others), self.parameter(*part))
        return getattr(self, kind)(*self.pick((x, y), (y, x)))

    def add_unary(self, x, shape):
        return self.pick(
            *(self.Relu, self.Relu, self.Sigmoid, self.Tanh, self.Abs, self.Neg, self.Softplus),
            *(self.Elu, self.Selu, self.Erf, self.HardSigmoid, self.Identity),
            self.HardSwish if self.opset >= 14 else self.Softsign,
            self.Gelu if self.opset >= 20 else self.Relu,
            lambda x: self.LeakyRelu(x, alpha=self.pick(0.1, -0.5, 2.0)),
            lambda x: self.Clip(x, *self.pick((0.0, 6.0), (-0.5, 0.5), (0.25, 2.0), ("", -0.1))),
            lambda x: self.Mul(x, self.Sigmoid(x)),
        )(x)

    def add_normalization(self, x, shape):
        if self.opset >= 17 and shape[-1] > 2 and self.pick(0, 1):
            parameters = [self.parameter(shape[-1]) for _ in range(self.between(1, 2))]
            return self.LayerNormalization(x, *parameters, epsilon=1e-2)
        if len(shape) > 1:
            parameters = [self.parameter(shape[1]) for _ in range(3)]
            return self.BatchNormalization(x, *parameters, 0.5 + self.normal(shape[1]) ** 2)

    def add_softmax(self, x, shape):
        return self.Softmax(x, axis=self.axis(shape))

    def add_reduce(self, x, shape):
        kind = self.pick("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin")
        axes = sorted({self.axis(shape) % len(shape) for _ in range(2)})
        return self.with_axes(kind, x, axes, 13 if "Sum" in kind else 18, keepdims=self.pick(0, 1))

    def add_concat(self, x, shape):
        axis = self.axis(shape) % len(shape)
        rest = shape[:axis], shape[axis + 1 :]
        others = [
            n
            for n, s in self.shapes.items()
            if len(s) == len(shape) and (s[:axis], s[axis + 1 :]) == rest
        ]
        others.append(self.parameter(*shape))
        return self.Concat(x, *(self.pick(*others) for _ in range(self.between(1, 2))), axis=axis)

    def add_slice(self, x, shape):
        axis = self.axis(shape)
        start, end = self.between(-shape[axis] - 1, shape[axis] + 1, 2)
        return self.Slice(x, [start], [end], [axis], [self.pick(1, 1, 2, -1, -3)])

    def add_gather(self, x, shape):
        axis = self.axis(shape)
        indices = self.between(-shape[axis], shape[axis] - 1, self.pick((), 1, 3, (2, 2)))
        return self.Gather(x, np.array(indices), axis=axis)

    def add_pad(self, x, shape):
        mode = self.pick("constant", "constant", "reflect", "edge")
        pads = [self.pick(0, self.between(0, min(extent - 1, 2))) for extent in shape * 2]
        value = [self.pick(0.0, 0.0, 1.5)] if mode == "constant" else []
        return self.Pad(x, pads, *value, mode=mode)

    def add_transpose(self, x, shape):
        return self.Transpose(x, perm=self.random.permutation(len(shape)).tolist())

    def add_reshape(self, x, shape):
        left, extents = math.prod(shape), []
        for _ in range(self.between(1, 3)):
            extents.append(self.divisor(left))
            left //= extents[-1]
        return self.pick(
            lambda: self.Reshape(x, [*extents, -1]),
            lambda: self.Flatten(x, axis=self.axis(shape)),
            lambda: self.with_axes("Unsqueeze", x, [self.axis(shape)], 13),
            lambda: self.Expand(x, [self.between(1, 3) if n == 1 else 1 for n in shape]),
            lambda: self.Tile(x, self.between(1, 2, len(shape))),
        )()

    def add_shuffle(self, x, shape):
        if len(shape) == 4 and shape[1] % 4 == 0:
            return self.DepthToSpace(x, blocksize=2, mode=self.pick("DCR", "CRD"))
        if len(shape) == 4 and shape[2] % 2 == shape[3] % 2 == 0:
            return self.SpaceToDepth(x, blocksize=2)

    def add_resize(self, x, shape):
        if len(shape) == 4:
            nothing = np.zeros(0, np.float32)
            coordinates = "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"
            return self.Resize(
                *(x, nothing, nothing, [*shape[:2], *self.between(2, 12, 2)]),
                mode=self.pick("nearest", "linear", "cubic"),
                coordinate_transformation_mode=self.pick(*coordinates),
                nearest_mode=self.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
            )
