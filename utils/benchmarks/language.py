"""Language models: GGUF files beside llama.cpp's, and ONNX files beside ONNX Runtime's."""

import logging
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from benchmarks import peer, text, timing
from benchmarks.files import cached, export_with_genai, export_with_optimum
from benchmarks.kinds_of_text import get_texts
from benchmarks.markdown import Row
from benchmarks.peer import Array
from benchmarks.quantizers import quant_opt
from benchmarks.rivals import compare_with_llama
from benchmarks.speed import measure

MODELS = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm2-360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "smollm2-1.7b": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "gpt2": "openai-community/gpt2",
}
IN_ONNX = ["smollm2", "smollm2-360m"]
EXPORTERS = {"optimum": export_with_optimum, "genai": export_with_genai}
PRESETS = {"No preset": "", "`llm_int8`": "preset=llm_int8", "`llm_int4`": "preset=llm_int4"}
CALIBRATION = 32, 256
SCORED = 6, 1024
# The cache holds this many tokens when a step is timed, and so many are scored one by one.
CONTEXT = 256


def get_export(name: str, exporter: str) -> Path:
    return cached(f"{name}-{exporter}", partial(EXPORTERS[exporter], MODELS[name])) / "model.onnx"


def cut_windows(data: Path, split: str, repository: str, count: int, length: int) -> Array:
    """Returns windows of tokens that are spread evenly over WikiText's articles."""
    tokens = text.read_wikitext(data, split, repository)
    starts = np.arange(count) * (len(tokens) // count)
    return np.array([tokens[start : start + length] for start in starts])


def make_feed(session: Any, tokens: Array, cache: dict[str, Array], width: int) -> dict[str, Array]:
    """`width` is the size of an attention head, which GenAI's files leave open."""
    past = next(iter(cache.values())).shape[2] if cache else 0
    feed = {
        "input_ids": tokens[None],
        "attention_mask": np.ones((1, past + len(tokens)), np.int64),
        "position_ids": past + np.arange(len(tokens))[None],
        **cache,
    }
    return {
        port.name: feed[port.name]
        if port.name in feed
        else np.zeros((1, port.shape[1], 0, width), np.float32)
        for port in session.get_inputs()
    }


def advance(session: Any, feed: dict[str, Array]) -> tuple[Array, dict[str, Array]]:
    """Returns the scores, and the cache for the next step."""
    scores, *cache = session.run(None, feed)
    names = [port.name.replace("present", "past_key_values") for port in session.get_outputs()]
    return scores[0], dict(zip(names[1:], cache, strict=True))


def score(model: Path, windows: Array, width: int) -> tuple[float, float]:
    """Returns the perplexity on whole windows, and on the start of the first, token by token."""
    session = peer.open_session(model, fused=True)
    whole = [
        text.measure_losses(advance(session, make_feed(session, row, {}, width))[0][:-1], row[1:])
        for row in windows
    ]
    stepwise, row = [], windows[0]
    cache: dict[str, Array] = {}
    for index in range(CONTEXT):
        scores, cache = advance(session, make_feed(session, row[index : index + 1], cache, width))
        stepwise.append(text.measure_losses(scores, row[index + 1 : index + 2]))
    return float(np.exp(np.mean(whole))), float(np.exp(np.mean(stepwise)))


def measure_divergences(model: Path, reference: Path, name: str, data: Path, width: int) -> Row:
    """Returns the KL divergence on the first windows of each kind of text."""
    count, length = 8, 512
    sessions = [peer.open_session(path, fused=True) for path in (model, reference)]
    row = {}
    for kind, path in get_texts(data).items():
        tokens = text.get_tokenizer(MODELS[name]).encode(path.read_text()[: 10 * count * length])
        divergences = []
        for window in np.reshape(tokens.ids[: count * length], (count, length)):
            ours, theirs = (
                peer.log_softmax(advance(session, make_feed(session, window, {}, width))[0])
                for session in sessions
            )
            divergences.append(peer.measure_kl(ours, theirs))
        row[kind] = f"{np.mean(divergences):.4f}"
    return row


def time_steps(files: dict[str, Path], tokens: Array, width: int) -> dict[str, float]:
    session = peer.open_session(files["Float"], fused=True)
    cache = advance(session, make_feed(session, tokens[:CONTEXT], {}, width))[1]
    feed = make_feed(session, tokens[CONTEXT : CONTEXT + 1], cache, width)
    runs = {name: timing.open_onnx_runtime(path) for name, path in files.items()}
    return timing.time_interleaved(runs, [feed])


def time_forward_pass(model: Path, windows: Array, width: int) -> float:
    session = peer.open_session(model, fused=True)
    feeds = [make_feed(session, row, {}, width) for row in windows]
    start = time.perf_counter()
    for feed in feeds:
        session.run(None, feed)
    return time.perf_counter() - start


def write_peer(model: Path, bits: int, path: Path) -> None:
    """Runs ONNX Runtime's block quantizer with the settings of GenAI's builder for a CPU."""
    logging.disable(logging.INFO)
    quantizer = MatMulNBitsQuantizer(
        onnx.load(model), bits=bits, block_size=32, is_symmetric=True, accuracy_level=4
    )
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def measure_export(name: str, exporter: str, data: Path, scratch: Path) -> Iterator[Row]:
    model = get_export(name, exporter)
    width = (
        onnx.load(get_export(name, "optimum"))
        .graph.input[-1]
        .type.tensor_type.shape.dim[-1]
        .dim_value
    )
    windows = cut_windows(data, "calib", MODELS[name], *CALIBRATION)
    np.save(scratch / "tokens.npy", windows)
    forward = time_forward_pass(model, windows, width)

    files, costs = {"Float": model}, {}
    for index, (title, options) in enumerate(PRESETS.items()):
        files[title] = scratch / f"{index}.onnx"
        cost = measure(quant_opt(options)(model, scratch / "tokens.npy", files[title]), scratch)
        costs[title] = f"{cost.seconds / forward:.1f} passes, {cost.megabytes:.0f} MB"
    for bits in (8, 4):
        path = cached(f"{name}-{exporter}-blocks{bits}.onnx", partial(write_peer, model, bits))
        files[f"ONNX Runtime's {bits} bits"] = path

    unseen = cut_windows(data, "eval", MODELS[name], *SCORED)
    seconds = time_steps(files, unseen[0], width)
    scores = {title: np.array(score(path, unseen, width)) for title, path in files.items()}
    for title, path in files.items():
        whole, stepwise = scores[title] / scores["Float"] - 1
        speed = seconds["Float"] / seconds[title]
        size = sum(each.stat().st_size for each in path.parent.glob(f"{path.name}*"))
        yield {
            "Exporter": exporter,
            "File": title,
            "Perplexity": f"{scores[title][0]:.2f}, {whole:+.1%}",
            **measure_divergences(path, model, name, data, width),
            "Token by token": f"{stepwise:+.1%}",
            "Tokens a second": f"{1 / seconds[title]:.0f}, {speed:.2f}x",
            "Size in MB": f"{size / 1e6:.0f}",
            "Time and memory to make it": costs.get(title, "-"),
        }


def measure_gguf(names: list[str], data: Path, scratch: Path) -> Iterator[Row]:
    for name in names:
        windows = cut_windows(data, "calib", MODELS[name], *CALIBRATION)
        yield from compare_with_llama(name, MODELS[name], windows, data, scratch)


def measure_onnx(names: list[str], data: Path, scratch: Path) -> Iterator[Row]:
    for name in filter(IN_ONNX.__contains__, names):
        for exporter in EXPORTERS:
            yield from (
                {"Model": name, **row} for row in measure_export(name, exporter, data, scratch)
            )
