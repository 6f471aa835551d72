"""Each layer includes only those above it in the table of docs/Architecture.md."""

import re

from harness import ROOT


def test_layers_use_only_earlier_ones():
    table = (ROOT / "docs/Architecture.md").read_text().split("## Layers")[1].split("\n## ")[0]
    layers = re.findall(r"^\| ([\w/]+) \|.*\|( no)? \|$", table, re.MULTILINE)
    assert len(layers) == 10
    for index, (layer, lacks_mlir) in enumerate(layers):
        allowed = tuple(f"quantopt/{name}/" for name, _ in layers[: index + 1])
        allowed += () if lacks_mlir else ("mlir/",)
        for root in ("include/quantopt", "lib"):
            for path in (ROOT / root / layer).rglob("*.[ch]*"):
                for header in re.findall(r'#include "((?:quantopt|mlir)/.*)"', path.read_text()):
                    assert header.startswith(allowed), (path, header)
