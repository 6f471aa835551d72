"""ONNX Runtime as an oracle and as a peer.

As a program, it does one job and prints the seconds that the job alone took.
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime as ort
from onnxruntime import quantization

Array = npt.NDArray[Any]
Feed = Array | dict[str, Array]
Runner = Callable[[Feed], list[Array]]
HEAVY_OPS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
# The check cannot grade a peer's file, so such a file counts as good from this SQNR on.
GOOD_SQNR = 25


def open_session(model: Path | bytes, *, fused: bool = True, optimized: Path | None = None) -> Any:
    """Unfused, a QDQ file computes exactly what it says, on any CPU."""
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    if not fused:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    if optimized:
        options.optimized_model_filepath = str(optimized)
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def open_runner(model: Path | bytes, *, fused: bool = True) -> Runner:
    """An array is for the only input. Arrays that the model does not take are left out."""
    session = open_session(model, fused=fused)
    names = [port.name for port in session.get_inputs()]
    return lambda feed: session.run(None, select(feed, names))


def select(feed: Feed, names: list[str]) -> dict[str, Array]:
    return {name: feed[name] if isinstance(feed, dict) else feed for name in names}


def read_feeds(samples: Path) -> Iterator[Feed]:
    """Reads one sample at a time, so that the file adds nothing to peak memory."""
    if samples.is_dir():
        yield from (dict(np.load(file)) for file in sorted(samples.iterdir()))
        return
    for index in range(len(np.load(samples, mmap_mode="r"))):
        yield np.array(np.load(samples, mmap_mode="r")[index : index + 1])


def run_samples(model: Path, samples: Path, *, fused: bool = True) -> list[Array]:
    return run_feeds(open_runner(model, fused=fused), read_feeds(samples))


def run_feeds(run: Runner, feeds: Iterable[Feed]) -> list[Array]:
    """Returns the elements of each output for all samples, without the padded tokens."""

    def drop_padding(output: Array, feed: Feed) -> Array:
        mask = feed.get("attention_mask") if isinstance(feed, dict) else None
        return output if mask is None or output.ndim < 3 else output[mask == 1]

    results = [[drop_padding(o, feed).ravel() for o in run(feed)] for feed in feeds]
    return [np.concatenate(output) for output in zip(*results, strict=True)]


def measure_sqnr(actual: Array, reference: Array) -> float:
    signal = np.square(reference, dtype=np.float64).sum()
    noise = np.square(actual - reference, dtype=np.float64).sum()
    return float(10 * np.log10(signal / noise)) if noise else float("inf")


def measure_worst_sqnr(actual: list[Array], reference: list[Array]) -> float:
    return float(np.min([measure_sqnr(*pair) for pair in zip(actual, reference, strict=True)]))


def log_softmax(scores: Array) -> Array:
    shifted = scores - scores.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def measure_kl(actual: Array, reference: Array) -> float:
    """Returns the mean KL divergence of rows of log-probabilities."""
    return float((np.exp(reference) * (reference - actual)).sum(-1).mean())


class SampleReader(quantization.CalibrationDataReader):
    def __init__(self, model: Path, samples: Path) -> None:
        names = [port.name for port in onnx.load(model).graph.input]
        self.feeds = (select(feed, names) for feed in read_feeds(samples))

    def get_next(self) -> dict[str, Array] | None:
        return next(self.feeds, None)


def has_attention(model: Path) -> bool:
    return sum(node.op_type == "Softmax" for node in onnx.load(model).graph.node) > 2


def optimize(model: onnx.ModelProto, output: Path) -> None:
    """Folds constants and batch norms.

    `quant_pre_process` drops its own optimized graph unless it also infers symbolic shapes, which
    fails on many models.
    """
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(output)
    ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def flatten_biases(model: onnx.ModelProto) -> None:
    """ONNX Runtime's quantizer crashes on a Gemm whose bias is a matrix of one row."""
    biases = {name for n in model.graph.node if n.op_type == "Gemm" for name in n.input[2:]}
    for tensor in model.graph.initializer:
        if tensor.name in biases and tensor.dims[:-1] == [1]:
            del tensor.dims[0]
            del model.graph.value_info[:]


