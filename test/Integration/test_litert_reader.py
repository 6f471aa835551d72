"""Reads .tflite files that LiteRT's own schema has built, with LiteRT as the oracle."""

import io
import re
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import lite
from benchmarks.files import BUILD
from benchmarks.lite_runtime import open_interpreter
from harness import ROOT, interpret, opt, quantize, refusal
from lite import FLAG, LiteGraph, assert_reads, conv, count_ops, run_lite, run_resized
from oracles import assert_close, run_ort, worst_sqnr
from test_litert_ops import CASES


def build_classifier(g, **fields):
    image = conv(g, g.input(1, 8, 8, 3, **fields), 3, 16, fusedActivationFunction=1)
    rows = g.op("RESHAPE", conv(g, image, 16, 16, strideH=2, strideW=2), [-1, 256])
    return g.op("FULLY_CONNECTED", rows, g.normal(10, 256) / 16, None, options="FullyConnected")


def save_samples(g):
    np.savez("samples.npz", **{name: g.normal(32, *x.shape) for name, x in g.feeds.items()})
    return "samples.npz"


def test_open_batch_stays_open_and_needs_no_transpose():
    g = LiteGraph()
    model = g.save(build_classifier(g, shapeSignature=[-1, 8, 8, 3]))
    result = quantize(model, save_samples(g), output="small.tflite")
    assert set(count_ops(result)) == {
        "QUANTIZE",
        "CONV_2D",
        "RESHAPE",
        "FULLY_CONNECTED",
        "DEQUANTIZE",
    }
    batch = g.normal(3, 8, 8, 3)
    actual = run_resized(result, batch)["y"]
    assert worst_sqnr({"": actual}, interpret(model, {"t0": batch})) > 25


def test_float_layer_after_integers_needs_no_transpose():
    g = LiteGraph()
    model = g.save(build_classifier(g))
    result = quantize(model, save_samples(g), "float_node_list=t10", "small.tflite")
    assert lite.list_layer_types(result)[1:] == [("int8", "int8"), ("float32", "float32")]
    assert "TRANSPOSE" not in count_ops(result)
    assert worst_sqnr(run_lite(result, g.feeds, g.output_names), interpret(model, g.feeds)) > 25


def test_file_becomes_onnx():
    g = LiteGraph()
    model = g.save(build_classifier(g))
    exported = quantize(model, save_samples(g))
    assert b"litert" not in exported.read_bytes()
    assert worst_sqnr(run_ort(exported, g.feeds), run_lite(model, g.feeds, g.output_names)) > 25


def test_sparse_weights():
    g = LiteGraph()
    dense = np.zeros((4, 8), np.float32)
    dense[0, 4:], dense[2, :4], dense[2, 4:] = g.normal(3, 4)
    vectors = {"arraySegmentsType": 3, "arrayIndicesType": 2}
    blocks = schema.DimensionMetadataT(1, **vectors)
    blocks.arraySegments = schema.Uint8VectorT([0, 1, 1, 3, 3])
    blocks.arrayIndices = schema.Uint16VectorT([1, 0, 1])
    levels = [schema.DimensionMetadataT(0, 4), blocks, schema.DimensionMetadataT(0, 4)]
    weights = g.constant(
        dense[dense != 0], sparsity=schema.SparsityParametersT([0, 1, 2], [1], levels)
    )
    g.graph.tensors[weights].shape = [4, 8]
    product = g.op(
        "FULLY_CONNECTED", g.input(2, 8), g.op("DENSIFY", weights), None, options="FullyConnected"
    )
    (actual,) = assert_reads(g, g.save(product)).values()
    np.testing.assert_allclose(actual, g.feeds["t1"] @ dense.T, atol=1e-5)


