"""The commands of the wheel. They run in this process, which reads text and sound for them."""

import os
import signal
import sys

from quant_opt import _core


def _run(name: str) -> int:
    # Python's handler of Ctrl-C would wait for the tool to end.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Our threads each prepare a sample of their own, and those of NumPy would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The check searches PYTHONPATH for the library of ONNX Runtime.
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
    return _core.run_tool(name, [os.fsencode(argument) for argument in sys.argv])


def quant_opt() -> int:
    return _run("quant-opt")


def quant_run() -> int:
    return _run("quant-run")


def quant_translate() -> int:
    return _run("quant-translate")


def quant_lsp_server() -> int:
    return _run("quant-lsp-server")
