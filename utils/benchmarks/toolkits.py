"""Quantizes with a toolkit that needs PyTorch's environment, and prints the seconds it took."""

import argparse
import contextlib
import copy
import functools
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

# PyTorch must load its own C++ runtime before ONNX Runtime loads the system's.
import torch  # isort: skip

import numpy as np
import onnx
from onnx import helper

from benchmarks import peer

Feeds = list[dict[str, peer.Array]]

# Accuracy control stops as soon as it meets its goal, and would then miss it on unseen samples.
SQNR_MARGIN = 1
# Accuracy control ranks the layers on its worst samples, which it runs again for every layer.
RANKING_SAMPLES = 8


class DistinctExtractor(onnx.utils.Extractor):
    """NNCF's full bias correction names a tensor once for each reader, which ONNX forbids."""

    def extract_model(self, input_names: list[str], output_names: list[str]) -> onnx.ModelProto:
        return super().extract_model(*([*dict.fromkeys(n)] for n in (input_names, output_names)))


def call_nncf(
    quantize: Callable[..., onnx.ModelProto],
    model: onnx.ModelProto,
    feeds: Feeds,
    args: argparse.Namespace,
) -> onnx.ModelProto:
    import nncf

    onnx.utils.Extractor = DistinctExtractor  # type: ignore[misc]
    settings = {
        "calibration_dataset": nncf.Dataset(feeds),
        "subset_size": len(feeds),
        "model_type": nncf.ModelType.TRANSFORMER if peer.has_attention(args.model) else None,
        "preset": nncf.QuantizationPreset.MIXED if args.mixed else None,
    }
    if args.full_bias:
        try:
            return quantize(copy.deepcopy(model), fast_bias_correction=False, **settings)
        except Exception as error:
            # NNCF cuts some graphs into pieces that cannot run. A user would then fall back too.
            print(f"The full bias correction failed: {error!r}")
    return quantize(model, **settings)


def run_nncf(model: onnx.ModelProto, feeds: Feeds, args: argparse.Namespace) -> onnx.ModelProto:
    import nncf

    return call_nncf(nncf.quantize, model, feeds, args)


def run_nncf_with_control(
    model: onnx.ModelProto, feeds: Feeds, args: argparse.Namespace
) -> onnx.ModelProto:
    """NNCF puts layers back into float until the worst output is good on the samples."""
    import nncf

    def measure(actual: list[peer.Array], reference: list[peer.Array]) -> float:
        """Returns 1 minus the relative error. NNCF subtracts scores, so they must be finite."""
        return float(1 - 10 ** (-peer.measure_worst_sqnr(actual, reference) / 20))

    def join(samples: Iterable[list[peer.Array]]) -> list[peer.Array]:
        return [np.concatenate(output) for output in zip(*samples, strict=True)]

    run_float = peer.open_runner(model.SerializeToString())
    references = [peer.run_feeds(run_float, [feed]) for feed in feeds]

    def validate(candidate: onnx.ModelProto, indices: Iterable[int]) -> tuple[float, list[float]]:
        run, chosen = peer.open_runner(candidate.SerializeToString()), list(indices)
        actual = [peer.run_feeds(run, [feeds[index]]) for index in chosen]
        expected = [references[index] for index in chosen]
        return measure(join(actual), join(expected)), list(map(measure, actual, expected))

    quantize = functools.partial(
        nncf.quantize_with_accuracy_control,
        validation_dataset=nncf.Dataset(range(len(feeds)), feeds.__getitem__),
        validation_fn=validate,
        max_drop=10 ** (-(peer.GOOD_SQNR + SQNR_MARGIN) / 20),
        advanced_accuracy_restorer_parameters=nncf.AdvancedAccuracyRestorerParameters(
            ranking_subset_size=RANKING_SAMPLES, num_ranking_workers=1
        ),
    )
    return call_nncf(quantize, model, feeds, args)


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
    "nncf-control": run_nncf_with_control,
    "aimet": run_aimet,
    "blocks": run_blocks,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "samples", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("toolkit", choices=TOOLKITS)
    parser.add_argument("--iterations", type=int, default=0, help="of AdaRound, for each layer")
    parser.add_argument("--full-bias", action="store_true", help="NNCF's slower bias correction")
    parser.add_argument("--mixed", action="store_true", help="NNCF's asymmetric activations")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        prepared = Path(folder) / "prepared.onnx"
        peer.prepare(args.model, prepared)
        feeds = list(peer.SampleReader(prepared, args.samples).feeds)
        start = time.perf_counter()
        onnx.save(TOOLKITS[args.toolkit](onnx.load(prepared), feeds, args), args.output)
    print(time.perf_counter() - start)


main()