def test_branch_and_loop():
    g = LiteGraph()
    x = g.input(2, 3)
    indices = []
    for name in ("ADD", "MUL"):
        branch = LiteGraph(g.model)
        indices.append(
            branch.finish(branch.op(name, branch.input(2, 3), 3.0, results=[branch.tensor([2, 3])]))
        )
    is_positive = g.op("GREATER", g.op("SUM", x, [0, 1], options="Reducer"), 0.0, results=FLAG)
    chosen = g.op(
        "IF",
        is_positive,
        x,
        options="If",
        thenSubgraphIndex=indices[0],
        elseSubgraphIndex=indices[1],
    )
    test, trip = LiteGraph(g.model), LiteGraph(g.model)
    counts = [each.input(value=np.zeros((), np.int32)) for each in (test, trip)]
    test.input(2, 3)
    test.finish(test.op("LESS", counts[0], 4, results=FLAG))
    trip.finish(
        trip.op("ADD", counts[1], 1, results=["int32"]),
        trip.op("SIN", trip.input(2, 3), results=[trip.tensor([2, 3])]),
    )
    options = {"condSubgraphIndex": test.index, "bodySubgraphIndex": trip.index}
    model = g.save(
        g.op("WHILE", 0, chosen, options="While", results=["int32", "float32"], **options)[1]
    )
    for sign in (1, -1):
        g.feeds["t0"] = sign * np.abs(g.feeds["t0"])
        assert_reads(g, model)


def test_fused_lstm_is_run_and_written_back():
    g = LiteGraph()
    weights = [g.normal(5, size) for size in (4,) * 4 + (5,) * 4]
    biases = [g.normal(5) + 2 for _ in range(4)]
    states = [g.tensor([2, 5], isVariable=True) for _ in range(2)]
    operands = [g.input(2, 9, 4), *weights, *[None] * 3, *biases, None, None, *states, *[None] * 4]
    options = {"fusedActivationFunction": 4, "cellClip": 1.5}
    model = g.save(
        g.op(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            *operands,
            options="UnidirectionalSequenceLSTM",
            **options,
        )
    )
    expected = assert_reads(g, model)
    assert count_ops("copy.tflite") == {"UNIDIRECTIONAL_SEQUENCE_LSTM": 1}
    assert sum(tensor.isVariable for tensor in lite.load("copy.tflite").subgraphs[0].tensors) == 2
    opt(model, "--configure", "-o", "model.onnx")
    assert_close(run_ort("model.onnx", g.feeds), expected)


def test_lstm_on_integers():
    def stored(scale, zero=0):
        return {"quantization": schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero])}

    g = LiteGraph()
    sizes = (4,) * 4 + (5,) * 4
    weights = [g.constant(np.int8(30 * g.normal(5, size)), **stored(0.02)) for size in sizes]
    biases = [g.constant(np.int32(1000 * g.normal(5)), **stored(0.02 * 0.03)) for _ in range(4)]
    hidden = g.tensor([2, 5], "int8", isVariable=True, **stored(0.009, 12))
    cell = g.tensor([2, 5], "int16", isVariable=True, **stored(2**-11))
    x = g.op("QUANTIZE", g.input(2, 9, 4), results=[g.tensor([], "int8", **stored(0.03, -3))])
    y = g.op(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        *[x, *weights, *[None] * 3, *biases, None, None, hidden, cell, *[None] * 4],
        options="UnidirectionalSequenceLSTM",
        results=[g.tensor([], "int8", **stored(0.009, 12))],
        fusedActivationFunction=4,
    )
    g.graph.operators[-1].intermediates = [g.tensor([0], "int8", **stored(0.009, 12))] * 5
    model = g.save(g.op("DEQUANTIZE", y))
    expected = run_lite(model, g.feeds, g.output_names, delegates=False)
    assert worst_sqnr(interpret(model, g.feeds), expected) > 30
    opt(model, "-o", "copy.tflite")
    assert worst_sqnr(run_lite("copy.tflite", g.feeds, expected), expected) > 30


