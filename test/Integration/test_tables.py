"""Sharing lookup tables, and measuring the error of each node."""

import re
from pathlib import Path

import numpy as np
import pytest

import upstream
from benchmarks.tables import METHODS
from harness import EXAMPLE, Graph, interpret, opt, quantize, read_sqnr, refusal, run
from oracles import run_ort, worst_sqnr


def build_tower():
    """The model needs six tables, for two functions at three scales each."""
    g = Graph()
    x = g.input(1, 8, 6, 6)
    for index, gain in enumerate([1, 1.1, 3, 3.3, 1.5, 6]):
        x = g.Mul(g.conv(x, 8, 8), float(gain))
        x = g.Tanh(x) if index % 2 else g.HardSwish(x)
    return g, g.save(g.conv(x, 8, 8))


def share(g, model, options):
    """Returns the number of tables, the SQNR and the report."""
    configure = f"--configure=target=tosa {options}"
    calibrate = f"--calibrate=data={g.samples(32)}"
    report = run("quant-opt", model, configure, calibrate, "--quantize", "-o", "q.mlir").stderr
    tables = set(re.findall(r"tosa.table %\w+, (%\w+)", upstream.lower("q.mlir")))
    results = upstream.dequantize_results(interpret("integer.mlir", g.feeds))
    sqnr = worst_sqnr(results, run_ort(model, g.feeds))
    assert sqnr > worst_sqnr(interpret("q.mlir", g.feeds), run_ort(model, g.feeds)) - 1
    return len(tables), sqnr, report


@pytest.mark.parametrize("method", METHODS)
def test_method_meets_the_budget(method):
    count, sqnr, report = share(*build_tower(), f"max_tables=3 clustering_methods={method}")
    assert count == 3
    assert sqnr > 10
    assert f"6 layers share 3 tables, by {method};" in report
    assert len(re.findall(r"uses table \d, and loses", report)) == 6
    upstream.assert_same_bits({"x": np.arange(288).astype(np.int8).reshape(1, 8, 6, 6)})


def test_fewer_tables_cost_accuracy():
    def measure(options):
        g, model = build_tower()
        count, _, _ = share(g, model, options)
        printed = run(
            "quant-run", "integer.mlir", f"--input={g.samples(256)}", f"--reference={model}"
        )
        return count, read_sqnr(printed.stdout)

    counts, sqnrs = zip(*map(measure, ["", "max_tables=2", "max_tables=1"]), strict=True)
    assert counts == (6, 2, 1)
    assert sqnrs[0] > sqnrs[1] > sqnrs[2] + 3


@pytest.mark.parametrize("bits", [8, 16])
def test_tolerance_bounds_the_loss(bits):
    count, _, report = share(*build_tower(), f"table_tolerance=6 activation_bits={bits}")
    assert count < 6
    assert 0 < float(re.search(r"([\d.]+) dB at most", report)[1]) <= 6


def test_budget_of_a_target_holds_with_a_softmax():
    g = Graph()
    x = g.Sigmoid(g.conv(g.Sigmoid(g.conv(g.input(1, 4, 6, 6), 4, 4)), 4, 4))
    model = g.save(g.Softmax(g.conv(x, 4, 4), axis=1))
    Path("npu.yaml").write_text("base: tosa\nmax_tables: 1\n")
    quantize(model, g.samples(), "target=npu.yaml", "q.mlir")
    assert len(set(re.findall(r"tosa.table %\w+, (%\w+)", upstream.lower("q.mlir")))) == 1


@pytest.mark.parametrize("options", ["", "target=tosa max_tables=2"])
def test_walk_measures_what_the_finished_model_does(options):
    g, model = build_tower()
    samples = g.samples(8)
    configure = f"--configure=measure_error output=Layer {options}"
    opt(model, configure, f"--calibrate=data={samples}", "--quantize", "-o", "q.mlir")
    figures = re.findall(r"net.sqnr = array<f32: (.*?), (.*?)>", Path("q.mlir").read_text())
    accumulated, own = np.array(figures, float).T
    assert len(figures) >= 7
    assert own[-1] > accumulated[-1] + 3
    printed = run("quant-run", "q.mlir", f"--input={samples}", f"--reference={model}").stdout
    assert read_sqnr(printed) == pytest.approx(accumulated[-1], abs=0.06)


def test_memory_budget_limits_the_samples():
    arguments = [EXAMPLE / "input.mlir", "--calibrate=measure_error memory_budget=4", "--quantize"]
    assert re.search(r"room to run \d of the", run("quant-opt", *arguments).stderr)
    g = Graph()
    model = g.save(g.conv(g.input(1, 3, 300, 300), 3, 8))
    assert "raise 'memory_budget'" in refusal("quant-opt", model, *arguments[1:])
