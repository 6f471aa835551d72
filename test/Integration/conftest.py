import os
import sys
from pathlib import Path

import pytest

from benchmarks.files import BUILD

sys.path.insert(0, str(BUILD / "python"))
# Only the tests that ask for it run the check in a real runtime, whatever is installed.
os.environ.setdefault("QUANT_OPT_CHECK_RUNTIME", "false")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@pytest.fixture(autouse=True)
def _work_in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("QUANT_OPT_DATA"):
        pytest.skip("QUANT_OPT_DATA is not set")
    return Path(os.environ["QUANT_OPT_DATA"])


pytest.register_assert_rewrite("arm", "harness", "oracles", "qnn", "upstream")
