"""Where the tools are, and the cache of models, samples and float results."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

BUILD = Path(os.environ.get("QUANT_OPT_BUILD", Path(__file__).parents[2] / "build"))
CACHE = BUILD / "workloads"
QUANT_OPT = BUILD / "bin/quant-opt"
QUANT_RUN = BUILD / "bin/quant-run"
TORCH_PACKAGES = [
    *("aimet-onnx==2.42.0", "nncf==3.4.0", "onnxruntime==1.32.0"),
    *("transformers==5.27.1", "onnx==1.24.0", "onnxscript==0.7.2", "timm==1.0.32"),
    *("onnxruntime-genai==0.18.0", "onnx-ir==1.2.0", "torch-mlir==20261001"),
    "sentencepiece==0.2.3",
]


def cached(name: str, write: Callable[[Path], object]) -> Path:
    path = CACHE / name
    if not path.exists() or not path.stat().st_size:
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_stem(f"{path.stem}-partial{os.getpid()}")
        try:
            write(partial)
            partial.rename(path)
        finally:
            if partial.is_file():
                partial.unlink()
            shutil.rmtree(partial, ignore_errors=True)
    return path


def get_torch_python() -> Path:
    """Installs the exporters and peers on first use. conda-forge's PyTorch is far smaller."""
    folder = BUILD / "torch"
    python = folder / "bin/python"
    stamp = folder / "complete"
    if not stamp.exists() or stamp.read_text().split() != TORCH_PACKAGES:
        packages = TORCH_PACKAGES
        if shutil.which("micromamba"):
            create = ["micromamba", "create", "-qy", "-c", "conda-forge", "-p", str(folder)]
            conda = ["python=3.12", "pytorch-cpu=2.13", "torchvision=*=cpu*", "pip"]
            subprocess.run([*create, *conda], check=True)
        else:
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            packages = [*packages, "torch==2.13.0"]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        subprocess.run([python, "-m", "pip", "uninstall", "-qy", "openvino-telemetry"], check=True)
        stamp.write_text("\n".join(TORCH_PACKAGES))
    return python


def export_with_torch(repository: str, path: Path) -> None:
    script = Path(__file__).with_name("export.py")
    subprocess.run([get_torch_python(), "-I", script, repository, path], check=True)


def export_with_optimum(repository: str, folder: Path) -> None:
    """Optimum needs older packages, so it has its own environment on top of PyTorch's."""
    tool = BUILD / "optimum/bin/optimum-cli"
    if not tool.exists():
        create = ["-m", "venv", "--system-site-packages", str(tool.parents[1])]
        subprocess.run([get_torch_python(), *create], check=True)
        subprocess.run([tool.with_name("pip"), "install", "-q", "optimum-onnx==0.1.0"], check=True)
    subprocess.run(
        [tool, "export", "onnx", "-m", repository, folder], check=True, capture_output=True
    )


def export_with_genai(repository: str, folder: Path) -> None:
    # PyTorch must load its own C++ runtime first.
    module = "onnxruntime_genai.models.builder"
    start = f"import torch, runpy; runpy.run_module({module!r}, None, '__main__')"
    with tempfile.TemporaryDirectory() as downloads:
        options = ["-p", "fp32", "-e", "cpu", "-c", downloads, "--extra_options", "hf_token=false"]
        builder = [str(get_torch_python()), "-c", start]
        subprocess.run(
            [*builder, "-m", repository, "-o", folder, *options], check=True, capture_output=True
        )
