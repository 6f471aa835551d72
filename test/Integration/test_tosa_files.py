"""Each kind of TOSA op, and .tosa files, against Arm's serializer and reference model."""

import re
from pathlib import Path

import numpy as np
import pytest

import arm
from harness import EXAMPLE, example_images, interpret, opt, quantize_example, refusal, run

TYPES = {"f32": np.float32, "i1": bool, "i8": np.int8, "i16": np.int16, "i32": np.int32}
WINDOW = "pad = array<i64: 1, 0, 1, 1>, stride = array<i64: 2, 1>"


def shape(*values):
    return f"{len(values)}xindex={list(values)}"


def resize(kind, result, mode):
    scale = [shape(5, 3, 3, 2), shape(-1, 1), shape(3, 0)]
    return "resize", [f"1x5x6x2x{kind}", *scale], f"1x9x8x2x{result}", f"mode = {mode}"


def rescale(kind, result, zeros, wide=32, rounding="SINGLE", signs=("false", "false")):
    factors = f"3xi{wide}={[20000 << (wide - 16), 17001 << (wide - 16), 32767]}"
    shifts = f"3xi8={[wide + 1, wide + 2, wide]}"
    ends = [f"1x{kind}={zeros[0]}", f"1x{result}={zeros[1]}"]
    flags = (
        f"scale32 = {str(wide == 32).lower()}, rounding_mode = {rounding}_ROUND, "
        f"per_channel = true, input_unsigned = {signs[0]}, output_unsigned = {signs[1]}"
    )
    return "rescale", [f"9x3x{kind}", factors, shifts, *ends], f"9x3x{result}", flags


def deconv(kind, sums, zero):
    operands = [f"1x3x4x2x{kind}", f"3x2x2x2x{kind}=random", f"3x{sums}=[1.0, -2.0, 3.0]"]
    operands[2] = operands[2] if kind == "f32" else operands[2].replace(".0", "")
    attributes = f"out_pad = array<i64: 1, 3, -1, 0>, stride = array<i64: 2, 2>, acc_type = {sums}"
    return (
        "transpose_conv2d",
        [*operands, *[f"1x{kind}={zero}"] * 2],
        f"1x10x7x3x{sums}",
        attributes,
    )


