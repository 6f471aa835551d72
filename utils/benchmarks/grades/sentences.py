"""The tasks of text encoders, on SST-2 and STS-B."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import text
from benchmarks.grades.labels import Labelled, compare_orders
from benchmarks.grades.task import Limit, Loss, Outputs, Task, get_first, run_feeds
from benchmarks.peer import Array, Feed

# E5 was trained with this before each sentence.
QUERY = "query: "
SPEARMAN = Limit(1, " points of Spearman")


def read_sentiments(data: Path) -> Labelled:
    rows = text.read_rows(data / "sst2/dev.tsv")
    return [text.encode(row[0]) for row in rows], [int(row[1]) for row in rows]


def pick_pair(data: Path, split: str, index: int) -> list[str]:
    """The rows are sorted by genre, so neighbouring indices are spread over all of them."""
    rows = text.read_rows(data / f"stsb/{'train_500' if split == 'calib' else 'dev'}.tsv")
    return rows[index * 193 % len(rows)]


def read_pairs(data: Path) -> list[list[str]]:
    """Returns every other pair, which halves the time."""
    return text.read_rows(data / "stsb/dev.tsv")[::2]


def make_query(data: Path, split: str, index: int) -> Feed:
    return text.encode(QUERY + pick_pair(data, split, index)[0])


def encode_pair(row: list[str]) -> dict[str, Array]:
    encoding = text.get_tokenizer(text.BERT).encode(row[0], row[1])
    return {**text.make_feed(encoding.ids), "token_type_ids": np.array([encoding.type_ids])}


def make_pair(data: Path, split: str, index: int) -> Feed:
    return encode_pair(pick_pair(data, split, index))


@dataclass
class Similarity(Task):
    """Pairs are ordered by the cosine of their sentences' mean embeddings."""

    prefix: str = ""
    limit = SPEARMAN

    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        sentences = (sentence for row in read_pairs(data) for sentence in row[:2])
        return run_feeds(model, (text.encode(self.prefix + each) for each in sentences))

    def score(self, outputs: Outputs) -> list[float]:
        means = np.array([each[0].mean(0) for each in get_first(outputs)])
        means /= np.linalg.norm(means, axis=1, keepdims=True)
        return list((means[::2] * means[1::2]).sum(1))

    def compare(self, actual: Outputs, reference: Outputs, data: Path) -> Loss:
        labels = [float(row[2]) for row in read_pairs(data)]
        return compare_orders(self.score(actual), self.score(reference), labels)


class Reranking(Similarity):
    """The model reads both sentences, and scores the pair itself."""

    def run(self, model: Path, data: Path, reference: Outputs | None) -> Outputs:
        return run_feeds(model, map(encode_pair, read_pairs(data)))

    def score(self, outputs: Outputs) -> list[float]:
        return [each.item() for each in get_first(outputs)]
