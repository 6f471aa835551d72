"""The check's result for one file, beside the truth about it."""

import math
from dataclasses import dataclass
from typing import Any

from benchmarks.grades.figures import Part
from benchmarks.grades.task import Trial
from benchmarks.grades.truth import Truth
from benchmarks.markdown import Row

# These kinds have their figure in another field of the check than the SQNR.
FIELDS = {"tokens": "divergence", "sound": "distance"}
PATTERNS = {"divergence": "KL {:.2g}", "distance": "{:.2f} dB apart", "sqnr": "{:.1f} dB"}
NEAR_DECIBELS = 3
NEAR_FACTOR = 1.5


def pick_part(trial: Trial, check: dict[str, Any]) -> Part:
    """Returns the worst part, preferably in the task's use. It is empty if there are no parts."""
    alike = [part for part in check["parts"] if part["use"] == trial.task.use]
    return dict(next(iter(alike or check["parts"]), {}))


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    setting: str
    check: dict[str, Any]
    truth: Truth

    @property
    def grade(self) -> str:
        return str(self.check["grade"])

    @property
    def part(self) -> Part:
        return pick_part(self.trial, self.check)

    @property
    def field(self) -> str:
        return FIELDS.get(self.part.get("kind", ""), "sqnr")

    @property
    def figures(self) -> tuple[float | None, float | None]:
        """Returns the check's figure, and the same measure on the unseen samples."""
        return self.part.get(self.field), self.truth.figure

    @property
    def is_near(self) -> bool:
        claimed, measured = self.figures
        if claimed is None or measured is None:
            # The check writes null for an SQNR without any error.
            return self.grade == "good" and measured == math.inf
        if self.field == "sqnr":
            return abs(claimed - measured) <= NEAR_DECIBELS
        return claimed <= NEAR_FACTOR * measured and measured <= NEAR_FACTOR * claimed

    @property
    def excess(self) -> float:
        return self.trial.task.limit.get_excess(self.truth.loss)

    @property
    def is_good(self) -> bool:
        return self.excess <= 0

    @property
    def is_clear(self) -> bool:
        """Returns whether the loss is over two standard errors away from its limit."""
        return abs(self.excess) > 2 * (self.truth.loss.error or 0)

    def describe_faults(self) -> str:
        faults = []
        if self.grade == ("poor" if self.is_good else "good"):
            faults.append(("too harsh" if self.is_good else "too kind") + "?" * (not self.is_clear))
        if not self.is_near:
            faults.append("figure")
        return ", ".join(faults)

    def describe_grade(self) -> str:
        """The check may have found its worst part in a use that the task does not try."""
        worst = next(iter(self.check["parts"]), self.part)
        if worst.get("grade") == self.part.get("grade"):
            return self.grade
        return f"{self.grade} for `{worst['use']}`, else {self.part['grade']}"

    def describe_part(self) -> str:
        has_several = len({part["name"] for part in self.check["parts"]}) > 1
        return str(self.part.get("kind", "-")) + (
            f" in `{self.part['name']}`" if has_several else ""
        )

    def describe(self) -> Row:
        claimed, measured = (
            "-" if each is None else PATTERNS[self.field].format(each) for each in self.figures
        )
        loss = self.truth.loss
        error = "" if loss.error is None else f" ± {loss.error:.2f}"
        note = f" ({loss.note})" if loss.note else ""
        return {
            "Model": self.trial.workload.name,
            "Output": self.trial.kind,
            "Setting": self.setting,
            "Grade": self.describe_grade(),
            "Taken for": self.describe_part(),
            "The check": claimed,
            "Unseen": measured,
            "The task": f"{loss.value:.2f}{error}{self.trial.task.limit.unit}{note}",
            "Wrong": self.describe_faults(),
        }
