"""The targets for Arm's and Qualcomm's chips, against their makers' compilers and simulators."""

import re
from pathlib import Path

import numpy as np
import pytest

import arm
import qnn
import upstream
from benchmarks.workloads import WORKLOADS
from harness import Graph, interpret, opt, quantize, refusal, run
from op_cases import ALONE, WEIGHTED, conv, deconv, resize
from oracles import get_model, run_ort, worst_sqnr


def alone(build):
    return lambda g: build(g, g.input(1, 6, 8, 10))


def pool(op, size):
    return lambda g: getattr(g, op)(g.input(1, 4, 21, 21), kernel_shape=size, strides=size)


def attention(g):
    x = g.LayerNormalization(g.input(1, 12, 16), g.normal(16), g.normal(16))
    q, k, v = (g.Add(g.MatMul(x, g.weights(16, 16)), g.normal(16) / 4) for _ in range(3))
    scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 2, 1])), 0.1)
    masked = g.Where(np.tri(12, dtype=bool), scores, -np.inf)
    return g.Add(x, g.MatMul(g.Softmax(masked), v))


CASES = {
    **WEIGHTED,
    **{name: alone(build) for name, build in ALONE.items()},
    "patches": conv((1, 3, 16, 16), (4, 3, 4, 4), strides=[4, 4]),
    "depthwise-strides": conv((1, 4, 20, 20), (8, 1, 5, 5), strides=[5, 4], group=4),
    "mean-of-tiles": pool("AveragePool", [7, 7]),
    "max-of-tiles": pool("MaxPool", [5, 5]),
    "deconv-thrice": deconv((1, 4, 5, 5), (4, 3, 3, 3), strides=[3, 3], pads=[0, 3, 1, 0]),
    "repeat-twice": alone(resize([1.0, 1.0, 2.0, 2.0])),
    "repeat-thrice": alone(resize([1.0, 1.0, 3.0, 3.0])),
    "bilinear-twice": alone(resize([1.0, 1.0, 2.0, 2.0], mode="linear")),
    "large-transpose": lambda g: g.Transpose(g.input(2, 3, 300, 300), perm=[0, 2, 3, 1]),
    "attention": attention,
}
# Each of these cases is lowered differently at 16 bits.
WIDE = ["conv", "deconv", "gemm", "softmax", "layer-norm", "gelu", "chain", "linear", "select-mask"]


def check_ethos(g, output, target, options=""):
    model = g.save(output)
    quantized = quantize(model, g.samples(8), f"target={target} strict {options}", "q.mlir")
    upstream.lower(quantized)
    opt("tosa.mlir", "-o", "model.tosa")
    arm.assert_same_bits("integer.mlir", "model.tosa", upstream.quantize_feeds(g.feeds))
    arm.assert_compiles("model.tosa", target)
    return model


@pytest.mark.parametrize(
    ("case", "bits"),
    [(case, 8) for case in CASES if case not in ("conv-3d", "select")]
    + [(case, 16) for case in WIDE],
)
def test_op_on_u55(case, bits):
    g = Graph()
    model = check_ethos(g, CASES[case](g), "ethos-u55", f"activation_bits={bits}")
    results = upstream.dequantize_results(interpret("model.tosa", g.feeds))
    assert worst_sqnr(results, run_ort(model, g.feeds)) > 15


@pytest.mark.parametrize("case", ["conv-3d", "deconv-thrice", "select", "cubic", "attention"])
@pytest.mark.parametrize("options", ["", "activation_bits=16", "weight_bits=4"])
def test_op_on_u85(case, options):
    g = Graph()
    check_ethos(g, CASES[case](g), "ethos-u85", options)
    assert ("xi4>" in Path("tosa.mlir").read_text()) == (
        "4" in options and case not in ("select", "cubic")
    )


@pytest.mark.parametrize("target", arm.CHIPS)
@pytest.mark.parametrize(("op", "last"), [("ArgMax", 0), ("ArgMin", 0), ("ArgMax", 1)])
def test_best_class(target, op, last):
    g = Graph()
    scores = np.round(g.normal(2, 6, 5, 4))
    best = getattr(g, op)(
        g.input(value=scores, declared=scores.shape), axis=1, select_last_index=last
    )
    model = check_ethos(g, best, target)
    np.testing.assert_array_equal(
        *(*interpret("model.tosa", g.feeds).values(), *run_ort(model, g.feeds).values())
    )


