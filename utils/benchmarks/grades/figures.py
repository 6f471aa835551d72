"""The figures that the check reports, computed again in NumPy and without its code."""

from collections.abc import Callable

import numpy as np

from benchmarks.audio import make_mel_bank
from benchmarks.grades.task import SOUND, Outputs
from benchmarks.peer import Array

# Each output has its figures, under the names of the check's fields.
Figures = dict[str, dict[str, float]]

WINDOW = 1024
HOP = 256
# Whatever is this many dB below the float model's peak counts as silence.
DYNAMIC_RANGE = 80


def to_rows(samples: list[Array]) -> Array:
    return np.concatenate([each.reshape(-1, each.shape[-1]) for each in samples])


def measure_centered_sqnr(actual: list[Array], reference: list[Array]) -> float:
    """The signal is what varies between samples. If their lengths differ, each row is one."""
    join = np.stack if len({each.shape for each in reference}) == 1 else to_rows
    expected = join(reference)
    signal = np.square(expected - expected.mean(0, np.float64).astype(np.float32))
    noise = np.square(join(actual) - expected)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(10 * np.log10(signal.sum(dtype=np.float64) / noise.sum(dtype=np.float64)))


def log_softmax(scores: Array) -> Array:
    shifted = scores.astype(np.float64) - scores.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def take_logs(probabilities: Array) -> Array:
    """A single probability stands for two classes."""
    rows = probabilities.astype(np.float64)
    if rows.shape[-1] == 1:
        rows = np.concatenate([1 - rows, rows], -1)
    return log_softmax(np.log(rows.clip(1e-12)))


def holds_probabilities(sample: Array) -> bool:
    sums_to_one = sample.shape[-1] == 1 or np.allclose(sample.sum(-1), 1, atol=1e-3)
    return bool(sums_to_one and sample.min() >= 0 and sample.max() <= 1)


def measure_divergence(actual: list[Array], reference: list[Array]) -> float:
    """The mean KL divergence of the rows along the last axis."""
    to_logs = take_logs if all(map(holds_probabilities, reference)) else log_softmax
    rows = [
        (np.exp(p) * (p - q)).sum(-1).ravel()
        for p, q in zip(map(to_logs, reference), map(to_logs, actual), strict=True)
    ]
    return float(np.concatenate(rows).mean())


def take_power(sound: Array) -> Array:
    padded = np.pad(sound.ravel(), WINDOW // 2)
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[::HOP]
    return np.asarray(np.abs(np.fft.rfft(frames * np.hanning(WINDOW))) ** 2)


def take_mel_power(sound: Array, rate: int) -> Array:
    return np.asarray(take_power(sound) @ make_mel_bank(np.fft.rfftfreq(WINDOW, 1 / rate)).T)


def measure_distance(
    actual: Array, reference: Array, transform: Callable[[Array], Array] = take_power
) -> float:
    """The mean absolute difference of two log spectrograms, in dB.

    Rounding can change the length of a phoneme, which nobody hears. If the lengths differ, each
    frame of the reference is therefore matched by dynamic time warping.
    """
    powers = transform(actual), transform(reference)
    floor = powers[1].max() / 10 ** (DYNAMIC_RANGE / 10)
    found, expected = (10 * np.log10(np.maximum(each, floor)) for each in powers)
    if found.shape == expected.shape:
        return float(np.abs(found - expected).mean())
    costs = np.where(np.arange(len(found)) == 0, 0, np.inf)
    for frame in expected:
        before = np.pad(costs, (2, 0), constant_values=np.inf)
        costs = np.minimum.reduce([costs, before[1:-1], before[:-2]])
        costs += np.abs(found - frame).mean(1)
    return float(costs[-1] / len(expected))


def measure_figures(actual: Outputs, reference: Outputs) -> Figures:
    """Every figure that fits each output, since the check may take it for any kind."""
    figures: Figures = {}
    for name, expected in reference.items():
        found = actual[name]
        if name == SOUND:
            distances = list(map(measure_distance, found, expected))
            figures[name] = {"distance": float(np.mean(distances))}
        elif can_compare(found, expected):
            figures[name] = {
                "sqnr": measure_centered_sqnr(found, expected),
                "divergence": measure_divergence(found, expected),
            }
    return figures


def can_compare(actual: list[Array], reference: list[Array]) -> bool:
    """Tokens that a decoder wrote, or boxes whose number varies, have no figures."""
    shapes = [each.shape for each in reference]
    return (
        shapes == [each.shape for each in actual]
        and len({shape[-1] for shape in shapes}) == 1
        and all(each.dtype.kind == "f" and each.size for each in reference)
    )
