"""The docs say what the code does."""

import os
import re
import shutil
import subprocess

from benchmarks.files import BUILD
from harness import EXAMPLE, ROOT

DOCS = ROOT / "docs"


def test_reference_is_current():
    files = [path for path in (BUILD / "reference").iterdir() if path.suffix != ".d"]
    generated = {path.name: path.read_text() for path in files}
    committed = {path.name: path.read_text() for path in (DOCS / "reference").iterdir()}
    assert generated == committed, "run utils/reference"


def test_each_op_and_pass_has_a_lit_test():
    lit = [path for path in (ROOT / "test").rglob("*") if path.suffix in (".mlir", ".test")]
    text = "".join(path.read_text() for path in lit)
    reference = "".join(path.read_text() for path in (DOCS / "reference").iterdir())
    names = re.findall(r"^### `(net\.\w+|-[\w-]+)`", reference, re.MULTILINE)
    assert len(names) > 50
    assert [name for name in names if not re.search(rf"{name}\b", text)] == []


def test_tutorial_runs():
    shutil.copytree(EXAMPLE, "example")
    script = "".join(re.findall(r"```sh\n(.*?)```", (DOCS / "Tutorial.md").read_text(), re.DOTALL))
    environment = {**os.environ, "PATH": f"{BUILD / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(
        ["bash", "-ec", script], cwd="example", env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "logits: SQNR" in result.stdout


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *DOCS.rglob("*.md")]:
        for path, anchor in re.findall(r"(?<!\[)\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [h.lower().replace(" ", "-") for h in headings], (page, anchor)
