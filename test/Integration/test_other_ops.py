"""The ops beyond convolutional networks: through the IR, and back to ONNX."""

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import Graph, interpret, opt, refusal, run
from oracles import assert_close, check_float, run_ort

INT64 = onnx.TensorProto.INT64


def recurrent(op, gates, directions=1, **attributes):
    def build(g, x):
        weights = [g.weights(directions, gates * 3, size) for size in (5, 3)]
        states = [g.normal(directions, 4, 3) for _ in range(2 if op == "LSTM" else 1)]
        extra = [g.normal(directions, 9)] if op == "LSTM" else []
        bias, lengths = g.normal(directions, gates * 6), np.array([2, 1, 2, 2], np.int32)
        operands = [x, *weights, bias, lengths, *states, *extra]
        return getattr(g, op)(*operands, hidden_size=3, outputs=1 + len(states), **attributes)

    return build


def heads(g, x, **attributes):
    kv = g.normal(2, 6, 5)
    query = g.Concat(x, g.Neg(x), axis=2)
    return g.Attention(query, kv, -kv, q_num_heads=2, kv_num_heads=1, **attributes)


# Each case maps 2x4x5, with dynamic extents on the first two axes, to one or more results.
CASES = {
    "functions": lambda g, x: [f(x) for f in (g.Sin, g.Cos, g.Round, g.Sign, g.Softsign, g.Selu)],
    "celu": lambda g, x: g.Celu(x, alpha=2.0),
    "mod": lambda g, x: [g.Mod(x, 0.7, fmod=1), g.Mod(g.Cast(g.Mul(x, 9.0), to=INT64), -4)],
    "logic": lambda g, x: g.Xor(
        g.Or(g.Less(x, -1.0), g.Not(g.GreaterOrEqual(x, 0.0))), g.And(g.IsNaN(g.Log(x)), True)
    ),
    "where": lambda g, x: g.Where(g.IsInf(g.Div(1.0, g.Relu(x))), g.normal(5), x),
    "trilu": lambda g, x: [g.Trilu(x, 1), g.Trilu(g.Greater(x, 0.0), upper=0)],
    "cum-sum": lambda g, x: g.CumSum(x, 1, exclusive=1, reverse=1),
    "arg-max": lambda g, x: [g.ArgMax(x, axis=1), g.ArgMin(x, axis=-1, keepdims=0)],
    "top-k": lambda g, x: g.TopK(x, g.Shape(x, end=1), axis=2, outputs=2),
    "non-zero": lambda g, x: g.GatherND(x, g.Transpose(g.NonZero(g.Relu(x)))),
    "scatter": lambda g, x: [
        g.ScatterElements(x, [[[3, 0]]], g.normal(1, 1, 2), axis=1, reduction="add"),
        g.ScatterND(x, [[1, 2], [0, -1]], g.normal(2, 5)),
        g.GatherElements(x, [[[4, -2]]], axis=2),
    ],
    "range": lambda g, x: g.Range(1, g.Size(x), 3),
    "tile": lambda g, x: g.Tile(x, [2, 1, 3]),
    "split": lambda g, x: g.Split(x, axis=1, num_outputs=2, outputs=2),
    "space-to-depth": lambda g, x: g.SpaceToDepth(g.Reshape(x, [1, -1, 4, 2]), blocksize=2),
    "suppression": lambda g, x: g.NonMaxSuppression(
        g.Transpose(x, perm=[0, 2, 1]), g.Abs(x), [3], [0.1], [0.2]
    ),
    "grid-sample": lambda g, x: g.GridSample(
        g.Unsqueeze(x, [1]), g.normal(2, 3, 3, 2), mode="cubic", padding_mode="reflection"
    ),
    "norms": lambda g, x: [
        g.InstanceNormalization(x, g.normal(4), g.normal(4)),
        g.GroupNormalization(x, g.normal(4), g.normal(4), num_groups=2),
        g.LpNormalization(x, axis=1),
        g.LRN(g.Unsqueeze(x, [3]), size=3, alpha=0.5),
    ],
    "rms-norm": lambda g, x: g.RMSNormalization(x, g.normal(5)),
    "reductions": lambda g, x: [g.ReduceL2(x, [1]), g.ReduceLogSumExp(x, [0, 2], keepdims=0)],
    "einsum": lambda g, x: [
        g.Einsum(x, g.normal(5, 2, 3), equation="btd,dhk->bhtk"),
        g.Einsum(x, x, g.normal(5), equation="...id,...jd,e->...ji"),
    ],
    "attention": lambda g, x: heads(g, x, scale=0.3),
    "lstm": recurrent("LSTM", 4, 2, direction="bidirectional", clip=2.0),
    "gru": recurrent("GRU", 3, direction="reverse"),
    "gru-reset-last": recurrent("GRU", 3, linear_before_reset=1),
    "rnn": recurrent("RNN", 1, activations=["Relu"]),
}