@pytest.mark.parametrize("target", arm.CHIPS)
def test_mask_of_integers_needs_no_floats(target):
    g = Graph()
    scores = g.MatMul(g.input(1, 6, 8), g.weights(8, 8))
    mask = g.input(value=np.int32([[[1, 1, 1, 1, 1, 0, 0, 0]]]), declared=(1, 1, 8))
    masked = g.Add(scores, g.Mul(g.Sub(1.0, g.Cast(mask, to=1)), -1e4))
    model = g.save(g.Softmax(masked))
    np.savez("samples.npz", x=g.normal(16, 1, 6, 8), y=np.stack([g.feeds["y"]] * 16))
    quantize(model, "samples.npz", f"target={target} strict", "model.tosa")
    arm.assert_compiles("model.tosa", target)
    feeds = g.feeds | {"x": np.load("samples.npz")["x"][0]}
    np.savez("feeds.npz", **feeds)
    printed = run("quant-run", "model.tosa", "--input=feeds.npz", f"--reference={model}").stdout
    assert float(printed.split("SQNR ")[1].split()[0]) > 25


def build_with_bad_tail(g):
    hidden = g.Relu(g.conv(g.Relu(g.conv(g.input(1, 3, 6, 6), 3, 8)), 8, 200))
    return g.ArgMax(hidden, axis=1, name="bad")


def build_with_bad_head(g):
    rows = g.CumSum(g.input(1, 3, 6, 6), 3, name="bad")
    return g.conv(g.Relu(g.conv(rows, 3, 8)), 8, 4)


@pytest.mark.parametrize(
    ("build", "key"), [(build_with_bad_tail, "outputs"), (build_with_bad_head, "inputs")]
)
def test_refusal_names_the_node_and_a_cut_that_compiles(build, key):
    g = Graph()
    model = g.save(build(g))
    np.save("samples.npy", g.normal(8, 3, 6, 6))
    passes = ["--calibrate=data=samples.npy", "--quantize", "-o", "model.tosa"]
    message = refusal("quant-opt", model, "--configure=target=ethos-u55", *passes)
    assert "node 'bad'" in message
    assert not Path("model.tosa").exists()
    cut = re.search(rf"the cut ({key}=\S+) keeps 2 of the 2 layers", message)[1]
    opt(model, f"--configure=target=ethos-u55 {cut}", *passes)
    arm.assert_compiles("model.tosa", "ethos-u55")


def test_float_node_on_qnn_gets_a_warning_with_the_cut():
    g = Graph()
    hidden = g.Relu(g.conv(g.input(1, 3, 6, 6), 3, 8))
    model = g.save(g.CumSum(hidden, 3, name="bad"))
    passes = [f"--calibrate=target=qnn data={g.samples()}", "--quantize", "-o", "q.onnx"]
    message = run("quant-opt", model, *passes).stderr
    assert "1 node stays in float (1 CumSum)" in message
    assert (
        f"warning: target 'qnn' cannot run the nodes that stay in float; the cut outputs={hidden} "
        in message
    )


@pytest.mark.parametrize(
    ("case", "bits"),
    [(case, 8) for case in CASES if case not in ("max-pool-dilated", "large-transpose")]
    + [(case, 16) for case in (*WIDE, "attention")],
)
def test_op_on_qnn(case, bits):
    g = Graph()
    model = g.save(CASES[case](g))
    quantized = quantize(model, g.samples(), f"target=qnn strict activation_bits={bits}")
    qnn.assert_on_integers(quantized)
    expected = run_ort(model, g.feeds)
    simulated = worst_sqnr(interpret(quantized, g.feeds), expected)
    assert simulated > 15
    # The chip's kernels round in their own way.
    assert worst_sqnr(qnn.run_whole(quantized, g.feeds), expected) > min(simulated - 3, 30)


def grow(shape, scales, **attributes):
    return lambda g: g.Resize(g.input(*shape), "", np.float32(scales), **attributes)


