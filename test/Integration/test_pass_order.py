"""A pass in the wrong place says what to run first, or does nothing."""

import itertools
from pathlib import Path

import pytest

from harness import EXAMPLE, Graph, opt, refusal, run

DATA = f"data={EXAMPLE / 'calibration.npz'} max_calib_data_size=4"
STEPS = [
    f"--configure=target=tosa {DATA}",
    "--calibrate",
    "--quantize",
    "--lower-to-integer",
    "--convert-net-to-tosa",
]
CLEANUP = ["--net-cleanup", "--net-fuse", "--net-fold-constants", "--convert-tosa-to-net"]
MODEL = EXAMPLE / "input.mlir"


@pytest.mark.parametrize(
    ("done", "step", "expected"),
    [
        (0, 2, "run --calibrate first"),
        (1, 2, "run --calibrate first"),
        *((done, 3, "--quantize") for done in (0, 1, 2)),
        (3, 4, "--lower-to-integer"),
        *((done, step, "quantized already") for done in (3, 4) for step in (0, 1)),
        *((5, step, "TOSA") for step in range(4)),
    ],
)
def test_too_early_or_too_late(done, step, expected):
    assert expected in refusal("quant-opt", MODEL, *STEPS[:done], STEPS[step])


@pytest.mark.parametrize(("done", "step"), [*((n + 1, n) for n in range(5)), (2, 0), (4, 2)])
def test_again_does_nothing(done, step):
    assert opt(MODEL, *STEPS[:done], STEPS[step], *STEPS[done:]) == opt(MODEL, *STEPS)


def write_graph_that_tempts_upstream():
    """The graph has twin nodes, shared and equal constants, a dead node and inverse pairs."""
    g = Graph()
    x, weights = g.input(1, 4, 5, 5), g.weights(4, 4, 1, 1)
    twins = [g.Relu(g.Conv(x, weights)) for _ in range(2)]
    g.Tanh(twins[0])
    same = g.Transpose(g.Transpose(g.Neg(g.Neg(twins[1])), perm=[0, 1, 3, 2]), perm=[0, 1, 3, 2])
    model = g.save(g.Softmax(g.Conv(g.Add(twins[0], g.Mul(same, 1.0)), weights), axis=1))
    return model, g.samples()


@pytest.mark.parametrize(
    "between", [["--canonicalize"], ["--cse"], ["--cse", "--canonicalize"], CLEANUP]
)
def test_other_passes_in_between_change_no_result(between):
    model, samples = write_graph_that_tempts_upstream()
    steps = [f"--configure=target=tosa data={samples}", *STEPS[1:4]]

    def compute(passes):
        opt(model, *passes, "-o", "result.mlir")
        run("quant-run", "result.mlir", f"--input={samples}", "--output=result.npy")
        return Path("result.npy").read_bytes()

    for count in 3, 4:
        mixed = itertools.chain.from_iterable([*between, step] for step in steps[:count])
        assert compute([*mixed, *between]) == compute(steps[:count])
