"""Input past a limit is refused before its memory is taken, and an option raises the limit."""

import io
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from harness import EXAMPLE, IS_SANITIZED, Graph, interpret, opt, refusal, run

MODEL = EXAMPLE / "model.onnx"
# This limits the address space, as `ulimit -v` does. The sanitizers need terabytes of it.
SMALL = () if IS_SANITIZED else (f"--as={1500 << 20}",)


def refuse_run(model, feeds, *arguments):
    np.savez("feeds.npz", **feeds)
    return refusal("quant-run", model, "--input=feeds.npz", *arguments, within=SMALL)


def make_graph(nodes, inputs, outputs):
    def describe(names):
        return [helper.make_empty_tensor_value_info(name) for name in names]

    return helper.make_graph(nodes, "nested", describe(inputs), describe(outputs))


def test_tensor_that_a_model_declares():
    g = Graph()
    model = g.save(g.Add(g.input(1), g.ConstantOfShape([100_000, 100_000], name="huge")))
    for tool in "quant-opt", "quant-run":
        message = refusal(tool, model, within=SMALL)
        assert "'huge'" in message
        assert "--limits=tensor_mb=" in message
    assert "100000x100000xf32" in opt(model, "--limits=tensor_mb=40000")


def test_tensor_that_samples_ask_for():
    g = Graph()
    model = g.save(
        g.Expand(g.input(1), g.input(2, value=np.array([100_000, 100_000])), name="huge")
    )
    assert "'huge' (net.expand): shape 100000x100000" in refuse_run(model, g.feeds)


def test_tensor_in_ir():
    kind = "tensor<100000x100000xf32>"
    Path("splat.mlir").write_text(
        f"func.func @main() -> {kind} {{ %0 = net.constant dense<1.0> : {kind}\n"
        f"return %0 : {kind} }}"
    )
    for command in ["quant-run"], ["quant-opt", "--calibrate"], ["quant-opt", "-o", "out.onnx"]:
        assert "tensor_mb" in refusal(*command, "splat.mlir", within=SMALL)


def test_rank():
    g = Graph()
    model = g.save(g.Unsqueeze(g.input(1), list(range(40))))
    assert "rank 41, which is past the limit of 32" in refusal("quant-opt", model)
    assert next(iter(interpret(model, g.feeds, "--limits=rank=41").values())).ndim == 41


def test_memory():
    g = Graph()
    x = g.Expand(g.input(1), [1 << 20])
    model = g.save(g.ReduceSum(g.Sum(*(g.Add(x, float(i)) for i in range(8)))))
    assert "memory_mb" in refuse_run(model, g.feeds, "--limits=memory_mb=20")
    interpret(model, g.feeds, "--limits=memory_mb=60")


@pytest.mark.skipif(IS_SANITIZED, reason="needs a limit on addresses")
@pytest.mark.parametrize("is_constant", [False, True])
def test_lack_of_memory_within_the_limits(is_constant):
    g = Graph()
    x = g.input(1)
    model = g.save(g.Add(x, g.ReduceSum(g.Expand([1.0] if is_constant else x, [1 << 30]))))
    assert "out of memory" in refuse_run(model, g.feeds)


@pytest.mark.skipif(IS_SANITIZED, reason="needs a limit on addresses")
def test_lack_of_memory_in_the_parser():
    Path("far.mlir").write_text("func.func @main(%x: f32) -> f32 { return %x#2147483647 : f32 }")
    assert "out of memory" in refusal("quant-opt", "far.mlir", within=SMALL)


def write_nested_ifs(depth):
    """Writes the bytes by hand, since Python's protobuf would refuse the deepest nesting."""

    def field(number, content):
        length, size = b"", len(content)
        while size > 127:
            length, size = length + bytes([size & 127 | 128]), size >> 7
        return bytes([number << 3 | 2]) + length + bytes([size]) + content

    leaf = make_graph([helper.make_node("Neg", ["x"], ["y"])], [], ["y"])
    graph = leaf.SerializeToString()
    for _ in range(depth):
        node = helper.make_node("If", ["c"], ["y"], else_branch=leaf).SerializeToString()
        node += field(5, field(1, b"then_branch") + field(6, graph))
        graph = field(1, node) + make_graph([], [], ["y"]).SerializeToString()
    for name, kind in ("x", TensorProto.FLOAT), ("c", TensorProto.BOOL):
        graph += field(11, helper.make_tensor_value_info(name, kind, []).SerializeToString())
    header = onnx.ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", 17)])
    Path("nested.onnx").write_bytes(header.SerializeToString() + field(7, graph))
    return "nested.onnx"