# A case is an op, its operands, results and attributes. An operand without a value is an input.
CASES = [
    *((op, ["3x4xf32"], "3x4xf32", "") for op in ("cos", "sin", "floor", "erf")),
    *((op, ["3x4xf32", "1x4xf32"], "3x4xi1", "") for op in ("equal", "greater", "greater_equal")),
    *((f"logical_{op}", ["3x4xi1", "3x1xi1"], "3x4xi1", "") for op in ("and", "or", "xor")),
    *((f"bitwise_{op}", ["3x4xi16", "3x1xi16"], "3x4xi16", "") for op in ("and", "or", "xor")),
    *((f"reduce_{op}", ["9x2xi1"], "9x1xi1", "axis = 1 : i32") for op in ("all", "any")),
    *(
        (f"{op}_shift", ["4x3xi8", "1x3xi8=[[0, 3, 7]]"], "4x3xi8", attributes)
        for op, attributes in [
            ("logical_left", ""),
            ("logical_right", ""),
            ("arithmetic_right", "round = true"),
            ("arithmetic_right", "round = false"),
        ]
    ),
    ("logical_not", ["5xi1"], "5xi1", ""),
    ("bitwise_not", ["5xi8"], "5xi8", ""),
    ("clz", ["9xi32"], "9xi32", ""),
    ("intdiv", ["2x3xi32", "1x3xi32=[[7, -3, 100]]"], "2x3xi32", ""),
    ("negate", ["40xi8", "1xi8=5", "1xi8=-20"], "40xi8", ""),
    ("mul", ["9xi8", "9xi8", "1xi8=0"], "9xi32", ""),
    ("mul", ["9xi32", "9xi32", "1xi8=9"], "9xi32", ""),
    ("clamp", ["9xi8"], "9xi8", "min_val = -5 : i8, max_val = 60 : i8"),
    ("clamp", ["9xf32"], "9xf32", "min_val = -0.5 : f32, max_val = 1.5 : f32"),
    ("select", ["3x1xi1", "3x4xf32", "1x4xf32"], "3x4xf32", ""),
    ("argmax", ["3x5x4xf32"], "3x4xi32", "axis = 1 : i32"),
    ("cast", ["20xf32"], "20xi8", ""),
    ("cast", ["20xi32"], "20xi8", ""),
    ("cast", ["20xi8"], "20xi1", ""),
    ("cast", ["20xi1"], "20xi16", ""),
    ("table", ["30xi8", "256xi8=random"], "30xi8", ""),
    ("table", ["30xi16", "513xi16=random"], "30xi32", ""),
    ("gather", ["2x4x3xf32", "2x3xi32=[[3, 0, 0], [1, 2, 3]]"], "2x3x3xf32", ""),
    ("scatter", ["2x4x3xf32", "2x2xi32=[[3, 0], [1, 2]]", "2x2x3xf32"], "2x4x3xf32", ""),
    ("pad", ["2x3xi8", shape(1, 0, 2, 1), "1xi8=-7"], "3x6xi8", ""),
    ("matmul", ["2x3x5xi8", "2x5x4xi8", "1xi8=3", "1xi8=-9"], "2x3x4xi32", ""),
    (
        "avg_pool2d",
        ["1x6x5x2xi8", "1xi8=4", "1xi8=-3"],
        "1x3x5x2xi8",
        f"{WINDOW}, kernel = array<i64: 3, 3>, acc_type = i32",
    ),
    deconv("f32", "f32", "0.0"),
    deconv("i8", "i32", "3"),
    resize("f32", "f32", "BILINEAR"),
    resize("i8", "i32", "BILINEAR"),
    resize("i8", "i8", "NEAREST_NEIGHBOR"),
    rescale("i8", "i16", (5, 0)),
    rescale("i32", "i8", (0, -3), rounding="DOUBLE"),
    rescale("i16", "i8", (0, 7), wide=16),
    ("rfft2d", ["2x4x8xf32"], "2x4x5xf32 2x4x5xf32", ""),
    *(
        ("fft2d", ["1x4x8xf32"] * 2, "1x4x8xf32 1x4x8xf32", f"inverse = {flag}")
        for flag in ("true", "false")
    ),
]


def draw(kind, random):
    *extents, element = kind.split("x")
    extents = tuple(map(int, extents))
    if element == "f32":
        return (random.integers(-12, 12, extents) / 4).astype(np.float32)
    limit = {"i1": 2, "i8": 128}.get(element, 10000)
    return random.integers(0 if element == "i1" else -limit, limit, extents).astype(TYPES[element])


def write_function(op, operands, results, attributes):
    """Writes model.mlir with the one op, and returns its inputs."""
    random = np.random.default_rng(0)
    feeds, lines, ports, types = {}, [], [], []
    for index, operand in enumerate(operands):
        kind, _, value = operand.partition("=")
        if value == "random":
            value = draw(kind, random).tolist()
        is_shape = kind.endswith("index")
        types.append(f"!tosa.shape<{kind.split('x')[0]}>" if is_shape else f"tensor<{kind}>")
        if value == "":
            feeds[f"input{len(feeds)}"] = draw(kind, random)
            ports.append(f"%{index}: {types[-1]}")
        else:
            name = "tosa.const_shape" if is_shape else "tosa.const"
            values = f"{{values = dense<{value}> : tensor<{kind}>}}"
            lines.append(f'%{index} = "{name}"() {values} : () -> {types[-1]}')
    outputs = ", ".join(f"tensor<{kind}>" for kind in results.split())
    names = ", ".join(f"%r{index}" for index in range(len(results.split())))
    reads = ", ".join(f"%{index}" for index in range(len(operands)))
    lines.append(
        f"{names} = tosa.{op} {reads} {{{attributes}}} : ({', '.join(types)}) -> ({outputs})"
    )
    header = f"func.func @main({', '.join(ports)}) -> ({outputs}) {{"
    Path("model.mlir").write_text("\n".join([header, *lines, f"return {names} : {outputs}", "}"]))
    return feeds


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]}-{case[2].split('x')[-1]}")
def test_op(case):
    feeds = write_function(*case)
    opt("model.mlir", "-o", "model.tosa")
    assert opt("model.tosa", "--convert-tosa-to-net").count("tosa.") <= 1
    for ours in interpret("model.mlir", feeds), interpret("model.tosa", feeds):
        for name, expected in arm.run_reference("model.tosa", feeds, ours).items():
            tolerance = 1e-4 if expected.dtype == np.float32 else 0
            np.testing.assert_allclose(ours[name], expected, rtol=0, atol=tolerance)