def prepare(model: Path, prepared: Path) -> None:
    """Raises the opset to what per-channel scales need, and does the advised preprocessing."""
    proto = onnx.load(model)
    weights = {initializer.name for initializer in proto.graph.initializer}
    inputs = [value for value in proto.graph.input if value.name not in weights]
    if proto.opset_import[0].version < 13:
        proto = onnx.version_converter.convert_version(proto, 13)
    del proto.graph.input[:]
    proto.graph.input.extend(inputs)
    proto.ir_version = max(proto.ir_version, 7)
    optimize(proto, prepared)
    proto = onnx.load(prepared)
    flatten_biases(proto)
    quantization.quant_pre_process(
        proto, prepared, skip_optimization=True, skip_symbolic_shape=True
    )


def widen_outer_layers(model: Path) -> dict[str, Any]:
    """Returns the overrides that give the first and the last layer 8-bit weights."""
    first, *_, last = (node for node in onnx.load(model).graph.node if node.op_type in HEAVY_OPS)
    wide = {"quant_type": quantization.QuantType.QInt8, "axis": 0}
    return {"TensorQuantOverrides": {node.input[1]: [wide] for node in (first, last)}}


def quantize(
    model: Path, samples: Path, output: Path, method: str = "MinMax", weights: str = "QInt8"
) -> float:
    """Returns the seconds that the quantizer took, without the preprocessing."""
    logging.disable(logging.WARNING)
    ort.set_default_logger_severity(3)
    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder) / "prepared.onnx"
        prepare(model, prepared)
        reader = SampleReader(prepared, samples)
        # Quantized masks and residual sums would ruin a transformer.
        ops = ["MatMul", "Gemm", "Conv"] if has_attention(prepared) else None
        start = time.perf_counter()
        quantization.quantize_static(
            prepared,
            output,
            reader,
            quant_format=quantization.QuantFormat.QDQ,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType[weights],
            calibrate_method=quantization.CalibrationMethod[method],
            op_types_to_quantize=ops,
            extra_options=widen_outer_layers(prepared) if weights == "QInt4" else None,
        )
        return time.perf_counter() - start


def quantize_dynamic(model: Path, output: Path) -> float:
    """Reduces the range for CPUs without VNNI. Convolutions would be slower, so they stay float."""
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder) / "prepared.onnx"
        prepare(model, prepared)
        start = time.perf_counter()
        quantization.quantize_dynamic(
            prepared,
            output,
            op_types_to_quantize=["MatMul", "Gemm", "Gather", "LSTM"],
            per_channel=True,
            reduce_range=True,
            extra_options={"EnableSubgraph": True},
        )
        return time.perf_counter() - start


def run_without_vnni(model: Path, samples: Path) -> list[Array]:
    """Valgrind shows a program an AVX2 CPU without VNNI, whatever the real one is."""
    flags = Path("/proc/cpuinfo").read_text()
    if "avx2" in flags and "vnni" not in flags:
        return run_samples(model, samples)
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "outputs.npz"
        job: list[str | Path] = [sys.executable, __file__, model, samples, "--save", saved]
        subprocess.run(["valgrind", "--quiet", "--tool=none", *job], check=True)
        return list(np.load(saved).values())


def time_forward_pass(model: Path, samples: Path) -> float:
    """Returns the seconds inside `run` alone, without start-up, loading or reading."""
    run = open_runner(model)
    seconds = 0.0
    for feed in read_feeds(samples):
        start = time.perf_counter()
        run(feed)
        seconds += time.perf_counter() - start
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--quantize", type=Path, metavar="OUTPUT", help="else a forward pass")
    parser.add_argument("--method", default="MinMax", help="of calibration, or Dynamic")
    parser.add_argument("--weights", default="QInt8", help="their type")
    parser.add_argument("--save", type=Path, metavar="NPZ", help="the outputs of a forward pass")
    args = parser.parse_args()
    if args.quantize and args.method == "Dynamic":
        print(quantize_dynamic(args.model, args.quantize))
    elif args.quantize:
        print(quantize(args.model, args.samples, args.quantize, args.method, args.weights))
    elif args.save:
        np.savez(args.save, *run_samples(args.model, args.samples))
    else:
        print(time_forward_pass(args.model, args.samples))


if __name__ == "__main__":
    main()
