"""The task of language models that score the next token of WikiText-2."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import language, text
from benchmarks.grades.task import Limit, Loss, Outputs, Task, average, get_first
from benchmarks.peer import Array
from benchmarks.timing import open_one_thread

SMOLLM2 = language.MODELS["smollm2"]
WINDOWS = 24
# GenAI's files leave the width of a head open, and SmolLM2 has this one.
HEAD = 64


def make_smollm2(data: Path, split: str, index: int) -> Array:
    return np.asarray(language.cut_windows(data, split, SMOLLM2, WINDOWS, text.LENGTH)[index])


@dataclass
class Prediction(Task):
    tokenizer: str
    # A KL divergence of 0.03, up to which the docs call a result good, costs about this much.
    limit = Limit(3, "% more perplexity")

    def cut(self, data: Path) -> Array:
        return language.cut_windows(data, "eval", self.tokenizer, WINDOWS, text.LENGTH)

    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        session = open_one_thread(model)
        name = session.get_outputs()[0].name
        feeds = (language.make_feed(session, row, {}, HEAD) for row in self.cut(data))
        return {name: [session.run([name], feed)[0][0] for feed in feeds]}

    def compare(self, actual: Outputs, reference: Outputs, data: Path) -> Loss:
        def measure(outputs: Outputs) -> Array:
            pairs = zip(get_first(outputs), self.cut(data), strict=True)
            return np.array([text.measure_losses(s[:-1], row[1:]).mean() for s, row in pairs])

        expected = measure(reference)
        nats = average(measure(actual) - expected)
        ratio = float(np.exp(nats.value))
        note = f"float has {np.exp(expected.mean()):.1f}"
        return Loss(100 * (ratio - 1), 100 * ratio * (nats.error or 0), note)