def test_file_of_arms_serializer_runs_alike():
    quantized = quantize_example("target=tosa input_shapes=1x1x28x28 weight_bits=4", "q.mlir")
    opt(quantized, "-o", "ours.tosa")
    generic = opt("ours.tosa", "--mlir-print-op-generic")
    Path("generic.mlir").write_text(re.sub(r"(arg|res)_attrs = \[{.*?}\], ", "", generic))
    target = "--tosa-attach-target=specification_version=1.0 profiles=pro_int extensions=int4,int16"
    arm.call("tosa-opt", "generic.mlir", target, "-o", "target.mlir")
    arm.call("tosa-translate", "--serialize", "target.mlir", "-o", "theirs.tosa")
    feeds = {"image": (example_images(1)["image"] * 255 - 128).astype(np.int8)}
    (expected,), (actual,) = (interpret(f"{by}.tosa", feeds).values() for by in ("ours", "theirs"))
    np.testing.assert_array_equal(actual, expected)


def test_damaged_file_is_refused():
    whole = quantize_example("target=tosa input_shapes=1x1x28x28", "model.tosa").read_bytes()
    for size in 9, 40, len(whole) // 2, len(whole) - 5:
        Path("cut.tosa").write_bytes(whole[:size])
        assert "cut.tosa: the file is damaged" in refusal("quant-opt", "cut.tosa")


def test_text_of_the_first_release_is_read():
    feeds = write_function(*CASES[0])
    Path("old.tosa").write_text(Path("model.mlir").read_text())
    np.testing.assert_allclose(
        interpret("old.tosa", feeds)["output0"], np.cos(feeds["input0"]), atol=1e-6
    )


def test_python_saves_the_same_file():
    import quant_opt

    config = {"target": "ethos-u55", "input_shapes": "1x1x28x28"}
    samples = EXAMPLE / "calibration.npz"
    quant_opt.quantize(EXAMPLE / "model.onnx", samples, config=config).save("python.tosa")
    tool = quantize_example("target=ethos-u55 input_shapes=1x1x28x28", "tool.tosa")
    assert Path("python.tosa").read_bytes() == tool.read_bytes()


@pytest.mark.parametrize("name", ["model.keras", "model.PT", "model.vmfb", "model.npz"])
def test_format_that_we_do_not_write(name):
    assert "neither reads nor writes" in refusal("quant-opt", EXAMPLE / "model.onnx", "-o", name)
    assert not Path(name).exists()


@pytest.mark.parametrize(
    ("op", "route"),
    [
        ("linalg.exp", "--tosa-to-linalg"),
        ("stablehlo.exponential", "--stablehlo-legalize-to-tosa"),
        ("torch.aten.exp", 'output_type="tosa"'),
    ],
)
def test_other_dialect_is_told_the_way_to_tosa(op, route):
    kind = "tensor<2xf32>"
    body = f'%0 = "{op}"(%x) : ({kind}) -> {kind}\nreturn %0 : {kind}'
    Path("model.mlir").write_text(f"func.func @main(%x: {kind}) -> {kind} {{\n{body}\n}}")
    allow = "--allow-unregistered-dialect"
    run("quant-opt", "model.mlir", allow, "-o", "model.mlirbc")
    for arguments in ["model.mlir"], ["model.mlirbc"], ["model.mlir", allow]:
        assert route in refusal("quant-opt", *arguments, "--configure")
    assert route in refusal("quant-run", "model.mlir")
