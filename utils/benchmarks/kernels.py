"""The accuracy of our files in ONNX Runtime's fused kernels, with its default options."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import peer
from benchmarks.accuracy import Scorer
from benchmarks.markdown import Row
from benchmarks.quantizers import run_ours
from benchmarks.workloads import Workload

EMULATED_SAMPLES = 4


def compare_kernels(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    scorer = Scorer(workload, data)
    ours = run_ours(workload, data, scratch / "guarded.onnx", "goal.speed=false")
    unguarded = run_ours(
        workload, data, scratch / "unguarded.onnx", "goal.speed=false saturation_guard=false"
    )
    few = workload.get_samples(data, "eval", EMULATED_SAMPLES)
    reference = peer.run_samples(workload.get_model(data), few)

    def lose_vnni(model: Path) -> str:
        before = peer.measure_worst_sqnr(peer.run_samples(model, few, fused=False), reference)
        after = peer.measure_worst_sqnr(peer.run_without_vnni(model, few), reference)
        return f"{after - before:+.1f}"

    yield {
        "Fused": f"{scorer.get_sqnr(ours, fused=True) - scorer.get_sqnr(ours):+.1f}",
        "Without VNNI": lose_vnni(ours),
        "Without VNNI or the saturation guard": lose_vnni(unguarded),
    }
