"""Runs beside PyTorch. Writes each model as TOSA and as ONNX, with samples and its own results."""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch_mlir import fx


class Apply(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def in_image(layer):
    model = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), layer, nn.Conv2d(8, 4, 3, padding=1))
    return model, (1, 3, 12, 10)


def in_sequence(layer):
    return nn.Sequential(nn.Linear(16, 32), layer, nn.Linear(32, 8)), (1, 12, 16)


def attend(x, **options):
    heads = x.view(1, 12, 4, 8).transpose(1, 2)
    mixed = functional.scaled_dot_product_attention(heads, heads, heads, **options)
    return mixed.transpose(1, 2).reshape(1, 12, 32)


def attend_with_mask(x):
    future = torch.ones(12, 12, dtype=torch.bool).triu(1)
    scores = (x @ x.transpose(1, 2) / 6).masked_fill(future, float("-inf"))
    return scores.softmax(-1) @ x


def with_random_affine(norm):
    nn.init.uniform_(norm.weight, 0.5, 1.5)
    nn.init.normal_(norm.bias, std=0.3)
    return norm


def with_random_slopes(prelu):
    nn.init.uniform_(prelu.weight, -0.2, 0.5)
    return prelu


def from_timm(name, **options):
    import timm

    return timm.create_model(name, **options), (1, 3, *[options.get("img_size", 224)] * 2)


def encoder_layer(width, heads, **options):
    return nn.TransformerEncoderLayer(width, heads, 4 * width, batch_first=True, **options)


MODELS = {
    "linear": lambda: in_sequence(nn.ReLU()),
    "layer-norm": lambda: in_sequence(with_random_affine(nn.LayerNorm(32))),
    "rms-norm": lambda: in_sequence(nn.RMSNorm(32, eps=1e-5)),
    "gelu": lambda: in_sequence(nn.GELU()),
    "tanh-gelu": lambda: in_sequence(nn.GELU("tanh")),
    "attention": lambda: in_sequence(Apply(attend)),
    "causal-attention": lambda: in_sequence(Apply(lambda x: attend(x, is_causal=True))),
    "masked-fill": lambda: in_sequence(Apply(attend_with_mask)),
    "where": lambda: in_sequence(Apply(lambda x: x.masked_fill(x.flip(1) > 0.2, 0.5))),
    "embedding": lambda: (nn.Sequential(nn.Embedding(50, 16), nn.Linear(16, 8)), (1, 12)),
    "argmax": lambda: (Apply(lambda x, f: f(x).argmax(-1), nn.Linear(16, 5)), (1, 12, 16)),
    "batch-norm": lambda: in_image(with_random_affine(nn.BatchNorm2d(8))),
    "group-norm": lambda: in_image(with_random_affine(nn.GroupNorm(2, 8))),
    "instance-norm": lambda: in_image(with_random_affine(nn.InstanceNorm2d(8, affine=True))),
    "prelu": lambda: in_image(with_random_slopes(nn.PReLU(8))),
    "leaky-relu": lambda: in_image(nn.LeakyReLU(0.1)),
    "elu": lambda: in_image(nn.ELU()),
    "mish": lambda: in_image(nn.Mish()),
    "silu": lambda: in_image(nn.SiLU()),
    "hard-swish": lambda: in_image(nn.Hardswish()),
    "bilinear": lambda: in_image(nn.Upsample(scale_factor=2, mode="bilinear")),
    "bilinear-corners": lambda: in_image(nn.UpsamplingBilinear2d(size=(17, 23))),
    "bicubic": lambda: in_image(nn.Upsample(scale_factor=2, mode="bicubic")),
    "plain-group-norm": lambda: in_image(nn.GroupNorm(4, 8, affine=False)),
    "reflection": lambda: in_image(nn.ReflectionPad2d(2)),
    "encoder": lambda: (encoder_layer(64, 4), (1, 16, 64)),
    "mobilenetv3": lambda: from_timm("mobilenetv3_small_100.lamb_in1k", pretrained=True),
    "vit": lambda: from_timm("vit_tiny_patch16_224", img_size=64, depth=4, num_classes=100),
}


def write(name, folder):
    torch.manual_seed(0)
    model, shape = MODELS[name]()
    model.eval().requires_grad_(False)
    if (folder / "samples.npy").exists():
        samples = torch.from_numpy(np.load(folder / "samples.npy")).reshape(-1, *shape)
    else:
        samples = torch.randint(50, (96, *shape)) if len(shape) == 2 else torch.randn(96, *shape)
    np.save(folder / "calibration.npy", samples[:64])
    np.save(folder / "unseen.npy", samples[64:])
    np.save(folder / "expected.npy", torch.stack([model(x) for x in samples[64:]]))
    module = fx.export_and_import(model, samples[0], output_type="tosa")
    (folder / "float.mlir").write_text(module.operation.get_asm(print_generic_op_form=True))
    torch.onnx.export(model, (samples[0],), folder / "float.onnx", external_data=False)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        Path(argument).mkdir(exist_ok=True)
        write(Path(argument).name, Path(argument))
