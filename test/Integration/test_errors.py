"""Bad input gets a message that names it, and exit status 1."""

import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import EXAMPLE, Graph, opt, refusal, save_with_data

MODEL = EXAMPLE / "model.onnx"


def test_all_ops_that_cannot_run_are_listed_at_once():
    g = Graph()
    x = g.MaxPool(g.input(1, 2, 4, 4), kernel_shape=[1, 1], outputs=2, name="pool")[1]
    message = refusal("quant-run", g.save(g.Det(g.Hardmax(x, name="first"), name="second")))
    assert "node 'pool' (MaxPool): it is passed through, as output 1 is not supported" in message
    assert "node 'first' (Hardmax)" in message
    assert "node 'second' (Det)" in message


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
        (np.full((2, 1, 28, 28), 1e300), "cannot hold the sample's float64 values"),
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
    "'axis' must be of type INT, not FLOAT": lambda g, x: g.Softmax(x, axis=1.0),
    "'alpha' must be of type FLOAT, not INT": lambda g, x: g.LeakyRelu(x, alpha=1),
    "attribute 'clamp' is not supported": lambda g, x: g.Add(x, x, clamp=1.0),
    "one of 'none', 'tanh', not 'Tanh'": lambda g, x: g.Gelu(x, approximate="Tanh"),
    "one of 'DCR', 'CRD', not 'crd'": lambda g, x: g.DepthToSpace(x, blocksize=1, mode="crd"),
    "not 'SAME'": lambda g, x: g.ConvTranspose(x, g.normal(2, 1, 1, 1), auto_pad="SAME"),
    "'num_groups' cannot be 4": lambda g, x: g.GroupNormalization(x, [1.0], [0.0], num_groups=4),
    "'strides' must lie between": lambda g, x: g.MaxPool(x, kernel_shape=[1, 1], strides=[0, 1]),
    "has a cycle": lambda g, x: g.Relu(g.Add(x, "t1_0")),
    "input 1 is missing": lambda g, x: g.Add(x),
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


def test_links_to_external_data():
    for folder in "blobs", "snapshot":
        Path(folder).mkdir()
    save_with_data(MODEL, "blobs/model.onnx", "weights")
    Path("snapshot/weights").symlink_to("../blobs/weights")
    shutil.copy("blobs/model.onnx", "snapshot/copy.onnx")
    assert "a link leads out of it" in refusal("quant-opt", "snapshot/copy.onnx")
    # Hugging Face's cache links both the model and its weights in this way.
    Path("snapshot/model.onnx").symlink_to("../blobs/model.onnx")
    assert opt("snapshot/model.onnx") == opt(MODEL)


@pytest.mark.parametrize("size", [None, 100])
def test_external_data_is_missing_or_short(size):
    save_with_data(MODEL, "model.onnx", "weights.bin")
    os.truncate("weights.bin", size) if size else os.remove("weights.bin")
    assert "weights.bin" in refusal("quant-opt", "model.onnx")


def test_weights_contradict_their_shape():
    model = onnx.load(MODEL)
    model.graph.initializer[0].dims[0] += 1
    onnx.save(model, "model.onnx")
    assert f"tensor '{model.graph.initializer[0].name}': shape" in refusal(
        "quant-opt", "model.onnx"
    )


def test_name_that_is_given_twice():
    g = Graph()
    y = g.Add(g.input(1), g.normal(1))
    g.nodes[0].output[0] = "c0"
    assert "tensor 'c0', which exists already" in refusal("quant-opt", g.save("c0"))
    g.nodes[0].output[0] = y
    g.initializers *= 2
    assert "two initializers are named 'c0'" in refusal("quant-opt", g.save(y))


def test_corrupt_archive():
    np.savez("samples.npz", image=np.zeros((2, 1, 28, 28), np.float32))
    content = bytearray(Path("samples.npz").read_bytes())
    content[1000] ^= 1
    Path("samples.npz").write_bytes(content)
    assert "the archive is damaged" in refusal("quant-opt", MODEL, "--calibrate=data=samples.npz")


def test_git_lfs_pointer():
    Path("model.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal("quant-opt", "model.onnx")


def test_crop_along_an_axis_that_is_not_there():
    g = Graph(opset=19)
    options = {"coordinate_transformation_mode": "tf_crop_and_resize", "axes": [-(2**40)]}
    model = g.save(g.Resize(g.input(1, 1, 4, 4), [0.0, 1.0], "", [2], **options))
    assert "has axes that its input lacks" in refusal("quant-opt", model)
