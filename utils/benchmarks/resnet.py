"""Writes timm's pretrained ResNets as ONNX, straight from their weights.

That spares an install of PyTorch. Batch norm is left unfolded, as in the checkpoint.
"""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file


class ResNetBuilder:
    def __init__(self, weights: dict[str, npt.NDArray[Any]]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def add(self, op: str, name: str, inputs: list[str], **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def conv_norm(self, x: str, conv: str, norm: str, stride: int = 1) -> str:
        size = self.weights[f"{conv}.weight"].shape[-1]
        x = self.add(
            "Conv", conv, [x, f"{conv}.weight"], strides=[stride] * 2, pads=[size // 2] * 4
        )
        statistics = [f"{norm}.{p}" for p in ("weight", "bias", "running_mean", "running_var")]
        return self.add("BatchNormalization", norm, [x, *statistics])

    def block(self, x: str, name: str, stride: int) -> str:
        depth = 3 if f"{name}.conv3.weight" in self.weights else 2
        y = x
        for i in range(1, depth + 1):
            # The stride is on the first 3x3 convolution.
            step = stride if i == depth - 1 else 1
            y = self.conv_norm(y, f"{name}.conv{i}", f"{name}.bn{i}", step)
            if i < depth:
                y = self.add("Relu", f"{name}.act{i}", [y])
        if f"{name}.downsample.0.weight" in self.weights:
            x = self.conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.add("Relu", f"{name}.act{depth}", [self.add("Add", f"{name}.add", [y, x])])

    def build(self) -> onnx.ModelProto:
        x = self.add("Relu", "act1", [self.conv_norm("input", "conv1", "bn1", stride=2)])
        x = self.add("MaxPool", "maxpool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for layer in range(1, 5):
            index = 0
            while f"layer{layer}.{index}.conv1.weight" in self.weights:
                x = self.block(x, f"layer{layer}.{index}", 2 if layer > 1 and index == 0 else 1)
                index += 1
        x = self.add("Flatten", "flatten", [self.add("GlobalAveragePool", "pool", [x])])
        self.add("Gemm", "logits", [x, "fc.weight", "fc.bias"], transB=1)

        graph = helper.make_graph(
            self.nodes,
            "resnet",
            [helper.make_tensor_value_info("input", TensorProto.FLOAT, ["N", 3, 224, 224])],
            [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["N", 1000])],
            [
                numpy_helper.from_array(values, name)
                for name, values in sorted(self.weights.items())
                if values.dtype == np.float32
            ],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def export_resnet(repository: str, path: Path) -> None:
    weights = load_file(hf_hub_download(repository, "model.safetensors"))
    onnx.save(ResNetBuilder(weights).build(), path)
