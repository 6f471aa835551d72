"""The docs say what the code does."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import arm
from benchmarks.files import BUILD, get_torch_python
from harness import EXAMPLE, ROOT, execute, interpret, loads_openvino, opt, read_sqnr
from oracles import worst_sqnr

DOCS = ROOT / "docs"
TOOL_FOLDERS = [BUILD / "bin", Path(sys.executable).parent, arm.TOOLS]
KEY_PAGES = ["Keys.md", "TargetFile.md"]
COPY = Path("docs/examples/fashion-mnist")


def test_reference_is_current():
    files = [path for path in (BUILD / "reference").iterdir() if path.suffix != ".d"]
    generated = {path.name: path.read_text() for path in files}
    committed = {path.name: path.read_text() for path in (DOCS / "reference").iterdir()}
    for name in ["Fields.md", *KEY_PAGES]:
        del committed[name]
    assert generated == committed, "run utils/reference"


@pytest.mark.parametrize("page", KEY_PAGES)
def test_tables_of_keys_are_current(page):
    text = (DOCS / "reference" / page).read_text()
    emptied = re.sub(r"^\| Key \|.*\n(\|.*\n)+", "", text, flags=re.MULTILINE)
    assert emptied != text
    Path(page).write_text(emptied)
    assert opt(page, "--fill-key-tables") == text, "run utils/reference"


def test_each_op_and_pass_has_a_lit_test():
    lit = [path for path in (ROOT / "test").rglob("*") if path.suffix in (".mlir", ".test")]
    # Only code and RUN lines count, since any other comment can name what it does not test.
    text = re.sub(r"//(?! RUN:).*", "", "".join(path.read_text() for path in lit))
    reference = "".join(path.read_text() for path in (DOCS / "reference").iterdir())
    names = re.findall(r"^### `(net\.\w+|-[\w-]+)`", reference, re.MULTILINE)
    assert len(names) > 50
    assert [name for name in names if not re.search(rf"{name}\b", text)] == []


NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?"


def split_line(line):
    """Returns the words and the figures. The layers that a repair picks differ between CPUs."""
    line = re.sub(r"'[^' ]*'( \(\d+%\))?", "NAME", line)
    line = re.sub(r"NAME(, NAME)*( and \d+ more)?", "NAMES", line)
    figures = [] if "repaired NAMES" in line else re.findall(NUMBER, line)
    return re.sub(NUMBER, "N", line).split(), list(map(float, figures))


def assert_shown_is_printed(text, language, printed):
    """A text block right after a snippet shows its output, where `...` stands for any lines."""
    lines = [split_line(line) for line in printed.splitlines()]
    for shown in re.findall(rf"```{language}\n[^`]*```\n\n```text\n([^`]*)```", text):
        for line in shown.splitlines():
            words, figures = split_line(line)
            # Another CPU rounds a few values the other way.
            assert line == "..." or (words, pytest.approx(figures, rel=0.1)) in lines, line


def run_snippets(page, language, command, folder):
    shutil.copytree(EXAMPLE, COPY, dirs_exist_ok=True)
    text = (ROOT / page).read_text()
    snippets = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    # The scripts in utils/ are skipped, since they would run this test again.
    script = "".join(snippet for snippet in snippets if not snippet.startswith("utils/"))
    assert script
    paths = {
        "PATH": os.pathsep.join([*map(str, TOOL_FOLDERS), os.environ["PATH"]]),
        "PYTHONPATH": str(BUILD / "python"),
    }
    result = execute(*command, script, cwd=folder, env=os.environ | paths)
    assert_shown_is_printed(text, language, result.stdout + result.stderr)
    return result.stdout


def test_readme_runs():
    run_snippets("README.md", "sh", ["bash", "-ec"], ".")
    assert (COPY / "model.int8.onnx").exists()


@pytest.mark.parametrize("page", ["docs/Tutorial.md", "docs/Accuracy.md"])
def test_commands_run(page):
    assert "logits: SQNR" in run_snippets(page, "sh", ["bash", "-ec"], COPY)


def test_python_snippets_run():
    run_snippets("docs/Python.md", "python", [sys.executable, "-c"], COPY)
    assert (COPY / "report.html").exists()


@loads_openvino
def test_guide_to_runtimes():
    run_snippets("docs/Speed.md", "sh", ["bash", "-ec"], COPY)
    printed = run_snippets("docs/Speed.md", "python", [sys.executable, "-c"], COPY)
    labels = " ".join((EXAMPLE / "test-labels.txt").read_text().split()[:8])
    assert f"ONNX Runtime: [{labels}]\nOpenVINO: [{labels}]\n" in printed


def test_guide_to_ethos_u():
    printed = run_snippets("docs/guides/OnnxToEthosU.md", "sh", ["bash", "-ec"], COPY)
    assert read_sqnr(printed, "logits") > 25
    assert re.search(r"NPU operators = \d+ \(100.0%\)", printed)


def test_guide_to_litert():
    printed = run_snippets("docs/LiteRT.md", "sh", ["bash", "-ec"], COPY)
    assert read_sqnr(printed, "logits") > 25
    assert re.search(r"NPU operators = \d+ \(100.0%\)", printed)


def test_guide_to_qnn():
    page = "docs/guides/OnnxToQnn.md"
    assert "logits: SQNR" in run_snippets(page, "sh", ["bash", "-ec"], COPY)
    label = (EXAMPLE / "test-labels.txt").read_text().split()[0]
    assert f"class {label}\n" in run_snippets(page, "python", [sys.executable, "-c"], COPY)


@pytest.mark.pytorch
def test_guide_to_iree():
    page = "docs/guides/PyTorchToIree.md"
    run_snippets(page, "python", [get_torch_python(), "-c"], ".")
    assert "output0: SQNR" in run_snippets(page, "sh", ["bash", "-ec"], ".")
    expected = interpret("float.mlir", {"input0": np.load("input.npy")})
    assert worst_sqnr({"output0": np.load("output.npy")}, expected) > 25


def test_demo_runs():
    assert "top-1 int8" in execute(ROOT / "utils/demo").stdout


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]:
        for path, anchor in re.findall(r"(?<!\[)\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [h.lower().replace(" ", "-") for h in headings], (page, anchor)
