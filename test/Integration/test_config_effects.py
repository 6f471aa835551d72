"""Each key changes the result as docs/reference/Keys.md says."""

import re
from pathlib import Path

import numpy as np
import pytest

from harness import (
    EXAMPLE,
    Graph,
    Qdq,
    example_images,
    interpret,
    opt,
    quantize,
    quantize_example,
    refusal,
)
from oracles import (
    assert_integer_kernels,
    assert_valid,
    assert_within_one_step,
    run_ort,
    worst_sqnr,
)

MODEL = EXAMPLE / "model.onnx"
STEM = "/stem/stem.0/Conv"
FIRST = "/residual/body/body.0/Conv"
SECOND = "/residual/body/body.3/Conv"


@pytest.fixture(name="heavy_tails")
def _heavy_tails():
    """Quantizes a matmul of heavy-tailed inputs, and returns the input's range."""
    g = Graph()
    model = g.save(g.MatMul(g.input(1, 500), g.weights(500, 4), name="dense"))
    samples = g.random.standard_t(3, (40, 1, 500)).astype(np.float32)

    def get_range(options="", config=None):
        return Qdq(quantize(model, samples, options, config=config)).range("x")

    get_range.samples = samples
    return get_range


def width(bounds):
    return bounds[1] - bounds[0]


def test_max_and_percentiles(heavy_tails):
    x = heavy_tails.samples
    assert width(heavy_tails("mode=Max")) == pytest.approx(np.ptp(x))
    expected = np.ptp(np.quantile(x, [0.01, 0.99]))
    assert width(heavy_tails("max_percentile.percentile=99")) == pytest.approx(expected, rel=0.01)
    assert width(heavy_tails("histogram.percentile=99")) == pytest.approx(expected, rel=0.03)
    magnitude = np.quantile(np.abs(x), 0.99)
    symmetric = heavy_tails("histogram.percentile=99 asymmetry=false")
    assert symmetric[1] == pytest.approx(magnitude, rel=0.02)
    picked = heavy_tails("statistics.percentiles=99.9,99,90 statistics.percentile_index=1")
    assert picked == heavy_tails("max_percentile.percentile=99")


def test_histogram_searches(heavy_tails):
    four_bits = "activation_bits=4 min_clip_ratio=0"
    full = width(heavy_tails(f"{four_bits} mode=Max"))
    widths = [
        width(heavy_tails(f"{four_bits} histogram.search_type={search}"))
        for search in ("MSE", "KL")
    ]
    assert max(widths) < 0.8 * full
    assert widths[0] != widths[1]
    assert width(heavy_tails(f"{four_bits} histogram.num_search=1")) == pytest.approx(full)
    coarse = heavy_tails("histogram.percentile=99 histogram.num_bins=4 asymmetry=false")
    assert coarse[1] == pytest.approx(np.abs(heavy_tails.samples).max() / 4)


def test_fast_dist_fits_a_few_samples(heavy_tails):
    def deviations(family, count):
        options = f"fast_dist.distribution={family} fast_dist.num_samples={count}"
        return width(heavy_tails(options)) / 2 / heavy_tails.samples[:count].std()

    # These are the optimal clipping points for 8 bits, in standard deviations.
    assert deviations("Gaussian", 5) == pytest.approx(3.92, abs=0.02)
    assert deviations("Laplace", 40) == pytest.approx(7.0, abs=0.02)
    assert deviations("Auto", 40) == deviations("Laplace", 40)


def test_min_clip_ratio(heavy_tails):
    clipped = heavy_tails("max_percentile.percentile=90 min_clip_ratio=0.5")
    assert width(clipped) == pytest.approx(np.ptp(heavy_tails.samples) / 2)


def test_max_calib_data_size(heavy_tails):
    first = heavy_tails("mode=Max max_calib_data_size=3")
    assert width(first) == pytest.approx(np.ptp(heavy_tails.samples[:3]))

    def generate(options):
        opt(
            "model.onnx",
            f"--calibrate=data=random mode=Max {options}",
            "--quantize",
            "-o",
            "noise.onnx",
        )
        return width(Qdq("noise.onnx").range("x"))

    assert generate("max_calib_data_size=1") < generate("")


def test_named_calibrator(heavy_tails):
    x = heavy_tails.samples
    assert width(heavy_tails("calibrator=mean_extremes")) == pytest.approx(np.ptp(x, axis=2).mean())


