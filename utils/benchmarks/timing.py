"""Times models on one thread, in ONNX Runtime and OpenVINO, as a whole and op by op."""

import json
import platform
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from benchmarks.peer import Array

Feeds = list[dict[str, Array]]
Run = Callable[[dict[str, Array]], object]

LEAST_ROUNDS = 7
LONG_SECONDS = 0.002


def get_cpu_class() -> str:
    """Returns this machine's class, as the key `cpu` spells it."""
    if platform.machine() in ("aarch64", "arm64"):
        return "arm"
    return "vnni" if "vnni" in Path("/proc/cpuinfo").read_text() else "avx2"


def open_one_thread(model: Path | bytes, profile: Path | None = None) -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    if profile:
        options.enable_profiling = True
        options.profile_file_prefix = str(profile)
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def open_onnx_runtime(model: Path | bytes) -> Run:
    session = open_one_thread(model)
    return lambda feed: session.run(None, feed)


def open_openvino(model: Path | bytes) -> Run:
    import openvino

    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True, share_outputs=True)


def open_litert(model: Path) -> Run:
    """The run ignores its feed, whose layout may differ. No kernel's time depends on values."""
    from benchmarks.lite_runtime import open_interpreter

    interpreter = open_interpreter(model)
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], np.ones(port["shape"], port["dtype"]))
    return lambda _: interpreter.invoke()


def time_interleaved(
    runs: Mapping[str, Run],
    feeds: Feeds,
    seconds_per_file: float = 1.5,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Returns the seconds of each run on all feeds, taking the best round for each feed."""
    least = {name: [float("inf")] * len(feeds) for name in runs}
    end = time.perf_counter() + seconds_per_file * len(runs)
    rounds = 0
    while rounds < LEAST_ROUNDS or time.perf_counter() < end:
        for name, run in runs.items():
            # This warms the caches, from which the other files have pushed these weights.
            if rounds == 0 or least[name][0] < 0.02:
                run(feeds[0])
            for index, feed in enumerate(feeds):
                start = clock()
                run(feed)
                least[name][index] = min(least[name][index], clock() - start)
        rounds += 1
    return {name: sum(times) for name, times in least.items()}


def time_files(
    files: Iterable[Path], feed: dict[str, Array], seconds_per_file: float
) -> list[float]:
    """Returns the seconds of each file in ONNX Runtime, or in LiteRT for a .tflite file.

    Other programs interrupt every long run, so such a run is timed by the thread's own clock. That
    clock sometimes loses microseconds, which rules it out for short runs.
    """
    openers = {".tflite": open_litert}
    runs = {str(path): openers.get(path.suffix, open_onnx_runtime)(path) for path in files}
    times = time_interleaved(runs, [feed], seconds_per_file)
    if max(times.values()) > LONG_SECONDS:
        times = time_interleaved(runs, [feed], seconds_per_file, time.thread_time)
    return list(times.values())


def profile_nodes(model: Path, feed: dict[str, Array], repeats: int) -> dict[tuple[str, str], int]:
    """Returns each node's shortest time in microseconds, by its op type and its name."""
    with tempfile.TemporaryDirectory() as folder:
        session = open_one_thread(model, Path(folder) / "profile")
        for _ in range(repeats):
            session.run(None, feed)
        events = json.loads(Path(session.end_profiling()).read_text())
    least: dict[tuple[str, str], int] = {}
    for event in events:
        if event["cat"] == "Node" and event["args"]["op_name"] not in ("If", "Loop"):
            node = event["args"]["op_name"], f"{event['name']}{event['args']['node_index']}"
            least[node] = min(least.get(node, event["dur"]), event["dur"])
    return least


def profile(model: Path, feed: dict[str, Array], repeats: int = 8) -> Counter[str]:
    """Returns the microseconds of each kind of op."""
    kinds: Counter[str] = Counter()
    for (kind, _), micros in profile_nodes(model, feed, repeats).items():
        kinds[kind] += micros
    return kinds
