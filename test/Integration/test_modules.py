"""Networks inside a larger module."""

from pathlib import Path

import numpy as np
import pytest

import quant_opt
import upstream
from harness import interpret, opt, refusal, run
from oracles import worst_sqnr

ROWS = "tensor<1x4xf32>"
RANDOM = np.random.default_rng(0)


def network(name, rows=ROWS):
    weights = RANDOM.standard_normal((4, 4)).round(2).tolist()
    return f"""func.func @{name}(%x: {rows}) -> {rows} {{
      %w = net.constant dense<{weights}> : tensor<4x4xf32>
      %0 = net.matmul %x, %w : ({rows}, tensor<4x4xf32>) -> {rows}
      %1 = net.tanh %0 : {rows}
      return %1 : {rows}
    }}"""


def caller(callee, rows=ROWS):
    return f"""func.func @app(%x: {rows}) -> {rows} {{
      %0 = call @{callee}(%x) : ({rows}) -> {rows}
      return %0 : {rows}
    }}"""


def prepare(*functions):
    Path("float.mlir").write_text("\n".join(functions))
    for name, size in ("small", 0.1), ("large", 1):
        np.save(f"{name}.npy", size * RANDOM.uniform(-1, 1, (32, 1, 4)).astype(np.float32))


def pipeline(options, samples="large"):
    return f"--quantize-pipeline=target=tosa data={samples}.npy {options}"


def assert_close_to_float(model, entry, samples="large"):
    arguments = [f"--input={samples}.npy", "--each-sample", f"--entry={entry}"]
    printed = run("quant-run", model, "--reference=float.mlir", *arguments).stdout
    assert float(printed.split("SQNR ")[1].split()[0]) > 30


@pytest.mark.parametrize("source", ["net", "tosa"])
@pytest.mark.parametrize("is_split", [False, True])
def test_two_networks_in_turn(source, is_split):
    prepare(network("first"), "module @inner {", network("second"), "}")
    if source == "tosa":
        passes = [f"--convert-net-to-tosa=entry={name}" for name in ("first", "second")]
        opt("float.mlir", *passes, "-o", "float.mlir.new")
        Path("float.mlir.new").replace("float.mlir")
    turns = [pipeline("entry=first form=tosa", "small"), pipeline("entry=inner::second form=tosa")]
    if is_split:
        remarks = run("quant-opt", "float.mlir", turns[0], "-o", "half.mlir").stderr
        assert (
            "function 'second' stays in float; quantize it in its turn, with entry=second"
            in remarks
        )
        assert (
            "stays in float" not in run("quant-opt", "half.mlir", turns[1], "-o", "out.mlir").stderr
        )
    else:
        opt("float.mlir", *turns, "-o", "out.mlir")
    assert "xf32>" not in Path("out.mlir").read_text()
    assert_close_to_float("out.mlir", "first", "small")
    assert_close_to_float("out.mlir", "second")


def test_lowering_takes_each_quantized_network():
    prepare(network("first"), network("second"))
    turns = [pipeline(f"entry={name}") for name in ("first", "second")]
    text = opt("float.mlir", *turns, "--lower-to-integer", "--convert-net-to-tosa")
    assert text.count("tosa.table") == 2
    assert "xf32>" not in text


def test_calibrated_network_waits_for_its_turn():
    prepare(network("first"), network("second"))
    keys = "data=large.npy goal.speed=false"
    first, second = (f"--calibrate=entry={name} {keys}" for name in ("first", "second"))
    opt(
        "float.mlir",
        first,
        second,
        "--quantize",
        "--configure=entry=first",
        "--quantize",
        "-o",
        "q.mlir",
    )
    assert Path("q.mlir").read_text().count("net.quantize") == 2
    assert_close_to_float("q.mlir", "first")


