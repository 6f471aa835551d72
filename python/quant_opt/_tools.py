"""Starts the command-line tools that the package holds."""

import os
import sys
from pathlib import Path


def main() -> None:
    tool = Path(__file__).with_name("bin") / Path(sys.argv[0]).name
    os.execv(tool, [str(tool), *sys.argv[1:]])
