"""Each layer and each room includes only those above it in the tables of docs/Architecture.md."""

import re

from harness import ROOT

ROOMS = ROOT / "lib/Quantization"
PUBLIC = ROOT / "include/quantopt/Quantization"


def read_section(heading):
    return (ROOT / "docs/Architecture.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]


def find_includes(path):
    return re.findall(r'#include "(.*)"', path.read_text())


def test_layers_use_only_earlier_ones():
    layers = re.findall(r"^\| ([\w/]+) \|.*\|( no)? \|$", read_section("Layers"), re.MULTILINE)
    assert len(layers) == 13
    for index, (layer, lacks_mlir) in enumerate(layers):
        allowed = tuple(f"quantopt/{name}/" for name, _ in layers[: index + 1])
        allowed += () if lacks_mlir else ("mlir/",)
        for root in ("include/quantopt", "lib"):
            for path in (ROOT / root / layer).rglob("*.[ch]*"):
                for header in find_includes(path):
                    if header.startswith(("quantopt/", "mlir/")):
                        assert header.startswith(allowed), (path, header)


def test_rooms_of_quantization_use_only_earlier_ones():
    rooms = re.findall(r"^\| (\w+)/ \|.*\|(.*)\|$", read_section("Rooms"), re.MULTILINE)
    ranks = {}
    for rank, (room, public) in enumerate(rooms):
        ranks |= dict.fromkeys((ROOMS / room).glob("*.[ch]*"), rank)
        ranks |= {PUBLIC / name: rank for name in re.findall(r"`(.*?)`", public)}
    assert set(ranks) == {*ROOMS.rglob("*.[ch]*"), *PUBLIC.glob("*.h")}

    for path, rank in ranks.items():
        for header in find_includes(path):
            for folder in path.parent, ROOMS, ROOT / "include":
                assert ranks.get((folder / header).resolve(), rank) <= rank, (path, header)


def test_ops_are_not_built_from_their_names():
    ops = re.findall(r"^### `(net\.\w+)`", (ROOT / "docs/reference/Ops.md").read_text(), re.M)
    assert len(ops) > 50
    for path in (ROOT / "lib").rglob("*.[ch]*"):
        code = re.sub(r"//.*", "", path.read_text())
        assert [op for op in ops if f'"{op}"' in code] == [], path
