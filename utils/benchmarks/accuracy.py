"""The error of each tool's file, run by ONNX Runtime on samples that it has not seen."""

import contextlib
import io
import subprocess
from pathlib import Path

import numpy as np

from benchmarks import peer
from benchmarks.speed import QUANT_OPT
from benchmarks.workloads import Workload, read_labels

CALIBRATION_SAMPLES = 64
EVALUATION_SAMPLES = 64
PEER_METHODS = ["MinMax", "Percentile"]
COLUMNS = ["Model", "Float top-1", "quant-opt", *(f"ONNX Runtime {m}" for m in PEER_METHODS)]


class Scorer:
    def __init__(self, workload: Workload, data: Path, *, with_labels: bool) -> None:
        self.labels = np.array(list(read_labels(data).values())) if with_labels else None
        count = EVALUATION_SAMPLES if self.labels is None else len(self.labels)
        self.samples = workload.get_samples(data, "eval", count)
        self.reference = peer.run_samples(workload.get_model(data), self.samples)

    def run(self, model: Path) -> list[peer.Array]:
        return peer.run_samples(model, self.samples, fused=False)

    def get_sqnr(self, outputs: list[peer.Array]) -> float:
        return peer.measure_worst_sqnr(outputs, self.reference)

    def get_top1(self, outputs: list[peer.Array]) -> float:
        return 100 * float(np.mean(outputs[0].argmax(1) == self.labels))

    def describe(self, model: Path) -> str:
        outputs = self.run(model)
        top1 = "" if self.labels is None else f", {self.get_top1(outputs):.1f}%"
        return f"{self.get_sqnr(outputs):.1f} dB{top1}"


def make_row(workload: Workload, data: Path, scratch: Path, options: str) -> list[str]:
    model = workload.get_model(data)
    samples = workload.get_samples(data, "calib", CALIBRATION_SAMPLES)
    scorer = Scorer(workload, data, with_labels=workload.is_imagenet)
    output = scratch / "quantized.onnx"
    calibrate = f"--calibrate=data='{samples}' {options}"
    subprocess.run(
        [QUANT_OPT, model, calibrate, "--quantize", "-o", output], check=True, capture_output=True
    )

    top1 = f"{scorer.get_top1(scorer.reference):.1f}%" if workload.is_imagenet else "-"
    row = [workload.name, top1, scorer.describe(output)]
    for method in PEER_METHODS:
        with contextlib.redirect_stdout(io.StringIO()):
            peer.quantize(model, samples, output, method)
        row.append(scorer.describe(output))
    return row
