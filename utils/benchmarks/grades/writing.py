"""The task of an encoder and a decoder that write by themselves, with one of the two quantized."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import audio, text
from benchmarks.files import cached, export_with_optimum
from benchmarks.grades import figures, sound
from benchmarks.grades.sentences import pick_pair
from benchmarks.grades.task import (
    Limit,
    Loss,
    Outputs,
    Task,
    get_first,
    run_feeds,
    take_share,
)
from benchmarks.peer import Array, select
from benchmarks.timing import open_one_thread
from benchmarks.workloads import MakeSample

ENCODER = "encoder_model.onnx"
DECODER = "decoder_model_merged.onnx"
WRITTEN = "<written>"
MAX_TOKENS = 64
# Each half of the recording gives this many clips.
RECORDED_CLIPS = 3


@dataclass(frozen=True)
class Pair:
    name: str
    repository: str
    make_sample: MakeSample
    start_tokens: tuple[int, ...]
    end_token: int

    def locate(self, part: str) -> Path:
        export = functools.partial(export_with_optimum, self.repository)
        return cached(f"{self.name}-optimum", export) / part


@functools.cache
def make_clip(data: Path, split: str, index: int) -> Array:
    """The recording has few words, so Piper's voices read sentences for the later clips."""
    if index < RECORDED_CLIPS:
        clip = np.array_split(audio.read_half(data, split), RECORDED_CLIPS)[index]
    else:
        voice = sound.get_voice(("ljspeech", "john")[index % 2])
        feeds = (sound.make_phonemes(data, split, 2 * index + each) for each in range(2))
        spoken = np.concatenate([each.ravel() for each in get_first(run_feeds(voice, feeds))])
        clip = np.fft.irfft(np.fft.rfft(spoken), len(spoken) * audio.RATE // figures.RATE)
    return audio.to_whisper_features(np.pad(clip, (0, 30 * audio.RATE))[: 30 * audio.RATE])


def make_translation(data: Path, split: str, index: int) -> dict[str, Array]:
    prompt = f"translate English to German: {pick_pair(data, split, index)[0]}"
    ids = np.array([text.get_tokenizer(T5.repository).encode(prompt).ids])
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)}


# Whisper's start tokens ask for an English transcript without times.
WHISPER = Pair("whisper", "openai/whisper-tiny", make_clip, (50258, 50259, 50359, 50363), 50257)
T5 = Pair("t5", "google-t5/t5-small", make_translation, (0,), 1)


def decode(session: Any, encoded: Array, pair: Pair, forced: Array | None = None) -> Array:
    """Returns each step's scores. The next token is the likeliest, unless `forced` names it."""
    names = [port.name for port in session.get_inputs()]
    feed = {
        port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
        for port in session.get_inputs()
        if port.name.startswith("past")
    }
    feed["encoder_hidden_states"] = encoded
    feed["encoder_attention_mask"] = np.ones(encoded.shape[:2], np.int64)
    tokens, rows = list(pair.start_tokens), []
    for step in range(MAX_TOKENS):
        feed |= {"input_ids": np.array([tokens]), "use_cache_branch": np.array([step > 0])}
        scores, *cache = session.run(None, select(feed, names))
        for port, value in zip(session.get_outputs()[1:], cache, strict=True):
            # Only the first step returns the keys and the values of the encoder.
            if step == 0 or ".decoder." in port.name:
                feed[port.name.replace("present", "past_key_values")] = value
        rows.append(scores[0, -1])
        tokens = [rows[-1].argmax() if forced is None else forced[step]]
        if tokens == [pair.end_token]:
            break
    return np.array(rows)


def count_edits(actual: list[str], reference: list[str]) -> int:
    """Returns the edit distance in words."""
    costs = list(range(len(actual) + 1))
    for count, expected in enumerate(reference, 1):
        before, costs = costs, [count]
        for index, word in enumerate(actual):
            costs.append(
                min(costs[-1] + 1, before[index + 1] + 1, before[index] + (word != expected))
            )
    return costs[-1]


@dataclass
class Writing(Task):
    pair: Pair
    count: int
    limit = Limit(5, "% of words changed")

    def encode(self, encoder: Path, data: Path) -> Outputs:
        make = self.pair.make_sample
        return run_feeds(encoder, (make(data, "eval", index) for index in range(self.count)))

    def read_words(self, outputs: Outputs) -> Iterator[list[str]]:
        tokenizer = text.get_tokenizer(self.pair.repository)
        for tokens in outputs[WRITTEN]:
            yield re.findall(r"[\w']+", tokenizer.decode(tokens.tolist()).lower())

    def compare(self, actual: Outputs, reference: Outputs, data: Path) -> Loss:
        expected = list(self.read_words(reference))
        edits = list(map(count_edits, self.read_words(actual), expected))
        return take_share(edits, [len(words) for words in expected], "words")


class Encoding(Writing):
    """The model is the encoder, and the float decoder writes."""

    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        outputs, session = self.encode(model, data), open_one_thread(self.pair.locate(DECODER))
        written = [decode(session, each, self.pair).argmax(1) for each in get_first(outputs)]
        return {**outputs, WRITTEN: written}


class Decoding(Writing):
    """The model is the decoder. Its scores are for float's text, so that they can be compared."""

    ENCODED = "<encoded>"

    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        session = open_one_thread(model)
        if reference is None:
            encoded = get_first(self.encode(self.pair.locate(ENCODER), data))
            scores = [decode(session, each, self.pair) for each in encoded]
            return {"logits": scores, WRITTEN: [s.argmax(1) for s in scores], self.ENCODED: encoded}
        outputs: Outputs = {"logits": [], WRITTEN: [], self.ENCODED: reference[self.ENCODED]}
        for states, expected in zip(reference[self.ENCODED], reference[WRITTEN], strict=True):
            forced = decode(session, states, self.pair, expected)
            agrees = np.array_equal(forced.argmax(1), expected)
            outputs["logits"].append(forced)
            outputs[WRITTEN].append(
                expected if agrees else decode(session, states, self.pair).argmax(1)
            )
        return outputs
