"""The report finds the layer at fault, and its page works in a browser."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import EXAMPLE, Graph, opt

NAME = "</script><img src=x onerror=\"document.title='hacked'\">&"


def write_report(config):
    g = Graph()
    x = g.conv(g.input(1, 4, 8, 8), 4, 8, "first")
    model = g.save(g.conv(g.Relu(g.conv(g.Relu(x), 8, 8, NAME)), 8, 4, "last"))
    Path("config.json").write_text(json.dumps(config))
    opt(
        model,
        f"--quantize-pipeline=data={g.samples()} config=config.json report=r.html",
        "-o",
        "q.onnx",
    )
    return json.loads(Path("r.json").read_text())


def test_worst_layer_comes_with_its_remedy():
    before = write_report({"layer_overrides": {NAME: {"weight_bits": 2}}})
    assert before["bytes_before"] < Path("model.onnx").stat().st_size
    assert before["worst"][0]["name"] == NAME
    assert (
        write_report(before["worst"][0]["config"])["outputs"][0]["sqnr"]
        > before["outputs"][0]["sqnr"] + 10
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_page_renders_and_sorts():
    report = write_report({})
    page = Path("r.html").read_text()
    assert not re.search(r"(src|href)=[\"']?http", page)
    click = "<script>document.querySelectorAll('th')[1].click()</script>"
    Path("clicked.html").write_text(page + click)

    def render(path):
        browser = [
            "chromium",
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--user-data-dir=profile",
        ]
        command = [*browser, "--dump-dom", Path(path).resolve().as_uri()]
        dom = subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=120
        ).stdout
        return re.sub(r"<script.*?</script>", "", dom, flags=re.DOTALL)

    dom = render("r.html")
    assert "&lt;/script&gt;&lt;img" in dom
    assert "<img" not in dom
    assert dom.count("<svg") > len(report["layers"])
    tables = [
        re.findall(r"<tbody.*?</tbody>", each, re.DOTALL) for each in (dom, render("clicked.html"))
    ]
    assert tables[0] != tables[1]


def test_later_report_keeps_the_histograms_that_the_scheme_does_not_need():
    pipeline = f"--quantize-pipeline=data={EXAMPLE / 'calibration.npz'} activations.dynamic"
    opt(EXAMPLE / "model.onnx", pipeline, "--quant-report=output=later.json")
    opt(EXAMPLE / "model.onnx", pipeline.replace("quantize-pipeline", "calibrate"), "-o", "a.mlir")
    opt("a.mlir", "--quantize", "--quant-report=output=stored.json")
    later, stored = (json.loads(Path(f"{name}.json").read_text()) for name in ("later", "stored"))
    histograms = [layer["histogram"] for layer in stored["layers"]]
    assert histograms
    assert [layer["histogram"] for layer in later["layers"]] == histograms