def test_scale_floors():
    def scales(options):
        qdq = Qdq(quantize_example(options))
        return float(qdq.result(STEM)[0]), float(qdq.operand(STEM, 1)[1].min())

    floors = "act_scale_min=2 weight_scale_min=0.5"
    wide = "activation_bits=16 weight_bits=16"
    assert scales("") == scales("act_scale_min=0 weight_scale_min=0")
    assert scales(floors) == (2, 0.5)
    assert scales(f"{floors} {wide}") == (2 / 256, 0.5 / 256)
    assert scales(f"{floors} {wide} act16_scale_min=0.25 weight16_scale_min=0.125") == (0.25, 0.125)


@pytest.mark.parametrize("method", range(4))
def test_method_sets_zero_points(method):
    qdq = Qdq(quantize_example(f"method={method}"))
    assert (qdq.result(SECOND)[1] != 0) == (method >= 2)
    assert qdq.operand(SECOND, 1)[1].shape == (32,)


def test_multi_evens_out_channels():
    g = Graph()
    spread = np.logspace(-2, 0, 16, dtype=np.float32)
    wide = g.Conv(g.input(1, 4, 8, 8), g.weights(16, 4, 1, 1) * spread[:, None, None, None])
    pooled = g.MaxPool(g.Relu(wide), kernel_shape=[2, 2])
    model = g.save(g.Conv(pooled, g.weights(4, 16, 1, 1) / spread[:, None, None]))
    expected = run_ort(model, g.feeds)

    def score(options):
        quantized = quantize(model, g.samples(64), f"{options} repair=false")
        return worst_sqnr(run_ort(quantized, g.feeds), expected)

    assert score("method=WChAMultiZeropoint") > score("method=WChALayerZeropoint") + 6
    # With next to no rounding left, only a changed function could show.
    assert score("activation_bits=16 weight_bits=16 mode=Max") > 70


def test_multi_keeps_the_function_through_sums_gates_and_concatenation():
    g = Graph()

    def uneven(x, inputs, outputs):
        factors = np.logspace(-1.5, 0, outputs, dtype=np.float32)[:, None, None, None]
        return g.Conv(x, g.weights(outputs, inputs, 1, 1) * factors, g.normal(outputs) / 100)

    stem = g.LeakyRelu(uneven(g.input(1, 3, 6, 6), 3, 8))
    total = g.Relu(g.Add(stem, uneven(stem, 8, 8)))
    gated = g.Mul(total, g.Sigmoid(uneven(g.GlobalAveragePool(total), 8, 8)))
    joined = g.Concat(gated, g.Clip(uneven(total, 8, 4), 0.0, 0.1), uneven(stem, 8, 4), axis=1)
    depthwise = g.Conv(joined, g.weights(16, 1, 3, 3), group=16)
    model = g.save(g.ConvTranspose(depthwise, g.weights(16, 2, 2, 2), group=2))
    samples = g.feeds["x"][None]
    exact = "activation_bits=16 weight_bits=16 mode=Max"
    multi = quantize(model, samples, exact, "multi.onnx")
    layer = quantize(model, samples, f"{exact} cross_layer=false", "layer.onnx")
    assert worst_sqnr(run_ort(multi, g.feeds), run_ort(model, g.feeds)) > 65
    assert not np.allclose(Qdq(multi).operand("Conv_0", 1)[1], Qdq(layer).operand("Conv_0", 1)[1])


def test_multi_leaves_room_in_channels_that_seldom_fire():
    g = Graph()
    identity = np.eye(2, dtype=np.float32)
    model = g.save(g.MatMul(g.Relu(g.MatMul(g.input(1, 2), identity)), identity * 2))
    samples = np.zeros((32, 1, 2), np.float32)
    samples[:, 0, 0] = 10
    samples[0, 0, 1] = 1
    unseen = {"x": np.array([[5, 9]], np.float32)}
    assert worst_sqnr(run_ort(quantize(model, samples), unseen), run_ort(model, unseen)) > 40


