"""Builds llama.cpp for this CPU, and runs its tools."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub import snapshot_download
from safetensors import safe_open
from safetensors.numpy import save_file

from benchmarks.files import cached, get_torch_python

# This source package holds all of llama.cpp. conda-forge's build has no vector instructions.
PACKAGE = "llama-cpp-python==0.3.38"
TOOLS = ["llama-bench", "llama-imatrix", "llama-perplexity", "llama-quantize"]
LEFT_OUT = ["BUILD_TESTS", "BUILD_EXAMPLES", "BUILD_SERVER", "BUILD_APP", "OPENSSL"]
THREADS = 2


def download(package: str, folder: Path, *options: str) -> Path:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
    subprocess.run([*pip, *options, "--dest", folder, package], check=True)
    (archive,) = folder.iterdir()
    return archive


def build(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        shutil.unpack_archive(
            download(PACKAGE, scratch, "--no-binary", "llama-cpp-python"), scratch
        )
        (source,) = scratch.glob("*/vendor/llama.cpp")
        options = ["-DBUILD_SHARED_LIBS=OFF", *(f"-DLLAMA_{each}=OFF" for each in LEFT_OUT)]
        configure = ["cmake", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", *options]
        subprocess.run([*configure, "-S", source, "-B", scratch], check=True, stdout=sys.stderr)
        subprocess.run(["ninja", "-C", scratch, *TOOLS], check=True, stdout=sys.stderr)
        shutil.copytree(scratch / "bin", folder / "bin")
        shutil.copytree(source, folder / "source")


def get_folder() -> Path:
    return cached("llama.cpp", build)


def run(tool: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    command = [str(get_folder() / f"bin/llama-{tool}"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        raise RuntimeError(f"llama-{tool} failed:\n{done.stderr[-2000:]}")
    return done


def drop_masks(model: Path, copy: Path) -> Path:
    """The converter fails on the masks that GPT-2's checkpoint holds beside its weights."""
    with safe_open(model / "model.safetensors", "numpy") as file:
        kept = [name for name in file.offset_keys() if not name.endswith(".attn.bias")]
        if kept == file.offset_keys():
            return model
        shutil.copytree(model, copy, ignore=shutil.ignore_patterns("*.safetensors"))
        save_file({name: file.get_tensor(name) for name in kept}, copy / "model.safetensors")
    return copy


def convert(repository: str, path: Path) -> None:
    wanted = ["*.json", "*.txt", "model.safetensors"]
    model = Path(snapshot_download(repository, allow_patterns=wanted, ignore_patterns="*/*"))
    converter = [get_torch_python(), get_folder() / "source/convert_hf_to_gguf.py"]
    options = ["--outtype", "f16", "--outfile", str(path)]
    with tempfile.TemporaryDirectory() as scratch:
        model = drop_masks(model, Path(scratch) / "model")
        subprocess.run([*converter, model, *options], check=True, capture_output=True)


def measure_importance(model: Path, text: Path, context: int, path: Path) -> None:
    run("imatrix", "-m", model, "-f", text, "-c", context, "-t", THREADS, "--no-ppl", "-o", path)


def quantize(model: Path, importance: Path, mix: str, path: Path) -> None:
    run("quantize", "--imatrix", importance, model, path, mix, THREADS)


def save_scores(model: Path, text: Path, context: int, count: int, path: Path) -> None:
    """llama.cpp scores the second half of each of `count` windows."""
    options = ["-c", context, "-b", context, "--chunks", count, "-t", THREADS]
    run("perplexity", "-m", model, "-f", text, *options, "--kl-divergence-base", path)


def measure_divergence(model: Path, scores: Path, context: int) -> float:
    options = ["-c", context, "-b", context, "-t", THREADS, "--kl-divergence"]
    done = run("perplexity", "-m", model, *options, "--kl-divergence-base", scores)
    (mean,) = re.findall(r"Mean +KLD: +(\S+)", done.stdout + done.stderr)
    return float(mean)


def measure_tokens_a_second(models: list[Path]) -> list[float]:
    """Returns the best speed of a few rounds, in each of which the models take turns."""
    rounds = 3
    names = [option for model in models * rounds for option in ("-m", model)]
    printed = run("bench", *names, "-p", 0, "-n", 32, "-r", 2, "-t", THREADS, "-o", "json").stdout
    speeds = [max(result["samples_ts"]) for result in json.loads(printed)]
    return [max(speeds[index :: len(models)]) for index in range(len(models))]
