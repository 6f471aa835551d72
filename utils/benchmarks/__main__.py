"""Prints tables of time, peak memory and accuracy, beside ONNX Runtime."""

import argparse
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks import accuracy, speed, tables
from benchmarks.workloads import WORKLOADS


def print_table(columns: list[str], rows: Iterable[list[str]]) -> None:
    print("\n| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="utils/bench", description=__doc__)
    parser.add_argument("models", nargs="*", help=f"of {', '.join(WORKLOADS)}; default: all")
    parser.add_argument("--data", type=Path, default=os.environ.get("QUANT_OPT_DATA"))
    parser.add_argument("--accuracy", action="store_true", help="instead of time and memory")
    parser.add_argument("--tables", action="store_true", help="accuracy with shared tables")
    parser.add_argument("--options", default="", help="for --configure, with --accuracy")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    if not args.data:
        parser.error("name the data folder with --data or QUANT_OPT_DATA; see docs/Benchmarks.md")
    if unknown := set(args.models) - set(WORKLOADS):
        parser.error(f"unknown models: {', '.join(sorted(unknown))}")
    if args.options and not args.accuracy:
        parser.error("--options needs --accuracy")

    workloads = [WORKLOADS[name] for name in args.models or WORKLOADS]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if args.tables:
            for workload in workloads:
                print_table(tables.COLUMNS, tables.make_rows(workload, args.data, scratch))
        elif args.accuracy:
            rows = (accuracy.make_row(w, args.data, scratch, args.options) for w in workloads)
            print_table(accuracy.COLUMNS, rows)
        else:
            rows = (speed.make_row(w, args.data, scratch, args.repeats) for w in workloads)
            print_table(speed.COLUMNS, rows)


main()
