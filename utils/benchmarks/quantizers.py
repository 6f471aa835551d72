"""The command line of each quantizer. The peers' commands print the seconds that they took."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.files import QUANT_OPT, QUANT_RUN, cached, get_torch_python
from benchmarks.workloads import Workload

Command = list[str | Path]
# A quantizer makes a command from the paths of the model, the samples and the output.
Quantizer = Callable[[Path, Path, Path], Command]

# These passes of --quantize can each run in a process of their own.
STEPS = [
    "--choose-precision",
    "--try-high-effort",
    *("--stretch-attention", "--place-nodes", "--trim-flat-tails", "--equalize-channels"),
    *("--choose-scales", "--share-tables", "--rewrite-quantized"),
]
TO_TOSA = ["--lower-to-integer", "--convert-net-to-tosa"]

# A peer fails at these limits instead of taking the machine down. AdaRound can take over an hour.
PEER_LIMITS = ["timeout", "2h", "prlimit", f"--data={10 << 30}"]
if PEER_SECONDS := os.environ.get("QUANT_OPT_PEER_SECONDS"):
    PEER_LIMITS.append(f"--cpu={PEER_SECONDS}")


def quant_opt(options: str = "") -> Quantizer:
    def command(model: Path, samples: Path, output: Path) -> Command:
        calibrate = f"--calibrate=data='{samples}' {options}"
        return [QUANT_OPT, model, calibrate, "--quantize", "-o", output]

    return command


def onnx_runtime(*options: str) -> Quantizer:
    program = [sys.executable, "-m", "benchmarks.peer"]
    return lambda model, samples, output: [*program, model, samples, "--quantize", output, *options]


def toolkit(*options: str) -> Quantizer:
    return lambda *files: [get_torch_python(), "-m", "benchmarks.toolkits", *files, *options]


PEERS = {
    "MinMax": onnx_runtime(),
    "Percentile": onnx_runtime("--method=Percentile"),
    "Entropy": onnx_runtime("--method=Entropy"),
    "Dynamic": onnx_runtime("--method=Dynamic"),
    "MinMax-int4": onnx_runtime("--weights=QInt4"),
    "NNCF": toolkit("nncf"),
    "NNCF-full": toolkit("nncf", "--full-bias", "--mixed"),
    "NNCF-control": toolkit("nncf-control", "--full-bias", "--mixed"),
    "AIMET": toolkit("aimet"),
    "AdaRound-1000": toolkit("aimet", "--iterations=1000"),
    "AdaRound-10000": toolkit("aimet", "--iterations=10000"),
    "blocks": toolkit("blocks"),
}


def run_ours(workload: Workload, data: Path, output: Path, options: str = "") -> Path:
    files = workload.get_model(data), workload.get_samples(data, "calib"), output
    subprocess.run(quant_opt(options)(*files), check=True, capture_output=True)
    return output


def measure_in_interpreter(workload: Workload, data: Path, module: Path) -> float:
    """Returns the SQNR of the worst output on the unseen samples, as quant-run prints it."""
    unseen, model = workload.get_samples(data, "eval"), workload.get_model(data)
    arguments = [f"--input={unseen}", f"--reference={model}"]
    printed = subprocess.check_output([QUANT_RUN, module, *arguments], text=True)
    return min(map(float, re.findall(r"SQNR (.*?) dB", printed)))


def run_peer(workload: Workload, data: Path, name: str) -> Path | None:
    """Returns the cached file. If the peer fails, prints why, caches nothing and returns None."""

    def write(path: Path) -> None:
        command = PEERS[name](workload.get_model(data), workload.get_samples(data, "calib"), path)
        subprocess.run([*PEER_LIMITS, *command], check=True, capture_output=True, text=True)

    try:
        return cached(f"{workload.name}-{name}.onnx", write)
    except subprocess.CalledProcessError as error:
        cause = error.stderr.strip().rpartition("\n")[2] or f"exit status {error.returncode}"
        print(f"{name} failed on {workload.name}: {cause}", file=sys.stderr)
        return None
