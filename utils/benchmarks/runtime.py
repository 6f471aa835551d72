"""Our files in ONNX Runtime's fused kernels, with its default options."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks import peer
from benchmarks.accuracy import Scorer
from benchmarks.markdown import Row
from benchmarks.quantizers import run_ours, run_peer
from benchmarks.workloads import Workload

EMULATED_SAMPLES = 4
REPEATS = 5


def compare_kernels(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    scorer = Scorer(workload, data)
    ours = run_ours(workload, data, scratch / "guarded.onnx")
    unguarded = run_ours(workload, data, scratch / "unguarded.onnx", "saturation_guard=false")
    theirs = run_peer(workload, data, "MinMax")
    few = workload.get_samples(data, "eval", EMULATED_SAMPLES)
    reference = peer.run_samples(workload.get_model(data), few)

    def lose_vnni(model: Path) -> str:
        before = peer.measure_worst_sqnr(peer.run_samples(model, few, fused=False), reference)
        after = peer.measure_worst_sqnr(peer.run_without_vnni(model, few), reference)
        return f"{after - before:+.1f}"

    def compare_time(other: Path) -> str:
        ratios = [
            peer.time_forward_pass(ours, scorer.samples)
            / peer.time_forward_pass(other, scorer.samples)
            for _ in range(REPEATS)
        ]
        return f"{statistics.median(ratios):.2f}x"

    yield {
        "Fused": f"{scorer.get_sqnr(ours, fused=True) - scorer.get_sqnr(ours):+.1f}",
        "Without VNNI": lose_vnni(ours),
        "The same, unguarded": lose_vnni(unguarded),
        "Time over its own file's": compare_time(theirs) if theirs else "-",
    }
