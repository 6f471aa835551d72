"""The figures of the summary and the report agree with the files and with ONNX Runtime."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import quant_opt
from benchmarks import peer
from harness import Graph, Qdq, list_subgraphs, read_sqnr, run
from oracles import count_kernels, run_ort

FLOAT_KERNELS = {"Conv", "ConvTranspose", "FusedConv", "Gemm", "MatMul"}


def summarize(model, keys):
    """Returns the remarks, and the figures of the report."""
    pipeline = f"--quantize-pipeline=summary repair=false report=r.json {keys}"
    said = run("quant-opt", model, pipeline, "-o", "q.onnx").stderr
    return said, json.loads(Path("r.json").read_text())


# Within each of these graphs, all layers have the same number of multiply-adds.
def chain(g):
    return g.conv(g.Relu(g.conv(g.input(1, 8, 6, 6), 8, 8)), 8, 8)


def upsampler(g):
    hidden = g.Relu(g.conv(g.input(1, 8, 6, 6), 8, 8))
    return g.ConvTranspose(hidden, g.weights(8, 8, 3, 3))


def fork(g):
    hidden = g.conv(g.conv(g.input(1, 8, 6, 6), 8, 8), 8, 8)
    return g.Add(g.conv(hidden, 8, 8), g.conv(hidden, 8, 8))


def dense(g):
    return g.MatMul(g.MatMul(g.input(1, 4, 64), g.weights(64, 64)), g.weights(64, 64))


@pytest.mark.parametrize(
    ("build", "keys", "share"),
    [
        (chain, "", 1),
        (upsampler, "", 0.5),
        (chain, "activation_bits=16", 0),
        (dense, "weight_bits=16", 0),
        (chain, "output=Ch", 0.5),
        (dense, "output=Ch", 1),
        (chain, "propagation=inhibit", 0.5),
        (chain, "weight_bits=4", 1),
        (chain, "weight_bits=4 pack_weights", 0),
        (fork, "activations.q_type=int8", 0.25),
        (dense, "activations.dynamic", 1),
    ],
)
def test_share_on_integers_is_that_of_the_runtime(build, keys, share):
    g = Graph()
    model = g.save(build(g))
    said, report = summarize(model, f"data={g.samples(4)} {keys}")
    ops = count_kernels("q.onnx").elements()
    kernels = [op for op in ops if re.search("Conv|Gemm|MatMul", op)]
    assert np.mean([op not in FLOAT_KERNELS for op in kernels]) == share
    assert report["integer_share"] == share
    assert f"{share:.1%} of the multiply-adds" in said


def test_chip_runs_a_transposed_convolution_on_integers():
    g = Graph()
    model = g.save(upsampler(g))
    assert summarize(model, f"data={g.samples(4)} target=qnn")[1]["integer_share"] == 1


def count_bytes(graph):
    nested = list_subgraphs(graph)
    return sum(len(tensor.raw_data) for tensor in graph.initializer) + sum(map(count_bytes, nested))


def halves(g):
    x = g.Cast(g.input(4, 256), to=onnx.TensorProto.FLOAT16)
    return g.Cast(g.MatMul(x, g.weights(256, 256).astype(np.float16)), to=onnx.TensorProto.FLOAT)


def widened(g):
    weights = g.Cast(g.weights(256, 256).astype(np.float16), to=onnx.TensorProto.FLOAT)
    return g.MatMul(g.input(4, 256), weights)


def tied(g):
    table = g.constant(g.weights(512, 256))
    rows = g.Add(g.Gather(table, g.ArgMax(g.input(4, 256), axis=1, keepdims=0)), "x")
    return g.MatMul(rows, g.Transpose(table))


def copied(g):
    table = g.weights(512, 256)
    rows = g.Add(g.Gather(table, g.ArgMax(g.input(4, 256), axis=1, keepdims=0)), "x")
    return g.MatMul(rows, table.T.copy())


def reused(g):
    weights = g.constant(g.weights(256, 256))
    hidden = g.Relu(g.MatMul(g.input(4, 256), g.Transpose(weights)))
    return g.MatMul(g.Relu(g.MatMul(hidden, g.Transpose(weights))), weights)


def branches(g):
    x, weights = g.input(4, 256), g.constant(g.weights(256, 256))

    def branch(name):
        nodes = [
            helper.make_node("Transpose", [weights], [f"{name}_weights"]),
            helper.make_node("MatMul", [x, f"{name}_weights"], [name]),
        ]
        return helper.make_graph(nodes, name, [], [helper.make_empty_tensor_value_info(name)])

    is_positive = g.Greater(g.ReduceSum(x, keepdims=0), 0.0)
    return g.If(is_positive, then_branch=branch("yes"), else_branch=branch("no"))


def wide(g):
    return g.MatMul(g.input(4, 256), g.weights(256, 256))


@pytest.mark.parametrize(
    ("build", "keys"),
    [
        *[(build, "") for build in (halves, widened, tied, copied, reused, branches)],
        (branches, "weight_only"),
        (tied, "preset=llm_int4"),
        (wide, "weight_bits=4"),
        (wide, "weight_bits=4 pack_weights"),
        (wide, "weight_bits=2 pack_weights"),
        (wide, "weight_bits=4 weight_only"),
    ],
)
def test_sizes_are_those_of_the_files(build, keys):
    g = Graph()
    model = g.save(build(g))
    said, report = summarize(model, f"data={g.samples()} {keys}")
    before, after = (count_bytes(onnx.load(path).graph) for path in (model, "q.onnx"))
    assert report["bytes_before"] == pytest.approx(before, abs=16)
    assert report["bytes_after"] == pytest.approx(after, rel=0.02)
    assert f"from {before / 1e6:.2f} MB to {report['bytes_after'] / 1e6:.2f} MB" in said


def test_size_of_the_source_outlasts_a_calibrated_file():
    g = Graph()
    run("quant-opt", g.save(halves(g)), f"--calibrate=data={g.samples()}", "-o", "c.mlir")
    said = run("quant-opt", "c.mlir", "--configure=summary", "--quantize", "-o", "q.mlir").stderr
    assert "the weights went from 0.13 MB" in said


@pytest.mark.parametrize(("target", "copies"), [("onnxruntime", 2), ("openvino", 0)])
def test_only_onnx_runtime_gets_copies_of_shared_weights(target, copies):
    g = Graph()
    model = g.save(branches(g))
    summarize(model, f"data={g.samples()} target={target}")
    graph = onnx.load("q.onnx").graph
    inner = list_subgraphs(graph)
    matrices = [t.name for t in graph.initializer if numpy_helper.to_array(t).shape == (256, 256)]
    readers = [node.op_type for each in inner for node in each.node if node.input[0] in matrices]
    assert (len(matrices), len(readers), readers.count("Transpose")) == (1, 2, copies)
    actual, expected = (next(iter(run_ort(m, g.feeds).values())) for m in ("q.onnx", model))
    assert peer.measure_sqnr(actual, expected) > 30


def test_clipping_that_a_hard_swish_ignores_is_no_error():
    g = Graph()
    weights = 8 * g.weights(16, 16)
    hidden = g.HardSwish(g.MatMul(g.input(32, 16), weights, name="first"))
    model = g.save(g.MatMul(hidden, g.weights(16, 16)))
    keys = f"data={g.samples(8)} target=qnn measure_error cross_layer=false refine.bias=false"
    said, report = summarize(model, keys)

    # ONNX Runtime tells what the layer hands to the hard-swish.
    file = Qdq("q.onnx")
    assert -4 < file.range("first")[0] <= -3
    (reader,) = [node for node in file.nodes.values() if node.op_type == "HardSwish"]
    file.model.graph.output.append(helper.make_empty_tensor_value_info(reader.input[0]))
    onnx.save(file.model, "tapped.onnx")
    samples = np.load("samples.npz")["x"]
    actual = np.array([run_ort("tapped.onnx", {"x": x})[reader.input[0]] for x in samples])
    expected = samples @ weights
    assert peer.measure_sqnr(actual, expected) < 10
    truth = peer.measure_sqnr(np.maximum(actual, -3), np.maximum(expected, -3))
    assert read_sqnr(said, "'first'") == pytest.approx(truth, abs=0.5)
    assert report["layers"][0]["accumulated_sqnr"] == pytest.approx(truth, abs=0.5)


def build_float_tail():
    g = Graph()
    x = g.MatMul(g.input(4, 8), g.weights(8, 8))
    for index in range(5):
        x = g.CumSum(x, 1, name=f"sum{index}")
    x = g.Softmax(g.Softmax(g.LayerNormalization(x, g.normal(8))))
    return g.save(g.ReduceMax(g.Erf(g.Sin(x)), axes=[1])), g.samples()


def test_float_nodes_take_one_line():
    model, samples = build_float_tail()
    said, _ = summarize(model, f"data={samples}")
    (line,) = [line for line in said.splitlines() if "in float" in line]
    assert line.endswith(
        "11 nodes stay in float (5 CumSum, 2 Softmax, 1 LayerNormalization, 1 Sin and 2 more); "
        "set 'explain_float' to see which, and why"
    )
    said, _ = summarize(model, f"data={samples} explain_float")
    assert (
        "'sum0', 'sum1', 'sum2', 'sum3', 'sum4' stay in float: "
        "target 'onnxruntime' has no integer kernel for CumSum"
    ) in said
    assert "no integer kernel for ReduceMax" in said
    assert "net." not in said


def test_python_is_told_why_nodes_stay_in_float():
    model, samples = build_float_tail()
    remarks = quant_opt.quantize(model, samples).remarks
    assert (
        "'sum0', 'sum1', 'sum2' and 2 more stay in float: "
        "target 'onnxruntime' has no integer kernel for CumSum"
    ) in remarks
    remarks = quant_opt.quantize(model, samples, {"explain_float": False}).remarks
    assert sum("stay in float" in remark for remark in remarks) == 1
