"""The tasks of models that speak, or that write down notes."""

import functools
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks import audio
from benchmarks.grades.figures import measure_distances
from benchmarks.grades.sentences import pick_pair
from benchmarks.grades.task import (
    SOUND,
    Limit,
    Loss,
    Outputs,
    Task,
    average,
    get_first,
    make_unseen,
    run_feeds,
    take_share,
)
from benchmarks.peer import Array

PIPER = "rhasspy/piper-voices"
# This output of basic-pitch tells which notes sound in each frame.
NOTES = "StatefulPartitionedCall:1"


@functools.cache
def get_voice(name: str, suffix: str = ".onnx") -> Path:
    return Path(hf_hub_download(PIPER, f"en/en_US/{name}/medium/en_US-{name}-medium{suffix}"))


@functools.cache
def read_phoneme_ids() -> dict[str, list[int]]:
    """All of Piper's English voices have the same phoneme IDs."""
    return dict(json.loads(get_voice("ljspeech", ".onnx.json").read_text())["phoneme_id_map"])


def make_phonemes(data: Path, split: str, index: int) -> dict[str, Array]:
    """The voices were trained on eSpeak's "en". Their noise is off, so that runs compare."""
    sentence = pick_pair(data, split, index)[0]
    spelled = subprocess.check_output(
        ["espeak-ng", "-q", "--ipa", "-v", "en", "--stdin"], input=sentence, encoding="utf-8"
    )
    ids = read_phoneme_ids()
    symbols = [each for each in f"^{', '.join(spelled.strip().splitlines())}.$" if each in ids]
    tokens = [ids[each][0] for each in "_".join(symbols)]
    return {
        "input": np.array([tokens]),
        "input_lengths": np.array([len(tokens)]),
        "scales": np.array([0, 1, 0], np.float32),
    }


@dataclass
class Speech(Task):
    count: int
    limit = Limit(1.5, " dB of log-mel distance")

    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        outputs = run_feeds(model, make_unseen(make_phonemes, data, range(self.count)))
        return {**outputs, SOUND: get_first(outputs)}

    def compare(self, actual: Outputs, reference: Outputs, data: Path) -> Loss:
        pairs = zip(actual[SOUND], reference[SOUND], strict=True)
        changed = sum(found.size != expected.size for found, expected in pairs)
        note = f"{changed} of {self.count} change their length"
        return average(measure_distances(actual[SOUND], reference[SOUND]), note)


@dataclass
class Notes(Task):
    """A note sounds in a frame if it scores over 0.3, as in basic-pitch's own program."""

    count: int
    limit = Limit(5, "% of notes changed")

    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        return run_feeds(model, make_unseen(audio.make_basic_pitch, data, range(self.count)))

    def compare(self, actual: Outputs, reference: Outputs, data: Path) -> Loss:
        found, expected = (np.concatenate(each[NOTES]) > 0.3 for each in (actual, reference))
        changed = (found != expected).sum((1, 2))
        return take_share(list(changed), list(expected.sum((1, 2))), "frames of notes")
