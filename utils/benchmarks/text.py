"""Samples and scores for the language models."""

import functools
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks.peer import Array, Runner, log_softmax

LENGTH = 128
PERPLEXITY_WINDOWS = 64
BERT = "Xenova/all-MiniLM-L6-v2"
GPT2 = "distilbert/distilgpt2"


@functools.cache
def get_tokenizer(repository: str) -> Tokenizer:
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


@functools.cache
def read_rows(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text().splitlines()[1:]]


def make_feed(tokens: list[int], length: int | None = None) -> dict[str, Array]:
    """Pads or cuts the tokens to `length`, if that is given."""
    ids = np.zeros((1, length or len(tokens)), np.int64)
    ids[0, : len(tokens)] = tokens[:length]
    mask = (np.arange(ids.size) < len(tokens)).astype(np.int64)[None]
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def encode(sentence: str, length: int | None = None) -> dict[str, Array]:
    """DistilBERT and MiniLM share a vocabulary, so one tokenizer serves both."""
    return make_feed(get_tokenizer(BERT).encode(sentence).ids, length)


def make_sst2(data: Path, split: str, index: int) -> dict[str, Array]:
    name = "train_1000" if split == "calib" else "dev"
    return encode(read_rows(data / f"sst2/{name}.tsv")[index][0], LENGTH)


def make_stsb(data: Path, split: str, index: int) -> dict[str, Array]:
    rows = read_rows(data / f"stsb/{'train_500' if split == 'calib' else 'dev'}.tsv")
    # The rows are sorted by genre.
    return encode(rows[index * 7 % len(rows)][0], LENGTH)


@functools.cache
def read_wikitext(data: Path, split: str, tokenizer: str = GPT2) -> list[int]:
    text = (data / f"wikitext2/wiki.{'valid' if split == 'calib' else 'test'}.raw").read_text()
    return list(get_tokenizer(tokenizer).encode(text).ids)


def make_wikitext(data: Path, split: str, index: int) -> dict[str, Array]:
    """The windows are spread over the articles."""
    start = index * 7 * LENGTH
    return make_feed(read_wikitext(data, split)[start : start + LENGTH])


def make_full_text(data: Path, split: str, index: int) -> dict[str, Array]:
    """Returns a sample for DistilBERT or MiniLM that has no padding to skip."""
    start = index * LENGTH
    return make_feed(read_wikitext(data, split, BERT)[start : start + LENGTH])


def score_sst2(run: Runner, data: Path) -> float:
    rows = read_rows(data / "sst2/dev.tsv")
    return 100 * float(np.mean([run(encode(row[0]))[0].argmax() == int(row[1]) for row in rows]))


def rank(values: list[float]) -> Array:
    """Ties get their mean rank."""
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2


def score_stsb(run: Runner, data: Path) -> float:
    def embed(sentence: str) -> Array:
        mean = run(encode(sentence))[0][0].mean(0)
        return np.asarray(mean / np.linalg.norm(mean))

    rows = read_rows(data / "stsb/dev.tsv")
    cosines = [float(embed(row[0]) @ embed(row[1])) for row in rows]
    return float(np.corrcoef(rank(cosines), rank([float(row[2]) for row in rows]))[0, 1])


def measure_losses(scores: Array, following: Array) -> Array:
    return np.asarray(-log_softmax(scores)[np.arange(len(scores)), following])


def score_perplexity(run: Runner, data: Path) -> float:
    losses = []
    for index in range(PERPLEXITY_WINDOWS):
        feed = make_wikitext(data, "eval", index)
        losses.append(measure_losses(run(feed)[0][0, :-1], feed["input_ids"][0, 1:]))
    return float(np.exp(np.mean(losses)))
