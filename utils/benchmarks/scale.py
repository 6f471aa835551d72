"""How time and memory grow, on graphs that are made for it."""

import re
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from benchmarks.decoders import write_decoder
from benchmarks.files import QUANT_OPT, QUANT_RUN
from benchmarks.markdown import Row
from benchmarks.quantizers import Command, quant_opt
from benchmarks.speed import alternate, measure
from benchmarks.workloads import WORKLOADS

EXAMPLE = Path(__file__).parents[2] / "docs/examples/fashion-mnist"


def write_chain(folder: Path, blocks: int, width: int) -> tuple[Path, Path]:
    """Residual blocks of four nodes, and samples for them."""
    random = np.random.default_rng(0)
    nodes, weights = [], []
    for i in range(blocks):
        nodes += [
            helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"product{i}"]),
            helper.make_node("Relu", [f"product{i}"], [f"relu{i}"]),
            helper.make_node("Add", [f"relu{i}", f"x{i}"], [f"sum{i}"]),
            helper.make_node("Sigmoid", [f"sum{i}"], [f"x{i + 1}"]),
        ]
        values = random.standard_normal((width, width), np.float32) / np.float32(width**0.5)
        weights.append(numpy_helper.from_array(values, f"w{i}"))
    ports = [
        [helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, [1, width])] for i in (0, blocks)
    ]
    graph = helper.make_graph(nodes, "chain", ports[0], ports[1], weights)
    model, samples = folder / f"chain{blocks}.onnx", folder / f"chain{blocks}.npy"
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(proto, model, save_as_external_data=True, location=f"{model.name}.data")
    np.save(samples, random.standard_normal((8, width), np.float32))
    return model, samples


def measure_large_decoder(scratch: Path) -> Iterator[Row]:
    """Mapped files are no private memory, as the system can drop them at any time."""
    model = write_decoder(scratch / "large.onnx", 36, 2048, 49152, np.float16)
    output, peak, start = scratch / "small.onnx", 0, time.perf_counter()
    command: Command = [QUANT_OPT, model, "--quantize-pipeline=preset=llm_int4", "-o", output]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"RssAnon:\s*(\d+)", status))])
            time.sleep(0.02)
    size = Path(f"{model}.data").stat().st_size
    yield {
        "Parameters in f16": f"{size / 2e9:.2f} billion",
        "File": f"{size / 1e6:.0f} MB",
        "`llm_int4`": f"{output.stat().st_size / 1e6:.0f} MB",
        "Time": f"{time.perf_counter() - start:.0f} s",
        "Private memory": f"{peak * 1024 / 1e6:.0f} MB",
    }


def to_tosa(model: Path, samples: Path, output: Path) -> Command:
    pipeline = f"--quantize-pipeline=data='{samples}' target=tosa form=tosa"
    return [QUANT_OPT, model, pipeline, "-o", output]


def measure_scale(data: Path, scratch: Path) -> Iterator[Row]:
    def row(name: str, result: str) -> Row:
        return {"Measure": name, "Result": result}

    output, module = scratch / "quantized.onnx", scratch / "module.mlirbc"
    example = quant_opt()(EXAMPLE / "model.onnx", EXAMPLE / "calibration.npz", output)
    yield row("The bundled example", f"{alternate({'': example}, scratch)[''].seconds:.2f} s")

    chains = [write_chain(scratch, nodes // 4, 8) for nodes in (5_000, 50_000)]
    for name, commands in {
        "ONNX": [quant_opt()(*chain, output) for chain in chains],
        "TOSA": [to_tosa(*chain, module) for chain in chains],
    }.items():
        few, many = alternate(dict(zip("ab", commands, strict=True)), scratch).values()
        time, memory = many.seconds / few.seconds, many.megabytes / few.megabytes
        growth = f"{time:.1f}x the time, {memory:.1f}x the memory"
        yield row(f"50,000 nodes over 5,000, to {name}", growth)

    goals = [quant_opt("goal.sqnr=42")(*write_chain(scratch, n, 64), output) for n in (80, 320)]
    few, many = alternate(dict(zip("ab", goals, strict=True)), scratch).values()
    yield row("`goal.sqnr` on 320 layers over 80", f"{many.seconds / few.seconds:.1f}x the time")

    large = write_chain(scratch, 36, 4096)
    size = Path(f"{large[0]}.data").stat().st_size / 2**20
    peak = measure(quant_opt()(*large, output), scratch).megabytes
    yield row(f"Peak memory over the size of a model of {size:.0f} MB", f"{peak / size:.2f}x")

    detector = WORKLOADS["ppocr"]
    model, photo = detector.get_model(data), scratch / "large.npy"
    tiles = np.load(detector.get_samples(data, "calib", 64))
    np.save(photo, np.block([[*tiles[row : row + 8]] for row in range(0, 64, 8)])[None])
    jobs: dict[str, Callable[[int], Command]] = {
        "Quantizing": lambda n: quant_opt(f"repair=false threads={n}")(model, photo, output),
        "Running": lambda n: [QUANT_RUN, model, f"--input={photo}", f"--num-threads={n}"],
    }
    for name, command in jobs.items():
        one, two = alternate({str(n): command(n) for n in (1, 2)}, scratch).values()
        gain = f"{one.seconds / two.seconds:.2f}x as fast on two threads as on one"
        yield row(f"{name} ppocr on a single photo of 2560x2560", gain)
