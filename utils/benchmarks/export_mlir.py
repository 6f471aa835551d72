"""Runs beside PyTorch. Writes a model with random weights through torch-mlir."""

import sys
from pathlib import Path

import timm
import torch
from torch_mlir import fx


def main(name: str, shape: str, dialect: str, path: str) -> None:
    torch.manual_seed(0)
    if name == "encoder":
        model = torch.nn.TransformerEncoderLayer(384, 6, 1536, activation="gelu", batch_first=True)
    else:
        model = timm.create_model(name)
    sample = torch.randn(*map(int, shape.split("x")))
    module = fx.export_and_import(model.eval().requires_grad_(False), sample, output_type=dialect)
    Path(path).write_text(module.operation.get_asm(print_generic_op_form=True))


main(*sys.argv[1:])
