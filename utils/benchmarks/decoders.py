"""Generates decoders of Llama's kind with random weights, in the form of GenAI's builder."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.peer import Array

HEAD = 32
MAX_LENGTH = 512


class Builder:
    """Weights go to the data file as they are made, so memory holds one at a time."""

    def __init__(self, path: Path, dtype: Any) -> None:
        self.data = path.with_name(f"{path.name}.data")
        self.data.write_bytes(b"")
        self.dtype = np.dtype(dtype)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: Array) -> str:
        name = f"c{len(self.constants)}"
        if value.dtype.kind != "f":
            self.constants.append(numpy_helper.from_array(value, name))
            return name
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        tensor = onnx.TensorProto(
            name=name, dims=value.shape, data_type=kind, data_location=onnx.TensorProto.EXTERNAL
        )
        with self.data.open("ab") as file:
            offset = file.tell()
            length = file.write(value.astype(self.dtype).tobytes())
        for key, entry in {"location": self.data.name, "offset": offset, "length": length}.items():
            tensor.external_data.add(key=key, value=str(entry))
        self.constants.append(tensor)
        return name

    def add(
        self,
        op: str,
        *inputs: str | Array,
        name: str = "",
        more: tuple[str, ...] = (),
        **attributes: Any,
    ) -> str:
        name = name or f"{op}{len(self.nodes)}"
        operands = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(op, operands, [name, *more], name, **attributes))
        return name


def write_decoder(
    path: Path, layers: int, width: int, vocabulary: int, dtype: Any = np.float32
) -> Path:
    """Writes a decoder whose embedding is tied to its last layer."""
    b, random = Builder(path, dtype), np.random.default_rng(0)
    fused: dict[str, Any] = {"domain": "com.microsoft"}
    heads = width // HEAD
    kind = helper.np_dtype_to_tensor_dtype(b.dtype)

    def draw(*shape: int) -> Array:
        return np.asarray(
            (random.random(shape, np.float32) - 0.5) * np.float32(2 / shape[0] ** 0.5)
        )

    def normalize(x: str, skip: str) -> tuple[str, str]:
        total = f"sum{len(b.nodes)}"
        scale = np.exp(random.standard_normal(width) / 2)
        return b.add(
            "SkipSimplifiedLayerNormalization",
            x,
            skip,
            scale,
            more=("", "", total),
            epsilon=1e-5,
            **fused,
        ), total

    table = b.constant(draw(width, vocabulary) * 1.5)
    total = x = b.add(
        "Gather", b.add("Transpose", table, perm=[1, 0]), "input_ids", name="embedding"
    )
    count = b.add("ReduceSum", "attention_mask", np.array([1]), keepdims=0)
    lengths = [
        b.add("Cast", each, to=onnx.TensorProto.INT32)
        for each in (
            b.add("Sub", count, np.array([1])),
            b.add("Gather", b.add("Shape", "attention_mask"), np.array(1)),
        )
    ]
    angles = np.outer(np.arange(MAX_LENGTH), 1e4 ** -np.linspace(0, 1, HEAD // 2))
    tables = b.constant(np.cos(angles)), b.constant(np.sin(angles))
    caches = []
    for layer in range(layers):
        own = [f"{layer}.key", f"{layer}.value"]
        caches += own
        x, total = normalize(x, total)
        x = b.add(
            "GroupQueryAttention",
            *(b.add("MatMul", x, draw(width, 3 * width), name=f"{layer}.qkv"), "", ""),
            *(f"past_key_values.{each}" for each in own),
            *lengths,
            *tables,
            more=tuple(f"present.{each}" for each in own),
            num_heads=heads,
            kv_num_heads=heads,
            do_rotary=1,
            **fused,
        )
        x, total = normalize(b.add("MatMul", x, draw(width, width), name=f"{layer}.out"), total)
        gate, up = (
            b.add("MatMul", x, draw(width, 3 * width), name=f"{layer}.{each}")
            for each in ("gate", "up")
        )
        x = b.add("Mul", b.add("Mul", gate, b.add("Sigmoid", gate)), up)
        x = b.add("MatMul", x, draw(3 * width, width), name=f"{layer}.down")
    b.add("MatMul", normalize(x, total)[0], table, name="logits")

    port = helper.make_tensor_value_info
    inputs = [
        port("input_ids", onnx.TensorProto.INT64, ["batch", "length"]),
        port("attention_mask", onnx.TensorProto.INT64, ["batch", "total"]),
    ]
    inputs += [
        port(f"past_key_values.{each}", kind, ["batch", heads, "past", "kv_cache_dim"])
        for each in caches
    ]
    outputs = [port("logits", kind, ["batch", "length", vocabulary])]
    outputs += [
        port(f"present.{each}", kind, ["batch", heads, "total", "kv_cache_dim"]) for each in caches
    ]
    graph = helper.make_graph(b.nodes, "decoder", inputs, outputs, b.constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path