def shuffle(batch, order):
    def build(g):
        windows = g.Reshape(g.input(batch, 8, 12, 3), [batch, 2, 4, 3, 4, 3])
        return g.Reshape(g.Transpose(windows, perm=order), [-1, 16, 3])

    return build


IMAGE = (1, 4, 8, 8)
# The provider leaves these ops to the CPU. Each key is a word that our refusal must contain.
NOT_ON_QNN = {
    "input_shapes": lambda g: g.conv(g.input(*IMAGE, declared=["n", 4, 8, 8]), 4, 4),
    "(3d)": lambda g: g.MaxPool(g.input(1, 4, 4, 4, 4), kernel_shape=[2] * 3),
    "3d_dilated": conv((1, 4, 6, 6, 6), (4, 4, 2, 2, 2), dilations=[2] * 3),
    "antialias": grow(IMAGE, [1, 1, 0.5, 0.5], mode="linear", antialias=1),
    "channels": grow(IMAGE, [1, 2, 2, 1], mode="linear"),
    "symmetric": grow(
        IMAGE, [1, 1, 2, 2], mode="linear", coordinate_transformation_mode="half_pixel_symmetric"
    ),
    "wrap": lambda g: g.Pad(g.input(*IMAGE), [0, 0, 1, 1] * 2, mode="wrap"),
    "(five_axes)": lambda g: g.LayerNormalization(g.input(2, 2, 2, 4, 4), g.normal(4), g.normal(4)),
    "over_five_axes": lambda g: g.Add(*(g.input(1, 2, 2, 2, 2, 3) for _ in range(2))),
}


def test_an_added_op_lacks_what_all_ops_of_the_base_lack():
    Path("npu.yaml").write_text("base: qnn\nops: {erf: true}")
    g = Graph(19)
    model = g.save(g.Erf(g.input(1, 2, 2, 2, 2, 3)))
    passes = f"--quantize-pipeline=target=npu.yaml strict data={g.samples()}"
    assert "over_five_axes" in refusal("quant-opt", model, passes)


@pytest.mark.parametrize("word", NOT_ON_QNN)
def test_strict_refuses_what_qnn_leaves_to_the_cpu(word):
    g = Graph(19)
    model = g.save(NOT_ON_QNN[word](g))
    passes = f"--quantize-pipeline=target=qnn strict data={g.samples()}"
    assert word in refusal("quant-opt", model, passes)


RESPELLED_FOR_QNN = {
    "windows": shuffle(2, [0, 1, 3, 2, 4, 5]),
    "reversed": shuffle(1, [0, 5, 4, 3, 2, 1]),
    "space-to-depth": lambda g: g.SpaceToDepth(g.input(*IMAGE), blocksize=2),
    "repeat-1d": grow((1, 4, 8), [1, 1, 2]),
    "repeat-3d": grow((1, 2, 4, 4, 4), [1, 1, 2, 2, 2]),
    "repeat-channels": grow(IMAGE, [1, 2, 2, 1]),
}


@pytest.mark.parametrize("case", RESPELLED_FOR_QNN)
def test_move_that_qnn_lacks_is_respelled(case):
    g = Graph()
    model = g.save(RESPELLED_FOR_QNN[case](g))
    quantized = quantize(model, g.samples(), "target=qnn strict")
    assert worst_sqnr(qnn.run_whole(quantized, g.feeds), run_ort(model, g.feeds)) > 30


@pytest.mark.parametrize("target", [*arm.CHIPS, "qnn"])
@pytest.mark.parametrize("name", ["mnist", "ultraface", "ppocr"])
def test_real_model_compiles_whole(name, target, data):
    check_real_model(name, target, data)


def check_real_model(name, target, data):
    workload = WORKLOADS[name]
    samples = workload.get_samples(data, "calib", 32)
    shape = "x".join(map(str, (1, *np.load(samples).shape[-3:])))
    options = f"target={target} strict input_shapes={shape}"
    path = "model.onnx" if target == "qnn" else "model.tosa"
    quantize(get_model(workload, data), samples, options, path)
    if target == "qnn":
        qnn.assert_on_integers(path)
        qnn.compile_whole(path)
    else:
        arm.assert_compiles(path, target)
