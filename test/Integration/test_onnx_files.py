"""What a written ONNX file keeps of its source, and the opset that it gets."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import Graph, Qdq, interpret, opt, quantize, refusal, run
from oracles import assert_close, assert_valid, check_float, run_ort, worst_sqnr


def get_opset(path):
    return onnx.load(path).opset_import[0].version


def test_notes_survive():
    g = Graph()
    source = onnx.load(g.save(g.conv(g.input(1, 3, 4, 4), 3, 2, "stem")))
    source.doc_string, source.domain, source.model_version = "A model", "org.example", 12
    graph = source.graph
    graph.name, graph.doc_string, graph.node[0].doc_string = "tiny", "A graph", "A node"
    graph.input[0].doc_string, graph.output[0].doc_string = "Pixels", "Scores"
    graph.input[0].type.denotation = "IMAGE"
    graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_CHANNEL"
    onnx.save(source, "model.onnx")
    opt(quantize("model.onnx", g.samples(), output="quantized.mlir"), "-o", "quantized.onnx")
    qdq = Qdq("quantized.onnx")
    model = qdq.model
    assert (model.doc_string, model.domain, model.model_version) == ("A model", "org.example", 12)
    assert (model.graph.name, model.graph.doc_string) == ("tiny", "A graph")
    assert (qdq.nodes["stem"].doc_string, model.graph.output[0].doc_string) == ("A node", "Scores")
    assert model.graph.input == graph.input


def test_input_with_a_default_is_frozen_with_a_remark_or_kept():
    g = Graph()
    gain = g.constant(np.array([2], np.float32))
    product = g.Mul(g.input(3), gain)
    g.inputs.append(helper.make_tensor_value_info(gain, onnx.TensorProto.FLOAT, [1]))
    model = g.save(product)
    assert (
        f"'{gain}' is an input with a default value, and is frozen"
        in run("quant-opt", model).stderr
    )
    assert run("quant-opt", model, f"--configure=inputs={gain}", "-o", "kept.onnx").stderr == ""
    feeds = g.feeds | {gain: np.array([5], np.float32)}
    assert_close(run_ort("kept.onnx", feeds), {product: 5 * g.feeds["x"]})


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_folding_does_not_grow_the_file(dtype):
    g = Graph()
    parts = [
        g.Expand(np.arange(32, dtype=dtype).reshape(shape), [32, 32, 32, 1])
        for shape in ((32, 1, 1, 1), (32, 1, 1), (32, 1))
    ]
    rows, grid = g.MatMul(g.input(32, 32, 32), g.weights(32, 32)), g.Concat(*parts, axis=3)
    model = g.save(
        g.ScatterND(g.input(32, 32, 40), grid, rows)
        if dtype == np.int64
        else g.Concat(g.Unsqueeze(rows, [3]), grid, axis=3)
    )
    exported = quantize(model, g.samples(4))
    assert exported.stat().st_size < model.stat().st_size
    assert worst_sqnr(run_ort(exported, g.feeds), run_ort(model, g.feeds)) > 30


def spell_functions(g):
    x = g.input(2, 6, 8)
    gelu = g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)
    inner = g.Mul(g.Add(gelu, g.Mul(g.Pow(gelu, 3.0), 0.044715)), 0.7978845608)
    x = g.Mul(g.Mul(gelu, 0.5), g.Add(g.Tanh(inner), 1.0))
    x = g.Mul(x, g.Tanh(g.Softplus(x)))
    x = g.InstanceNormalization(g.Mul(x, g.HardSigmoid(x, alpha=1 / 6)), g.normal(6), g.normal(6))
    for centers in (False, True):
        y = g.Sub(x, g.ReduceMean(x, axes=[-1])) if centers else x
        x = g.Mul(
            g.Div(y, g.Sqrt(g.Add(g.ReduceMean(g.Pow(y, 2.0), axes=[-1]), 1e-3))), g.normal(8)
        )
    return g.save(x)


@pytest.mark.parametrize("source", [11, 13, 14, 17])
def test_opset_is_no_higher_than_the_source(source):
    g = Graph(source)
    check_float(g, spell_functions(g))
    assert get_opset("clean.onnx") == max(source, 13)
    assert Path("clean.mlir").read_text().count("net.gelu") == 2
    assert Path("clean.mlir").read_text().count("net.layer_norm") == 3


@pytest.mark.parametrize("opset", [13, 18, 20, 23, 25])
def test_key_chooses_the_opset(opset):
    g = Graph(17)
    model = spell_functions(g)
    opt(model, f"--configure=opset={opset}", "-o", "chosen.onnx")
    assert get_opset("chosen.onnx") == opset
    assert (Qdq("chosen.onnx").count("Gelu"), Qdq("chosen.onnx").count("RMSNormalization")) == (
        2 * (opset >= 20),
        opset >= 23,
    )
    assert_valid("chosen.onnx")
    assert_close(run_ort("chosen.onnx", g.feeds), run_ort(model, g.feeds))


def test_opset_that_the_types_do_not_fit_is_refused():
    g = Graph()
    model = g.save(g.MatMul(g.input(2, 8), g.normal(8, 8), name="dense"))
    keys = "--quantize-pipeline=weight_only weight_bits=4 opset=17"
    assert "'opset' is 17, but node 'dense.weights' needs 21" in refusal(
        "quant-opt", model, keys, "-o", "out.onnx"
    )


def test_opset_newer_than_we_know_gets_a_warning():
    g = Graph(99)
    assert "warning: opset 99 is newer" in run("quant-opt", g.save(g.Relu(g.input(2)))).stderr


@pytest.mark.parametrize("source", [17, 19, 22])
@pytest.mark.parametrize(
    "attributes",
    [
        {"kernel_shape": [2, 2], "strides": [2, 2], "count_include_pad": 1},
        {"kernel_shape": [3, 3], "strides": [2, 2], "count_include_pad": 1, "pads": [1, 1, 0, 0]},
        {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1, 1, 1, 1]},
    ],
)
def test_pool_keeps_its_meaning(source, attributes):
    g = Graph(source)
    model = g.save(
        g.conv(
            g.AveragePool(g.conv(g.input(1, 8, 7, 7), 8, 8, size=1), ceil_mode=1, **attributes),
            8,
            8,
            size=1,
        )
    )
    expected = check_float(g, model)
    exported = quantize(model, g.samples(32))
    assert_valid(exported)
    for fused in (False, True):
        assert worst_sqnr(run_ort(exported, g.feeds, fused), expected) > 25


def test_quantize_and_dequantize_with_types_of_their_own():
    g = Graph(23)
    x = g.input(64, value=g.normal(64) * 9)
    stored = g.QuantizeLinear(
        x, 0.1, output_dtype=onnx.TensorProto.INT8, precision=onnx.TensorProto.FLOAT16
    )
    model = g.save(g.DequantizeLinear(stored, 0.1, output_dtype=onnx.TensorProto.FLOAT16))
    steps = np.rint(g.feeds[x].astype(np.float16) / np.float16(0.1)).clip(-128, 127)
    (result,) = interpret(model, g.feeds).values()
    np.testing.assert_array_equal(
        result, (steps.astype(np.float32) * np.float32(0.1)).astype(np.float16)
    )


def test_model_in_a_folder_is_written_by_the_extension():
    g = Graph()
    Path("source").mkdir()
    model = g.save(g.Abs(g.input(2)), path="source/model.onnx")
    opt(model, "-o", "direct.tosa")
    opt("source", "-o", "out.tosa")
    assert Path("out.tosa").read_bytes() == Path("direct.tosa").read_bytes()
    assert "TensorFlow" in refusal("quant-opt", "source", "-o", "out.keras")
    assert not Path("out.keras").exists()