@pytest.mark.parametrize("case", CASES)
def test_op(case):
    g = Graph(23 if case in ("attention", "rms-norm") else 21)
    results = CASES[case](g, g.input(2, 4, 5, declared=["n", "t", 5]))
    check_float(g, g.save(*([results] if isinstance(results, str) else results)))


@pytest.mark.parametrize("kind", ["Max", "Min", "Sum", "Prod"])
def test_reduction_of_long_integers_is_exact(kind):
    rows = np.array([[2**53 + 1, 1, 3], [-(2**53) - 1, 1, 3]])
    g = Graph(21)
    model = g.save(getattr(g, "Reduce" + kind)(g.input(value=rows, declared=[2, 3]), [1]))
    (actual,) = interpret(model, g.feeds).values()
    assert actual.tolist() == getattr(rows, kind.lower())(1, keepdims=True).tolist()


def test_functions_are_inlined_with_their_attributes():
    slope = helper.make_node("LeakyRelu", ["a"], ["b"])
    slope.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("mine", 1)]
    default = [helper.make_attribute("slope", 0.5)]
    inner = helper.make_function("mine", "Inner", ["a"], ["b"], [slope], opsets, [], default)
    calls = [
        helper.make_node("Inner", ["a"], ["t"], domain="mine"),
        helper.make_node("Inner", ["t"], ["b"], domain="mine", slope=-3.0),
    ]
    outer = helper.make_function("mine", "Outer", ["a"], ["b"], calls, opsets)
    g = Graph()
    path = g.save(g.Outer(g.Outer(g.input(3, 4), domain="mine"), domain="mine"))
    model = onnx.load(path)
    model.functions.extend([inner, outer])
    model.opset_import.append(opsets[1])
    onnx.save(model, path)
    check_float(g, path)

    model.functions[0].node[0].CopyFrom(helper.make_node("Outer", ["a"], ["b"], domain="mine"))
    onnx.save(model, path)
    assert "cannot recurse" in refusal("quant-opt", path)


def test_call_may_leave_out_an_output():
    nodes = [helper.make_node("Neg", ["a"], ["b"]), helper.make_node("Abs", ["a"], ["c"])]
    opsets = [helper.make_opsetid("", 17)]
    g = Graph()
    _, second = g.Both(g.input(3, 4), domain="mine", outputs=2)
    g.nodes[-1].output[0] = ""
    path = g.save(second)
    model = onnx.load(path)
    model.functions.append(helper.make_function("mine", "Both", ["a"], ["b", "c"], nodes, opsets))
    onnx.save(model, path)
    np.testing.assert_array_equal(interpret(path, g.feeds)[second], np.abs(g.feeds["x"]))


def test_axes_that_are_an_input_run_and_pass_through():
    g = Graph()
    model = g.save(g.ReduceSum(g.input(2, 3), g.input(1, value=np.array([1]))))
    assert_close(interpret(model, g.feeds), run_ort(model, g.feeds))
    assert "'axes' must be a constant" in opt(model)
    opt(model, "-o", "copy.onnx")
    assert_close(run_ort("copy.onnx", g.feeds), run_ort(model, g.feeds))
    np.savez("two.npz", x=g.normal(2, 2, 3), y=np.array([[0], [1]]))
    assert "the same in all samples" in refusal("quant-run", model, "--input=two.npz")


def test_weights_of_over_two_gigabytes(tmp_path):
    rows = 2**19 + 2**12
    table = onnx.TensorProto(name="table", data_type=onnx.TensorProto.FLOAT, dims=[rows, 1024])
    table.data_location = table.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    np.memmap("table.bin", np.float32, "w+", shape=(rows, 1024))[-1] = np.arange(1024)
    g = Graph()
    g.initializers.append(table)
    model = g.save(g.Gather("table", g.input(1, value=np.array([rows - 1]))))
    (tmp_path / "out").mkdir()
    try:
        opt(model, "-o", "out/copy.onnx")
        for results in (interpret("out/copy.onnx", g.feeds), run_ort("out/copy.onnx", g.feeds)):
            np.testing.assert_array_equal(results.popitem()[1][0], np.arange(1024))
        run("quant-opt", model, "--configure=weight_only", "--quantize", "-o", "small.onnx")
        assert interpret("small.onnx", g.feeds).popitem()[1][0, -1] == pytest.approx(1023)
    finally:
        for path in tmp_path.rglob("*"):
            if path.suffix in (".bin", ".data", ".onnx"):
                path.unlink()


def test_softcap_leaves_masked_tokens_masked():
    """The first token of a causal attention sees only itself."""
    g = Graph(opset=23)
    values = g.normal(1, 1, 3, 4)
    x = g.input(1, 1, 3, 4)
    model = g.save(g.Attention(x, x, values, is_causal=1, softcap=1.0))
    (result,) = interpret(model, g.feeds).values()
    np.testing.assert_allclose(result[0, 0, 0], values[0, 0, 0], atol=1e-6)
