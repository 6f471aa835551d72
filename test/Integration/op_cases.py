"""Builders of small graphs, for each op in its general form."""

END = 2**63 - 1


def conv(shape, weights, op="Conv", bias=True, **attributes):
    def build(g):
        channels = weights[0] if op == "Conv" else weights[1] * attributes.get("group", 1)
        operands = [g.weights(*weights), *([g.normal(channels)] if bias else [])]
        return getattr(g, op)(g.input(*shape), *operands, **attributes)

    return build


def deconv(shape, weights, **attributes):
    return conv(shape, weights, "ConvTranspose", **attributes)


WEIGHTED = {
    "conv": conv((2, 5, 9, 8), (7, 5, 3, 3)),
    "conv-strided": conv((1, 3, 11, 9), (40, 3, 3, 2), strides=[2, 3], pads=[0, 1, 2, 0]),
    "conv-dilated": conv((1, 4, 12, 12), (6, 4, 3, 3), dilations=[2, 3], pads=[2, 1, 0, 3]),
    "conv-grouped": conv((1, 6, 7, 7), (9, 2, 3, 3), group=3, bias=False),
    "conv-depthwise": conv((2, 19, 7, 7), (19, 1, 3, 3), group=19, pads=[1] * 4, strides=[2, 1]),
    "conv-multiplier": conv((1, 4, 7, 7), (8, 1, 3, 3), group=4),
    "conv-same-lower": conv((1, 2, 7, 8), (3, 2, 2, 3), auto_pad="SAME_LOWER", strides=[2, 2]),
    "conv-wide-pads": conv((1, 2, 4, 4), (3, 2, 1, 1), pads=[2, 3, 1, 2]),
    "conv-1d": conv((2, 3, 17), (5, 3, 4), strides=[2], pads=[1, 2]),
    "conv-3d": conv((1, 2, 5, 6, 4), (3, 2, 2, 3, 2), pads=[1, 0, 1, 0, 1, 1]),
    "deconv": deconv((2, 4, 5, 6), (4, 3, 2, 2), strides=[2, 2]),
    "deconv-grouped": deconv((1, 6, 5, 5), (6, 2, 3, 3), group=3, pads=[1, 0, 0, 2]),
    "deconv-depthwise": deconv((1, 5, 4, 4), (5, 1, 4, 4), group=5, strides=[2, 2], pads=[1] * 4),
    "deconv-extended": deconv((1, 2, 4, 5), (2, 3, 3, 3), strides=[3, 2], output_padding=[2, 1]),
    "deconv-dilated": deconv((1, 2, 4, 4), (2, 3, 3, 2), dilations=[2, 3], strides=[2, 1]),
    "deconv-same": deconv((1, 2, 4, 4), (2, 3, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
    "deconv-1d": deconv((1, 3, 6), (3, 2, 4), strides=[2], pads=[1, 1]),
    "gemm": lambda g: g.Gemm(g.input(3, 20), g.weights(7, 20), g.normal(7), transB=1),
    "gemm-general": lambda g: g.Gemm(
        g.input(20, 3), g.weights(20, 7), g.normal(1, 7), transA=1, alpha=0.5, beta=-2.0
    ),
    "matmul-bias": lambda g: g.Add(g.MatMul(g.input(2, 3, 20), g.weights(20, 35)), g.normal(35)),
    "matmul-broadcast": lambda g: g.MatMul(g.input(2, 1, 4, 9), g.input(3, 9, 5)),
    "matmul-constant-left": lambda g: g.MatMul(g.weights(4, 9), g.input(2, 9, 5)),
    "matmul-vector": lambda g: g.MatMul(g.input(3, 9), g.weights(9, 1)[:, 0].copy()),
}


def resize(scales=None, sizes=None, **attributes):
    target = [scales] if scales else ["", sizes]
    return lambda g, x: g.Resize(x, "", *target, **attributes)


# Each case reads a 1x6x8x10 tensor. Convolutions go on both sides, so these ops run
# channels-last, and quantized where the target allows.
BETWEEN = {
    "max-pool": lambda g, x: g.MaxPool(x, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1]),
    "max-pool-ceil": lambda g, x: g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "max-pool-dilated": lambda g, x: g.MaxPool(x, kernel_shape=[2, 2], dilations=[2, 3]),
    "avg-pool": lambda g, x: g.AveragePool(x, kernel_shape=[3, 3], pads=[1, 1, 0, 2]),
    "avg-pool-padding": lambda g, x: g.AveragePool(
        x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2], count_include_pad=1
    ),
    "avg-pool-ceil": lambda g, x: g.AveragePool(
        x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1
    ),
    "global-avg-pool": lambda g, x: g.GlobalAveragePool(x),
    "global-max-pool": lambda g, x: g.GlobalMaxPool(x),
    "mean": lambda g, x: g.ReduceMean(x, axes=[-1, -2]),
    "sum": lambda g, x: g.ReduceSum(x, [2]),
    "residual": lambda g, x: g.Relu(g.Add(x, g.conv(x, 6, 6))),
    "gate": lambda g, x: g.Mul(x, g.Sigmoid(g.GlobalAveragePool(x))),
    "broadcast": lambda g, x: g.Div(g.Sub(g.Tanh(x), g.normal(8, 1)), 2 + g.normal(10) ** 2),
    "batch-norm": lambda g, x: g.BatchNormalization(
        g.Relu(x), g.normal(6), g.normal(6), g.normal(6), 1 + g.normal(6) ** 2
    ),
    "clip-above-zero": lambda g, x: g.Clip(x, 0.25, 1.5),
    "leaky-relu": lambda g, x: g.LeakyRelu(x, alpha=0.1),
    "prelu": lambda g, x: g.PRelu(x, g.normal(6, 1, 1)),
    "silu": lambda g, x: g.Mul(x, g.Sigmoid(x)),
    "hard-swish": lambda g, x: g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 6.0),
    "hard-sigmoid": lambda g, x: g.Div(g.Clip(g.Add(x, 3.0), 0.0, 6.0), 6.0),
    "gelu": lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5),
    "mish": lambda g, x: g.Mul(x, g.Tanh(g.Softplus(x))),
    "softmax": lambda g, x: g.Softmax(x, axis=1),
    "layer-norm": lambda g, x: g.LayerNormalization(x, g.normal(10), g.normal(10)),
    "layer-norm-wide": lambda g, x: g.LayerNormalization(x, g.normal(8, 10), axis=2),
    "concat": lambda g, x: g.Concat(g.conv(x, 6, 2), g.Relu(g.conv(x, 6, 4)), axis=1),
    "concat-rows": lambda g, x: g.Concat(x, g.conv(x, 6, 6), axis=-2),
    "split": lambda g, x: g.Add(*g.Split(x, axis=3, outputs=2)),
    "slice": lambda g, x: g.Slice(x, [-2, 1], [-END, END], [2, 3], [-2, 3]),
    "gather": lambda g, x: g.Gather(x, [5, 0, -2, 1, 1, 3], axis=1),
    "transpose": lambda g, x: g.Transpose(x, perm=[0, 1, 3, 2]),
    "shuffle": lambda g, x: g.Reshape(
        g.Transpose(g.Reshape(x, [0, 2, 3, 8, -1]), perm=[0, 2, 1, 3, 4]), [0, 6, 8, 10]
    ),
    "depth-to-space": lambda g, x: g.DepthToSpace(g.conv(x, 6, 24), blocksize=2),
    "pixel-shuffle": lambda g, x: g.DepthToSpace(g.conv(x, 6, 24), blocksize=2, mode="CRD"),
    "expand": lambda g, x: g.Expand(g.GlobalAveragePool(x), [1, 1, 3, 2]),
    "pad-zeros": lambda g, x: g.Pad(x, [0, 0, 1, 2, 0, 0, 0, 1]),
    "pad-value": lambda g, x: g.Pad(x, [0, 0, 1, -2, 0, 0, 0, 1], 1.5),
    "pad-reflect": lambda g, x: g.Pad(x, [0, 0, 3, 2, 0, 0, 1, 4], mode="reflect"),
    "nearest": resize([1.0, 1.0, 2.0, 1.7]),
    "nearest-floor": resize(
        sizes=[1, 6, 5, 23], coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    ),
    "linear": resize([1.0, 1.0, 2.0, 0.6], mode="linear"),
    "linear-corners": resize(
        sizes=[1, 6, 13, 7], mode="linear", coordinate_transformation_mode="align_corners"
    ),
    "cubic": resize([1.0, 1.0, 1.5, 2.0], mode="cubic"),
}

