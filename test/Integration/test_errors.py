"""Bad input gets a message that names it, and exit status 1."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import EXAMPLE, Graph, refusal

MODEL = EXAMPLE / "model.onnx"


@pytest.mark.parametrize("tool", ["quant-opt", "quant-run"])
def test_all_unsupported_ops_are_listed_at_once(tool):
    g = Graph()
    model = g.save(g.Det(g.Hardmax(g.Det(g.input(2, 2), name="first"), name="second")))
    message = refusal(tool, model)
    assert "Det: 'first', 'Det_2'" in message
    assert "Hardmax: 'second'" in message


@pytest.mark.parametrize("tool", ["quant-opt", "quant-run"])
@pytest.mark.parametrize(
    "name", ["absent.onnx", "absent.mlir", "folder.onnx", "cut.onnx", "x.mlir"]
)
def test_unreadable_model(tool, name):
    Path("folder.onnx").mkdir()
    Path("cut.onnx").write_bytes(MODEL.read_bytes()[:5000])
    Path("x.mlir").write_text("not MLIR")
    assert name in refusal(tool, name)


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.zeros((3, 1, 28, 27), np.float32), "'image' needs shape ?x1x28x28, but the sample has"),
        (np.zeros((3, 28, 28, 1), np.float32), "transpose it to NCHW"),
        (np.zeros((3, 1, 28, 28), np.uint8), "scale them as the model expects"),
        (np.zeros((0, 1, 28, 28), np.float32), "holds no samples"),
        (np.full((2, 1, 28, 28), np.nan, np.float32), "is never finite"),
        (np.array([{}, {}]), "pickled Python objects"),
    ],
)
def test_wrong_samples(array, expected):
    np.save("samples.npy", array)
    message = refusal("quant-opt", MODEL, "--calibrate=data=samples.npy")
    assert expected in message
    assert "samples.npy" in message


def test_one_wrong_sample_in_a_folder_is_named():
    Path("folder").mkdir()
    for index in range(6):
        np.savez(f"folder/{index}.npz", image=np.zeros((1, 1, 28, 28 + (index == 4)), np.float32))
    assert "4.npz: input 'image'" in refusal("quant-opt", MODEL, "--calibrate=data=folder")


@pytest.mark.parametrize("name", ["absent.npz", "empty", "cut.npz", "cut.npy", "text.npy"])
def test_unreadable_samples(name):
    Path("empty").mkdir()
    Path("cut.npz").write_bytes((EXAMPLE / "test.npz").read_bytes()[:5000])
    np.save("cut.npy", np.zeros((2, 1, 28, 28), np.float32))
    Path("cut.npy").write_bytes(Path("cut.npy").read_bytes()[:-1])
    Path("text.npy").write_text("1, 2, 3, 4, 5, 6, 7")
    assert name in refusal("quant-opt", MODEL, f"--calibrate=data={name}")
    assert name in refusal("quant-run", MODEL, f"--input={name}")


def test_missing_array_is_named():
    g = Graph()
    model = g.save(g.Add(g.input(1), g.input(1)))
    np.savez("sample.npz", x=g.normal(1), Y=g.normal(1))
    assert "no array for input 'y', only 'x', 'Y'" in refusal(
        "quant-run", model, "--input=sample.npz"
    )


BAD_GRAPHS = {
    "attribute 'colour' is not supported": lambda g, x: g.Relu(x, colour=1),
    "the input has 2 channels, but the weights need 3": lambda g, x: g.conv(x, 3, 3),
    "nothing produces tensor 'ghost'": lambda g, x: g.Add(x, "ghost"),
    "has a cycle": lambda g, x: g.Relu(g.Add(x, "t1_0")),
    "input 1 is missing": lambda g, x: g.Add(x),
    "optional output": lambda g, x: g.MaxPool(x, kernel_shape=[1, 1], outputs=2)[1],
}


@pytest.mark.parametrize("expected", BAD_GRAPHS)
def test_bad_graph(expected):
    g = Graph()
    assert expected in refusal("quant-opt", g.save(BAD_GRAPHS[expected](g, g.input(1, 2, 4, 4))))


def test_index_out_of_range_at_run_time():
    g = Graph()
    model = g.save(g.Gather(g.normal(3), g.input(1, value=np.array([3])), name="pick"))
    np.savez("sample.npz", **g.feeds)
    message = refusal("quant-run", model, "--input=sample.npz")
    assert "node 'pick' (net.gather): index 3 is out of range" in message


def test_external_data_stays_in_the_models_folder():
    model = onnx.load(MODEL)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "../weights.bin")
    Path("model.onnx").write_bytes(model.SerializeToString())
    assert "must lie in the model's folder" in refusal("quant-opt", "model.onnx")


def test_a_failure_leaves_the_earlier_output():
    Path("out.onnx").write_text("precious")
    refusal("quant-opt", MODEL, "--calibrate=data=absent", "-o", "out.onnx")
    assert [path.read_text() for path in Path().iterdir()] == ["precious"]
    assert "no/out.onnx" in refusal("quant-opt", MODEL, "-o", "no/out.onnx")
