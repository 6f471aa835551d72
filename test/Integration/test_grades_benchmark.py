"""The measures of `utils/bench --grades`, which must be right to judge the check."""

import math
from pathlib import Path

import numpy as np
import pytest

from benchmarks.grades import boxes, figures, table
from benchmarks.grades.labels import compare_guesses, compare_orders
from benchmarks.grades.outcome import Outcome
from benchmarks.grades.task import Loss, take_share
from benchmarks.grades.trials import list_trials
from benchmarks.grades.truth import Truth
from benchmarks.grades.writing import count_edits

TRIALS = list_trials(Path("no-data/data"))


def test_covers_thirty_models_of_every_kind():
    assert len(TRIALS) >= 30
    assert all(len(trial.settings) >= 3 for trial in TRIALS.values())
    kinds = {"classes", "tokens", "detections", "sound", "embeddings", "numbers", "stream"}
    assert {trial.kind for trial in TRIALS.values()} == kinds


def test_sqnr_ignores_an_offset():
    reference = [np.float32([999]), np.float32([1001])]
    actual = [each + np.float32(0.125) for each in reference]
    assert figures.measure_centered_sqnr(actual, reference) == pytest.approx(20 * math.log10(8))


def test_divergence():
    divergence = figures.measure_divergence([np.log([[0.9, 0.1]])], [np.log([[0.5, 0.5]])])
    assert divergence == pytest.approx(math.log(0.25 / 0.09) / 2)


@pytest.mark.parametrize("form", [np.log, np.array, lambda rows: np.array(rows)[:, 1:]])
def test_sqnr_of_classes_takes_logits_or_probabilities(form):
    sqnr = figures.measure_logit_sqnr([form([[2 / 3, 1 / 3]])], [form([[0.8, 0.2]])])
    assert sqnr == pytest.approx(20 * math.log10(2), abs=0.1)


def test_distance_hears_a_gain_but_not_a_longer_pause():
    noise = np.random.default_rng(0).standard_normal(40 * figures.HOP)
    short, long = (np.concatenate([noise, np.zeros(n * figures.HOP), noise]) for n in (8, 11))
    assert figures.measure_distance(2 * noise, noise) == pytest.approx(6.02, abs=0.01)
    assert figures.measure_distance(long, short) == pytest.approx(0)
    late, early = (np.pad(noise, np.multiply([n, 20 - n], figures.HOP)) for n in (11, 8))
    assert figures.measure_distances([long, late], [short, early]) == pytest.approx([0, 0])


def test_a_part_is_a_slice_of_its_output():
    reference = {"y:0": [np.array([[100, 0.5, 0.25]])]}
    actual = {"y:0": [np.array([[0, 0.55, 0.275]])]}
    part = {"name": "y:0[:, 1:3]", "output": "y:0", "kind": "detections"}
    assert figures.measure_figure(actual, reference, part) == pytest.approx(20)


def test_top1_has_the_error_of_the_paired_difference():
    labels = np.zeros(100)
    reference = np.arange(100) < 50
    assert compare_guesses(reference, reference, labels).error == 0
    loss = compare_guesses(np.arange(100) < 51, reference, labels)
    assert (loss.value, loss.error) == pytest.approx((1, 1))


def test_a_reversed_order_loses_all_correlation_twice():
    assert compare_orders(range(0, -50, -1), range(50), range(50)).value == pytest.approx(200)


def test_boxes_of_one_photo_fail_together():
    loss = take_share([100, 0], [100, 100], "boxes")
    assert (loss.value, loss.error) == pytest.approx((50, 50))


def test_regions_join_across_rows():
    mask = np.array([[1, 0, 1, 0, 0], [1, 1, 1, 0, 1]], bool)
    assert np.array_equal(boxes.find_regions(mask), [[0, 0, 3, 2], [4, 1, 5, 2]])


def test_a_dropped_word_counts_once():
    assert count_edits(["a", "c", "d"], ["a", "b", "c", "d"]) == 1


@pytest.mark.parametrize(
    ("grade", "loss", "divergence", "faults"),
    [
        ("good", Loss(0.5, 0.1), 0.012, ""),
        ("good", Loss(2, 0.1), 0.012, "too kind"),
        ("good", Loss(math.nan), 0.012, "too kind"),
        ("poor", Loss(0.5, 0.4), 0.012, "too harsh?"),
        ("fair", Loss(9, 0.1), 0.02, "figure"),
    ],
)
def test_names_what_the_check_got_wrong(grade, loss, divergence, faults):
    check = {"grade": grade, "parts": [{"use": "samples", "kind": "tokens", "divergence": 0.01}]}
    outcome = Outcome(TRIALS["mnist"], "", check, Truth(loss, divergence))
    assert outcome.describe_faults() == faults


def test_judges_the_bundled_example(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("benchmarks.files.CACHE", tmp_path / "cache")
    table.print_grades([TRIALS["fashion-mnist"]], tmp_path, tmp_path)
    printed = capsys.readouterr().out
    assert "| fashion-mnist | classes | default | good | classes | 3" in printed
    assert "Real models: 1, in 3 files." in printed
