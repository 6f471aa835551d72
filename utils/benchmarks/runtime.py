"""How fast and how large each tool's file is, in ONNX Runtime and OpenVINO."""

import math
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks import peer, timing
from benchmarks.accuracy import Scorer
from benchmarks.markdown import Row
from benchmarks.quantizers import quant_opt, run_peer
from benchmarks.workloads import Workload

# A column shows the best of its files.
PEERS = {
    "`quantize_static`": ["MinMax"],
    "`quantize_dynamic`": ["Dynamic"],
    "NNCF": ["NNCF", "NNCF-full"],
    "with accuracy control": ["NNCF-control"],
}
EXPECTED_SPEED = r"expected speed is ([\d.]+)"
OURS = {"quant-opt": "", "`goal.speed=false`": "goal.speed=false"}
SCORED_SAMPLES = 16
# The table marks our default where it takes more than this many times as long as a rival.
TOLERATED_TIME = 1.05


@dataclass(frozen=True)
class Figures:
    """The speed and the size are ratios to float's."""

    speed: float
    size: float
    sqnr: float

    def is_good_beside(self, ours: "Figures") -> bool:
        """A file that has no SQNR gets the benefit of the doubt."""
        return math.isnan(self.sqnr) or self.sqnr >= min(peer.GOOD_SQNR, ours.sqnr)

    def __str__(self) -> str:
        sqnr = "" if math.isnan(self.sqnr) else f", {self.sqnr:.1f}"
        return f"{self.speed:.2f}x, {self.size:.0%}{sqnr}"


def quantize(workload: Workload, data: Path, output: Path, options: str = "") -> str:
    """Returns the summary. The CPU's class is named, as `cpu=host` may differ between runs."""
    files = workload.get_model(data), workload.get_samples(data, "calib"), output
    command = quant_opt(f"summary cpu={timing.get_cpu_class()} {options}")(*files)
    return subprocess.run(command, check=True, capture_output=True, text=True).stderr


def find_in_summary(pattern: str, summary: str) -> str:
    found = re.search(pattern, summary)
    return found[1] if found else "-"


def run_peers(workload: Workload, data: Path) -> dict[str, Path | None]:
    return {name: run_peer(workload, data, name) for names in PEERS.values() for name in names}


def read_feed(workload: Workload, data: Path) -> dict[str, peer.Array]:
    names = [port.name for port in peer.open_session(workload.get_model(data)).get_inputs()]
    return peer.select(next(peer.read_feeds(workload.get_samples(data, "eval", 1))), names)


def measure_speeds(
    files: Mapping[str, Path | None],
    open_file: Callable[[Path], timing.Run],
    feed: dict[str, peer.Array],
) -> dict[str, float]:
    """Returns each speed relative to "float". Prints and skips a file that the runtime refuses."""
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


def describe_time(ratio: float) -> str:
    return f"**{ratio:.2f}**" if ratio > TOLERATED_TIME else f"{ratio:.2f}"


def compare_with_rivals(figures: Mapping[str, Figures]) -> Row:
    """Returns the peers' cells, and our time relative to float and to the fastest good peer."""
    ours, row, rivals = figures["quant-opt"], {}, {}
    for title, names in PEERS.items():
        files = [figures[name] for name in names if name in figures]
        if good := [file for file in files if file.is_good_beside(ours)]:
            best = max(good, key=lambda file: file.speed)
            row[title], rivals[title] = f"{best}, good", best.speed
        else:
            row[title] = str(max(files, key=lambda file: file.sqnr, default="-"))
    row["Time over float"] = describe_time(1 / ours.speed)
    row["over a good peer"] = describe_time(max(rivals.values()) / ours.speed) if rivals else "-"
    return row


def compare_runtimes(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    model, feed = workload.get_model(data), read_feed(workload, data)
    ours = {title: scratch / f"ours{index}.onnx" for index, title in enumerate(OURS)}
    summaries = {title: quantize(workload, data, ours[title], OURS[title]) for title in OURS}
    files = ours | run_peers(workload, data)
    speeds = measure_speeds({"float": model, **files}, timing.open_onnx_runtime, feed)
    scorer = Scorer(workload, data, min(SCORED_SAMPLES, workload.num_samples))
    figures = {
        name: Figures(
            speeds[name],
            path.stat().st_size / model.stat().st_size,
            scorer.get_sqnr(path, fused=True),
        )
        for name, path in files.items()
        if path and name in speeds
    }
    grade = r"the result is (?:only )?(good|fair|poor)"
    yield {
        "CPU": timing.get_cpu_class(),
        "Expected": find_in_summary(EXPECTED_SPEED, summaries["quant-opt"]),
        **{name: f"{figures[name]}, {find_in_summary(grade, summaries[name])}" for name in OURS},
        **compare_with_rivals(figures),
    }


def compare_in_openvino(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    ours = scratch / "openvino.onnx"
    quantize(workload, data, ours, "target=openvino")
    files = {"float": workload.get_model(data), "quant-opt": ours, **run_peers(workload, data)}
    speeds = measure_speeds(files, timing.open_openvino, read_feed(workload, data))
    row = {"CPU": timing.get_cpu_class()}
    for title, names in {"quant-opt": ["quant-opt"], **PEERS}.items():
        measured = [speeds[name] for name in names if name in speeds]
        row[title] = f"{max(measured):.2f}x" if measured else "-"
    yield row


def profile_ops(workload: Workload, data: Path, scratch: Path) -> Iterator[Row]:
    ours, feed = scratch / "default.onnx", read_feed(workload, data)
    quantize(workload, data, ours)
    files = {"float": workload.get_model(data), "quant-opt": ours}
    for name, path in (files | {"`quantize_static`": run_peer(workload, data, "MinMax")}).items():
        kinds = timing.profile(path, feed).most_common(8) if path else []
        yield {"File": name, "Microseconds": ", ".join(f"{kind} {time}" for kind, time in kinds)}