@pytest.mark.parametrize("form", ["integer", "tosa"])
@pytest.mark.parametrize("keeps", ["false", "true"])
def test_caller_stays_valid(form, keeps):
    prepare(network("main"), caller("main"))
    opt("float.mlir", pipeline(f"form={form} keep_signature={keeps}"), "-o", "out.mlir")
    text = Path("out.mlir").read_text()
    assert (f"@main(%arg0: {ROWS}) -> {ROWS}" in text) == (keeps == "true")
    assert f"@app(%arg0: {ROWS}) -> {ROWS}" in text
    if form == "tosa":
        upstream.call("mlir-opt", "--allow-unregistered-dialect", "out.mlir")
        assert "= net." not in text
    assert_close_to_float("out.mlir", "app")


def test_caller_of_a_network_whose_shapes_are_fixed():
    rows = "tensor<?x4xf32>"
    prepare(network("dense", rows), caller("dense", rows))
    opt("float.mlir", pipeline("entry=dense form=tosa input_shapes=1x4"), "-o", "out.mlir")
    assert Path("out.mlir").read_text().count("tensor.cast") == 2
    assert "has callers" in refusal(
        "quant-opt", "float.mlir", pipeline("entry=dense outputs=matmul")
    )


def test_only_network_is_found_in_a_nested_module():
    prepare("func.func @log() { return }", "module { module @inner {", network("dense"), "} }")
    opt("float.mlir", pipeline("form=tosa"), "-o", "out.mlir")
    assert_close_to_float("out.mlir", "")
    opt("float.mlir", "--calibrate=data=large.npy", "--quantize", "-o", "out.onnx")
    feeds = {"input0": np.load("large.npy")[0]}
    assert worst_sqnr(interpret("out.onnx", feeds), interpret("float.mlir", feeds)) > 30


@pytest.mark.parametrize("target", ["onnxruntime", "tosa form=tosa"])
@pytest.mark.parametrize(
    ("tail", "kind"),
    [
        (f"math.cbrt %1 : {ROWS}", ROWS),
        (f"tensor.extract %1[%i, %i] : {ROWS}", "f32"),
        (f'"acme.decode"(%1) : ({ROWS}) -> !acme.boxes', "!acme.boxes"),
    ],
)
def test_foreign_op_after_the_last_layer(target, tail, kind):
    ending = f"%i = arith.constant 0 : index\n%2 = {tail}\nreturn %2 : {kind}"
    prepare(
        network("main")
        .replace(f"return %1 : {ROWS}", ending)
        .replace(f"-> {ROWS} {{", f"-> {kind} {{")
    )
    passes = f"--quantize-pipeline=data=large.npy target={target} goal.speed=false"
    text = opt("float.mlir", "--allow-unregistered-dialect", passes)
    assert tail.split("(")[0].split()[0] in text
    assert ("tosa.table" if "tosa" in target else "net.quantize") in text


def test_entry_in_a_file_and_from_python():
    prepare(network("first"), network("second"))
    Path("config.yaml").write_text("entry: second\ngoal: {speed: false}\n")
    opt("float.mlir", "--quantize-pipeline=config=config.yaml data=large.npy", "-o", "tool.mlir")
    keys = {"entry": "second", "goal.speed": False}
    quant_opt.quantize("float.mlir", "large.npy", config=keys).save("python.mlir")
    for path in "tool.mlir", "python.mlir":
        first, second = Path(path).read_text().split("@second")
        assert ("net.quantize" in first, "net.quantize" in second) == (False, True)
    assert "did you mean 'second'" in refusal("quant-opt", "float.mlir", pipeline("entry=secnod"))


def test_entry_is_not_looked_for_in_an_onnx_reference():
    prepare(network("first"))
    Path("folder").mkdir()
    opt("float.mlir", "-o", "folder/model.onnx")
    Path("float.mlir").write_text(Path("float.mlir").read_text() + network("second"))
    arguments = ["--input=large.npy", "--each-sample", "--entry=first"]
    assert "SQNR inf" in run("quant-run", "float.mlir", "--reference=folder", *arguments).stdout
