"""What a model is used for, and how much of that a quantized file loses."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from benchmarks.peer import Array, Feed, select
from benchmarks.timing import open_one_thread
from benchmarks.workloads import MakeSample, Workload

# Each output has one array for each unseen sample.
Outputs = dict[str, list[Array]]
Config = dict[str, Any]

# A task adds these entries to the outputs if its model gives confidences or sound.
SCORES = "<scores>"
SOUND = "<sound>"


@dataclass(frozen=True)
class Loss:
    value: float
    # This is the standard error from the choice of unseen samples, where it can be estimated.
    error: float | None = None
    note: str = ""


@dataclass(frozen=True)
class Limit:
    """The worst loss that still counts as good."""

    value: float
    unit: str
    # An SQNR must stay above its limit, and a loss below it.
    is_floor: bool = False

    def get_excess(self, loss: Loss) -> float:
        """Returns a positive number if the result is not good. A loss of NaN is never good."""
        excess = self.value - loss.value if self.is_floor else loss.value - self.value
        return float("inf") if np.isnan(excess) else excess


class Task(ABC):
    limit: Limit
    # The check has this name for the way in which the task runs the model.
    use = "samples"

    @abstractmethod
    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        """Runs the unseen samples. `reference` has the float outputs, or is None for float."""

    @abstractmethod
    def compare(self, actual: Outputs, reference: Outputs, data: Path) -> Loss: ...


@dataclass(frozen=True)
class Trial:
    workload: Workload
    # This is the kind of output, as a user of the model would name it.
    kind: str
    task: Task
    # Each setting has a title and its keys.
    settings: dict[str, Config]
    # These keys tell how the model is used, and hold for every setting.
    config: Config = field(default_factory=dict)
    # This file replaces the workload's samples, as the frames of a stream do.
    calibration: Callable[[Path], Path] | None = None
    # A model that was built to mislead the check is counted apart from the real ones.
    is_real: bool = True

    def get_samples(self, data: Path) -> Path:
        if self.calibration:
            return self.calibration(data)
        return self.workload.get_samples(data, "calib")


def make_unseen(make: MakeSample, data: Path, indices: Iterable[int]) -> Iterable[Feed]:
    return (make(data, "eval", index) for index in indices)


def run_feeds(model: Path | bytes, feeds: Iterable[Feed]) -> Outputs:
    """A lone array is one sample without its batch axis."""
    session = open_one_thread(model)
    names = [port.name for port in session.get_inputs()]
    rows = [
        session.run(None, select(feed if isinstance(feed, dict) else feed[None], names))
        for feed in feeds
    ]
    return {port.name: [row[i] for row in rows] for i, port in enumerate(session.get_outputs())}


def get_first(outputs: Outputs) -> list[Array]:
    return next(iter(outputs.values()))


def average(differences: npt.ArrayLike, note: str = "") -> Loss:
    """Each difference is between the two models on one sample, so the error is a paired one."""
    values = np.asarray(differences, np.float64)
    return Loss(float(values.mean()), float(values.std(ddof=1) / np.sqrt(values.size)), note)


def take_share(lost: Sequence[float], totals: Sequence[float], things: str) -> Loss:
    """Returns a percentage. A sample's items tend to fail together, so the error is by sample."""
    total, count = sum(totals), len(totals)
    share = sum(lost) / total
    residuals = np.array(lost) - share * np.array(totals)
    error = np.sqrt(np.square(residuals).sum() * count / (count - 1)) / total
    return Loss(100 * share, 100 * float(error), f"{total:.0f} {things}")
