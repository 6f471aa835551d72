"""What surrounds the passes: help, listings, the schema and the language server."""

import json
import re
import subprocess
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

from benchmarks.files import BUILD
from harness import EXAMPLE, ROOT, Graph, opt, quantize_example, refusal, rename_tensors, run


def test_help_opens_with_an_example_and_our_options():
    lines = opt("--help").splitlines()
    assert any("quant-opt model.onnx --calibrate" in line for line in lines[:8])
    assert len(lines) < 120
    assert "--mlir-print-ir-after-all" in opt("--help-hidden")


@pytest.mark.parametrize("tool", ["quant-opt", "quant-run", "quant-translate"])
def test_version(tool):
    assert re.match(rf"{tool} \d+\.\d+\.\d+", run(tool, "--version").stdout)


def test_listed_nodes_can_be_overridden():
    names = [line.split()[0] for line in opt(EXAMPLE / "model.onnx", "--list-nodes").splitlines()]
    assert names[0] == "image"
    assert "/classifier/Gemm" in names
    quantize_example(config={"layer_overrides": {name: {"mode": "Max"} for name in names}})


def test_pipeline_is_the_passes():
    option = f"--quantize-pipeline=data={EXAMPLE / 'calibration.npz'} weight-bits=4 report=r.json"
    opt(EXAMPLE / "model.onnx", option, "-o", "piped.onnx")
    with open("piped.onnx", "rb") as piped, open("r.json") as report:
        assert piped.read() == quantize_example("weight_bits=4").read_bytes()
        assert json.load(report)["layers"]
    tosa = opt(
        EXAMPLE / "input.mlir", "--quantize-pipeline=target=tosa input_shapes=1x1x28x28 form=tosa"
    )
    assert "tosa.rescale" in tosa
    assert "'form' is" in refusal("quant-opt", EXAMPLE / "input.mlir", "--quantize-pipeline=form=x")


def test_schema_takes_what_we_write_and_finds_mistakes():
    schema = json.loads(opt("--print-config-schema"))
    opt(EXAMPLE / "model.onnx", "--configure=dump_config=dump.json", "-o", "/dev/null")
    with open("dump.json") as dump:
        jsonschema.validate(json.load(dump), schema)
    documented = re.search(
        r"```yaml\n(.*?)```", (ROOT / "docs/Configuration.md").read_text(), re.DOTALL
    )
    jsonschema.validate(yaml.safe_load(documented[1]), schema)
    for mistake in (
        {"wieght_bits": 4},
        {"mode": "Best"},
        {"layer_overrides": {"a": {"data": "b"}}},
    ):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(mistake, schema)


def test_language_server_checks_our_ops():
    text = "func.func @f(%x: tensor<2xf32>) {\n %y = net.nothing %x\n return\n}"
    document = {"uri": "file:///a.mlir", "languageId": "mlir", "version": 1, "text": text}
    messages = [
        {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        {"id": 1, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}) for message in messages]
    stream = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    server = BUILD / "bin/quant-lsp-server"
    answer = subprocess.run([server], input=stream.encode(), capture_output=True, check=True)
    assert b"custom op 'net.nothing' is unknown" in answer.stdout


def test_comparison_leaves_padding_out():
    mask = np.float32([[1, 1, 0]])
    for path, padding in {"ours.onnx": 100.0, "theirs.onnx": 0.0}.items():
        g = Graph()
        x, marks = g.input(1, 3, 2), g.input(1, 3, value=mask)
        y = g.Add(x, g.Mul(g.Unsqueeze(g.Sub(1.0, marks), [2]), padding))
        rename_tensors({marks: "attention_mask"}, g.save(y, path=path))
    np.savez("input.npz", **{x: g.feeds[x], "attention_mask": mask})
    said = run("quant-run", "ours.onnx", "--reference=theirs.onnx", "--input=input.npz").stdout
    assert "SQNR inf dB" in said


@pytest.mark.parametrize("options", [[], ["--each-sample"]])
@pytest.mark.parametrize(("rows", "ending"), [(6, "]"), (9, ", ...]")])
def test_run_prints_the_first_values_of_all_samples(options, rows, ending):
    g = Graph()
    output = g.Relu(g.input(1, 5, declared=["n", 5]))
    np.save("x.npy", np.arange(rows * 5, dtype=np.float32).reshape(rows, 5))
    values = ", ".join(map(str, range(min(rows * 5, 32))))
    printed = run("quant-run", g.save(output), "--input=x.npy", *options).stdout
    assert printed == f"{output}: {rows}x5 float32 [{values}{ending}\n"


def test_results_of_changing_shapes_are_printed():
    g = Graph()
    model = g.save(g.Neg(g.input(2, declared=["n"])))
    Path("samples").mkdir()
    for size in 2, 3:
        np.save(f"samples/{size}.npy", np.arange(size, dtype=np.float32))
    printed = run("quant-run", model, "--input=samples").stdout
    assert printed.endswith(" of the first sample: 2 float32 [0, -1]\n")
    assert "name a folder" in refusal("quant-run", model, "--input=samples", "--output=all.npz")
