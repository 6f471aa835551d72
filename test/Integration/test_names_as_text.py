"""A name from a model steers neither the terminal nor the shell."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import quant_opt
from benchmarks.files import BUILD
from harness import Graph, execute, opt, quantize, rename_tensors, run

NAME = "a\x1b[2J\x07\r\x9b\u202eé"
SHOWN = r"a\x1B[2J\x07\x0D\x9B\u202Eé"


def save_with_name(g, output, tensor, name):
    rename_tensors({tensor: name}, g.save(output))
    g.samples()


def save_noisy_names():
    g = Graph()
    output = g.CumSum(g.conv(g.input(1, 3, 6, 6), 3, 8, name=NAME), 3, name=NAME + "2")
    save_with_name(g, output, output, NAME + "3")


PIPELINE = "--quantize-pipeline=data=samples.npz summary"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["quant-opt", "--list-nodes"], 0),
        (["quant-opt", PIPELINE], 0),
        (["quant-opt", PIPELINE, "--remarks-filter=.*"], 0),
        (["quant-opt", "--calibrate=data=samples.npz", "--print-quantization-plan"], 0),
        (["quant-opt", PIPELINE, "--print-costs"], 0),
        (["quant-opt", "--configure=float_node_list=b"], 1),
        (["quant-run", "--input=samples.npz"], 0),
        (["quant-run", "--input=samples.npz", "--reference=model.onnx"], 0),
        (["quant-run", "--input=samples.npz", "--config={outputs: b}"], 1),
    ],
)
def test_controls_are_spelled_out(arguments, status):
    save_noisy_names()
    result = run(*arguments, "model.onnx", status=status)
    assert SHOWN in result.stdout + result.stderr
    assert not set(result.stdout + result.stderr) & set("\x1b\x07\x9b\u202e")


def test_controls_are_spelled_out_in_python():
    save_noisy_names()
    with pytest.raises(quant_opt.Error, match=re.escape(SHOWN)):
        quant_opt.quantize("model.onnx", "samples.npz", config={"float_node_list": ["b"]})


def test_listed_name_selects_its_node():
    save_noisy_names()
    name = opt("model.onnx", "--list-nodes").splitlines()[1].split()[0]
    Path("keys.yaml").write_text(f'float_node_list: ["{name}"]')
    said = run("quant-opt", "model.onnx", f"{PIPELINE} config=keys.yaml explain_float").stderr
    assert f"'{SHOWN}' stays in float: the configuration says so" in said


@pytest.mark.parametrize(
    "name", ["/a/b:0", "a b", "a;b>made", "$(>made)`>made`", "a,b", 'it\'s "b"\\', "[a]", NAME]
)
def test_suggested_cut_can_be_pasted(name):
    g = Graph()
    hidden = g.Relu(g.conv(g.input(1, 3, 6, 6), 3, 8))
    save_with_name(g, g.CumSum(hidden, 3), hidden, name)
    said = run("quant-opt", "model.onnx", f"{PIPELINE} target=qnn").stderr
    cut = re.search("the cut (.*) keeps", said)[1]
    option = cut if cut.startswith("--") else f'--configure="{cut}"'
    execute("bash", "-c", f"{BUILD}/bin/quant-opt model.onnx {option} -o cut.onnx")
    assert [port.name for port in onnx.load("cut.onnx").graph.output] == [name]
    assert not Path("made").exists()


@pytest.mark.parametrize("name", ["my net", "$net"])
def test_suggested_entry_can_be_pasted(name):
    body = "(%x: tensor<2xf32>) -> tensor<2xf32> { return %x : tensor<2xf32> }"
    Path("two.mlir").write_text(f'func.func @"{name}"{body}\nfunc.func @other{body}')
    entry = re.search("as in (.*)", run("quant-opt", "two.mlir", "--configure", status=1).stderr)[1]
    option = entry if entry.startswith("--") else f'--configure="{entry}"'
    printed = execute("bash", "-c", f"{BUILD}/bin/quant-opt two.mlir {option}").stdout
    (marked,) = (line for line in printed.splitlines() if "net.entry" in line)
    assert re.search(r'func @"?([^"(]*)', marked)[1] == name


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("*1*", ["a1", "a12", "b[1]"]),
        ("a?", ["a1", "a2"]),
        ("?[12]2", ["a12"]),
        ("*[]x]", ["b[1]"]),
        ("b\\[*", ["b[1]"]),
        ("a*2", ["a2", "a12"]),
        ("???", ["a12"]),
    ],
)
def test_glob_selects_what_it_matches(glob, expected):
    g = Graph()
    x = g.input(1, 4)
    names = ["a1", "a2", "a12", "b[1]"]
    for name in names:
        x = g.MatMul(x, g.weights(4, 4), name=name)
    config = {"layer_overrides": {glob: {"float": True}, "*a*": {"mode": "Max"}}}
    text = quantize(
        g.save(x), np.float32(g.normal(8, 4)), output="q.mlir", config=config
    ).read_text()
    lines = [line for line in text.splitlines() if "the configuration says so" in line]
    assert [name for name in names if any(f'"{name}"' in line for line in lines)] == expected
