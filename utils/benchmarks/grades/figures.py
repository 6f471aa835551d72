"""The figures that the check reports, computed again in NumPy and without its code."""

import re
from typing import Any

import numpy as np

from benchmarks.audio import make_mel_bank
from benchmarks.grades.task import SCORES, SOUND, Outputs
from benchmarks.peer import Array, log_softmax, measure_kl, measure_sqnr

# A part is an entry of the check's field `parts`.
Part = dict[str, Any]

# Piper's voices have this sampling rate.
RATE = 22050
WINDOW = 1024
HOP = 256
# Whatever is this many dB below the float model's peak counts as silence.
DYNAMIC_RANGE = 80
# The check adds this much to each row of probabilities, and leaves out logits that trail so far.
LEAST_PROBABILITY = 0.004
MASKED_BELOW = -1000


def to_rows(samples: list[Array]) -> Array:
    return np.concatenate([each.reshape(-1, each.shape[-1]) for each in samples])


def measure_centered_sqnr(actual: list[Array], reference: list[Array]) -> float:
    """The signal is what varies between samples. If their shapes differ, rows are samples."""
    join = np.stack if len({each.shape for each in reference}) == 1 else to_rows
    expected = join(reference)
    signal = np.square(expected - expected.mean(0, np.float64).astype(np.float32))
    noise = np.square(join(actual) - expected)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(10 * np.log10(signal.sum(dtype=np.float64) / noise.sum(dtype=np.float64)))


def holds_probabilities(sample: Array) -> bool:
    sums_to_one = sample.shape[-1] == 1 or np.allclose(sample.sum(-1), 1, atol=1e-3)
    return bool(sums_to_one and sample.min() >= 0 and sample.max() <= 1)


def measure_divergence(actual: list[Array], reference: list[Array]) -> float:
    """Returns the mean KL divergence of the rows of logits."""
    means = [
        measure_kl(*(log_softmax(each.astype(np.float64)) for each in pair))
        for pair in zip(actual, reference, strict=True)
    ]
    return float(np.average(means, weights=[each[..., 0].size for each in reference]))


def measure_logit_sqnr(actual: list[Array], reference: list[Array]) -> float:
    """Each row is centered on its own mean. A single probability stands for two classes."""
    found, expected = (to_rows(each).astype(np.float64) for each in (actual, reference))
    if holds_probabilities(expected):
        if expected.shape[1] == 1:
            found, expected = (np.hstack([1 - each, each]) for each in (found, expected))
        floor = LEAST_PROBABILITY / expected.shape[1]
        found, expected = np.log(found.clip(0) + floor), np.log(expected + floor)
    is_open = expected - expected.max(1, keepdims=True) > MASKED_BELOW
    found, expected = (
        (each - each.mean(1, keepdims=True, where=is_open))[is_open] for each in (found, expected)
    )
    return measure_sqnr(found, expected)


def take_mel_power(sound: Array) -> Array:
    padded = np.pad(sound.ravel(), WINDOW // 2)
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[::HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW))) ** 2
    return np.asarray(power @ make_mel_bank(np.fft.rfftfreq(WINDOW, 1 / RATE)).T)


def measure_distance(actual: Array, reference: Array, *, warps: bool = False) -> float:
    """Returns the mean absolute difference of two log-mel spectrograms, in dB.

    Rounding can change the length of a phoneme, which nobody hears. If the lengths differ, or with
    `warps`, each frame of the reference is therefore matched by dynamic time warping.
    """
    powers = take_mel_power(actual), take_mel_power(reference)
    floor = powers[1].max() / 10 ** (DYNAMIC_RANGE / 10)
    found, expected = (10 * np.log10(np.maximum(each, floor)) for each in powers)
    if found.shape == expected.shape and not warps:
        return float(np.abs(found - expected).mean())
    costs = np.where(np.arange(len(found)) == 0, 0, np.inf)
    for frame in expected:
        before = np.pad(costs, (2, 0), constant_values=np.inf)
        costs = np.minimum.reduce([costs, before[1:-1], before[:-2]])
        costs += np.abs(found - frame).mean(1)
    return float(costs[-1] / len(expected))


def measure_distances(actual: list[Array], reference: list[Array]) -> list[float]:
    """If some sounds change their length, the others may hide changes that cancel out."""
    pairs = list(zip(actual, reference, strict=True))
    warps = any(found.size != expected.size for found, expected in pairs)
    return [measure_distance(*pair, warps=warps) for pair in pairs]


def measure_score_sqnr(actual: list[Array], reference: list[Array]) -> float:
    """If the scores of a cell add up to one, the commonest class is the background."""
    found, expected = to_rows(actual), to_rows(reference)
    if expected.shape[1] > 1 and holds_probabilities(expected):
        background = np.bincount(expected.argmax(1)).argmax()
        found, expected = (np.delete(each, background, 1) for each in (found, expected))
    return measure_sqnr(found, expected)


def cut_part(outputs: Outputs, name: str, output: str) -> list[Array]:
    """The check names a slice of an output as NumPy does, such as "y[:, 4:7]"."""
    bounds = re.fullmatch(r"\[((?::, )*)(\d+):(\d+)\]", name.removeprefix(output))
    if not bounds:
        return outputs[output]
    kept = range(int(bounds[2]), int(bounds[3]))
    return [each.take(kept, bounds[1].count(":")) for each in outputs[output]]


def measure_figure(actual: Outputs, reference: Outputs, part: Part) -> float | None:
    """Returns None if the part is not among the outputs, or cannot be compared there."""
    kind, name, output = part["kind"], part["name"], part["output"]
    if kind == "sound" and SOUND in reference:
        return float(np.mean(measure_distances(actual[SOUND], reference[SOUND])))
    if kind == "detections" and output not in reference:
        name = output = SCORES
    if kind == "sound" or output not in reference:
        return None
    found, expected = (cut_part(each, name, output) for each in (actual, reference))
    if [each.shape for each in found] != [each.shape for each in expected]:
        return None
    if kind == "detections":
        return measure_score_sqnr(found, expected)
    if kind == "classes":
        return measure_logit_sqnr(found, expected)
    if kind == "tokens":
        return measure_divergence(found, expected)
    return measure_centered_sqnr(found, expected)
