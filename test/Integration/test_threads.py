"""Many threads give the same result as one thread. `utils/sanitize threads` runs these tests."""

from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from PIL import Image

from harness import EXAMPLE, Graph, read_tree, run

SAMPLES = f"data={EXAMPLE / 'calibration.npz'} max_calib_data_size=10"


def assert_same_on_any_threads(model, options):
    def quantize(threads):
        pipeline = f"--quantize-pipeline={options} threads={threads} report=report.json"
        return run("quant-opt", model, pipeline).stdout, Path("report.json").read_text()

    assert quantize(6) == quantize(1)


@pytest.mark.parametrize("options", ["", "effort=high", "measure_error", "weight_only effort=high"])
def test_example(options):
    assert_same_on_any_threads(EXAMPLE / "model.onnx", f"{SAMPLES} {options}")


def test_large_tensors():
    g = Graph()
    model = g.save(g.conv(g.Relu(g.conv(g.input(1, 3, 96, 96), 3, 8)), 8, 8))
    assert_same_on_any_threads(model, f"data={g.samples(12)}")


def test_goal_on_photos():
    g = Graph()
    model = g.save(g.conv(g.Relu(g.conv(g.input(1, 3, 4, 4), 3, 32)), 32, 8))
    Path("photos").mkdir()
    for index in range(12):
        pixels = g.random.integers(0, 256, (9, 9, 3), np.uint8)
        Image.fromarray(pixels).save(f"photos/{index}.{['png', 'jpg'][index % 2]}")
    assert_same_on_any_threads(model, "data=photos goal.sqnr=30 effort=high")


def test_embeddings_and_padded_attention():
    g = Graph()
    tokens = g.input(1, 12, declared=[1, "n"], value=np.arange(12)[None])
    mask = g.input(1, 12, declared=[1, "n"], value=np.ones((1, 12), np.float32))
    x = g.Add(g.Gather(g.normal(512, 32), tokens), g.Gather(g.normal(512, 32), tokens))
    query, key, value = (g.MatMul(x, g.weights(32, 32) * np.exp(g.normal(32))) for _ in range(3))
    scores = g.MatMul(query, g.Transpose(key, perm=[0, 2, 1]))
    weights = g.Softmax(g.Add(scores, g.Mul(g.Sub(1.0, g.Unsqueeze(mask, [1])), -1e4)), axis=-1)
    model = g.save(g.MatMul(g.MatMul(weights, value), g.weights(32, 32)))
    Path("samples").mkdir()
    for index in range(20):
        real = np.arange(12)[None] < 3 + index % 9
        ids = g.random.integers(0, 512, (1, 12))
        np.savez(f"samples/{index}.npz", **{tokens: ids, mask: real.astype(np.float32)})
    assert_same_on_any_threads(model, "data=samples")


def test_branches_and_changing_shapes():
    g = Graph()
    x = g.input(3, 8, declared=["n", 8])
    weights = g.constant(g.weights(8, 8))

    def branch(name):
        node = helper.make_node("MatMul", [x, weights], [name])
        return helper.make_graph([node], name, [], [helper.make_empty_tensor_value_info(name)])

    condition = g.Less(g.ReduceSum(x, keepdims=0), 0.0)
    chosen = g.If(condition, then_branch=branch("a"), else_branch=branch("b"))
    model = g.save(g.MatMul(g.Relu(chosen), weights))
    Path("samples").mkdir()
    for index in range(40):
        np.save(f"samples/{index}.npy", g.normal(1 + index % 13, 8))
    assert_same_on_any_threads(model, "data=samples")

    for threads in 1, 6:
        run(
            "quant-run",
            model,
            "--input=samples",
            f"--output={threads}/",
            f"--num-threads={threads}",
        )
    assert len(read_tree("1")) == 40
    assert read_tree("1") == read_tree("6")