def test_unknown_ops_pass_through():
    g = LiteGraph()
    image = conv(g, conv(g, g.input(1, 8, 8, 3), 3), outputs=8)
    image = g.op(
        "LOCAL_RESPONSE_NORMALIZATION",
        image,
        options="LocalResponseNormalization",
        radius=2,
        bias=1.5,
        alpha=0.3,
        beta=0.7,
    )
    spectrum = g.op("RFFT2D", image, [8, 8], results=["complex64"])
    model = g.save(g.op("COMPLEX_ABS", spectrum))
    result = quantize(model, save_samples(g), output="small.tflite")
    assert lite.list_layer_types(result) == [("int8", "int8")] * 2
    assert worst_sqnr(*(run_lite(path, g.feeds, "y") for path in (result, model))) > 25

    g.finish(g.op("Mine", image, custom=b"\0\1\xff", results=[g.tensor([1, 7])]))
    written = lite.load(quantize(lite.save(g.model), "samples.npz", output="small.tflite"))
    last = written.subgraphs[0].operators[-1]
    assert (lite.name_op(written, last), bytes(last.customOptions)) == ("Mine", b"\0\1\xff")


def sign(g, key, *names):
    ports = [
        schema.TensorMapT(*each)
        for each in zip(names, [*g.graph.inputs, *g.graph.outputs], strict=True)
    ]
    g.model.signatureDefs.append(schema.SignatureDefT(ports[:1], ports[1:], key, g.index))


def test_names_signatures_metadata_and_labels_survive():
    first = LiteGraph()
    first.save(build_classifier(first))
    second = LiteGraph(first.model)
    second.finish(second.op("TANH", second.input(3), results=[second.tensor([3])]))
    sign(first, "classify", "photo", "scores")
    sign(second, "squash", "raw", "squashed")
    first.model.description = "A test"
    for name in ("TFLITE_METADATA", "OfflineMemoryAllocation"):
        first.model.metadata.append(schema.MetadataT(name, first.buffer(b"\0\xfe" + name.encode())))
    model = lite.save(first.model)
    with zipfile.ZipFile(model, "a") as packed:
        packed.writestr("labels.txt", "cat\ndog\n")
        packed.writestr("more.txt", "bird\n")

    np.save("photos.npy", first.normal(16, 8, 8, 3))
    assert "'entry'" in refusal(
        "quant-opt", model, "--quantize-pipeline=data=photos.npy", "-o", "small.tflite"
    )
    opt(model, "--quantize-pipeline=data=photos.npy entry=classify repair=false", "-o", "half.mlir")
    opt("half.mlir", "-o", "small.tflite")
    assert lite.list_layer_types("small.tflite") == [("int8", "int8")] * 3
    ours, theirs = open_interpreter("small.tflite"), open_interpreter(model)
    assert ours.get_signature_list() == theirs.get_signature_list()
    for ports in (lambda each: each.get_input_details(), lambda each: each.get_output_details()):
        assert [port["name"] for port in ports(ours)] == [port["name"] for port in ports(theirs)]
    raw = second.normal(3)
    np.testing.assert_allclose(
        ours.get_signature_runner("squash")(raw=raw)["squashed"], np.tanh(raw), 1e-5
    )
    written = lite.load("small.tflite")
    assert written.description == b"A test"
    assert {each.name: bytes(written.buffers[each.buffer].data) for each in written.metadata} == {
        b"TFLITE_METADATA": b"\0\xfeTFLITE_METADATA"
    }
    data = Path("small.tflite").read_bytes()
    with zipfile.ZipFile(io.BytesIO(data)) as packed:
        assert [packed.read(name) for name in packed.namelist()] == [b"cat\ndog\n", b"bird\n"]
    # Python's reader forgives offsets that count from elsewhere, but others do not.
    assert data[int.from_bytes(data[-6:-2], "little") :].startswith(b"PK\1\2")