def test_nesting_of_graphs():
    feeds = {"x": np.float32(2), "c": np.True_}
    assert "nesting_depth" in refuse_run(write_nested_ifs(40), feeds)
    assert interpret(write_nested_ifs(250), feeds, "--limits=nesting_depth=256")["y"] == -2
    assert "nests over 256 deep" in refusal("quant-opt", write_nested_ifs(2000))


@pytest.mark.parametrize("opening", ["[", "{a = ", "tuple<"])
def test_nesting_of_text(opening):
    Path("deep.mlir").write_text("module attributes {a.b = " + opening * 100_000)
    for command in ["quant-opt"], ["quant-run"], ["quant-translate", "--export-onnx"]:
        assert "nesting_depth" in refusal(*command, "deep.mlir")
    Path("deep.yaml").write_text("$schema: " + opening * 100_000)
    assert "deep.yaml" in refusal("quant-opt", MODEL, "--configure=config=deep.yaml")


def test_calls_that_multiply():
    kind = "tensor<f32>"
    text = f"func.func @f0(%x: {kind}) -> {kind} {{ return %x : {kind} }}\n"
    for level in range(1, 30):
        call = f"call @f{level - 1}"
        text += f"""func.func @{"main" if level == 29 else f"f{level}"}(%x: {kind}) -> {kind} {{
            %0 = {call}(%x) : ({kind}) -> {kind}
            %1 = {call}(%0) : ({kind}) -> {kind}
            return %1 : {kind} }}\n"""
    Path("calls.mlir").write_text(text)
    assert "--limits=nodes=" in refusal("quant-opt", "calls.mlir", "--configure", within=SMALL)


@pytest.mark.parametrize("is_counted", [True, False])
def test_loop_trips(is_counted):
    goes_on = ["Identity", ["c"]] if is_counted else ["Equal", ["i", "i"]]
    nodes = [helper.make_node(*goes_on, ["d"]), helper.make_node("Neg", ["v"], ["w"])]
    g = Graph()
    x, trips = g.input(1), g.input(value=np.array(2**62))
    model = g.save(g.Loop(trips, "", x, body=make_graph(nodes, "icv", "dw"), name="endless"))
    assert "'endless'" in refuse_run(model, g.feeds, "--limits=loop_trips=1000")
    if is_counted:
        assert f"makes {2**62} trips" in refuse_run(model, g.feeds)
    interpret(model, g.feeds | {trips: np.array(1000)}, "--limits=loop_trips=1000")


def test_archive_that_decompresses_to_too_much():
    header = io.BytesIO()
    np.save(header, np.zeros((1000, 1, 28, 28), np.float32))
    with zipfile.ZipFile("bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("image.npy", header.getvalue())
    arguments = MODEL, "--calibrate=data=bomb.npz max_calib_data_size=2", "-o", "out.mlir"
    assert "bomb.npz, array 'image': it decompresses to 3 MB" in refusal(
        "quant-opt", *arguments, "--limits=decompressed_mb=2"
    )
    run("quant-opt", *arguments)


def test_image_that_decompresses_to_too_much():
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 100_000, 100_000, 8, 0, 0, 0, 0))
    Path("bomb.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT") + chunk(b"IEND"))
    assert "decompressed_mb" in refusal("quant-run", MODEL, "--input=bomb.png", within=SMALL)


@pytest.mark.parametrize("text", ["ranks=3", "rank=0", "rank", "nesting_depth=1000"])
def test_bad_limit(text):
    assert text.split("=")[0] in refusal("quant-opt", MODEL, f"--limits={text}")
