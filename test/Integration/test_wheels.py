"""The wheels that utils/wheel has left in dist/, on a bare system and under an emulator."""

import functools
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.files import BUILD, cached, export_with_optimum
from harness import EXAMPLE, ROOT, example_images, execute, opt
from oracles import run_ort, worst_sqnr

pytestmark = pytest.mark.packaging

JOB = ["model.onnx", "--quantize-pipeline=data=calibration.npz", "-o"]
# The docs supply the sample sentences, so no third party's text is needed.
SENTENCES = re.findall(
    r"[A-Z][a-z ,]{40,160}\.", " ".join(map(Path.read_text, ROOT.glob("docs/*.md")))
)
ARM_BUILD, SYSROOT = ROOT / "build-wheel-aarch64", BUILD / "sysroot-aarch64"
QEMU = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", SYSROOT]


def find_wheel(abi, architecture="x86_64"):
    (wheel,) = ROOT.glob(f"dist/*-{abi}-manylinux*_{architecture}.whl")
    return wheel


def pip(*arguments):
    return execute(sys.executable, "-m", "pip", "--quiet", *arguments)


def in_setup(script):
    return execute("bash", "-c", f"source utils/setup.sh; {script}", cwd=ROOT)


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
@pytest.mark.parametrize("abi", ["cp311", "abi3"])
def test_wheel_is_small_and_passes_the_audit(abi, architecture):
    wheel = find_wheel(abi, architecture)
    assert wheel.stat().st_size < 50e6
    said = execute(BUILD / "wheel-tools/bin/auditwheel", "show", wheel).stdout
    assert re.search(r'platform tag: "manylinux_2_3[45]_', " ".join(said.split()))
    shutil.unpack_archive(wheel, "wheel", "zip")
    libraries = list(Path("wheel").rglob("*.so*"))
    listing = execute("readelf", "--dynamic", *libraries).stdout
    outside = set(re.findall(r"NEEDED.*\[(.*)\]", listing)) - {path.name for path in libraries}
    allowed = r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so\.\d)"
    assert [name for name in outside if not re.fullmatch(allowed, name)] == []


def make_bare_root(folder, release, python, requirement):
    """Installs the wheel in a Debian with only Python. Returns a function that runs there."""
    in_setup(
        f"list_sources {release} | mmdebstrap --quiet --variant=essential "
        f"--include=python3-venv,libstdc++6 {release} '{folder}' -"
    )
    assert not list(folder.glob("usr/lib/**/libLLVM*"))
    # The bare system has no network of its own, so pip gets its packages from a folder.
    platforms = [f"--platform=manylinux_2_{minor}_x86_64" for minor in range(17, 37)]
    only = ["--only-binary=:all:", f"--python-version={python}", "--platform=manylinux2014_x86_64"]
    pip("download", *only, *platforms, "--dest", folder / "wheels", requirement)
    shutil.copytree(EXAMPLE, folder / "job")

    def run(*command, status=0):
        environment = ["env", "-iC", "/job", "PATH=/venv/bin:/usr/bin"]
        return execute("chroot", folder, *environment, *command, status=status)

    run("python3", "-m", "venv", "/venv")
    run("pip", "install", "--no-index", "--find-links=/wheels", f"/wheels/{requirement.name}")
    run.job = folder / "job"
    return run


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    wheel = find_wheel("cp311")
    folder = tmp_path_factory.mktemp("bare") / "root"
    return make_bare_root(folder, "bookworm", "3.11", wheel.with_name(f"{wheel.name}[all]"))


def assert_same_bytes(bare):
    opt(EXAMPLE / JOB[0], f"--quantize-pipeline=data={EXAMPLE}/calibration.npz", "-o", "ours.onnx")
    said = bare("quant-opt", *JOB, "command.onnx").stderr
    job = (
        "import quant_opt; quant_opt.quantize('model.onnx', 'calibration.npz').save('module.onnx')"
    )
    bare("python", "-c", job)
    for name in "command.onnx", "module.onnx":
        assert (bare.job / name).read_bytes() == Path("ours.onnx").read_bytes()
    return said


def test_bare_system_gives_the_same_bytes(bare):
    assert "in ONNX Runtime" in assert_same_bytes(bare)
    arguments = "command.onnx", "--reference=model.onnx", "--input=test.npz"
    assert "logits: SQNR" in bare("quant-run", *arguments).stdout
    assert "Conv" in bare("quant-translate", "--list-onnx-ops").stdout
    assert "quant-lsp-server" in bare("quant-lsp-server", "--version").stdout
    assert "cannot load plugins" in bare("quant-opt", "--load-pass-plugin=a.so", status=1).stderr


def test_stable_abi_serves_a_later_python(tmp_path):
    assert_same_bytes(make_bare_root(tmp_path / "root", "trixie", "3.13", find_wheel("abi3")))


def quantize_export(bare, name, repository, samples):
    """One command quantizes the folder. Returns both folders."""
    export = cached(f"{name}-optimum", functools.partial(export_with_optimum, repository))
    shutil.copytree(export, bare.job / name)
    said = bare(
        "quant-opt", name, f"--quantize-pipeline=data={samples}", "-o", f"{name}-int8"
    ).stderr
    models = sorted(export.glob("*.onnx"))
    assert len(re.findall("the result is (good|only fair)", said)) == len(models), said
    for model in models:
        assert (bare.job / f"{name}-int8" / model.name).stat().st_size < 0.45 * model.stat().st_size
    return export, bare.job / f"{name}-int8"


def ask_optimum(script, *arguments):
    return execute(BUILD / "optimum/bin/python", "-c", script, *arguments).stdout.strip()


