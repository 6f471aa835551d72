import os
from pathlib import Path

import lit.formats

TESTS = Path(__file__).parent

config.name = "quant-opt"
config.test_format = lit.formats.ShTest()
config.test_source_root = str(TESTS)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "Integration", "Unit"]
# Programs for another architecture start through the scripts in this folder.
if "tools" in lit_config.params:
    config.tool_dirs.insert(0, lit_config.params["tools"])
config.environment["PATH"] = os.pathsep.join([*config.tool_dirs, os.environ["PATH"]])
# The expected output must not depend on what is installed.
config.environment["QUANT_OPT_CHECK_RUNTIME"] = "false"
config.substitutions.append(("%example", str(TESTS.parent / "docs/examples/fashion-mnist")))
for name in "ASAN_OPTIONS", "UBSAN_OPTIONS":
    config.environment[name] = os.environ.get(name, "")
