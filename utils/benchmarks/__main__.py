"""Prints a table of time, memory or accuracy, beside other quantizers."""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import (
    accuracy,
    compiled,
    costs,
    estimates,
    interfaces,
    kernels,
    language,
    litert,
    repair,
    runtime,
    scale,
    speed,
    tables,
)
from benchmarks.grades.table import print_grades
from benchmarks.grades.trials import list_trials
from benchmarks.markdown import Row, print_table
from benchmarks.workloads import WORKLOADS, Workload

Table = Callable[[Workload, Path, Path], Iterator[Row]]

SMALL = ["mnist", "ultraface", "espcn", "ppocr"]
THIN = ["ultraface", "ppocr", "efficientnet", "mobilenetv3", "picodet"]
TIMED = ["resnet18", "resnet50", "vit", "distilbert", "minilm", *THIN]
COMPARED = [
    *SMALL,
    *("resnet18", "resnet50", "minilm", "silero", "distilbert", "distilgpt2", "whisper", "vit"),
]
# Each table has its function, its default models and its help text.
TABLES: dict[str, tuple[Table, list[str], str]] = {
    "speed": (speed.time_default, TIMED, "the time and memory to quantize; the default"),
    "peer-speed": (speed.time_settings, TIMED, "the same for NNCF, and for other settings"),
    "interfaces": (
        interfaces.time_interfaces,
        ["mnist", "resnet18"],
        "each feature through the tool, the wheel, Python and a C++ host",
    ),
    "growth": (speed.measure_growth, TIMED, "what more threads gain, and more samples cost"),
    "forms": (
        speed.time_forms,
        ["resnet18", "resnet50", "ultraface", "ppocr", "minilm"],
        "the quantized and integer forms beside float, in our interpreter",
    ),
    "accuracy": (accuracy.compare_with_peers, COMPARED, "SQNR beside the peers"),
    "scores": (accuracy.score_task, list(WORKLOADS), "top-1, perplexity and the like"),
    "repair": (
        repair.compare_settings,
        ["mobilenetv3", "basic-pitch", "gtcrn", "picodet", "ppocr"],
        "accuracy with and without the repair",
    ),
    "draws": (repair.draw_samples, ["mobilenetv3", "distilbert"], "scores on other samples"),
    "check": (
        repair.time_check,
        ["resnet18", "mobilenetv3", "ppocr"],
        "the time of the check and the repair",
    ),
    "tosa": (repair.score_tosa, ["ppocr"], "SQNR of the integer form, with and without the repair"),
    "low-bits": (accuracy.score_low_bits, ["resnet18", "resnet50", "distilgpt2"], "4-bit weights"),
    "ablation": (
        accuracy.ablate,
        [*SMALL, "resnet18", "minilm"],
        "the dB that each algorithm adds",
    ),
    "effort": (accuracy.ablate_effort, [*SMALL, "resnet18"], "the ablation of effort=high"),
    "runtime": (
        runtime.compare_runtimes,
        list(WORKLOADS),
        "speed and size beside the peers' files, in ONNX Runtime",
    ),
    "openvino": (runtime.compare_in_openvino, list(WORKLOADS), "the same speeds in OpenVINO"),
    "profile": (
        runtime.profile_ops,
        ["mobilenetv3", "efficientnet", "ppocr"],
        "the time of each kind of op",
    ),
    "kernels": (kernels.compare_kernels, [*SMALL, "resnet18"], "our files in fused kernels"),
    "tables": (tables.compare_methods, ["ppocr"], "SQNR with shared lookup tables"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="utils/bench", description=__doc__)
    parser.add_argument("models", nargs="*", help=f"of {', '.join(WORKLOADS)}")
    parser.add_argument("--data", type=Path, default=os.environ.get("QUANT_OPT_DATA"))
    for name, (_, _, text) in TABLES.items():
        parser.add_argument(
            f"--{name}", dest="tables", action="append_const", const=name, help=text
        )
    parser.add_argument("--scale", action="store_true", help="large and small graphs; no models")
    parser.add_argument(
        "--language", action="store_true", help=f"decoders, of {', '.join(language.MODELS)}"
    )
    parser.add_argument(
        "--litert", action="store_true", help=f".tflite files, of {', '.join(litert.CASES)}"
    )
    parser.add_argument(
        "--grades", action="store_true", help="the check's grades beside the loss on each task"
    )
    parser.add_argument("--costs", action="store_true", help="the expected speed beside the real")
    parser.add_argument(
        "--fit-costs",
        action="store_true",
        help="a target's prices for this CPU; LiteRT's with --litert",
    )
    parser.add_argument("--iree", action="store_true", help="integer TOSA beside float, in IREE")
    args = parser.parse_args()
    if not args.grades:
        # No peer runs the file that it writes, so our time must not include such a run either.
        os.environ.setdefault("QUANT_OPT_CHECK_RUNTIME", "false")
    if args.iree:
        with tempfile.TemporaryDirectory() as scratch:
            print_table(compiled.measure_iree(Path(scratch)))
        return
    if args.fit_costs:
        with tempfile.TemporaryDirectory() as scratch:
            print(costs.fit_costs(Path(scratch), "litert" if args.litert else "onnxruntime"))
        return
    if not args.data:
        parser.error("name the data folder with --data or QUANT_OPT_DATA; see docs/Benchmarks.md")
    trials = list_trials(args.data) if args.grades else {}
    workloads = estimates.MODELS if args.costs else WORKLOADS
    others = litert.CASES if args.litert else language.MODELS if args.language else workloads
    known = list(trials or others)
    if unknown := set(args.models) - set(known):
        parser.error(f"unknown models: {', '.join(sorted(unknown))}; there are {', '.join(known)}")

    with tempfile.TemporaryDirectory() as scratch:
        if args.grades:
            print_grades([trials[name] for name in args.models or trials], args.data, Path(scratch))
            return
        if args.costs:
            estimates.print_estimates(args.models, args.data, Path(scratch))
            return
        if args.litert:
            rows = print_table(litert.measure_cases(args.models, args.data, Path(scratch)))
            print(f"\n{litert.describe_lead(rows)}")
            return
        if args.language:
            for measure in (language.measure_gguf, language.measure_onnx):
                print_table(measure(args.models or ["smollm2"], args.data, Path(scratch)))
            print_table(scale.measure_large_decoder(Path(scratch)))
            return
        if args.scale:
            print_table(scale.measure_scale(args.data, Path(scratch)))
        chosen = args.tables or ([] if args.scale else ["speed"])
        for table, models, _ in (TABLES[name] for name in chosen):
            rows = print_table(
                {"Model": model, **row}
                for model in args.models or models
                for row in table(WORKLOADS[model], args.data, Path(scratch))
            )
            if table is speed.time_default:
                print(f"\n{speed.describe_mean(rows)}")


main()
