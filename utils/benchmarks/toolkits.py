"""Quantizes with a toolkit that needs PyTorch's environment, and prints the seconds it took."""

import argparse
import contextlib
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

# It must load its own C++ runtime before ONNX Runtime loads the system's.
import torch  # isort: skip

import onnx
from onnx import helper

from benchmarks import peer

Feeds = list[dict[str, peer.Array]]


def run_nncf(model: onnx.ModelProto, feeds: Feeds, args: argparse.Namespace) -> onnx.ModelProto:
    import nncf

    kind = nncf.ModelType.TRANSFORMER if peer.has_attention(args.model) else None
    dataset = nncf.Dataset(feeds)
    result: onnx.ModelProto = nncf.quantize(model, dataset, subset_size=len(feeds), model_type=kind)
    return result


def spell_out_padding(model: onnx.ModelProto) -> None:
    """AdaRound ignores `auto_pad`. With an odd kernel and no stride, it is half the kernel."""
    for node in model.graph.node:
        given = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        if given.get("auto_pad", b"").startswith(b"SAME") and set(given.get("strides", [1])) == {1}:
            del given["auto_pad"], node.attribute[:]
            given["pads"] = [size // 2 for size in given["kernel_shape"]] * 2
            node.attribute.extend(helper.make_attribute(*entry) for entry in given.items())


def run_aimet(model: onnx.ModelProto, feeds: Feeds, args: argparse.Namespace) -> onnx.ModelProto:
    import aimet_onnx
    from aimet_onnx.cross_layer_equalization import equalize_model

    spell_out_padding(model)
    equalize_model(model)
    simulation = aimet_onnx.QuantizationSimModel(model, dummy_input=feeds[0])
    simulation.compute_encodings(feeds)
    if args.iterations:
        torch.manual_seed(0)
        aimet_onnx.apply_adaround(simulation, feeds, args.iterations)
        simulation.compute_encodings(feeds)
    result: onnx.ModelProto = simulation.to_onnx_qdq()
    return result


def run_blocks(model: onnx.ModelProto, feeds: Feeds, args: argparse.Namespace) -> onnx.ModelProto:
    """ONNX Runtime's 4-bit quantizer skips Gemm, so each is first spelled as MatMul and Add."""
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    nodes = []
    for node in model.graph.node:
        if node.op_type != "Gemm" or any(a.i for a in node.attribute if "trans" in a.name):
            nodes.append(node)
            continue
        product = f"{node.output[0]}_product"
        nodes.append(helper.make_node("MatMul", node.input[:2], [product], node.name))
        nodes.append(helper.make_node("Add", [product, node.input[2]], node.output))
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    quantizer = MatMulNBitsQuantizer(model, block_size=32)
    quantizer.process()
    result: onnx.ModelProto = quantizer.model.model
    return result


TOOLKITS: dict[str, Callable[[onnx.ModelProto, Feeds, argparse.Namespace], onnx.ModelProto]] = {
    "nncf": run_nncf,
    "aimet": run_aimet,
    "blocks": run_blocks,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "samples", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("toolkit", choices=TOOLKITS)
    parser.add_argument("--iterations", type=int, default=0, help="of AdaRound, for each layer")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        prepared = Path(folder) / "prepared.onnx"
        peer.prepare(args.model, prepared)
        feeds = list(peer.SampleReader(prepared, args.samples).feeds)
        start = time.perf_counter()
        onnx.save(TOOLKITS[args.toolkit](onnx.load(prepared), feeds, args), args.output)
    print(time.perf_counter() - start)


main()
