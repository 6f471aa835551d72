"""Quantizes each model with each setting, and prints the table with its counts."""

import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.grades.outcome import NEAR_DECIBELS, NEAR_FACTOR, Outcome, pick_part
from benchmarks.grades.task import Config, Trial
from benchmarks.grades.truth import Judge
from benchmarks.markdown import Row, print_table


def quantize(model: Path, samples: Path, config: Config, output: Path) -> dict[str, Any] | str:
    """Returns the result of the check, or the error if quant-opt refuses."""
    # The other tables run without the Python module.
    import quant_opt

    with warnings.catch_warnings(action="ignore", category=quant_opt.QuantizationWarning):
        try:
            result = quant_opt.quantize(model, samples, {"threads": 1, **config})
            result.save(output)
        except quant_opt.Error as error:
            return str(error)
    return result.check or "nothing was checked"


def judge_trial(trial: Trial, data: Path, scratch: Path) -> Iterator[Outcome | str]:
    """Yields the outcome of each setting, or a string that tells why there is none."""
    name, model = trial.workload.name, trial.workload.get_model(data)
    if not model.exists():
        yield f"{name}: the data folder lacks models/{trial.workload.source}"
        return
    judge, output = Judge(trial, data), scratch / "quantized.onnx"
    for setting, config in trial.settings.items():
        check = quantize(model, trial.get_samples(data), trial.config | config, output)
        if isinstance(check, str):
            yield f"{name}, {setting}: {check}"
        else:
            yield Outcome(trial, setting, check, judge.get_truth(output, pick_part(trial, check)))


def count_real(outcomes: list[Outcome]) -> Iterator[str]:
    good, poor = ([each for each in outcomes if each.grade == grade] for grade in ("good", "poor"))
    kind = [each for each in good if not each.is_good]
    harsh = [each for each in poor if each.is_good]
    models = {each.trial.workload.name for each in outcomes}
    yield f"Real models: {len(models)}, in {len(outcomes)} files."
    for title, wrong, graded in (
        ("Graded good, but over the task's limit", kind, good),
        ("Graded poor, but within the task's limit", harsh, poor),
    ):
        clear = sum(each.is_clear for each in wrong)
        yield f"{title}: {len(wrong)} of {len(graded)}, and {clear} by over two standard errors."
    yield (
        f"The check's figure is within {NEAR_DECIBELS} dB, or a factor of {NEAR_FACTOR}, of that "
        f"on unseen samples: {sum(each.is_near for each in outcomes)} of {len(outcomes)}."
    )


def summarize(outcomes: list[Outcome]) -> Iterator[str]:
    if real := [each for each in outcomes if each.trial.is_real]:
        yield from count_real(real)
    if cases := [each for each in outcomes if not each.trial.is_real]:
        honest = sum(each.is_good or each.grade == "poor" for each in cases)
        yield f"Misleading cases that are right or graded poor: {honest} of {len(cases)}."


def print_grades(trials: list[Trial], data: Path, scratch: Path) -> None:
    # ONNX Runtime's quantizer turns on a log, in which every request to the hub would show.
    logging.disable(logging.INFO)
    outcomes: list[Outcome] = []
    missing: list[str] = []

    def make_rows() -> Iterator[Row]:
        for trial in trials:
            for outcome in judge_trial(trial, data, scratch):
                if isinstance(outcome, str):
                    missing.append(f"No row for {outcome}")
                else:
                    outcomes.append(outcome)
                    yield outcome.describe()

    print_table(make_rows())
    print("", *(f"- {line}" for line in (*summarize(outcomes), *missing)), sep="\n")
