"""Accuracy against the number of lookup tables, for each way to cluster them."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.files import QUANT_OPT
from benchmarks.markdown import Row
from benchmarks.quantizers import Command, measure_in_interpreter
from benchmarks.workloads import Workload

METHODS = [
    "Scale",
    "Scale2D",
    "ReparameterizedL2",
    "SubgraphIoU",
    "DomainAwareL2",
    "OverlapWeightedL2",
    "Fast",
]
BUDGETS = [32, 16, 12, 8, 6, 4, 3]


def run(command: Command) -> None:
    subprocess.run(command, check=True, capture_output=True)


def compare_methods(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    model = workload.get_model(data)
    samples = workload.get_samples(data, "calib")
    shape = "x".join(map(str, (1, *np.load(samples, mmap_mode="r").shape[1:])))
    calibrated, integer = scratch / "calibrated.mlirbc", scratch / "integer.mlirbc"
    calibrate = f"--calibrate=target=tosa repair=false input_shapes={shape} data='{samples}'"
    run([QUANT_OPT, model, calibrate, "-o", calibrated])

    def measure(method: str, budget: int) -> str:
        configure = f"--configure=max_tables={budget} clustering_methods={method}"
        run([QUANT_OPT, calibrated, configure, "--quantize", "--lower-to-integer", "-o", integer])
        return f"{measure_in_interpreter(workload, data, integer):.1f}"

    for method in METHODS:
        yield {"Method": method, **{str(budget): measure(method, budget) for budget in BUDGETS}}
