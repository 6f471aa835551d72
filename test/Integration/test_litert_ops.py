"""Reads each built-in op of a .tflite file and writes it back, with LiteRT as the oracle."""

import numpy as np
import pytest

from harness import opt
from lite import FLAG, SAME, VALID, LiteGraph, assert_reads, conv


def depthwise(g, x, factor=1, **options):
    options = {"strideW": 1, "strideH": 1, "depthMultiplier": factor} | options
    weights, bias = g.normal(1, 3, 2, 6 * factor), g.normal(6 * factor)
    return g.op("DEPTHWISE_CONV_2D", x, weights, bias, options="DepthwiseConv2D", **options)


def spread(g, x, padding, height, width):
    operands = [1, height, width, 4], g.normal(4, 3, 4, 6), x, g.normal(4)
    options = {"padding": padding, "strideH": 2, "strideW": 3}
    return g.op("TRANSPOSE_CONV", *operands, options="TransposeConv", **options)


def pool(name, height, width, padding):
    fields = {"filterHeight": height, "filterWidth": width, "strideH": 2, "strideW": 3}
    return lambda g, x: g.op(name, x, options="Pool2D", padding=padding, **fields)


def resize(name, **fields):
    options = name.title().replace("_", "")
    return lambda g, x: g.op(name, x, [13, 25], options=options, **fields)


def strided(starts, ends, steps, **masks):
    return lambda g, x: g.op(
        "STRIDED_SLICE", x, starts, ends, steps, options="StridedSlice", **masks
    )


def dilated(g, x):
    apart = g.op("SPACE_TO_BATCH_ND", x, [2, 3], [[2, 2], [3, 5]])
    return g.op("BATCH_TO_SPACE_ND", conv(g, apart, padding=VALID), [2, 3], [[0, 0], [0, 2]])


def by_own_shape(g, x):
    extents = g.op("SHAPE", x, options="Shape", outType=2, results=["int32"])
    first = g.op(
        "STRIDED_SLICE",
        extents,
        [1],
        [2],
        [1],
        options="StridedSlice",
        shrinkAxisMask=1,
        results=["int32"],
    )
    return g.op(
        "RESHAPE", x, g.op("PACK", first, -1, options="Pack", valuesCount=2, results=["int32"])
    )


def positive(g, x):
    return g.op("EXP", x)


def compared(name):
    return lambda g, x: g.op("SELECT_V2", g.op(name, x, g.normal(6), results=FLAG), x, 2.0)