def test_resnet_from_photos(bare, data):
    shutil.copytree(data / "imagenet/calib", bare.job / "photos")
    quantize_export(bare, "resnet50", "microsoft/resnet-50", "photos")


def test_minilm_from_a_text_file(bare):
    (bare.job / "sentences.txt").write_text("\n".join(SENTENCES[:64]))
    folders = quantize_export(
        bare, "minilm", "sentence-transformers/all-MiniLM-L6-v2", "sentences.txt"
    )
    script = """import sys, torch, transformers
from optimum.onnxruntime import ORTModelForFeatureExtraction as Model
def embed(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer("A man plays a guitar.", return_tensors="pt")
    return Model.from_pretrained(folder)(**tokens)[0].mean(1)
print(torch.cosine_similarity(*map(embed, sys.argv[1:])).item())"""
    assert float(ask_optimum(script, *folders)) > 0.99


def test_t5_from_a_text_file(bare):
    prompts = [f"translate English to German: {sentence}" for sentence in SENTENCES[:32]]
    (bare.job / "prompts.txt").write_text("\n".join(prompts))
    _, folder = quantize_export(bare, "t5", "google-t5/t5-small", "prompts.txt")
    script = """import sys, torch, transformers
from optimum.onnxruntime import ORTModelForSeq2SeqLM as Model
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
tokens = tokenizer("translate English to German: The house is wonderful.", return_tensors="pt")
print(tokenizer.decode(Model.from_pretrained(sys.argv[1]).generate(**tokens)[0], True))"""
    assert ask_optimum(script, folder) == "Das Haus ist wunderbar."


def test_whisper_from_wav_files(bare):
    (bare.job / "clips").mkdir()
    for index, sentence in enumerate(SENTENCES[:12]):
        execute("espeak-ng", "-w", bare.job / f"clips/{index}.wav", sentence)
    execute("espeak-ng", "-s", "130", "-w", "unseen.wav", "Please open the window in the kitchen.")
    _, folder = quantize_export(bare, "whisper", "openai/whisper-tiny", "clips")
    script = """import sys, torch, transformers, scipy.io.wavfile, scipy.signal
from optimum.onnxruntime import ORTModelForSpeechSeq2Seq as Model
rate, wave = scipy.io.wavfile.read("unseen.wav")
processor = transformers.AutoProcessor.from_pretrained(sys.argv[1])
wave = scipy.signal.resample_poly(wave / 32768, 16000, rate)
features = processor(wave, sampling_rate=16000, return_tensors="pt")
print(processor.batch_decode(Model.from_pretrained(sys.argv[1]).generate(**features), True)[0])"""
    assert ask_optimum(script, folder) == "Please open the window in the kitchen."


@pytest.fixture(scope="module")
def arm_tools():
    """Builds the programs in the tree that the Arm wheels come from, and returns their folder."""
    (SYSROOT / "proc").mkdir(exist_ok=True)
    # ONNX Runtime reads this, and would find the CPU of this machine.
    (SYSROOT / "proc/cpuinfo").write_text(
        "".join(
            f"processor\t: {index}\nFeatures\t: fp asimd atomics fphp asimdhp asimdrdm asimddp\n"
            "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x3\n"
            "CPU part\t: 0xd0c\nCPU revision\t: 1\n\n"
            for index in range(os.cpu_count())
        )
    )
    execute("cmake", "-DQUANTOPT_BUILD_TESTS=ON", ARM_BUILD)
    targets = "quant-opt quant-run quant-translate quant-lsp-server quantopt-unit-tests"
    in_setup(f"BUILD='{ARM_BUILD}' build {targets}")
    return ARM_BUILD / "bin"


def test_unit_tests_on_arm(arm_tools):
    assert "PASSED" in execute(*QEMU, arm_tools / "quantopt-unit-tests", "--gtest_brief=1").stdout


def test_lit_tests_on_arm(arm_tools):
    Path("emulated").mkdir()
    for tool in arm_tools.glob("quant-*"):
        wrapper = Path("emulated", tool.name)
        wrapper.write_text(f'#!/bin/sh\nexec {" ".join(map(str, QEMU))} {tool} "$@"\n')
        wrapper.chmod(0o755)
    lit = Path(sys.executable).with_name("lit")
    execute(lit, "-sv", f"--param=tools={Path('emulated').absolute()}", ARM_BUILD / "test")


def test_example_on_arm(arm_tools):
    platforms = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 37)]
    only = ["--only-binary=:all:", "--python-version=3.11", *platforms]
    pip("install", *only, "--target=packages", f"{find_wheel('cp311', 'aarch64')}[runtime]")
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    python = [*QEMU, SYSROOT / "usr/bin/python3.11"]
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": "packages"}
    said = execute(*python, "packages/bin/quant-opt", *JOB, "out.onnx", env=environment).stderr
    assert "the result is good" in said
    assert "in ONNX Runtime" in said

    feeds = example_images()
    np.savez("feeds.npz", **feeds)
    script = """import numpy as np, onnxruntime
(logits,) = onnxruntime.InferenceSession("out.onnx").run(None, dict(np.load("feeds.npz")))
np.savez("theirs.npz", logits=logits)"""
    execute(*python, "-c", script, env=environment)
    run = ["packages/bin/quant-run", "out.onnx", "--input=feeds.npz", "--output=ours.npz"]
    execute(*python, *run, env=environment)
    ours, theirs = (dict(np.load(f"{name}.npz")) for name in ("ours", "theirs"))
    assert worst_sqnr(ours, theirs) > 40
    assert worst_sqnr(theirs, run_ort(Path("model.onnx"), feeds)) > 30
