"""The integer form, against upstream's lowering of its TOSA and Arm's reference model."""

from pathlib import Path

import numpy as np
import pytest

import arm
import upstream
from benchmarks.workloads import WORKLOADS
from harness import EXAMPLE, Graph, example_images, interpret, opt, quantize, refusal
from op_cases import ALONE, BETWEEN, WEIGHTED
from oracles import get_model, run_ort, worst_sqnr


def make_extremes(integers, random):
    """Fills the four quarters of each input with maxima, minima, both, and random values."""
    extremes = {}
    for name, array in integers.items():
        limits = np.iinfo(array.dtype)
        ends = random.choice([limits.min, limits.max], array.shape)
        anything = random.integers(limits.min, limits.max + 1, array.shape)
        kinds = np.arange(array.size).reshape(array.shape) * 4 // array.size
        extremes[name] = np.choose(kinds, [limits.max, limits.min, ends, anything])
        extremes[name] = extremes[name].astype(array.dtype)
    return extremes


def check_graph(g, output, options):
    model = g.save(output)
    quantized = quantize(model, g.samples(), f"target=tosa strict {options}", "quantized.mlir")
    text = upstream.lower(quantized)
    extras = {"double": "doubleround", "weight_bits=4": "int4"}
    upstream.validate(
        "tosa.mlir", ",".join(["int16", *(e for k, e in extras.items() if k in options)])
    )
    assert ("xi4>" in text) == ("weight_bits=4" in options)
    integers = upstream.quantize_feeds(g.feeds)
    extremes = make_extremes(integers, g.random)
    upstream.assert_same_bits(extremes)
    opt("tosa.mlir", "-o", "model.tosa")
    arm.assert_same_bits("integer.mlir", "model.tosa", extremes)

    expected = run_ort(model, g.feeds)
    simulated = worst_sqnr(interpret(quantized, g.feeds), expected)
    results = upstream.dequantize_results(interpret("integer.mlir", g.feeds))
    assert simulated > 10
    # Above 60 dB, the 16-bit multipliers and tables show.
    assert worst_sqnr(results, expected) > min(simulated - 1, 60)
    return text


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("case", WEIGHTED)
def test_weighted_op(case, bits):
    g = Graph()
    check_graph(g, WEIGHTED[case](g), f"activation_bits={bits}")


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("case", ALONE)
def test_op(case, bits):
    g = Graph()
    check_graph(g, ALONE[case](g, g.input(1, 6, 8, 10)), f"activation_bits={bits}")


@pytest.mark.parametrize("case", BETWEEN)
def test_op_between_convolutions(case):
    g = Graph()
    rounding = ["single", "double", "shift"][list(BETWEEN).index(case) % 3]
    output = g.conv(BETWEEN[case](g, g.conv(g.input(1, 3, 8, 10), 3, 6)), 6, 16)
    text = check_graph(g, output, f"rounding={rounding}")
    assert ("DOUBLE_ROUND" in text) == (rounding == "double")
    reorders = case in (
        "transpose",
        "shuffle",
        "depth-to-space",
        "pixel-shuffle",
        "layer-norm-wide",
    )
    assert text.count("tosa.transpose ") <= (4 if reorders else 2)


@pytest.mark.parametrize(
    "options",
    [
        "weight_bits=4",
        "weights.mode=affine",
        "per_channel=false asymmetry=false",
        "output=Ch",
        "output=Sigmoid",
        "activations.narrow=true",
        "leaky_relu_uses_udf=false",
        "rounding=shift activation_bits=16 leaky_relu_uses_udf=false",
    ],
)
def test_scheme(options):
    g = Graph()
    hidden = g.LeakyRelu(g.conv(g.input(1, 3, 6, 6), 3, 8), alpha=0.2)
    output = g.Clip(
        g.Gemm(g.Flatten(hidden), g.weights(40, 288), g.normal(40), transB=1), -2.0, 2.0
    )
    if "Ch" in options:
        output = g.Gemm(output, g.weights(64, 40), transB=1)
    text = check_graph(g, output, options)
    assert ("tosa.table" in text) != ("udf=false" in options)
    assert text.count("tosa.transpose ") == 1


def test_mixed_widths_and_sums_as_a_result():
    g = Graph()
    wide = g.Tanh(g.conv(g.input(1, 3, 6, 6), 3, 8, "first"), name="wide")
    model = g.save(g.Relu(g.conv(wide, 8, 4, "last")))
    overrides = {"wide": {"activation_bits": 16}, "last": {"output_int32": True}}
    config = {"target": "tosa", "custom_quantization_configs": overrides}
    text = upstream.lower(quantize(model, g.samples(), "", "quantized.mlir", config))
    upstream.validate("tosa.mlir")
    # The casts on both sides went into the table's neighbours.
    assert text.count("tosa.table") == 1
    (result,) = upstream.assert_same_bits(upstream.quantize_feeds(g.feeds)).values()
    assert result.dtype == np.int32
    assert result.min() == 0
    assert result.max() > 1000


def test_result_that_is_always_zero_saturates_without_overflow():
    g = Graph()
    x = g.input(1, 3, 6, 6)
    model = g.save(g.Relu(g.Conv(x, g.weights(4, 3, 3, 3), np.full(4, -7, np.float32))))
    upstream.lower(quantize(model, g.samples(), "target=tosa", "quantized.mlir"))
    extremes = {"x": np.where(g.normal(1, 3, 6, 6) > 0, 127, -128).astype(np.int8)}
    assert upstream.assert_same_bits(extremes).popitem()[1].max() == 127


