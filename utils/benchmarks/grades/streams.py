"""The task of models that take one frame at a time, and run on their own state."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import audio
from benchmarks.files import cached
from benchmarks.grades.task import SOUND, Limit, Loss, Outputs, Task, get_first
from benchmarks.peer import Array, measure_sqnr
from benchmarks.timing import open_one_thread

# Each array has the frames along its first axis, or has no axes and holds for all of them.
Frames = dict[str, Array]
ReadFrames = Callable[[Path, str], Frames]

# gtcrn was trained on spectra with this window, and with frames that overlap by half.
WINDOW = np.sqrt(np.hanning(513)[:-1])
HOP = 256


def read_speech_frames(data: Path, split: str) -> Frames:
    windows = np.lib.stride_tricks.sliding_window_view(
        audio.read_half(data, split), audio.CONTEXT + audio.FRAME
    )
    return {"input": windows[:: audio.FRAME, None], "sr": np.array(audio.RATE)}


def read_noisy_spectra(data: Path, split: str) -> Frames:
    """Returns the spectra of speech with pink noise that is 10 dB below it."""
    speech = audio.read_half(data, split)
    white = np.fft.rfft(np.random.default_rng(int(split == "eval")).standard_normal(len(speech)))
    noise = np.fft.irfft(white / np.sqrt(np.arange(len(white)) + len(white) / 100), len(speech))
    mix = speech + noise * speech.std() / noise.std() / np.sqrt(10)
    spectra = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(mix, 512)[::HOP] * WINDOW)
    parts = np.stack([spectra.real, spectra.imag], -1).astype(np.float32)
    return {"mix": parts[:, None, :, None]}


def join_spectra(frames: list[Array]) -> Array:
    parts = np.reshape(frames, (len(frames), -1, 2))
    pieces = np.fft.irfft(parts[..., 0] + 1j * parts[..., 1]) * WINDOW
    return np.asarray(pieces[:-1, HOP:] + pieces[1:, :HOP]).ravel()


def save_frames(read: ReadFrames, data: Path) -> Path:
    """The file has no states, so quant-opt carries them from frame to frame."""
    return cached(
        f"{read.__name__}-calib.npz",
        lambda path: np.savez(path, allow_pickle=False, **read(data, "calib")),
    )


@dataclass
class Stream(Task):
    """The inputs that the frames lack are states, which the later outputs feed in their order."""

    read: ReadFrames
    limit = Limit(18, " dB on its own state", is_floor=True)
    use = "stream"

    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        session, frames = open_one_thread(model), self.read(data, "eval")
        states = {
            port.name: np.zeros([n if isinstance(n, int) else 1 for n in port.shape], np.float32)
            for port in session.get_inputs()
            if port.name not in frames
        }
        ranks = {port.name: len(port.shape) for port in session.get_inputs()}
        outputs: Outputs = {port.name: [] for port in session.get_outputs()}
        for index in range(len(next(iter(frames.values())))):
            feed = {
                name: np.array(each[index] if each.ndim else each, ndmin=ranks[name])
                for name, each in frames.items()
            }
            results = session.run(None, feed | states)
            states = dict(zip(states, results[1:], strict=True))
            for collected, result in zip(outputs.values(), results, strict=True):
                collected.append(result)
        return outputs

    def compare(self, actual: Outputs, reference: Outputs, data: Path) -> Loss:
        found, expected = get_first(actual), get_first(reference)
        sqnr = measure_sqnr(np.array(found), np.array(expected))
        return Loss(sqnr, note=self.describe(found, expected))

    def describe(self, actual: list[Array], reference: list[Array]) -> str:
        return f"{len(reference)} frames"


class VoiceActivity(Stream):
    def describe(self, actual: list[Array], reference: list[Array]) -> str:
        changed = np.mean(np.greater(actual, 0.5) != np.greater(reference, 0.5))
        return f"{changed:.1%} of {len(reference)} decisions change"


class Denoising(Stream):
    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        outputs = super().run(model, data, reference)
        return {**outputs, SOUND: [join_spectra(get_first(outputs))]}
