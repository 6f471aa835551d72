"""What the check and the repair gain, and what they cost."""

import math
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.accuracy import Scorer, describe_float_score, describe_score
from benchmarks.files import QUANT_OPT
from benchmarks.markdown import Row
from benchmarks.quantizers import measure_in_interpreter, quant_opt
from benchmarks.speed import alternate
from benchmarks.workloads import Workload

SETTINGS = {
    "`repair=false`": "repair=false",
    "Default": "",
    "`goal.speed=false`": "goal.speed=false",
}


def run_for_share(model: Path, samples: Path, output: Path, options: str) -> str:
    """Quantizes, and returns the share of the multiply-adds on integers."""
    command = quant_opt(f"summary=true {options}")(model, samples, output)
    said = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return str(re.findall(r"(\S+%) of the multiply-adds are", said)[0])


def compare_settings(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    model, output = workload.get_model(data), scratch / "quantized.onnx"
    scorer = Scorer(workload, data)
    row = {"Float": describe_float_score(workload, data) if workload.task else "-"}
    for name, options in SETTINGS.items():
        share = run_for_share(model, workload.get_samples(data, "calib"), output, options)
        figures = [describe_score(workload, data, output)] if workload.task else []
        if not math.isnan(sqnr := scorer.get_sqnr(output, fused=True)):
            figures.append(f"{sqnr:.1f} dB")
        row[name] = f"{', '.join(figures)} ({share})"
    yield row


def draw_samples(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    """Scores the model with each of three other sets of calibration samples."""
    count = workload.num_samples
    pool = workload.get_samples(data, "calib", 4 * count)
    model, output = workload.get_model(data), scratch / "quantized.onnx"
    draws = []
    for first in range(count, 4 * count, count):
        draws.append(scratch / f"{workload.name}{first}{'.txt' if pool.is_dir() else '.npy'}")
        if pool.is_dir():
            draws[-1].write_text("\n".join(map(str, sorted(pool.iterdir())[first : first + count])))
        else:
            np.save(draws[-1], np.load(pool, mmap_mode="r")[first : first + count])

    def score(samples: Path, options: str) -> str:
        share = run_for_share(model, samples, output, options)
        return f"{describe_score(workload, data, output)} ({share})"

    yield {
        "Float": describe_float_score(workload, data),
        **{n: ", ".join(score(d, SETTINGS[n]) for d in draws) for n in list(SETTINGS)[1:]},
    }


def time_check(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    files = workload.get_model(data), workload.get_samples(data, "calib", 250), scratch / "q.onnx"
    settings = {"bare": "check=false", "check": "repair=false", "repair": ""}
    runs = alternate({name: quant_opt(keys)(*files) for name, keys in settings.items()}, scratch)
    bare = runs["bare"].seconds
    yield {
        "`check=false`": f"{bare:.1f} s",
        "`repair=false`": f"{runs['check'].seconds / bare:.2f}x",
        "Default": f"{runs['repair'].seconds / bare:.2f}x",
    }


def score_tosa(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    """Measures the SQNR of the integer form in our interpreter."""
    model, samples = workload.get_model(data), workload.get_samples(data, "calib")
    shape = "x".join(map(str, (1, *np.load(samples, mmap_mode="r").shape[1:])))
    module, row = scratch / "integer.mlirbc", {}
    for name in list(SETTINGS)[:2]:
        keys = f"data='{samples}' target=tosa form=integer input_shapes={shape} {SETTINGS[name]}"
        quantize = [str(QUANT_OPT), str(model), f"--quantize-pipeline={keys}", "-o", str(module)]
        subprocess.run(quantize, check=True, capture_output=True)
        row[name] = f"{measure_in_interpreter(workload, data, module):.1f} dB"
    yield row
