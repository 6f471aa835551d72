"""The main job, from each way to install. The tests marked `packaging` are the slow ones."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.files import BUILD
from harness import EXAMPLE, ROOT, example_images, execute, read_sqnr
from oracles import assert_heavy_ops_quantized, run_ort, worst_sqnr
from upstream import TOOLS

MODEL, SAMPLES = EXAMPLE / "model.onnx", EXAMPLE / "calibration.npz"
JOB = [MODEL, f"--calibrate=data={SAMPLES}", "--quantize", "-o", "out.onnx"]
CACHE = dict(re.findall(r"^(\w+):\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))


def call(*command, **options):
    return execute(*command, **options).stdout


def check_output():
    assert_heavy_ops_quantized("out.onnx")
    feeds = example_images(1)
    assert worst_sqnr(run_ort(Path("out.onnx"), feeds), run_ort(MODEL, feeds)) > 20
    os.remove("out.onnx")


def check_tool(tool):
    assert str(BUILD) not in call("ldd", tool)
    call(tool, *JOB)
    check_output()


def build_example(name, *options):
    shutil.copytree(ROOT / "docs/examples" / name, name)
    compiler = [f"-D{key}={CACHE[key]}" for key in ("CMAKE_CXX_COMPILER", "CMAKE_CXX_FLAGS")]
    call("cmake", "-GNinja", "-S", name, "-B", f"{name}/build", *compiler, *options)
    call("cmake", "--build", f"{name}/build", "--parallel", str(os.cpu_count()))
    return Path(name, "build").resolve()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_moved_tree(prefix):
    check_tool(prefix / "bin/quant-opt")
    for path in (prefix / "lib/cmake/QuantOpt").iterdir():
        assert str(ROOT) not in path.read_text()


def test_stock_mlir_opt(prefix):
    plugin = prefix / "lib/libQuantOptPlugin.so"
    call(
        TOOLS / "mlir-opt",
        EXAMPLE / "input.mlir",
        f"--load-dialect-plugin={plugin}",
        f"--load-pass-plugin={plugin}",
        "--pass-pipeline=builtin.module(quantize-pipeline)",
        "-o",
        "out.mlir",
    )
    call(prefix / "bin/quant-opt", "out.mlir", "-o", "out.onnx")
    check_output()


def test_find_package(prefix):
    call(
        build_example("host", f"-DCMAKE_PREFIX_PATH={prefix}") / "host", MODEL, SAMPLES, "out.onnx"
    )
    check_output()


def test_plugin_example(prefix):
    plugin = build_example("plugin", f"-DCMAKE_PREFIX_PATH={prefix}") / "libAcme.so"

    def quantize(options):
        command = [
            f"--load-dialect-plugin={plugin}",
            "plugin/input.mlir",
            f"--quantize-pipeline={options}",
        ]
        text = call(prefix / "bin/quant-opt", *command)
        mirror = next(line for line in text.splitlines() if "acme.mirror %" in line)
        return [float(scale) for scale in re.findall(r"uniform<u8:f32, ([^:>]+)", mirror)]

    assert quantize("") == []
    scale, result = quantize("target=plugin/acme.yaml mode=Max cross_layer=false")
    assert scale == result
    doubled = quantize("target=plugin/acme.yaml calibrator=double_range cross_layer=false")
    assert doubled == pytest.approx([2 * scale] * 2)

    # The plugin's own integer form leaves only our ops, which need no plugin to run.
    source = (
        Path("plugin/input.mlir")
        .read_text()
        .replace("acme.mirror %0 : (!t) -> !t", "net.neg %0 : !t")
    )
    Path("square.mlir").write_text(source)
    Path("float.mlir").write_text(
        source.replace("acme.square %2 : (!t) -> !t", "net.mul %2, %2 : !t")
    )
    Path("npu.yaml").write_text("base: tosa\nops: {acme.square: true}\n")
    np.save("x.npy", np.random.default_rng(0).uniform(-1, 1, (64, 2)).astype(np.float32))
    pipeline = "--quantize-pipeline=target=npu.yaml strict form=integer data=x.npy"
    load = f"--load-dialect-plugin={plugin}"
    call(prefix / "bin/quant-opt", load, "square.mlir", pipeline, "-o", "integer.mlir")
    printed = call(
        prefix / "bin/quant-run", "integer.mlir", "--input=x.npy", "--reference=float.mlir"
    )
    assert read_sqnr(printed) > 30


@pytest.mark.packaging
def test_deb():
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", Path.cwd())
    (package,) = Path().glob("*.deb")
    depends = call("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libmlir-22", "libdnnl", "libzip", "libprotobuf"))
    assert all(name in depends for name in ("libcsv", "libexif"))
    call("apt-get", "install", "--simulate", package.resolve())
    call("dpkg-deb", "--extract", package, "root")
    check_tool("root/usr/bin/quant-opt")


@pytest.mark.packaging
def test_pip_from_git():
    call(sys.executable, "-m", "venv", "venv")
    call("venv/bin/pip", "install", f"git+file://{ROOT}")
    call("venv/bin/quant-opt", *JOB)
    check_output()
    job = f"import quant_opt; quant_opt.quantize('{MODEL}', '{SAMPLES}').save('out.onnx')"
    call("venv/bin/python", "-c", job)
    check_output()


@pytest.mark.packaging
def test_fetch_content():
    call(
        build_example("host", f"-DQUANTOPT_URL=file://{ROOT}") / "host", MODEL, SAMPLES, "out.onnx"
    )
    check_output()


@pytest.mark.packaging
@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_conda_forge():
    solve = ["micromamba", "create", "--dry-run", "-yp", "./trial", "-c", "conda-forge", "mlir=22"]
    if subprocess.run(solve, capture_output=True, check=False).returncode:
        pytest.skip("this mirror of conda-forge cannot install MLIR 22")
    call("git", "clone", ROOT, "clone")
    page = (ROOT / "docs/Install.md").read_text().split("## With conda-forge")[1]
    call("bash", "-ec", re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1], cwd="clone")
    check_tool("clone/build/bin/quant-opt")
