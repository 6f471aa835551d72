"""Ops that we do not know, and cutting a model."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import quant_opt
from harness import Graph, Qdq, interpret, opt, quantize, refusal, run
from oracles import assert_close, assert_valid, measure_fused, run_ort, worst_sqnr

QUANTIZE = ("--calibrate=data=samples.npz goal.speed=false", "--quantize", "-o", "quantized.onnx")


def sandwich(middle, declared=False, opset=17):
    """Builds two convolutions with `middle` between them."""
    g = Graph(opset)
    hidden = middle(g, g.conv(g.input(1, 4, 8, 8), 4, 8, "first"))
    if declared:
        g.declare(hidden, 1, 8, 8, 8)
    model = g.save(g.conv(g.Relu(hidden), 8, 4, "last"))
    g.samples(32)
    return g, model


def shrink(g, x):
    return g.Shrink(x, lambd=0.1, name="foreign")


def test_custom_op_is_written_back_as_it_came():
    table = numpy_helper.from_array(np.arange(6, dtype=np.int16), "table")
    attributes = {
        "n": 3,
        "f": 0.1,
        "s": b"\xff\x00",
        "ns": [1, 2],
        "fs": [0.5],
        "ss": ["a", ""],
        "t": table,
    }

    def custom(g, x):
        outputs = g.Warp(
            x, "", g.normal(3), outputs=3, name="foreign", domain="com.acme", **attributes
        )
        g.nodes[-1].output[1] = ""
        g.versions["com.acme"] = 7
        return outputs[2]

    g, model = sandwich(custom)
    passes = ["--configure=explain_float", *QUANTIZE[:2]]
    said = run("quant-opt", model, *passes, "-o", "quantized.mlir").stderr
    assert (
        "'foreign' stays in float: it is passed through, as quant-opt does not know com.acme.Warp"
        in said
    )
    assert "'last' gets quantized weights only" in said
    assert "could not be checked, behind an op that cannot run, which is node 'foreign'" in said
    opt("quantized.mlir", "-o", "quantized.onnx")
    qdq = Qdq("quantized.onnx")
    before, after = g.nodes[1], qdq.nodes["foreign"]
    assert (after.domain, after.op_type, after.attribute) == (
        before.domain,
        before.op_type,
        before.attribute,
    )
    assert [bool(name) for name in (*after.input, *after.output)] == [True, False, True] * 2
    assert ("com.acme", 7) in [(each.domain, each.version) for each in qdq.model.opset_import]
    assert qdq.operand("first", 0)
    assert qdq.operand("first", 1)
    assert not qdq.operand("last", 0)
    assert qdq.stored_weights("last").dtype == np.int8


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    "options", ["", "effort=high", "measure_error output=Layer", "weight_only"]
)
def test_layers_behind_it_keep_small_weights(declared, options):
    g, model = sandwich(shrink, declared)
    opt(
        model,
        f"--quantize-pipeline=data=samples.npz report=report.html {options}",
        "-o",
        "quantized.onnx",
    )
    assert Qdq("quantized.onnx").stored_weights("last").dtype == np.int8
    assert measure_fused(Path("quantized.onnx"), model, g.feeds) > 30


def test_matmul_of_unknown_rank_keeps_small_weights():
    g = Graph()
    hidden = g.Tanh(g.MatMul(shrink(g, g.input(2, 3, 16)), g.normal(16, 8) / 4, name="first"))
    model = g.save(g.MatMul(hidden, g.normal(8, 8), name="last"))
    exported = quantize(model, g.samples())
    assert all(Qdq(exported).stored_weights(name).dtype == np.int8 for name in ("first", "last"))
    assert worst_sqnr(run_ort(exported, g.feeds), run_ort(model, g.feeds)) > 35


def test_foreign_tail_changes_no_layer():
    g = Graph()
    scores = g.MatMul(
        g.Relu(g.MatMul(g.input(4, 16), g.normal(16, 16))), g.normal(16, 3), name="last"
    )
    plain = Qdq(quantize(g.save(scores), g.samples(32)))
    model = g.save(
        g.ZipMap(scores, classlabels_int64s=[4, 5, 6], domain="ai.onnx.ml"), g.Hardmax(scores)
    )
    said = run("quant-opt", model, "--configure=summary", *QUANTIZE).stderr
    assert "'last', which an output is made from, has " in said
    np.testing.assert_equal(Qdq("quantized.onnx").constants, plain.constants)
    classes, _ = run_ort(Path("quantized.onnx"), g.feeds).values()
    assert list(classes[0]) == [4, 5, 6]


def test_subgraphs_keep_what_they_capture():
    def scan(g, x):
        ports = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
            for name in ("row", "first_output")
        ]
        nodes = [
            helper.make_node("ReduceMean", [x], ["mean"], axes=[0], keepdims=0),
            helper.make_node("Add", ["row", "mean"], ["first_output"]),
        ]
        return g.Scan(
            x, body=helper.make_graph(nodes, "body", ports[:1], ports[1:]), num_scan_inputs=1
        )

    g, model = sandwich(scan, opset=11)
    # 16-bit types raise the opset, at which a reduction is spelled otherwise.
    exported = quantize(model, "samples.npz", "activation_bits=16")
    assert worst_sqnr(run_ort(exported, g.feeds), run_ort(model, g.feeds)) > 35


def positive(g, *shape):
    return np.abs(g.normal(*shape)) + np.float32(0.5)


# Each case has an opset, and an op that later opsets spell differently.
OLD_OPS = {
    "batch-norm": (
        8,
        lambda g, x: g.BatchNormalization(x, *(positive(g, 8) for _ in range(4)), spatial=1),
    ),
    "pixel-norm": (
        7,
        lambda g, x: g.BatchNormalization(x, *(positive(g, 8, 8, 8) for _ in range(4)), spatial=0),
    ),
    "clip": (9, lambda g, x: g.Clip(x, max=0.5)),
    "dropout": (10, lambda g, x: g.Dropout(x, ratio=0.3)),
    "pad": (10, lambda g, x: g.Pad(x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=1.5)),
    "slice": (9, lambda g, x: g.Slice(x, starts=[1], ends=[5], axes=[2])),
    "top": (9, lambda g, x: g.TopK(x, k=3, outputs=2)[0]),
    "upsample": (7, lambda g, x: g.Upsample(x, scales=[1.0, 1.0, 1.5, 2.0])),
    "shrink": (10, lambda g, x: g.Resize(x, [1.0, 1.0, 0.6, 0.6])),
    "bilinear": (10, lambda g, x: g.Resize(x, [1.0, 1.0, 2.0, 1.5], mode="linear")),
    "scatter": (
        9,
        lambda g, x: g.Scatter(x, np.ones((1, 8, 8, 1), np.int64), g.normal(1, 8, 8, 1), axis=3),
    ),
    "softmax": (11, lambda g, x: g.Softmax(x)),
    "log-softmax": (12, lambda g, x: g.LogSoftmax(x, axis=2)),
    "hardmax": (11, lambda g, x: g.Hardmax(x, axis=2)),
}


@pytest.mark.parametrize("name", OLD_OPS)
def test_old_op_behind_it_is_respelled(name):
    opset, build = OLD_OPS[name]
    g, model = sandwich(lambda g, x: build(g, g.LpPool(x, kernel_shape=[1, 1])), opset=opset)
    opt(model, "-o", "copy.onnx")
    assert_close(run_ort(Path("copy.onnx"), g.feeds), run_ort(model, g.feeds))


def test_op_that_cannot_be_respelled_is_refused_with_the_remedy():
    def resize(g, x):
        return g.Resize(shrink(g, x), [1.0, 1.0, 0.6, 2.0], name="resize")

    _, model = sandwich(resize, opset=10)
    message = refusal("quant-opt", model, *QUANTIZE)
    assert "'resize' is passed through as a Resize of opset 10" in message
    assert "onnx.version_converter" in message


def test_squeeze_without_axes_before_an_old_softmax():
    g = Graph(11)
    scores = g.Conv(g.input(1, 3, 20, declared=[1, 3, "length"]), g.weights(4, 3, 5), name="conv")
    model = g.save(g.Softmax(g.Transpose(g.Squeeze(scores), perm=[1, 0]), axis=1))
    exported = quantize(model, g.samples(32))
    assert Qdq(exported).operand("conv", 0)
    feeds = {"x": g.normal(1, 3, 33)}
    assert worst_sqnr(run_ort(exported, feeds), run_ort(model, feeds)) > 30


@pytest.mark.parametrize(
    ("middle", "opset"),
    [
        (shrink, 25),
        (lambda g, x: g.Mul(x, g.HannWindow(g.Squeeze(g.Shape(shrink(g, x), start=3)))), 25),
        (lambda g, x: g.CumProd(g.Tanh(x), 3), 26),
        (lambda g, x: g.Compress(x, np.ones(8, bool), axis=1), 28),
    ],
)
def test_it_keeps_a_late_opset_only_if_it_needs_that(middle, opset):
    g, model = sandwich(middle, opset=28)
    qdq = Qdq(quantize(model, "samples.npz"))
    assert {each.domain: each.version for each in qdq.model.opset_import}[""] == opset
    assert qdq.operand("first", 0)
    assert worst_sqnr(run_ort(Path("quantized.onnx"), g.feeds), run_ort(model, g.feeds)) > 28


def test_every_op_of_a_late_opset_keeps_its_definition():
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain or schema.since_version < 26:
            continue
        g = Graph(schema.since_version)
        unknown = g.Warp(g.input(2), domain="com.acme")
        opt(g.save(getattr(g, schema.name)(*[unknown] * max(schema.min_input, 1))), "-o", "o.onnx")
        assert onnx.load("o.onnx").opset_import[0].version == g.opset, schema.name


def test_text_inputs_and_constants_pass_through():
    g = Graph(19)
    g.inputs.append(helper.make_tensor_value_info("word", TensorProto.STRING, [1]))
    flag = g.Cast(g.Equal("word", np.array(["yes"], object)), to=TensorProto.FLOAT)
    model = g.save(g.Mul(g.MatMul(g.input(2, 8), g.normal(8, 8)), flag))
    exported = quantize(model, g.samples())
    assert [port.name for port in onnx.load(exported).graph.input] == ["word", "y"]
    feeds = g.feeds | {"word": np.array(["yes"], object)}
    assert worst_sqnr(run_ort(exported, feeds), run_ort(model, feeds)) > 30


def test_four_bit_operand_of_a_foreign_op_keeps_its_type():
    g = Graph(21)
    table = g.random.integers(-8, 8, (4, 32)).astype(
        helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
    )
    inputs = table, g.input(2, value=np.array([3, 1])), g.normal(4, 2)
    # The scales have no known type.
    inputs = *inputs[:2], shrink(g, inputs[2])
    model = g.save(g.GatherBlockQuantized(*inputs, block_size=16, domain="com.microsoft"))
    opt(model, "-o", "copy.onnx")
    assert_close(run_ort(Path("copy.onnx"), g.feeds), run_ort(model, g.feeds))


@pytest.mark.parametrize(
    "middle",
    [
        shrink,
        lambda g, x: g.Inverse(g.Add(x, 9 * np.eye(8, dtype=np.float32)), domain="com.microsoft"),
    ],
)
def test_python_runs_it_through_onnx_runtime(middle):
    g, model = sandwich(middle)
    result = quant_opt.quantize(model, "samples.npz", {"goal.speed": False})
    result.save("quantized.onnx")
    assert Qdq("quantized.onnx").operand("last", 0)
    assert result.check["unreached"] == []
    assert worst_sqnr(result.run(g.feeds), run_ort(Path("quantized.onnx"), g.feeds)) > 40
    assert "last" in [layer["name"] for layer in result.report()["layers"]]


def test_python_without_onnx_runtime_falls_back(monkeypatch):
    _, model = sandwich(shrink)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert any(
        "'last' gets quantized weights only" in each
        for each in quant_opt.quantize(model, "samples.npz").remarks
    )


def test_running_it_names_the_op_and_the_remedy():
    _, model = sandwich(shrink)
    message = refusal("quant-run", model, "--input=samples.npz")
    assert "node 'foreign' (Shrink)" in message
    assert "'outputs'" in message


def cuttable():
    """Neither end can be imported, and only the middle is wanted."""
    g = Graph()
    start = g.conv(g.input(1, 4, 8, 8), 4, 8, "head")
    end = g.Relu(g.conv(g.Relu(start), 8, 8, "middle"))
    g.save(g.Reshape(end, [7, 7]))
    np.savez("samples.npz", **{start: g.normal(32, 8, 8, 8)})
    return g, start, end


@pytest.mark.parametrize("declared", [False, True])
def test_cut_at_both_ends(declared):
    g, start, end = cuttable()
    if declared:
        g.declare(start, 1, 8, 8, 8)
        g.nodes[0].attribute.append(helper.make_attribute("group", 3))
        g.save(g.nodes[-1].output[0])
    assert ("Conv" if declared else "Reshape") in refusal("quant-opt", "model.onnx")
    exported = quantize("model.onnx", "samples.npz", f"inputs={start} outputs={end}")
    assert_valid(exported)
    graph = onnx.load(exported).graph
    assert [port.name for port in (*graph.input, *graph.output)] == [start, end]
    assert [node.name for node in graph.node if node.op_type == "Conv"] == ["middle"]
    keys = {"inputs": [start], "outputs": [end], "goal.speed": False}
    assert (
        quantize("model.onnx", "samples.npz", config=keys).read_bytes()
        == quant_opt.quantize("model.onnx", "samples.npz", keys).to_onnx()
    )
    said = run(
        "quant-run",
        exported,
        "--reference=model.onnx",
        "--input=samples.npz",
        "--each-sample",
        "--config=config.json",
    )
    assert float(said.stdout.split()[2]) > 30


def test_cut_keeps_the_inputs_that_are_still_needed():
    g = Graph()
    x, y, z = (g.input(2, 3) for _ in range(3))
    inner = g.Neg(x)
    total = g.Add(inner, y)
    Path("cut.json").write_text(json.dumps({"inputs": [inner], "outputs": [total, inner]}))
    opt(g.save(g.Mul(total, z)), "--configure=config=cut.json", "-o", "cut.onnx")
    feeds = {inner: g.feeds[x], y: g.feeds[y]}
    assert_close(
        interpret("cut.onnx", feeds), {total: feeds[inner] + feeds[y], inner: feeds[inner]}
    )


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("outputs=middle", "'middle' is a node; name its tensor, 't2_0'"),
        ("outputs=t2_9", "no tensor is named 't2_9'"),
        ("outputs=t0_0,t0_0", "names 't0_0' twice"),
        ("inputs=t2_0 outputs=t0_0", "no output depends on 't2_0'"),
    ],
)
def test_cut_mistakes(keys, words):
    cuttable()
    assert words in refusal("quant-opt", "model.onnx", f"--configure={keys}")
