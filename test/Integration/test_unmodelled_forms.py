"""A known op in a form that we do not model is passed through."""

from pathlib import Path

import numpy as np
import pytest

from harness import Graph, opt, refusal
from oracles import run_ort
from test_fused_ops import MS, group_query, integers

UNMODELLED = {
    "later input": lambda g: g.GroupQueryAttention(
        *(g.input(1, 3, 32) for _ in range(3)),
        g.input(1, 2, 8, 16),
        g.input(1, 2, 8, 16),
        integers(g, [1]),
        integers(g, 8),
        *[""] * 9,
        integers(g, [2]),
        num_heads=2,
        kv_num_heads=2,
        outputs=3,
        **MS,
    )[0],
    "empty window": lambda g: group_query(g, local_window_size=0)[0],
    "activation": lambda g: g.RNN(
        g.input(3, 1, 4),
        g.normal(1, 2, 4),
        g.normal(1, 2, 2),
        hidden_size=2,
        activations=["Softsign"],
    ),
    "open output shape": lambda g: g.ConvTranspose(
        g.input(1, 2, 4, declared=[1, 2, "n"]), g.normal(2, 2, 3), strides=[2], output_shape=[8]
    ),
    "four axes": lambda g: g.Conv(g.input(1, 2, 3, 3, 3, 3), g.normal(2, 2, 2, 2, 2, 2)),
    "training": lambda g: g.BatchNormalization(
        g.input(4, 2), *(np.abs(g.normal(2)) for _ in range(4)), training_mode=1, outputs=3
    )[0],
}


@pytest.mark.parametrize("name", UNMODELLED)
def test_form_that_we_do_not_model_passes_through(name):
    g = Graph()
    model = g.save(UNMODELLED[name](g))
    assert "it is passed through, as" in refusal("quant-run", model)
    opt(model, "--quantize-pipeline=weight_only", "-o", "copy.onnx")
    ours, theirs = (
        [each[:, :2] for each in run_ort(Path(path), g.feeds).values()]
        for path in ("copy.onnx", model)
    )
    np.testing.assert_equal(ours, theirs)


@pytest.mark.parametrize(
    ("positions", "reason"),
    [((3, 4), "as a past needs rank 4"), ((10,), "as axis 3 is out of range")],
)
def test_cache_or_bias_of_too_low_a_rank_passes_through(positions, reason):
    g = Graph()
    inputs = [g.input(1, 2, 8) for _ in range(3)] + ["", "", integers(g, [1]), integers(g, 2)]
    inputs += [""] * 4
    for position in positions:
        inputs[position] = g.input(2, 2)
    assert reason in opt(g.save(g.GroupQueryAttention(*inputs, num_heads=1, kv_num_heads=1, **MS)))


def test_past_without_a_present_passes_through():
    g = Graph()
    inputs = [g.input(1, 3, 8) for _ in range(3)] + [""] * 3
    inputs += [g.input(1, 2, 4, 4) for _ in range(2)]
    model = g.save(g.MultiHeadAttention(*inputs, num_heads=2, **MS))
    assert "passed through, as a past needs" in refusal("quant-run", model)
