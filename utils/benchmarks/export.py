"""Exports a Hugging Face model to ONNX. It runs in an environment of its own, with PyTorch."""

import argparse
from pathlib import Path
from typing import Any

import timm
import torch
import transformers

BATCH = {0: "batch"}
SEQUENCE = {0: "batch", 1: "length"}


class FirstOutput(torch.nn.Module):
    def __init__(self, model: Any, names: list[str], options: dict[str, bool]) -> None:
        super().__init__()
        self.model, self.names, self.options = model, names, options

    def forward(self, *inputs: Any) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True)), **self.options)[0]


def load(repository: str) -> tuple[Any, dict[str, Any], dict[int, str], dict[str, bool]]:
    """Returns the model, example inputs, their dynamic axes, and further arguments."""
    config = transformers.AutoConfig.from_pretrained(repository)
    model = getattr(transformers, config.architectures[0]).from_pretrained(repository)
    if config.model_type == "whisper":
        return model.model.encoder, {"input_features": torch.zeros(2, 80, 3000)}, BATCH, {}
    if model.main_input_name == "pixel_values":
        return model, {"pixel_values": torch.zeros(2, 3, 224, 224)}, BATCH, {}
    # The example has some padding, so that the mask is not traced away.
    tokens = {
        "input_ids": torch.ones(2, 9, dtype=torch.int64),
        "attention_mask": torch.ones(2, 9, dtype=torch.int64).tril(7),
    }
    if config.model_type == "bert":
        tokens["token_type_ids"] = torch.zeros(2, 9, dtype=torch.int64)
    return model, tokens, SEQUENCE, {"use_cache": False} if model.can_generate() else {}


def export_timm(repository: str, output: Path) -> None:
    torch.onnx.export(
        timm.create_model(f"hf-hub:{repository}", pretrained=True).eval(),
        (torch.zeros(1, 3, 224, 224),),
        output,
        input_names=["image"],
        output_names=["logits"],
        opset_version=14,
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("output", type=Path)
    parser.add_argument("--dynamo", action="store_true", help="use PyTorch's newer exporter")
    args = parser.parse_args()
    if args.repository.startswith("timm/"):
        export_timm(args.repository, args.output)
        return
    model, inputs, axes, options = load(args.repository)
    shapes = (tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for _ in inputs),)
    torch.onnx.export(
        FirstOutput(model, list(inputs), options).eval(),
        tuple(inputs.values()),
        args.output,
        input_names=list(inputs),
        output_names=["output"],
        opset_version=18 if args.dynamo else 14,
        dynamo=args.dynamo,
        external_data=False,
        **({"dynamic_shapes": shapes} if args.dynamo else {}),
        **({} if args.dynamo else {"dynamic_axes": dict.fromkeys(inputs, axes)}),
    )


main()
