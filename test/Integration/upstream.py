"""Checks and runs TOSA with upstream's tools alone."""

import re
from pathlib import Path

import numpy as np

from benchmarks.files import BUILD
from harness import execute, interpret, opt, run

TOOLS = Path(re.findall(r'"([^"]+)"', (BUILD / "test/lit.site.cfg.py").read_text())[1])
LOWERING = (
    "builtin.module(func.func(tosa-optional-decompositions,tosa-to-linalg-named,tosa-to-linalg,"
    "tosa-to-arith{include-apply-rescale=true},tosa-to-tensor),"
    "one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops,convert-scf-to-cf,"
    "expand-strided-metadata,lower-affine,convert-to-llvm,reconcile-unrealized-casts)"
)


def call(tool, *arguments):
    return execute(TOOLS / tool, *arguments).stdout


def validate(path, extensions="int16"):
    target = f"--tosa-attach-target=profiles=pro_int extensions={extensions}"
    call(
        "mlir-opt",
        "--allow-unregistered-dialect",
        path,
        target,
        "--tosa-validate=strict-op-spec-alignment",
    )


def get_ports(path):
    """Returns the text of each input, and of each output."""
    signature = re.search(r"func.func @main\((.*)\) -> (.*) \{\n", Path(path).read_text())
    return [re.findall(r"tensor<[^>]*>(?: \{[^}]*\})?", side) for side in signature.groups()]


def describe(port):
    *shape, kind = re.match(r"tensor<([^>]*)>", port)[1].split("x")
    return tuple(map(int, shape)), np.dtype(kind.replace("i", "int").replace("f", "float"))


def get_params(port):
    def number(key):
        text = re.search(rf"net.{key} = (?:array<\w+: )?([^:>]*)", port)[1]
        return np.array(text.split(","), np.float64)

    return number("scale"), number("zero_point")


def run_tosa(path, arrays):
    inputs, outputs = ([port.split(" ")[0] for port in side] for side in get_ports(path))
    lines = [
        f'%a{i} = arith.constant dense<"0x{array.tobytes().hex()}"> : {kind}'
        for i, (array, kind) in enumerate(zip(arrays, inputs, strict=True))
    ]
    operands = ", ".join(f"%a{i}" for i in range(len(inputs)))
    types = f"({', '.join(inputs)}) -> ({', '.join(outputs)})"
    lines.append(f"%r:{len(outputs)} = call @network({operands}) : {types}")
    for i, kind in enumerate(outputs):
        wide = re.sub(r"[if]\d+>", "i32>", kind)
        convert = "tensor.cast" if wide == kind else "tosa.cast"
        types = f"{kind} to {wide}" if wide == kind else f"({kind}) -> {wide}"
        if "f32" in kind:
            lines.append(f"%w{i} = tensor.cast %r#{i} : {kind} to tensor<*xf32>")
            lines.append(f"call @printMemrefF32(%w{i}) : (tensor<*xf32>) -> ()")
            continue
        lines.append(f"%w{i} = {convert} %r#{i} : {types}")
        lines.append(f"%u{i} = tensor.cast %w{i} : {wide} to tensor<*xi32>")
        lines.append(f"call @printMemrefI32(%u{i}) : (tensor<*xi32>) -> ()")
    driver = [
        "func.func private @printMemrefI32(tensor<*xi32>)",
        "func.func private @printMemrefF32(tensor<*xf32>)",
        "func.func @main() {",
        *lines,
        "return\n}\nfunc.func @network",
    ]
    Path("driver.mlir").write_text(
        Path(path).read_text().replace("func.func @main", "\n".join(driver))
    )
    pipeline = f"--pass-pipeline={LOWERING}"
    call("mlir-opt", "--allow-unregistered-dialect", "driver.mlir", pipeline, "-o", "llvm.mlir")
    libraries = ",".join(
        str(TOOLS.parent / f"lib/libmlir_{name}_utils.so") for name in ("runner", "c_runner")
    )
    Path("llvm.mlir").write_text(strip_attributes(Path("llvm.mlir").read_text()))
    level = "-O3" if Path(path).stat().st_size > 1e6 else "-O0"
    printed = call(
        "mlir-runner", "llvm.mlir", level, "--entry-point-result=void", f"--shared-libs={libraries}"
    )
    results = []
    for text, kind in zip(printed.split("Unranked")[1:], outputs, strict=True):
        shape, dtype = describe(kind)
        numbers = re.findall(r"-?\d[\d.e+-]*", text.split("data =")[1])
        results.append(np.array(numbers, np.float64).astype(dtype).reshape(shape))
    return results


def strip_attributes(text):
    """LLVM's translation knows no `net` attributes."""
    text = re.sub(r"^module attributes .*\{$", "module {", text, flags=re.MULTILINE)
    return re.sub(r" \{net\.[^}]*\}", "", text)


def lower(quantized, options=""):
    """Writes integer.mlir and tosa.mlir, and checks that no float is left."""
    result = run("quant-opt", quantized, f"--lower-to-integer={options}", "-o", "integer.mlir")
    assert not result.stderr
    opt("integer.mlir", "--convert-net-to-tosa", "-o", "tosa.mlir")
    assert "f32>" not in re.sub(r"!quant.uniform<.*?>", "", Path("integer.mlir").read_text())
    return Path("tosa.mlir").read_text()


def quantize_feeds(feeds):
    arrays = {}
    for (name, feed), port in zip(feeds.items(), get_ports("tosa.mlir")[0], strict=True):
        scale, zero = get_params(port)
        limits = np.iinfo(describe(port)[1])
        arrays[name] = np.clip(np.rint(feed / scale) + zero, limits.min, limits.max)
        arrays[name] = arrays[name].astype(limits.dtype)
    return arrays


def dequantize_results(results):
    ports = get_ports("tosa.mlir")[1]
    return {
        name: ((result - get_params(port)[1]) * get_params(port)[0]).astype(np.float32)
        for (name, result), port in zip(results.items(), ports, strict=True)
    }


def assert_same_bits(integers):
    ours = interpret("integer.mlir", integers)
    for mine, theirs in zip(ours.values(), run_tosa("tosa.mlir", integers.values()), strict=True):
        np.testing.assert_array_equal(mine, theirs, strict=True)
    return ours