def test_accumulator_that_may_overflow_is_named():
    g = Graph()
    weights = np.ones((150_000, 2), np.float32)
    model = g.save(g.MatMul(g.input(1, 150_000), weights, name="deep"))
    quantized = quantize(model, g.samples(2), "target=tosa", "quantized.mlirbc")
    message = refusal("quant-opt", quantized, "--lower-to-integer")
    assert "'deep'" in message
    assert "32-bit accumulator" in message


def test_another_target_keeps_float_casts():
    quantized = quantize(EXAMPLE / "input.mlir", EXAMPLE / "calibration.npz", "", "quantized.mlir")
    opt(quantized, "-o", "qdq.onnx")
    feeds = example_images(1)
    for source in (quantized, "qdq.onnx"):
        opt(source, "--lower-to-integer", "-o", "integer.mlir")
        opt("integer.mlir", "--convert-net-to-tosa", "-o", "tosa.mlir")
        ours = interpret("integer.mlir", feeds)
        assert worst_sqnr(ours, interpret(quantized, feeds)) > 35
        (theirs,) = upstream.run_tosa("tosa.mlir", feeds.values())
        np.testing.assert_allclose(ours["logits"], theirs, rtol=1e-4)


def check_model(model, samples, unseen):
    name = next(iter(unseen))
    shape = "x".join(map(str, (1, *unseen[name].shape[1:])))
    quantized = quantize(model, samples, f"target=tosa strict input_shapes={shape}", "q.mlirbc")
    text = upstream.lower(quantized)
    upstream.validate("tosa.mlir")
    assert text.count("tosa.transpose ") <= 1
    integers = upstream.quantize_feeds({name: unseen[name][:1]})
    ours = upstream.assert_same_bits(integers)

    expected = interpret(model, unseen, "--each-sample")
    simulated = worst_sqnr(interpret(quantized, unseen), expected)
    results = upstream.dequantize_results(interpret("integer.mlir", unseen))
    assert worst_sqnr(results, expected) > simulated - 1
    return integers, ours


def test_example_runs_in_upstream_and_iree():
    from iree import compiler, runtime

    integers, ours = check_model(
        EXAMPLE / "model.onnx", EXAMPLE / "calibration.npz", example_images()
    )
    # IREE's newer MLIR prints TOSA in another syntax.
    opt("tosa.mlir", "--mlir-print-op-generic", "-o", "generic.mlir")
    flags = ["--iree-llvmcpu-target-cpu=generic"]
    binary = compiler.compile_file(
        "generic.mlir", target_backends=["llvm-cpu"], input_type="tosa", extra_args=flags
    )
    module = runtime.load_vm_flatbuffer(binary, driver="local-sync")
    np.testing.assert_array_equal(module.main(integers["image"]).to_host(), ours["logits"])


@pytest.mark.parametrize(
    ("name", "key"), [("mnist", "Input3"), ("ppocr", "x"), ("resnet18", "input")]
)
def test_real_model(name, key, data):
    workload = WORKLOADS[name]
    unseen = np.load(workload.get_samples(data, "eval", 64))[:32]
    check_model(get_model(workload, data), workload.get_samples(data, "calib", 64), {key: unseen})


FLOAT_TOSA = {
    **WEIGHTED,
    **{
        case: lambda g, case=case: g.conv(
            BETWEEN[case](g, g.conv(g.input(1, 3, 8, 10), 3, 6)), 6, 4
        )
        for case in (
            *("max-pool", "global-avg-pool", "global-max-pool", "sum", "residual", "gate"),
            *("broadcast", "softmax", "concat", "split", "transpose", "shuffle", "expand"),
            *("pad-value", "pixel-shuffle"),
        )
    },
    "repeat": lambda g: g.Resize(g.conv(g.input(1, 3, 4, 5), 3, 2), "", [1.0, 1.0, 2.0, 3.0]),
    "flatten": lambda g: g.Gemm(g.Flatten(g.conv(g.input(2, 3, 4, 5), 3, 2)), g.weights(40, 6)),
}


@pytest.mark.parametrize("case", FLOAT_TOSA)
def test_float_tosa_to_integer_tosa(case):
    g = Graph()
    model = g.save(FLOAT_TOSA[case](g))
    opt(model, "--net-cleanup", "--convert-net-to-tosa", "-o", "float.mlir")
    assert " net." not in Path("float.mlir").read_text().split("{\n", 2)[2]
    expected = run_ort(model, g.feeds)
    opt("float.mlir", "--convert-tosa-to-net", "-o", "net.mlir")
    assert worst_sqnr(interpret("net.mlir", g.feeds), expected) > 100

    passes = (
        f"convert-tosa-to-net,configure{{target=tosa strict}},calibrate{{data={g.samples()}}},"
        "quantize,lower-to-integer,convert-net-to-tosa"
    )
    opt("float.mlir", f"--pass-pipeline=builtin.module({passes})", "-o", "tosa.mlir")
    upstream.validate("tosa.mlir")
    results = upstream.run_tosa("tosa.mlir", upstream.quantize_feeds(g.feeds).values())
    results = upstream.dequantize_results(dict(zip(expected, results, strict=True)))
    assert worst_sqnr(results, expected) > 18


def test_empty_operand_is_refused():
    g = Graph()
    model = g.save(g.ReduceSum(g.input(2, 0, 4), [1]))
    assert "TOSA has no empty tensors" in refusal("quant-opt", model, "--convert-net-to-tosa")


def test_inputs_that_no_node_reads_become_integers():
    g = Graph()
    x, passed, _ = (g.input(1, 4) for _ in range(3))
    model = g.save(g.Tanh(x), g.Identity(passed))
    upstream.lower(quantize(model, g.samples(), "target=tosa strict", "quantized.mlir"))
    upstream.validate("tosa.mlir")
    results = upstream.dequantize_results(interpret("integer.mlir", g.feeds))
    assert worst_sqnr(results, run_ort(model, g.feeds)) > 30
