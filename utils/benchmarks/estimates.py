"""The expected speed of real models, beside the one measured in ONNX Runtime."""

import glob
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

from benchmarks import photos, runtime, timing
from benchmarks.costs import LAYERS
from benchmarks.grades.trials import TIMM
from benchmarks.markdown import Row, print_table
from benchmarks.workloads import WORKLOADS, Workload

MODELS = WORKLOADS | {
    name: Workload(name, source, photos.make_imagenet) for name, source in TIMM.items()
}
TOLERANCE = 0.2
# A mixed file has runs of this many layers, of which one run in three is in float.
RUN_LENGTH = 3


def list_plans(model: Path) -> dict[str, dict[str, Any]]:
    nodes = onnx.load(model, load_external_data=False).graph.node
    layers = [node.name for node in nodes if node.name and node.op_type in (*LAYERS, "Gemm")]
    floats = [name for index, name in enumerate(layers) if index // RUN_LENGTH % 3 == 0]
    overrides = {glob.escape(name): {"weight_only": True} for name in floats}
    return {
        "Default": {},
        "Integers": {"repair": False},
        "Mixed": {"repair": False, "layer_overrides": overrides},
        "Float": {"repair": False, "weight_only": True},
    }


def compare(workload: Workload, data: Path, scratch: Path) -> dict[str, tuple[float, float]]:
    """Returns the expected and the measured speed of each plan."""
    model, config = workload.get_model(data), scratch / "plan.json"
    files, expected = [model], {}
    for name, plan in list_plans(model).items():
        config.write_text(json.dumps(plan))
        files.append(scratch / f"{name}.onnx")
        options = f"config='{config}'"
        summary = runtime.quantize(workload, data, files[-1], options)
        expected[name] = float(runtime.find_in_summary(runtime.EXPECTED_SPEED, summary))
    source, *ours = timing.time_files(files, runtime.read_feed(workload, data), 1)
    return {
        name: (expected[name], source / time) for name, time in zip(expected, ours, strict=True)
    }


def print_estimates(models: list[str], data: Path, scratch: Path) -> None:
    hits: dict[str, list[bool]] = {}

    def list_rows() -> Iterator[Row]:
        for model in models or MODELS:
            row = {"Model": model}
            for plan, (expected, measured) in compare(MODELS[model], data, scratch).items():
                row[plan] = f"{expected:.2f}x, {measured:.2f}x"
                hits.setdefault(plan, []).append(abs(expected / measured - 1) <= TOLERANCE)
            yield row

    print_table(list_rows())
    counts = ", ".join(f"{plan}: {sum(each)} of {len(each)}" for plan, each in hits.items())
    print(f"\nEach cell has the expected speed and the measured one. Within {TOLERANCE:.0%} are:")
    print(counts)
