"""The error of each tool's file, run by ONNX Runtime on samples that it has not seen."""

import contextlib
import io
import subprocess
from pathlib import Path

from benchmarks import peer
from benchmarks.files import QUANT_OPT
from benchmarks.workloads import Workload

PEER_METHODS = ["MinMax", "Percentile"]
COLUMNS = ["Model", "Float score", "quant-opt", *(f"ONNX Runtime {m}" for m in PEER_METHODS)]


class Scorer:
    def __init__(self, workload: Workload, data: Path) -> None:
        self.workload, self.data = workload, data
        self.samples = workload.get_samples(data, "eval")
        self.reference = peer.run_samples(workload.get_model(data), self.samples)

    def get_sqnr(self, model: Path, *, fused: bool = False) -> float:
        outputs = peer.run_samples(model, self.samples, fused=fused)
        return peer.measure_worst_sqnr(outputs, self.reference)

    def describe(self, model: Path) -> str:
        task = self.workload.task
        score = f", {task.pattern.format(self.workload.score(model, self.data))}" if task else ""
        return f"{self.get_sqnr(model):.1f} dB{score}"


def make_row(workload: Workload, data: Path, scratch: Path, options: str) -> list[str]:
    model = workload.get_model(data)
    samples = workload.get_samples(data, "calib")
    scorer = Scorer(workload, data)
    output = scratch / "quantized.onnx"
    calibrate = f"--calibrate=data='{samples}' {options}"
    subprocess.run(
        [QUANT_OPT, model, calibrate, "--quantize", "-o", output], check=True, capture_output=True
    )

    score = workload.task.pattern.format(workload.get_float_score(data)) if workload.task else "-"
    row = [workload.name, score, scorer.describe(output)]
    for method in PEER_METHODS:
        with contextlib.redirect_stdout(io.StringIO()):
            peer.quantize(model, samples, output, method)
        row.append(scorer.describe(output))
    return row