@pytest.mark.parametrize("op", ["Conv", "MatMul"])
def test_output(op):
    g = Graph()
    spread = np.array([0.1, 1, 30], np.float32)
    if op == "Conv":
        y = g.Conv(g.input(1, 8, 20, 20), g.weights(3, 8, 1, 1) * spread[:, None, None, None])
    else:
        y = g.MatMul(g.input(400, 8), g.weights(8, 3) * spread)
    model = g.save(y)
    expected = run_ort(model, g.feeds)[y]

    def get_result(options):
        exported = quantize(model, g.samples(), options)
        assert_valid(exported)
        result = run_ort(exported, g.feeds, fused=True)[y]
        assert worst_sqnr({y: result}, interpret(exported, g.feeds)) > 35
        return result

    def measure(result, transform):
        return np.square(transform(result) - transform(expected)).mean()

    def smallest(values):
        return values[:, 0]

    def sigmoid(values):
        return 0.5 + np.tanh(values / 2) / 2

    layer = get_result("output=Layer")
    assert len(np.unique(layer)) <= 256
    assert measure(get_result("output=Ch"), smallest) < measure(layer, smallest) / 100
    assert measure(get_result("output=Sigmoid"), sigmoid) < measure(layer, sigmoid) / 2
    assert measure(get_result(""), smallest) < measure(layer, smallest) / 100


SCHEMES = {
    "W8A16": ("activation_bits=16", 35),
    "W16A16": ("activations.q_type=int16 weight_bits=16 asymmetry=false mode=Max", 45),
    "W4A8": ("weight_bits=4", 8),
    "W2A8": ("weight_bits=2", -10),
    "W8A4": ("activation_bits=4", 5),
    "narrow": ("activations.q_type=int8_narrow asymmetry=false", 20),
    "per-tensor": ("per_channel=false", 10),
    "affine-weights": ("weights.mode=affine weights.q_type=uint8", 25),
    "weight-only": ("weight_only=true", 30),
    "weight-only-blocks": (
        "weight_only weights.level=block weights.block_size=16 weight_bits=4",
        10,
    ),
    "weight-only-half": ("weight_only acc_precision=half", 30),
}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_scheme_runs_in_the_interpreter_and_in_onnx_runtime(scheme):
    options, least_sqnr = SCHEMES[scheme]
    feeds = example_images()
    mlir = quantize_example(options, "quantized.mlir")
    exported = Path("quantized.onnx")
    opt(mlir, "-o", exported)
    assert_valid(exported)
    ours = interpret(mlir, feeds)
    assert worst_sqnr(ours, run_ort(MODEL, feeds)) > least_sqnr
    for theirs in (
        run_ort(exported, feeds),
        run_ort(exported, feeds, True),
        interpret(exported, feeds),
    ):
        assert worst_sqnr(theirs, ours) > 25
    if "weight_only" not in options:
        assert_within_one_step(mlir, exported, feeds)
    if scheme in ("W4A8", "W8A4", "per-tensor", "affine-weights"):
        assert_integer_kernels(exported)


def test_scheme_fields_reach_the_file():
    def get_weights(options):
        return Qdq(quantize_example(options)).operand(FIRST, 1)

    assert np.abs(get_weights("weight_bits=4")[0]).max() == 7
    assert np.abs(get_weights("weight_bits=2")[0]).max() == 1
    assert get_weights("weight_bits=16")[0].dtype == np.int16
    assert get_weights("weights.mode=affine weights.signed=false")[0].dtype == np.uint8
    assert get_weights("weights.mode=affine")[0].min() == -128
    assert get_weights("weights.mode=affine weights.narrow")[0].min() == -127
    assert get_weights("per_channel=false")[1].shape == ()
    blocks = get_weights("weight_only weights.level=block weights.block_size=16 weight_bits=4")
    assert (blocks[0].dtype.name, blocks[1].shape) == ("int4", (32, 2, 3, 3))
    assert Qdq(quantize_example("weight_only")).count("QuantizeLinear") == 0
    assert Qdq(quantize_example("activations.signed")).result(STEM)[1] == -128
    assert Qdq(quantize_example("activations.signed activations.narrow")).result(STEM)[1] == -127


def test_half_accumulators_provably_fit():
    g = Graph()
    model = g.save(g.Gemm(g.input(1, 6), g.weights(6, 5), g.normal(5) / 4, name="dense"))

    def get_worst_sum(options):
        qdq = Qdq(quantize(model, g.samples(), options))
        weights, bias = (qdq.operand("dense", i)[0].astype(int) for i in (1, 2))
        ends = np.array([0, 255])[:, None, None] - int(qdq.result("x")[1])
        extremes = [(ends * weights).max(0).sum(0), (ends * weights).min(0).sum(0)]
        return np.abs(np.array(extremes) + bias).max()

    assert 25000 < get_worst_sum("acc_precision=half") <= 32767 < get_worst_sum("")
    options = "--calibrate=acc_precision=half min_weight_sqnr=60"
    message = refusal("quant-opt", model, options, "--quantize")
    assert re.search("node 'dense'.*under the 60.0 of 'min_weight_sqnr'", message)


