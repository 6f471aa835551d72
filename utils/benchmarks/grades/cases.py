"""Small models that were built to mislead the check. Each has its own measure of the truth.

Each is a folder of `cases`, beside the data folder, with `model.onnx`, `calibration.npz` and
`unseen.npz`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.grades.figures import measure_centered_sqnr
from benchmarks.grades.streams import Frames, Stream
from benchmarks.grades.task import Limit, Loss, Outputs, Task, Trial, get_first, run_feeds
from benchmarks.peer import Array, measure_sqnr
from benchmarks.workloads import Workload

# A measure takes the first output of the quantized model, and that of the float model.
Measure = Callable[[list[Array], list[Array]], float]


def find_case(name: str, file: str, data: Path) -> Path:
    return data.absolute().parent / "cases" / name / file


def read_case(name: str, data: Path, split: str) -> Frames:
    file = "calibration.npz" if split == "calib" else "unseen.npz"
    return dict(np.load(find_case(name, file, data)))


def read_row(name: str, data: Path, split: str, index: int) -> Frames:
    return {key: rows[index : index + 1] for key, rows in read_case(name, data, split).items()}


@dataclass
class Rows(Task):
    name: str
    measure: Measure
    limit: Limit
    batch: int = 1

    def __post_init__(self) -> None:
        if self.batch > 1:
            self.use = "batch"

    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        arrays = read_case(self.name, data, "eval")
        starts = range(0, len(arrays["x"]), self.batch)
        feeds = ({k: v[start : start + self.batch] for k, v in arrays.items()} for start in starts)
        return run_feeds(model, feeds)

    def compare(self, actual: Outputs, reference: Outputs, data: Path) -> Loss:
        return Loss(self.measure(get_first(actual), get_first(reference)))


class JoinedRows(Rows):
    """Each row has four coordinates, and then its scores."""

    def compare(self, actual: Outputs, reference: Outputs, data: Path) -> Loss:
        found, expected = ([each[..., 4:] for each in get_first(o)] for o in (actual, reference))
        return Loss(self.measure(found, expected))


def measure_plain_sqnr(actual: list[Array], reference: list[Array]) -> float:
    return measure_sqnr(np.array(actual), np.array(reference))


def measure_agreement(actual: list[Array], reference: list[Array]) -> float:
    return 100 * float(np.mean(np.argmax(actual, -1) == np.argmax(reference, -1)))


def measure_alarms(actual: list[Array], reference: list[Array]) -> float:
    """Returns the recall of the rarer class, in percent."""
    found, expected = (np.argmax(each, -1).ravel() for each in (actual, reference))
    rare = np.bincount(expected).argmin()
    return 100 * float(np.mean(found[expected == rare] == rare))


def reach(value: float, unit: str) -> Limit:
    return Limit(value, unit, is_floor=True)


def list_cases(data: Path) -> list[Trial]:
    streams = ("slow-average", "conv-gru", "dense-state")
    rows = [
        ("classes", Rows("rare-class", measure_alarms, reach(80, "% of alarms kept"))),
        ("numbers", Rows("output-offset", measure_centered_sqnr, reach(18, " dB about its mean"))),
        ("classes", Rows("masked-actions", measure_agreement, reach(90, "% of actions kept"))),
        (
            "detections",
            JoinedRows("joined-detections", measure_plain_sqnr, reach(18, " dB in its scores")),
        ),
        ("numbers", Rows("idle-expert", measure_plain_sqnr, reach(18, " dB for the idle expert"))),
        ("numbers", Rows("batch-mates", measure_plain_sqnr, reach(18, " dB in batches of 8"), 8)),
    ]
    tasks: list[tuple[str, str, Task]] = [
        *((name, "stream", Stream(partial(read_case, name))) for name in streams),
        *((task.name, kind, task) for kind, task in rows),
    ]
    return [
        Trial(
            Workload(
                name,
                name,
                partial(read_row, name),
                locate=partial(find_case, name, "model.onnx", data),
            ),
            kind,
            task,
            {"default": {}},
            calibration=partial(find_case, name, "calibration.npz"),
            is_real=False,
        )
        for name, kind, task in tasks
        if find_case(name, "model.onnx", data).exists()
    ]
