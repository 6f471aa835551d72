"""GGUF files of ours beside llama.cpp's of the same size, as llama.cpp itself scores them."""

import mmap
import statistics
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import llama, text
from benchmarks.files import cached
from benchmarks.kinds_of_text import get_texts
from benchmarks.markdown import Row
from benchmarks.peer import Array
from benchmarks.quantizers import Command, quant_opt

MIXES = ["Q3_K_M", "IQ4_XS", "Q4_K_M"]
CONTEXT = 512


def get_float_file(name: str, repository: str) -> Path:
    return cached(f"{name}-f16.gguf", partial(llama.convert, repository))


def get_their_file(name: str, repository: str, windows: Array, mix: str) -> Path:
    """Returns llama.cpp's file, whose importance matrix comes from the text of `windows`."""
    model = get_float_file(name, repository)
    passages = text.get_tokenizer(repository).decode_batch(windows.tolist())
    calibration = cached(f"{name}-calibration.txt", lambda path: path.write_text("".join(passages)))
    importance = cached(
        f"{name}-importance.gguf",
        partial(llama.measure_importance, model, calibration, windows.shape[1]),
    )
    return cached(f"{name}-{mix}.gguf", partial(llama.quantize, model, importance, mix))


def get_float_scores(name: str, repository: str, data: Path) -> dict[str, Path]:
    model = get_float_file(name, repository)
    windows = 12 if model.stat().st_size < 1e9 else 4
    return {
        kind: cached(
            f"{name}-{kind}.scores", partial(llama.save_scores, model, path, CONTEXT, windows)
        )
        for kind, path in get_texts(data).items()
    }


def measure_cost(command: Command) -> str:
    """Returns the time and the peak memory, without the pages of the mapped model files."""
    start, pages = time.perf_counter(), 0
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            resident, shared = Path(f"/proc/{process.pid}/statm").read_text().split()[1:3]
            pages = max(pages, int(resident) - int(shared))
            time.sleep(0.05)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return f"{time.perf_counter() - start:.0f} s, {pages * mmap.PAGESIZE / 1e9:.1f} GB"


def compare_with_llama(
    name: str, repository: str, windows: Array, data: Path, scratch: Path
) -> Iterator[Row]:
    model = get_float_file(name, repository)
    scores = get_float_scores(name, repository, data)
    samples, ours = scratch / "tokens.npy", scratch / "ours.gguf"
    np.save(samples, windows)
    for mix in MIXES:
        theirs = get_their_file(name, repository, windows, mix)
        megabytes = theirs.stat().st_size / 1e6
        cost = measure_cost(quant_opt(f"goal.size={megabytes}")(model, samples, ours))
        pairs = {
            kind: [llama.measure_divergence(file, path, CONTEXT) for file in (ours, theirs)]
            for kind, path in scores.items()
        }
        speeds = llama.measure_tokens_a_second([ours, theirs])
        yield {
            "Model": name,
            "Size of": f"{mix}, {megabytes:.1f} MB",
            **{kind: f"{our:.4f} / {their:.4f}" for kind, (our, their) in pairs.items()},
            "Ratio": f"{statistics.geometric_mean(a / b for a, b in pairs.values()):.2f}",
            "Tokens a second": f"{speeds[0] / speeds[1]:.2f}x",
            "Time and memory to make it": cost,
        }
