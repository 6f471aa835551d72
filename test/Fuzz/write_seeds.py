"""Writes the first inputs of each fuzzer into ./corpus. utils/fuzz runs it."""

import io
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from PIL import Image

import gguf_models
import test_tosa_files
from benchmarks.files import QUANT_OPT
from harness import ROOT, opt
from node_cases import collect_cases, to_array
from random_graphs import RandomGraph

CORPUS = Path("corpus").resolve()
MAX_SIZE = 6000


def add(subject, name, content):
    if len(content) <= MAX_SIZE:
        (CORPUS / subject).mkdir(parents=True, exist_ok=True)
        (CORPUS / subject / name).write_bytes(content)


def add_model(name, model, *pipelines):
    content = model.SerializeToString()
    if len(content) > MAX_SIZE:
        return
    add("onnx", name, content)
    Path("model.onnx").write_bytes(content)
    for index, passes in enumerate([(), *pipelines]):
        command = [QUANT_OPT, "model.onnx", *passes]
        if text := subprocess.run(command, capture_output=True, check=False).stdout:
            add("interpreter", f"{name}-{index}", text)


def add_node_tests():
    """A few for each op. Inputs of integers become constants, as axes must be."""
    seen = {}
    for case in collect_cases():
        model = case.model
        op = model.graph.node[0].op_type
        seen[op] = seen.get(op, -1) + 1
        if "expanded" in case.name or seen[op] not in (0, 3, 9):
            continue
        for port, value in list(zip(model.graph.input, case.data_sets[0][0], strict=False))[1:]:
            array = to_array(value)
            if array is not None and (array.dtype == np.int64 or op == "Resize"):
                model.graph.initializer.append(numpy_helper.from_array(array, port.name))
        add_model(case.name, model)


def add_random_graphs():
    for seed in range(60):
        g = RandomGraph(seed)
        forms = ["--quantize-pipeline"], ["--quantize-pipeline=target=tosa form=integer"]
        add_model(f"random{seed}", onnx.load(g.save(*g.outputs)), forms[seed % 2])
        passes = ["--quantize-pipeline=data=random"] * (seed % 2)
        command = [QUANT_OPT, g.save(*g.outputs), *passes, "-o", "model.tflite"]
        if subprocess.run(command, capture_output=True, check=False).returncode == 0:
            add("litert", str(seed), Path("model.tflite").read_bytes())


def add_arrays():
    def add_saved(save):
        file = io.BytesIO()
        save(file)
        add("array", str(hash(file.getvalue())), file.getvalue())

    values = np.arange(12).reshape(4, 3)
    for dtype in "f2", ">f4", "f8", "u1", "i4", "?", "O":
        for array in values.astype(dtype), np.asfortranarray(values.astype(dtype)):
            add_saved(lambda file, array=array: np.save(file, array))
            add_saved(lambda file, array=array: np.savez(file, x=array, y=array[0]))
            add_saved(lambda file, array=array: np.savez_compressed(file, array))
    exif = Image.Exif()
    exif[0x112] = 6
    for kind, modes in ("JPEG", ["RGB", "L", "CMYK"]), ("PNG", ["RGBA", "P", "I;16"]):
        for mode in modes:
            image = Image.fromarray(values.astype(np.uint8)).convert(mode)
            add_saved(lambda file, image=image, kind=kind: image.save(file, kind, exif=exif))


def add_statistics():
    for path in ROOT.glob("test/Formats/Inputs/statistics-v*.stats"):
        stored = path.read_bytes()
        add("statistics", path.stem, stored)
        # The body follows the magic, the version and its length, which takes two bytes.
        add("statistics", f"{path.stem}-body", stored[11 : 11 + stored[9] - 128 + stored[10] * 128])


def add_configs():
    for path in [
        *ROOT.glob("lib/Quantization/Targets/*"),
        *ROOT.glob("test/Formats/Inputs/config*"),
    ]:
        add("config", path.name, path.read_bytes())
    texts = [
        "target: tosa\nmax_tables: 1\nrounding: shift\nactivation_bits: 16\noutput: Ch",
        "mode: Histogram\nhistogram: {search_type: KL, num_bins: 64, num_search: 4}",
        "statistics: {percentiles: [99.9, 0.99], percentile_index: 1}\nact_scale_min: 1e-4",
        "layer_overrides: {'a*': {weight_bits: 4}, tanh: {float: True}}\nfloat_node_list: [c]",
        "weight_only: true\nweights: {level: block, block_size: 2, q_type: uint4, mode: affine}",
        "effort: high\ngoal: {sqnr: 30}\ninput_shapes: {input0: 1x2}\nfast_dist: true",
        "acc_precision: half\nmin_weight_sqnr: 0\nmeasure_error: true\npreset: detection",
        "image: {resize: [3, 4], mean: [0.5]}\ncustom_quantization_configs: {c: {output_int32: 1}}",
        "check: error\nrepair: true\ncpu: avx2\ngoal: {speed: true}\nactivations: {dynamic: true}",
        "preset: llm_int4\nwide_share: 0.2\nopset: 21\nstate: {steps: 2, start_tokens: [1]}",
        "target: ethos-u55\nkeep_signature: true\nentry: main\ninputs: [c]\noutputs: [tanh]",
        "effort=high data='a b' shard=1/2",
        "file,class\r\na.jpg,1\r\n",
    ]
    for index, text in enumerate(texts):
        add("config", str(index), text.encode())


def add_tosa():
    for index, case in enumerate(test_tosa_files.CASES):
        test_tosa_files.write_function(*case)
        opt("model.mlir", "-o", "model.tosa")
        add("tosa", str(index), Path("model.tosa").read_bytes())


def add_gguf():
    """The fuzzer's inputs are short, so these have one layer and few tokens."""
    gguf_models.LAYERS, gguf_models.VOCABULARY, gguf_models.WORDS = 1, 20, ["<s>", "def"]
    for name in gguf_models.VARIANTS:
        add("gguf", name, gguf_models.write_model(name, width=8).read_bytes())


scratch = tempfile.mkdtemp()
os.chdir(scratch)
for write in add_arrays, add_configs, add_statistics, add_tosa, add_node_tests, add_random_graphs:
    write()
add_gguf()
for path in ROOT.glob("test/**/*.mlir"):
    for index, part in enumerate(path.read_text().split("// -----") * ("errors" not in path.name)):
        lines = [line for line in part.splitlines() if not line.lstrip().startswith("//")]
        add("interpreter", f"{path.stem}{index}", "\n".join(lines).encode())
shutil.rmtree(scratch)