UNARY = (
    "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 "
    "RELU_N1_TO_1 ROUND SIGN SIN SQUARE TANH LOG_SOFTMAX ZEROS_LIKE"
)
BINARY = "ADD SUB MUL DIV MAXIMUM MINIMUM PRELU SQUARED_DIFFERENCE FLOOR_DIV FLOOR_MOD"
# Each case follows a convolution, whose result is [1, 8, 10, 6].
CASES = {
    **{name: lambda g, x, name=name: g.op(name, x) for name in UNARY.split()},
    **{name: lambda g, x, name=name: g.op(name, x, g.normal(10, 6)) for name in BINARY.split()},
    **{
        name: lambda g, x, name=name: g.op(name, positive(g, x))
        for name in ("LOG", "SQRT", "RSQRT")
    },
    **{
        name: compared(name) for name in ("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "EQUAL")
    },
    **{
        f"{name}-{keeps}": lambda g, x, name=name, keeps=keeps: g.op(
            name, x, [-1, 1], options="Reducer", keepDims=keeps
        )
        for name in ("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
        for keeps in (False, True)
    },
    "pow": lambda g, x: g.op("POW", positive(g, x), 1.5),
    "fused-clamp": lambda g, x: g.op(
        "L2_NORMALIZATION",
        g.op("ADD", x, x, options="Add", fusedActivationFunction=2),
        options="L2Norm",
    ),
    "leaky": lambda g, x: g.op("LEAKY_RELU", x, options="LeakyRelu", alpha=0.3),
    "gelu": lambda g, x: g.op("GELU", x, options="Gelu", approximate=True),
    "softmax": lambda g, x: g.op("SOFTMAX", x, options="Softmax", beta=0.5),
    "mean-of-image": lambda g, x: g.op("MEAN", x, [1, 2], options="Reducer"),
    "arg-max": lambda g, x: g.op(
        "ARG_MAX", x, 3, options="ArgMax", outputType=2, results=["int32"]
    ),
    "arg-min": lambda g, x: g.op(
        "ARG_MIN", x, 1, options="ArgMin", outputType=4, results=["int64"]
    ),
    "cum-sum": lambda g, x: g.op("CUMSUM", x, 2, options="Cumsum", exclusive=True, reverse=True),
    "add-n": lambda g, x: g.op("ADD_N", x, x, positive(g, x)),
    "conv-strided": lambda g, x: conv(g, x, strideH=2, strideW=3, fusedActivationFunction=3),
    "conv-dilated": lambda g, x: conv(g, x, dilationHFactor=2, padding=VALID),
    "conv-grouped": lambda g, x: conv(g, x, inputs=2, outputs=9),
    "conv-in-batches": dilated,
    "depthwise": lambda g, x: depthwise(g, x, strideW=2),
    "depthwise-doubled": lambda g, x: depthwise(g, x, 2, dilationWFactor=2),
    "spread-same": lambda g, x: spread(g, x, SAME, 16, 29),
    "spread-valid": lambda g, x: spread(g, x, VALID, 18, 31),
    "max-pool": pool("MAX_POOL_2D", 3, 4, SAME),
    "mean-pool": pool("AVERAGE_POOL_2D", 3, 4, SAME),
    "whole-pool": pool("AVERAGE_POOL_2D", 8, 10, VALID),
    **{
        f"{name}-{flag}": resize(name, **({flag: True} if flag else {}))
        for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
        for flag in ("", "alignCorners", "halfPixelCenters")
    },
    "dense": lambda g, x: g.op(
        "FULLY_CONNECTED", x, g.normal(5, 480), None, options="FullyConnected"
    ),
    "dense-rows": lambda g, x: g.op(
        "FULLY_CONNECTED",
        x,
        g.normal(5, 6),
        g.normal(5),
        options="FullyConnected",
        keepNumDims=True,
    ),
    "batch-matmul": lambda g, x: g.op("BATCH_MATMUL", x, x, options="BatchMatMul", adjX=True),
    "batch-matmul-turned": lambda g, x: g.op(
        "BATCH_MATMUL", x, x, options="BatchMatMul", adjY=True
    ),
    "reshape": lambda g, x: g.op("RESHAPE", x, [-1, 4, 15]),
    "own-shape": by_own_shape,
    "squeeze": lambda g, x: g.op("SQUEEZE", g.op("EXPAND_DIMS", x, -2), options="Squeeze"),
    "transpose": lambda g, x: g.op("TRANSPOSE", x, [2, 0, 3, 1]),
    "concat": lambda g, x: g.op(
        "CONCATENATION", x, g.normal(1, 8, 2, 6), options="Concatenation", axis=-2
    ),
    "pack": lambda g, x: g.op("PACK", x, positive(g, x), options="Pack", valuesCount=2, axis=2),
    "unpack": lambda g, x: g.op(
        "UNPACK", x, options="Unpack", num=6, axis=3, results=["float32"] * 6
    )[4],
    "split": lambda g, x: g.op(
        "SPLIT", 2, x, options="Split", numSplits=2, results=["float32"] * 2
    )[1],
    "split-v": lambda g, x: g.op(
        "SPLIT_V", x, [1, -1, 2], 3, options="SplitV", numSplits=3, results=["float32"] * 3
    )[1],
    "slice": lambda g, x: g.op("SLICE", x, [0, 1, 2, 3], [1, -1, 4, 2]),
    "strided": strided([0, 7, -2, 1], [0, 0, 0, 5], [1, -2, 1, 2], endMask=3, shrinkAxisMask=4),
    "strided-ellipsis": strided([0, 0, 1], [0, 0, 4], [1, 1, 1], ellipsisMask=1, newAxisMask=2),
    "reverse": lambda g, x: g.op("REVERSE_V2", x, [2]),
    "pad": lambda g, x: g.op("PAD", x, [[0, 0], [1, 2], [0, 1], [0, 3]]),
    "pad-value": lambda g, x: g.op("PADV2", x, [[0, 0], [1, 2], [0, 1], [0, 3]], 1.5),
    **{
        f"mirror-{mode}": lambda g, x, mode=mode: g.op(
            "MIRROR_PAD", x, [[0, 0], [1, 1], [0, 1], [0, 0]], options="MirrorPad", mode=mode
        )
        for mode in (0, 1)
    },
    "gather": lambda g, x: g.op("GATHER", x, [[3, 1], [0, 3]], options="Gather", axis=2),
    "gather-nd": lambda g, x: g.op("GATHER_ND", x, [[0, 3], [0, 1]]),
    "tile": lambda g, x: g.op("TILE", x, [1, 2, 1, 3]),
    "broadcast": lambda g, x: g.op("BROADCAST_TO", x, [3, 8, 10, 6]),
    "top-k": lambda g, x: g.op("TOPK_V2", x, 2, results=["float32", "int32"])[0],
    "to-depth": lambda g, x: g.op("SPACE_TO_DEPTH", x, options="SpaceToDepth", blockSize=2),
    "to-space": lambda g, x: g.op(
        "DEPTH_TO_SPACE", conv(g, x, outputs=8), options="DepthToSpace", blockSize=2
    ),
    "halves": lambda g, x: g.op("MUL", x, g.op("DEQUANTIZE", g.normal(6).astype(np.float16))),
}


@pytest.mark.parametrize("case", CASES)
def test_op(case):
    g = LiteGraph()
    model = g.save(CASES[case](g, conv(g, g.input(1, 8, 10, 3), 3)))
    assert "net.composite" not in opt(model)
    assert_reads(g, model)
