"""Tensors so large that they are cut into blocks, shared by threads, thinned or rounded."""

from pathlib import Path

import numpy as np
import pytest

import upstream
from benchmarks.files import BUILD
from benchmarks.speed import measure
from harness import IS_SANITIZED, Graph, interpret, opt, quantize, run
from oracles import assert_close, assert_within_one_step, run_ort


def build_convolutions(g):
    x = g.Relu(g.conv(g.input(2, 3, 67, 71), 3, 24))
    x = g.Add(x, g.HardSwish(g.conv(x, 24, 24)))
    x = g.Mul(x, g.Sigmoid(g.GlobalAveragePool(x)))
    x = g.Conv(x, g.weights(24, 1, 3, 3), group=24, pads=[1] * 4)
    x = g.ConvTranspose(x, g.weights(24, 8, 2, 2), strides=[2, 2])
    x = g.MaxPool(g.Concat(x, g.Neg(x), axis=1), kernel_shape=[3, 3], strides=[2, 2])
    return g.Resize(x, "", np.float32([1, 1, 2, 2]), mode="linear")


def build_attention(g):
    x = g.LayerNormalization(g.input(1, 520, 200), g.normal(200), g.normal(200))
    query, key = (g.MatMul(x, g.weights(200, 200) / 8) for _ in range(2))
    scores = g.Add(g.MatMul(query, g.Transpose(key, perm=[0, 2, 1])), g.normal(1, 1, 520))
    return g.Tanh(g.Add(g.MatMul(g.Softmax(scores, axis=-1), x), g.normal(200)))


def build_broadcasts(g):
    x = g.input(3, 5, 101, 103)
    x = g.Sub(g.Mul(x, g.normal(5, 1, 1)), g.normal(3, 1, 101, 1))
    return g.Softmax(g.Where(g.Less(x, 0.0), g.normal(103), x), axis=2)


BUILDERS = [build_convolutions, build_attention, build_broadcasts]


@pytest.mark.parametrize("build", BUILDERS)
def test_forms_match_their_oracles(build):
    g = Graph()
    model = g.save(build(g))
    assert_close(interpret(model, g.feeds), run_ort(model, g.feeds))
    quantize(model, g.samples(3), "repair=false", "quantized.mlir")
    opt("quantized.mlir", "-o", "quantized.onnx")
    assert_within_one_step("quantized.mlir", Path("quantized.onnx"), g.feeds)


def test_integer_form_matches_upstream():
    g = Graph()
    model = g.save(build_convolutions(g))
    keys = f"data={g.samples(3)} target=tosa repair=false form=integer"
    opt(model, f"--quantize-pipeline={keys}", "-o", "integer.mlir")
    opt("integer.mlir", "--convert-net-to-tosa", "-o", "tosa.mlir")
    upstream.assert_same_bits(upstream.quantize_feeds(g.feeds))


@pytest.mark.parametrize("build", BUILDERS)
def test_threads_that_share_one_sample_change_no_bit(build):
    g = Graph()
    model, samples = g.save(build(g)), g.samples(1)

    def get_results(threads):
        keys = f"data={samples} threads={threads} repair=false statistics.save_path=statistics"
        opt(model, f"--calibrate={keys}", "--quantize", "-o", "quantized.mlirbc")
        outputs = interpret("quantized.mlirbc", g.feeds, f"--num-threads={threads}")
        files = [Path(name).read_bytes() for name in ("statistics", "quantized.mlirbc")]
        return files + [each.tobytes() for each in outputs.values()]

    assert get_results(3) == get_results(1)


@pytest.mark.parametrize("spread", [0, 4])
def test_wide_layers_keep_their_ranges(spread):
    """With a spread, the weights undo the scales of the channels, and 16 bits are too few."""
    g = Graph()
    scales = np.float32(10) ** (spread * np.linspace(-1, 1, 256, dtype=np.float32))
    x = g.Mul(g.input(1, 256, 9, 9), scales[:, None, None])
    y = g.Conv(x, g.weights(256, 256, 1, 1) / scales[:, None, None], g.normal(256), name="conv")
    model = g.save(y, g.MatMul(g.Reshape(y, [81, 256]), g.weights(256, 200), name="product"))
    np.savez("sample.npz", **{name: x[None] for name, x in g.feeds.items()})
    text = run("quant-opt", model, "--calibrate=data=sample.npz").stdout
    for name, expected in zip(["conv", "product"], run_ort(model, g.feeds).values(), strict=True):
        line = text.split(f' "{name}" %')[1].split("net.observe")[1]
        bounds = line.split("range [")[1].split("]")[0].split(",")
        assert [*map(float, bounds)] == pytest.approx([expected.min(), expected.max()], rel=1e-3)


@pytest.mark.parametrize(
    "keys",
    ["", "mode=Max", "cross_layer=false", "activations.dynamic=true", "mode=Max output=Ch"],
)
def test_spared_statistics_change_no_bit(keys):
    """Only a command that goes on to quantize may gather less."""
    g = Graph()
    model = g.save(g.MatMul(g.Relu(g.conv(g.input(1, 3, 40, 40), 3, 24)), g.weights(40, 16)))
    calibrate = f"--calibrate=data={g.samples(8)} {keys}"
    opt(model, calibrate, "--quantize", "-o", "direct.onnx")
    opt(model, calibrate, "-o", "calibrated.mlirbc")
    opt("calibrated.mlirbc", "--quantize", "-o", "stored.onnx")
    assert Path("direct.onnx").read_bytes() == Path("stored.onnx").read_bytes()


GATHER = """
!data = tensor<65536x2048xi8>
!table = tensor<65536x2048xf32>
!rows = tensor<1x?x2048xf32>
func.func @main(%x: tensor<3xf32>) -> !rows {
  %data = net.constant dense<3> : !data
  %scales = net.constant dense<0.5> : tensor<65536xf32>
  %table = net.decode %data, %scales <int8, axis 0, f32, none>
      : (!data, tensor<65536xf32>) -> !table
  INDICES
  %rows = net.gather %table, %ids axis 0 : (!table, tensor<1x?xi64>) -> !rows
  return %rows : !rows
}
"""


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer needs memory of its own")
@pytest.mark.parametrize("depends_on_data", [False, True])
def test_gather_does_not_decode_the_whole_table(depends_on_data):
    text = GATHER.replace("INDICES", "%ids = net.non_zero %x : tensor<3xf32> -> tensor<1x?xi64>")
    np.save("x.npy", np.float32([1, 0, 1]))
    if not depends_on_data:
        text = GATHER.replace("INDICES", "").replace("%x: tensor<3xf32>", "%ids: tensor<1x?xi64>")
        np.save("x.npy", np.int64([[0, 2]]))
    Path("model.mlir").write_text(text)
    command = [BUILD / "bin/quant-run", "model.mlir", "--input=x.npy", "--output=rows.npz"]
    # The floats of the table alone would take 512 MiB.
    assert measure(command, Path()).megabytes < 512
    (rows,) = np.load("rows.npz").values()
    np.testing.assert_array_equal(rows.reshape(2, 2048), 1.5)
