"""Samples and scores for the speech models, from one recording."""

import functools
import wave
from pathlib import Path

import numpy as np

from benchmarks.peer import Array, Feed, Runner, open_runner

RATE = 16000
FRAME = 512
CONTEXT = 64


@functools.cache
def read_half(data: Path, split: str) -> Array:
    with wave.open(str(data / "models/silero-vad/inputs/test.wav")) as file:
        sound = np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)
    return np.array_split(sound, 2)[split == "eval"]


def stream(run: Runner, sound: Array) -> tuple[list[dict[str, Array]], Array]:
    """Returns each frame's feed, with the state fed back, and its probability of speech."""
    feeds, probabilities = [], []
    state = np.zeros((2, 1, 128), np.float32)
    for start in range(0, len(sound) - FRAME - CONTEXT, FRAME):
        frame = sound[None, start : start + CONTEXT + FRAME]
        feeds.append({"input": frame, "state": state, "sr": np.array(RATE)})
        probability, state = run(feeds[-1])
        probabilities.append(probability.item())
    return feeds, np.array(probabilities)


@functools.cache
def stream_float(data: Path, split: str) -> tuple[list[dict[str, Array]], Array]:
    return stream(open_runner(data / "models/silero-vad/silero_vad.onnx"), read_half(data, split))


def make_silero(data: Path, split: str, index: int) -> dict[str, Array]:
    feeds = stream_float(data, split)[0]
    return feeds[index * 13 % len(feeds)]


def score_agreement(run: Runner, data: Path) -> float:
    decisions = stream(run, read_half(data, "eval"))[1] > 0.5
    return 100 * float(np.mean(decisions == (stream_float(data, "eval")[1] > 0.5)))


@functools.cache
def read_recorded(data: Path, model: str, split: str) -> dict[str, Array]:
    name = "calibration.npz" if split == "calib" else "unseen.npz"
    return dict(np.load(data / "models" / model / name))


def make_basic_pitch(data: Path, split: str, index: int) -> Feed:
    return {k: v[index] for k, v in read_recorded(data, "basic-pitch", split).items()}


def make_gtcrn(data: Path, split: str, index: int) -> Feed:
    return {k: v[index] for k, v in read_recorded(data, "gtcrn", split).items()}


def make_mel_bank(hertz: Array) -> Array:
    """Returns the weight of each frequency in 80 bands that reach up to 8 kHz."""
    # Slaney's scale is linear up to 1 kHz, which is 15 mel.
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), 82)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    triangles = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.stack([np.interp(hertz, t, [0, 2 / (t[2] - t[0]), 0]) for t in triangles])


def to_whisper_features(sound: Array) -> Array:
    """Returns the log-mel spectrogram that Whisper reads."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(sound, 200, "reflect"), 400)[:-1:160]
    power = np.abs(np.fft.rfft(frames * np.hanning(401)[:-1])) ** 2
    logs = np.log10(np.maximum(make_mel_bank(np.arange(201) * 40) @ power.T, 1e-10))
    return np.asarray((np.maximum(logs, logs.max() - 8) + 4) / 4, np.float32)


def make_clip(data: Path, split: str, index: int) -> Array:
    """Loops the recording for 30 seconds. The start and the gain vary with the index."""
    sound = np.resize(np.roll(read_half(data, split), 37_000 * index), 30 * RATE)
    return np.asarray(sound / (1 + index % 3))


def make_whisper(data: Path, split: str, index: int) -> Array:
    return to_whisper_features(make_clip(data, split, index))
