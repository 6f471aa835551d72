"""Tasks whose samples have labels: the right class, or the right order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import text
from benchmarks.grades.task import Limit, Loss, Outputs, Task, average, get_first, run_feeds
from benchmarks.peer import Array, Feed

RESAMPLINGS = 200

Labelled = tuple[list[Feed], list[int]]


def compare_guesses(actual: Array, reference: Array, labels: Array) -> Loss:
    right = reference == labels
    note = (
        f"float has {right.mean():.1%}, {np.mean(actual != reference):.1%} of {len(labels)} change"
    )
    return average(100.0 * right - 100.0 * (actual == labels), note)


@dataclass
class Classification(Task):
    read: Callable[[Path], Labelled]
    limit = Limit(1, " points of top-1")

    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        return run_feeds(model, self.read(data)[0])

    def compare(self, actual: Outputs, reference: Outputs, data: Path) -> Loss:
        found, expected = (np.concatenate(get_first(o)).argmax(1) for o in (actual, reference))
        return compare_guesses(found, expected, np.array(self.read(data)[1]))


def compare_orders(
    actual: Sequence[float], reference: Sequence[float], labels: Sequence[float]
) -> Loss:
    """Returns the lost points of Spearman's correlation, with an error from a paired bootstrap."""
    table = np.array([actual, reference, labels])

    def correlate(columns: Array) -> Array:
        return np.asarray(100 * np.corrcoef([text.rank(row) for row in columns])[2, :2])

    draws = np.random.default_rng(0).integers(len(labels), size=(RESAMPLINGS, len(labels)))
    error = np.std([np.diff(correlate(table[:, draw])) for draw in draws])
    found, expected = correlate(table)
    return Loss(float(expected - found), float(error), f"float has {expected:.1f} on {len(labels)}")
