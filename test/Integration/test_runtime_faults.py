"""Forms that a runtime gets wrong, or refuses."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import upstream
from benchmarks.files import BUILD
from harness import Graph, Qdq, execute, interpret, opt, quantize, refusal, run
from oracles import measure_fused, run_openvino, run_ort, worst_sqnr


@pytest.mark.parametrize("keys", [{"float": True}, {"weight_only": True}])
@pytest.mark.parametrize("kind", ["Conv", "ConvTranspose", "Gemm"])
def test_float_layer_between_integer_ones_stays_in_float(kind, keys):
    g = Graph()
    shape = (1, 8) if kind == "Gemm" else (1, 8, 4, 4)
    x, gains = g.input(*shape), np.float32([300, *[1] * 7])
    for name in ("first", "middle", "last"):
        weights = g.weights(8, 8, *[1] * (len(shape) - 2))
        if name == "middle":
            # One scale for all would leave the other channels nothing.
            axis = 0 if kind == "Conv" else 1
            weights = np.moveaxis(np.moveaxis(weights, axis, -1) * gains, -1, axis)
            x = g.Clip(getattr(g, kind)(x, weights, name=name), 0.0, 6.0)
        else:
            x = getattr(g, "Gemm" if kind == "Gemm" else "Conv")(x, weights, name=name)
    config = {"layer_overrides": {"middle": keys}}
    exported = quantize(g.save(x), g.samples(32), "repair=false output=Layer", config=config)
    assert measure_fused(exported, exported, g.feeds) > 35


def test_dilated_pool_loads_once_fused():
    g = Graph(19)
    pooled = g.AveragePool(
        g.conv(g.input(1, 8, 12, 12), 8, 8, size=1), kernel_shape=[2, 2], dilations=[2, 2]
    )
    model = g.save(g.conv(pooled, 8, 8, size=1))
    assert measure_fused(quantize(model, g.samples(32)), model, g.feeds) > 28


@pytest.mark.parametrize("attributes", [{}, {"kernel_shape": [12, 12]}])
def test_mean_that_is_always_zero_runs_once_fused(attributes):
    g = Graph()
    pool = g.AveragePool if attributes else g.GlobalAveragePool
    weights = g.weights(8, 8, 1, 1)
    model = g.save(
        g.Conv(pool(g.Conv(g.input(1, 8, 12, 12), weights), **attributes), weights, g.normal(8))
    )
    samples = g.normal(33, 8, 12, 12)
    samples -= samples.mean((2, 3), keepdims=True)
    exported, feeds = quantize(model, samples[1:], "repair=false"), {"x": samples[:1]}
    assert measure_fused(exported, model, feeds) > 25


@pytest.mark.parametrize(
    "options",
    ["weight_only", "weight_only weight_bits=4 weights.level=block", "activation_bits=16"],
)
def test_documented_option_keeps_activations_exact(options):
    import onnxruntime

    g = Graph()
    exported = quantize(g.save(g.MatMul(g.input(4, 64), g.normal(64, 32))), g.samples(), options)
    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    (fused,) = onnxruntime.InferenceSession(exported, settings).run(None, g.feeds)
    (meant,) = run_ort(exported, g.feeds).values()
    assert worst_sqnr({"y": fused}, {"y": meant}) > 80


def test_oldest_supported_onnx_runtime():
    """utils/test installs the oldest version beside the pinned one."""
    folder = BUILD / "oldest-runtime"
    if not folder.exists():
        pytest.skip("run utils/test first")
    here = Path(__file__).parent
    tests = [here / "test_random_graphs.py", here / "test_ruined_graphs.py", __file__]
    chosen = "ruined or once_fused or (test_random_graph and not openvino)"
    environment = os.environ | {"PYTHONPATH": str(folder), "QUANT_OPT_GRAPHS": "20"}
    version = subprocess.check_output(
        [sys.executable, "-c", "import onnxruntime as o; print(o.__version__)"],
        env=environment,
        text=True,
    )
    assert version.startswith("1.24.")
    command = [
        sys.executable,
        "-m",
        "pytest",
        *tests,
        "-k",
        chosen,
        "-p",
        "no:cacheprovider",
        "--basetemp=old",
    ]
    execute(*command, env=environment)


def concat_before_conv(g):
    x = g.input(1, 4, 8, 8)
    return g.conv(g.Concat(g.Tanh(x), g.Mul(g.Abs(x), 3.0), axis=1), 8, 8)


OPENVINO_GRAPHS = {
    "concat": concat_before_conv,
    "quantized concat": lambda g: g.conv(
        g.Concat(g.Relu(g.conv(x := g.input(1, 4, 8, 8), 4, 4)), g.conv(x, 4, 4), axis=1), 8, 8
    ),
    "grouped 3d": lambda g: g.Conv(
        g.input(1, 6, 5, 4, 4), g.weights(9, 2, 3, 3, 3), group=3, pads=[1] * 6
    ),
    "one input for each group": lambda g: g.Conv(
        g.input(1, 4, 11, 40), g.weights(80, 1, 1, 5), group=4, pads=[0, 0, 0, 4], strides=[2, 1]
    ),
    "one input and one column": lambda g: g.Conv(
        g.input(2, 1, 7, 2), g.weights(64, 1, 3, 2), pads=[1, 0, 1, 0], strides=[1, 2]
    ),
    "pooled matmul": lambda g: g.MaxPool(
        g.MatMul(g.input(1, 3, 8), g.weights(8, 8)), kernel_shape=[2], strides=[2]
    ),
    "three channels": lambda g: g.conv(g.input(1, 3, 16, 16), 3, 16),
}


@pytest.mark.parametrize("options", ["", "asymmetry=false"])
@pytest.mark.parametrize("name", OPENVINO_GRAPHS)
def test_openvino_computes_what_the_file_says(name, options):
    g = Graph()
    exported = quantize(
        g.save(OPENVINO_GRAPHS[name](g)), g.samples(32), f"target=openvino {options}"
    )
    assert worst_sqnr(run_openvino(exported, g.feeds)[0], run_ort(exported, g.feeds)) > 45


@pytest.mark.parametrize("depth", [64, 40])
def test_openvino_loads_blocks(depth):
    g = Graph()
    model = g.save(g.MatMul(g.input(2, depth), g.normal(depth, 8), name="dense"))
    exported = quantize(
        model, g.samples(), "target=openvino weight_only weights.level=block weight_bits=4"
    )
    assert worst_sqnr(run_openvino(exported, g.feeds)[0], run_ort(exported, g.feeds)) > 35
    assert bool(Qdq(exported).operand("dense", 1)) == (depth == 64)


@pytest.mark.parametrize("options", ["", "weights.mode=affine"])
def test_openvino_runs_affine_weights_on_integers(options):
    g = Graph()
    exported = quantize(
        g.save(g.conv(g.Relu(g.conv(g.input(1, 8, 8, 8), 8, 8)), 8, 8)),
        g.samples(),
        f"target=openvino {options}",
    )
    assert run_openvino(exported, g.feeds)[1] in ({"u8"}, {"i8"}, {"u8", "i8"})


def embed(g):
    tokens = g.input(1, 6, value=g.random.integers(0, 50, (1, 6)))
    model = g.save(
        g.MatMul(g.Gather(g.normal(50, 64), tokens, name="rows"), g.normal(64, 8), name="dense")
    )
    np.savez("samples.npz", x=g.random.integers(0, 50, (32, 6)))
    return model


def test_tensorrt_gathers_no_plain_integers():
    g = Graph()
    model = embed(g)
    qdq = Qdq(quantize(model, "samples.npz", "target=tensorrt"))
    assert (qdq.operand("rows", 0)[0].dtype, qdq.count("Cast")) == (np.int8, 0)
    assert worst_sqnr(run_ort("quantized.onnx", g.feeds), run_ort(model, g.feeds)) > 30


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("output=Ch", "no activations with a scale for each channel"),
        (
            "weight_only weights.level=block weights.block_size=64",
            "no int8_narrow weights in blocks",
        ),
        ("weight_bits=4", "without blocks"),
        ("weight_only weight_bits=4 weights.level=block", "no blocks of 32, only of 64 or 128"),
    ],
)
def test_tensorrt_refuses_what_its_rules_forbid(options, words):
    assert words in refusal("quant-opt", embed(Graph()), f"--configure=target=tensorrt {options}")


def test_tensorrt_has_four_bits_only_in_matmuls():
    g = Graph()
    model = g.save(
        g.MatMul(g.conv(g.input(1, 64, 2, 64), 64, 4, "conv"), g.normal(64, 8), name="dense")
    )
    options = "target=tensorrt weight_only weight_bits=4 weights.level=block weights.block_size=64"
    qdq = Qdq(quantize(model, g.samples(1), options))
    assert [bool(qdq.operand(name, 1)) for name in ("conv", "dense")] == [False, True]


TO_TOSA = "--quantize-pipeline=data=samples.npz target=tosa form=tosa"


def test_tosa_has_token_ids_of_32_bits():
    g = Graph()
    model = embed(g)
    opt(model, TO_TOSA.replace("form=tosa", "form=integer"), "-o", "integer.mlir")
    opt("integer.mlir", "--convert-net-to-tosa", "-o", "tosa.mlir")
    upstream.validate("tosa.mlir")
    assert "i64>" not in Path("tosa.mlir").read_text()
    (ours,) = interpret("integer.mlir", g.feeds).values()
    np.testing.assert_array_equal(
        upstream.run_tosa("tosa.mlir", [g.feeds["x"].astype(np.int32)])[0], ours
    )


@pytest.mark.parametrize(
    "build",
    [
        lambda g: g.Resize(g.input(1, 1, 1, 8200), "", [1.0, 1.0, 1.0, 2.0], name="past"),
        lambda g: g.Transpose(g.input(*[2] * 7), name="past"),
        lambda g: g.Conv(g.input(1, 1, 8200), g.weights(1, 1, 8193), name="past"),
    ],
)
def test_tosa_past_the_standards_limits_is_refused_by_name(build):
    g = Graph()
    model = g.save(build(g))
    g.samples(2)
    message = refusal("quant-opt", model, TO_TOSA)
    assert "is past what TOSA 1.0 allows" in message
    assert "'past'" in message


def test_environment_does_not_lower_the_precision(monkeypatch):
    """oneDNN says which mode each kernel has, on any CPU."""
    g = Graph()
    model = g.save(g.ConvTranspose(g.input(1, 16, 8, 8), g.weights(16, 16, 3, 3)))
    np.savez("feeds.npz", **g.feeds)
    monkeypatch.setenv("ONEDNN_DEFAULT_FPMATH_MODE", "BF16")
    monkeypatch.setenv("ONEDNN_VERBOSE", "1")
    said = run("quant-run", model, "--input=feeds.npz").stdout
    kernels = [line for line in said.splitlines() if "deconvolution" in line]
    assert kernels
    assert not any("bf16" in line for line in kernels)