def quantize_with(overrides, key="custom_quantization_configs"):
    quantize_example(config={key: overrides}, output="quantized.mlir")
    exported = Path("quantized.onnx")
    opt("quantized.mlir", "-o", exported)
    assert_valid(exported)
    feeds = example_images()
    for result in interpret("quantized.mlir", feeds), run_ort(exported, feeds, fused=True):
        assert worst_sqnr(result, run_ort(MODEL, feeds)) > 10


@pytest.mark.parametrize(
    "overrides",
    [
        {STEM: {"activation_bits": 16}},
        {SECOND: {"propagation": "inhibit"}, "global_avg_pool": {"propagation": 1}},
    ],
)
def test_neighbours_that_disagree_still_run(overrides):
    quantize_with(overrides)


def test_names_beat_globs_which_beat_kinds():
    quantize_with(
        {
            "/residual/body/body.2/Relu": {"weight_bits": 16},
            "/residual/*": {"weight_bits": 8},
            "Conv": {"weight_bits": 4, "per_channel": True},
        }
    )
    qdq = Qdq("quantized.onnx")
    largest = [np.abs(qdq.operand(name, 1)[0]).max() for name in (FIRST, SECOND, STEM)]
    assert largest == [32767, 127, 7]


def test_per_node_asymmetry_and_per_channel():
    quantize_with({SECOND: {"asymmetry": False, "per_channel": False}})
    qdq = Qdq("quantized.onnx")
    assert qdq.result(SECOND)[1] == 0
    assert (qdq.operand(SECOND, 1)[1].shape, qdq.operand(FIRST, 1)[1].shape) == ((), (32,))


def test_output_int32_returns_the_exact_sums():
    quantize_with({"/classifier/Gemm": {"output_int32": True}, FIRST: {"outputInt32": True}})
    interpret("quantized.mlir", example_images(1), "--dump-nodes=nodes.npz")
    nodes, qdq = np.load("nodes.npz"), Qdq("quantized.onnx")
    weights, bias = (qdq.operand("/classifier/Gemm", i)[0].astype(np.int32) for i in (1, 2))
    assert nodes[FIRST].dtype == nodes["/classifier/Gemm"].dtype == np.int32
    assert nodes[FIRST].min() == 0
    expected = nodes["/flatten/Flatten"].astype(np.int32) @ weights.T + bias
    np.testing.assert_array_equal(nodes["/classifier/Gemm"], expected)


def test_float_node_list():
    qdq = Qdq(quantize_example("float_node_list=/residual/body/body.2/Relu,Gemm"))
    assert qdq.operand(FIRST, 1) is None
    assert qdq.operand("/classifier/Gemm", 1) is None
    assert qdq.operand(SECOND, 1)


@pytest.mark.parametrize("kind", ["ReduceMean", "AveragePool"])
def test_kinds_go_by_the_names_that_the_summary_prints(kind):
    g = Graph()
    pooled = g.AveragePool(g.conv(g.input(1, 4, 8, 8), 4, 8), kernel_shape=[2, 2])
    model = g.save(g.ReduceMean(g.conv(pooled, 8, 8), axes=[3]))
    g.samples()
    plan = opt(model, f"--calibrate=data=samples.npz float_node_list={kind}", "--place-nodes")
    (line,) = [line for line in plan.splitlines() if "the configuration says so" in line]
    assert {"ReduceMean": "net.reduce", "AveragePool": "net.avg_pool"}[kind] in line


def test_layer_overrides_change_only_their_layer():
    before = Qdq(quantize_example(output="before.onnx"))
    clip = {"max_percentile": {"percentile": 99}}
    quantize_with({"/down/down.2/Clip": clip, "image": {"act_scale_min": 0.01}}, "layer_overrides")
    after = Qdq("quantized.onnx")
    assert after.result("/down/down.0/Conv")[0] < 0.8 * before.result("/down/down.0/Conv")[0]
    assert after.result("image")[0] == np.float32(0.01)
    assert after.result("/wide/wide.0/Conv") == before.result("/wide/wide.0/Conv")