ALONE = {
    **BETWEEN,
    "add": lambda g, x: g.Add(x, g.Mul(g.input(6, 1, 10), 30.0)),
    "sub": lambda g, x: g.Sub(x, g.input(1, 6, 8, 10)),
    "mul": lambda g, x: g.Mul(x, g.input(1, 6, 1, 1)),
    "mul-negative": lambda g, x: g.Mul(x, -0.3),
    "min-max": lambda g, x: g.Max(g.Min(x, g.input(10)), g.normal(8, 1)),
    "relu6": lambda g, x: g.Clip(g.Mul(x, 4.0), 0.0, 6.0),
    "tanh": lambda g, x: g.Tanh(x),
    "chain": lambda g, x: g.Reciprocal(g.Sqrt(g.Add(g.Mul(x, x), 1.0))),
    "softmax-long": lambda g, x: g.Softmax(g.Reshape(g.Mul(x, 3.0), [1, -1])),
    "pool-1d": lambda g, x: g.MaxPool(g.Reshape(x, [1, 6, 80]), kernel_shape=[3], strides=[4]),
    "concat-constant": lambda g, x: g.Concat(x, g.normal(1, 2, 8, 10), axis=1),
    "select": lambda g, x: g.Where(g.Greater(x, 0.7), g.Mul(x, x), g.Sub(x, 0.21)),
    "select-mask": lambda g, x: g.Where(g.normal(8, 10) > 0, x, 0.5),
}
