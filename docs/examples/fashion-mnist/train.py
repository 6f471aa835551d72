"""Trains the bundled example and writes its model and samples.

Needs PyTorch, onnx, Debian's dataset-fashion-mnist and a built quant-opt:

    python train.py --quant-opt ../../../build/bin/quant-opt
"""

import argparse
import gzip
import re
import subprocess
from pathlib import Path

import numpy as np
import numpy.typing as npt
import torch
from torch import nn

HERE = Path(__file__).parent
CALIBRATION_SAMPLES = 100
TEST_SAMPLES = 300
BATCH_SIZE = 128

Images = npt.NDArray[np.float32]
Labels = npt.NDArray[np.int64]


def load_split(folder: Path, split: str) -> tuple[Images, Labels]:
    def read(name: str, header_size: int) -> npt.NDArray[np.uint8]:
        raw = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(raw, np.uint8, offset=header_size)

    images = read("images-idx3", 16).reshape(-1, 1, 28, 28) / 255
    return images.astype(np.float32), read("labels-idx1", 8).astype(np.int64)


def conv_norm(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1
) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(outputs)]


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *conv_norm(channels, channels, 3), nn.ReLU(), *conv_norm(channels, channels, 3)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x + self.body(x))


def separable(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(
        *conv_norm(inputs, inputs, 3, stride, groups=inputs),
        nn.ReLU6(),
        *conv_norm(inputs, outputs, 1),
        nn.ReLU6(),
    )


def build_network() -> nn.Module:
    network = nn.Sequential()
    network.add_module("stem", nn.Sequential(*conv_norm(1, 32, 3, stride=2), nn.ReLU()))
    network.add_module("residual", Residual(32))
    network.add_module("down", separable(32, 64, stride=2))
    network.add_module("wide", separable(64, 96, stride=1))
    network.add_module("pool", nn.AdaptiveAvgPool2d(1))
    network.add_module("flatten", nn.Flatten())
    network.add_module("classifier", nn.Linear(96, 10))
    return network


def train(network: nn.Module, images: Images, labels: Labels, epochs: int) -> None:
    data = torch.utils.data.TensorDataset(torch.from_numpy(images), torch.from_numpy(labels))
    batches = torch.utils.data.DataLoader(data, BATCH_SIZE, shuffle=True)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, epochs * len(batches))
    for epoch in range(epochs):
        for batch, expected in batches:
            loss = nn.functional.cross_entropy(network(batch), expected)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}", flush=True)
    network.eval()


def write_mlir(quant_opt: Path) -> None:
    """Converts model.onnx for one image at a time, and makes the module name its samples."""
    text = subprocess.check_output([quant_opt, HERE / "model.onnx"], text=True)
    text = re.sub(r"net.dims = .*?\], ", "", text).replace("<?x", "<1x")
    opening = "module attributes {"
    text = text.replace(opening, opening + 'net.samples = "calibration.npz", ', 1)
    (HERE / "input.mlir").write_text(text.rstrip() + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--quant-opt", type=Path, required=True)
    args = parser.parse_args()

    torch.manual_seed(0)
    images, labels = load_split(args.data, "train")
    test_images, test_labels = load_split(args.data, "t10k")
    network = build_network()
    train(network, images, labels, args.epochs)
    with torch.no_grad():
        predicted = network(torch.from_numpy(test_images)).argmax(1).numpy()
    print(f"test accuracy {np.mean(predicted == test_labels):.2%}")

    torch.onnx.export(
        network,
        (torch.from_numpy(images[:1]),),
        HERE / "model.onnx",
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    np.savez_compressed(HERE / "calibration.npz", image=images[:CALIBRATION_SAMPLES])
    np.savez_compressed(HERE / "test.npz", image=test_images[:TEST_SAMPLES])
    np.savetxt(HERE / "test-labels.txt", test_labels[:TEST_SAMPLES], fmt="%d")
    write_mlir(args.quant_opt)


if __name__ == "__main__":
    main()
