"""How fast and how large each tool's file is, in ONNX Runtime and OpenVINO."""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from benchmarks import peer, timing
from benchmarks.accuracy import Scorer
from benchmarks.markdown import Row
from benchmarks.quantizers import quant_opt, run_peer
from benchmarks.workloads import Workload

PEERS = {"`quantize_static`": "MinMax", "`quantize_dynamic`": "Dynamic", "NNCF": "NNCF"}
SCORED_SAMPLES = 16


def quantize(workload: Workload, data: Path, output: Path, options: str) -> str:
    """Returns the speed that the summary expects."""
    files = workload.get_model(data), workload.get_samples(data, "calib"), output
    command = quant_opt(f"summary {options}")(*files)
    remarks = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return "".join(re.findall(r"expected speed is ([\d.]+)", remarks))


def read_feed(workload: Workload, data: Path) -> dict[str, peer.Array]:
    names = [port.name for port in peer.open_session(workload.get_model(data)).get_inputs()]
    return peer.select(next(peer.read_feeds(workload.get_samples(data, "eval", 1))), names)


def measure_speeds(
    files: Mapping[str, Path | None],
    open_file: Callable[[Path], timing.Run],
    feed: dict[str, peer.Array],
) -> dict[str, float]:
    """Over that of "float". A file that the runtime refuses is told, and left out."""
    runs = {}
    for name, path in files.items():
        try:
            if path:
                run = open_file(path)
                run(feed)
                runs[name] = run
        except Exception as error:
            print(f"{path}: {str(error).strip().splitlines()[-1]}", file=sys.stderr)
    seconds = timing.time_interleaved(runs, [feed]) if "float" in runs else {}
    return {name: seconds["float"] / time for name, time in seconds.items()}


def compare_runtimes(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    model, feed = workload.get_model(data), read_feed(workload, data)
    ours = {"quant-opt": scratch / "default.onnx", "`goal.speed`": scratch / "speed.onnx"}
    for_openvino = scratch / "openvino.onnx"
    expected = quantize(workload, data, ours["quant-opt"], "cpu=host")
    quantize(workload, data, ours["`goal.speed`"], "cpu=host goal.speed")
    quantize(workload, data, for_openvino, "target=openvino")
    peers = {title: run_peer(workload, data, name) for title, name in PEERS.items()}
    scorer = Scorer(workload, data, min(SCORED_SAMPLES, workload.num_samples))

    def describe(files: Mapping[str, Path | None], is_onnx_runtime: bool) -> Row:
        open_file = timing.open_onnx_runtime if is_onnx_runtime else timing.open_openvino
        speeds = measure_speeds({"float": model, **files}, open_file, feed)
        cells = dict.fromkeys([*ours, *peers], "-")
        for name, path in files.items():
            if path and name in speeds:
                cells[name] = f"{speeds[name]:.2f}x"
                cells[name] += f", {path.stat().st_size / model.stat().st_size:.0%}"
                if is_onnx_runtime:
                    cells[name] += f", {scorer.get_sqnr(path, fused=True):.1f}"
        return cells

    cpu = timing.get_cpu_class()
    yield {"Runtime": f"ONNX Runtime, {cpu}", "Expected": f"{expected}x"} | describe(
        ours | peers, is_onnx_runtime=True
    )
    yield {"Runtime": f"OpenVINO, {cpu}", "Expected": "-"} | describe(
        {"quant-opt": for_openvino} | peers, is_onnx_runtime=False
    )


def profile_ops(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    ours, feed = scratch / "default.onnx", read_feed(workload, data)
    quantize(workload, data, ours, "cpu=host")
    files = {"float": workload.get_model(data), "quant-opt": ours}
    for name, path in (files | {"`quantize_static`": run_peer(workload, data, "MinMax")}).items():
        kinds = timing.profile(path, feed).most_common(8) if path else []
        yield {"File": name, "Microseconds": ", ".join(f"{kind} {time}" for kind, time in kinds)}
