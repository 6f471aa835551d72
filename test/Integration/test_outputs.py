"""Whatever goes wrong, an earlier file stays whole, and no other is left behind."""

import os
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from benchmarks.files import QUANT_OPT
from harness import EXAMPLE, opt, read_tree, refusal, save_with_data

MODEL = EXAMPLE / "model.onnx"
CALIBRATE = f"--calibrate=data={EXAMPLE / 'calibration.npz'} max_calib_data_size=2"
RUN = ["quant-run", MODEL, f"--input={EXAMPLE / 'test.npz'}"]
WRITERS = {
    "out.onnx": ["quant-opt", MODEL, "-o", "out.onnx"],
    "out.mlir": ["quant-opt", MODEL, "-o", "out.mlir"],
    "out.mlirbc": ["quant-opt", MODEL, "-o", "out.mlirbc"],
    "nodes.txt": ["quant-opt", MODEL, "--list-nodes", "-o", "nodes.txt"],
    "out.stats": ["quant-opt", MODEL, f"{CALIBRATE} statistics.save_path=out.stats"],
    "out.json": ["quant-opt", MODEL, "--configure=dump_config=out.json"],
    "out.html": ["quant-opt", MODEL, CALIBRATE, "--quant-report=output=out.html"],
    "out.npz": [*RUN, "--output=out.npz"],
    "out.npy": [*RUN, "--output=out.npy"],
    "imported.mlir": ["quant-translate", "--import-onnx", MODEL, "-o", "imported.mlir"],
}


@pytest.mark.parametrize("name", WRITERS)
def test_full_disk(name):
    Path(name).write_text("precious")
    assert f"cannot write '{name}" in refusal(*WRITERS[name], within=["--fsize=200"]).replace(
        f"{Path.cwd()}/", ""
    )
    assert read_tree() == {name: b"precious"}


def test_full_device():
    assert "No space left" in refusal("quant-opt", MODEL, "-o", "/dev/full")


def test_error():
    Path("out.onnx").write_text("precious")
    refusal("quant-opt", MODEL, "--calibrate=data=absent", "-o", "out.onnx")
    refusal("quant-translate", "--export-onnx", "out.onnx", "-o", "out.onnx")
    assert read_tree() == {"out.onnx": b"precious"}
    assert "no/out.onnx" in refusal("quant-opt", MODEL, "-o", "no/out.onnx")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_while_the_input_is_being_replaced(number):
    shutil.copy(MODEL, "model.onnx")
    before = read_tree()
    os.mkfifo("config.yaml")
    command = [QUANT_OPT, "model.onnx", "--configure=config=config.yaml", "-o", "model.onnx"]
    # A shell's background job ignores SIGINT, and so would its children.
    command = ["env", "--default-signal=INT", *command]
    # The pipe opens once the pass reads it, and the output is open by then.
    with subprocess.Popen(command) as process, open("config.yaml", "w"):
        process.send_signal(number)
        assert process.wait(timeout=60) == -number
    assert read_tree() == before


def test_input_with_external_data_is_replaced():
    save_with_data(MODEL, "model.onnx", "weights.bin")
    before = read_tree()
    arguments = "model.onnx", CALIBRATE, "--quantize", "-o", "model.onnx"
    refusal("quant-opt", *arguments, within=["--fsize=2000"])
    assert read_tree() == before
    opt(*arguments)
    opt(MODEL, CALIBRATE, "--quantize", "-o", "expected.onnx")
    assert Path("model.onnx").read_bytes() == Path("expected.onnx").read_bytes()
    assert Path("weights.bin").read_bytes() == before["weights.bin"]


def test_links_permissions_and_odd_names_survive():
    real = Path("100% é", "x" * 250 + ".mlir")
    real.parent.mkdir()
    real.touch(0o600)
    Path("link.mlir").symlink_to(real)
    opt(MODEL, "-o", "link.mlir")
    assert Path("link.mlir").is_symlink()
    assert real.read_text() == opt(MODEL)
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