def test_schema_has_the_fields_of_the_runtime():
    source = (ROOT / "lib/Target/LiteRT/Schema.cpp").read_text()
    table = source[source.index("kOps[] = {") : source.index("};")]
    rows = re.findall(r'"(.*?)"', re.sub(r'"\s+"', "", table))
    kinds = {
        code: name for name, code in vars(schema.BuiltinOptions).items() if isinstance(code, int)
    }
    assert len(rows) > 160
    for code, (name, *options) in enumerate(row.split(" ") for row in rows):
        assert name in ("", lite.OP_NAMES[code])
        for place, field in enumerate(options[1:]):
            if field != "-":
                calls = []
                recorder = type(
                    "",
                    (),
                    {
                        "__getattr__": lambda _, call, calls=calls: (
                            lambda *all: calls.append((call, *all))
                        )
                    },
                )()
                key, letter, absent = re.fullmatch(r"(\w+):?(\w?)=?(\d*)", field).groups()
                adder = kinds[int(options[0])] + "Add" + key.title().replace("_", "")
                getattr(schema, adder)(recorder, 0)
                types = {"b": "Int8|Bool", "": "Int32", "g": "Int32", "l": "Int64", "f": "Float32"}
                assert re.fullmatch(
                    f"Prepend({types.get(letter, 'UOffsetTRelative')})Slot", calls[0][0]
                ), adder
                assert calls[0][1::2] == (place, int(absent or 0)), adder


def test_bad_files_are_refused():
    g = LiteGraph()
    whole = g.save(build_classifier(g)).read_bytes()
    for data, cause in (
        (whole[: len(whole) // 2], "damaged"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ):
        Path("bad.tflite").write_bytes(data)
        message = refusal("quant-opt", "bad.tflite", "-o", "out.tflite")
        assert "bad.tflite" in message
        assert cause in message
    g.op("CALL_ONCE", options="CallOnce", results=())
    assert "states as inputs" in refusal("quant-opt", lite.save(g.model), "-o", "out.tflite")
    assert not Path("out.tflite").exists()


def test_damaged_files_never_crash():
    g = LiteGraph()
    x = conv(g, g.input(1, 8, 10, 1), 1, size=1)
    whole = g.save(
        *(CASES[name](g, x) for name in ("strided", "split-v", "own-shape", "pad", "max-pool"))
    ).read_bytes()
    for _ in range(40):
        data = np.frombuffer(whole, np.uint8).copy()
        data[g.random.integers(8, len(data), 3)] = g.random.choice([0, 1, 2, 255], 3)
        Path("bad.tflite").write_bytes(data)
        command = [BUILD / "bin/quant-opt", "bad.tflite", "-o", "out.tflite"]
        assert subprocess.run(command, capture_output=True, check=False).returncode in (0, 1)


@pytest.mark.parametrize(
    "name",
    [
        *("dtln_model_1", "face_detection_short_range", "face_landmark", "pretrainedResnet"),
        *("selfie_segmentation", "trained_lstm", "vww_96_float", "vww_96_int8"),
    ],
)
def test_real_file(data, name):
    model = data / f"models/litert/{name}.tflite"
    random = np.random.default_rng(0)
    feeds = {
        f"input{index}": (random.random(port["shape"]) * (100 if "int8" in name else 1)).astype(
            port["dtype"]
        )
        for index, port in enumerate(open_interpreter(model).get_input_details())
    }
    names = re.findall(
        r'%arg\d+: [^{]*\{[^%]*?net.name = "([^"]+)"',
        opt(model, "--mlir-elide-resource-strings-if-larger=0"),
    )
    ours = interpret(model, dict(zip(names, feeds.values(), strict=True)))
    expected = run_lite(model, feeds, ours)
    assert worst_sqnr(ours, expected) > (35 if "int8" in name else 70)
    opt(model, "-o", "copy.tflite")
    assert worst_sqnr(run_lite("copy.tflite", feeds, ours), expected) > (
        35 if "int8" in name else 70
    )
    assert "TRANSPOSE" not in count_ops("copy.tflite")
