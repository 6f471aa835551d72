"""Small GGUF files with random weights, which the `gguf` package writes."""

from dataclasses import dataclass, field
from pathlib import Path

import gguf
import numpy as np

VOCABULARY, HEADS, LAYERS, EXPERTS = 320, 4, 2, 4
WORDS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "def", "[INST]"]


@dataclass
class Variant:
    architecture: str
    keys: dict = field(default_factory=dict)
    parts: str = ""


SCALES = {
    "embedding_scale": 3.0,
    "residual_scale": 0.4,
    "logit_scale": 0.7,
    "attention.scale": 0.2,
}
MIXTURE = {"expert_count": EXPERTS, "expert_used_count": 2}
YARN = {
    "rope.scaling.type": "yarn",
    "rope.scaling.factor": 4.0,
    "rope.scaling.original_context_length": 64,
}
WINDOWS = {
    "attention.sliding_window": 5,
    "attention.sliding_window_pattern": 2,
    "rope.scaling.type": "linear",
    "rope.scaling.factor": 8.0,
    "rope.freq_base": 1e6,
}
VARIANTS = {
    "llama": Variant("llama"),
    "llama3": Variant("llama", {"rope.freq_base": 5e5}, "head rope_freqs"),
    "mixtral": Variant("llama", MIXTURE, "head"),
    "qwen2": Variant("qwen2", YARN, "qkv_biases"),
    "qwen3": Variant("qwen3", {}, "head_norms wide_heads"),
    "gemma3": Variant("gemma3", WINDOWS, "head_norms wide_heads post_norms"),
    "phi3": Variant("phi3", {"rope.dimension_count": 8}, "head joined_qkv joined_gate"),
    "gpt2": Variant("gpt2", {}, "joined_qkv all_biases positions"),
    "granite": Variant("granite", SCALES),
    "granitemoe": Variant("granitemoe", SCALES | MIXTURE),
}


def make_tensors(variant, width, head_width, key_heads):
    random = np.random.default_rng(0)
    parts = variant.parts.split()
    tensors = {}

    def add_bias(name, count, is_asked=False):
        if is_asked or "all_biases" in parts:
            tensors[f"{name}.bias"] = np.float32(random.normal(0, 0.3, count))

    def add_matrix(name, *shape, has_bias=False, dtype=np.float16):
        tensors[f"{name}.weight"] = random.normal(0, shape[-1] ** -0.5, shape).astype(dtype)
        if name.startswith("blk"):
            add_bias(name, shape[0], has_bias)

    def add_norm(name, count=width):
        tensors[f"{name}.weight"] = np.float32(random.lognormal(0, 0.5, count))
        add_bias(name, count)

    add_matrix("token_embd", VOCABULARY, width)
    add_norm("output_norm")
    if "head" in parts:
        add_matrix("output", VOCABULARY, width)
    if "positions" in parts:
        add_matrix("position_embd", 128, width, dtype=np.float32)
    if "rope_freqs" in parts:
        tensors["rope_freqs.weight"] = np.float32(np.linspace(1, 8, head_width // 2))
    for layer in (f"blk.{index}." for index in range(LAYERS)):
        add_norm(layer + "attn_norm")
        add_norm(layer + "ffn_norm")
        counts = {"q": HEADS, "k": key_heads, "v": key_heads}
        if "joined_qkv" in parts:
            counts = {"qkv": sum(counts.values())}
        for kind, count in counts.items():
            rows = count * head_width
            add_matrix(f"{layer}attn_{kind}", rows, width, has_bias="qkv_biases" in parts)
        add_matrix(layer + "attn_output", width, HEADS * head_width)
        for name in ("attn_q_norm", "attn_k_norm") if "head_norms" in parts else ():
            add_norm(layer + name, head_width)
        for name in ("post_attention_norm", "post_ffw_norm") if "post_norms" in parts else ():
            add_norm(layer + name)
        stack, suffix = ((EXPERTS,), "_exps") if "expert_count" in variant.keys else ((), "")
        if stack:
            add_matrix(layer + "ffn_gate_inp", EXPERTS, width, dtype=np.float32)
        if "joined_gate" not in parts and variant.architecture != "gpt2":
            add_matrix(f"{layer}ffn_gate{suffix}", *stack, width, width)
        add_matrix(f"{layer}ffn_up{suffix}", *stack, width * (1 + ("joined_gate" in parts)), width)
        add_matrix(f"{layer}ffn_down{suffix}", *stack, width, width)
    return tensors


def write_model(name="llama", path="model.gguf", width=64, keys=None, edit=None, **options):
    """`edit` may change the tensors, and `options` are those of the package's writer."""
    variant = VARIANTS[name]
    is_gpt2 = variant.architecture == "gpt2"
    head_width = width // HEADS * (2 if "wide_heads" in variant.parts else 1)
    key_heads = HEADS if is_gpt2 else HEADS // 2
    writer = gguf.GGUFWriter(path, options.pop("architecture", variant.architecture), **options)
    figures = {
        "block_count": LAYERS,
        "context_length": 128,
        "embedding_length": width,
        "feed_forward_length": width,
        "attention.head_count": HEADS,
        "attention.head_count_kv": key_heads,
        "attention.key_length": head_width,
        "attention.value_length": head_width,
        f"attention.layer_norm{'' if is_gpt2 else '_rms'}_epsilon": 1e-5,
    }
    adders = {int: writer.add_uint32, float: writer.add_float32, str: writer.add_string}
    for key, value in (figures | variant.keys | (keys or {})).items():
        if value is not None:
            adders[type(value)](f"{variant.architecture}.{key}", value)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(WORDS + [f"word{index}" for index in range(len(WORDS), VOCABULARY)])
    writer.add_add_bos_token(False)
    writer.add_chat_template("{{ messages }}")
    tensors = make_tensors(variant, width, head_width, key_heads)
    if edit:
        edit(tensors)
    for key, tensor in tensors.items():
        values, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(key, values, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return Path(path)


def read_types(path):
    return {each.name: each.tensor_type.name for each in gguf.GGUFReader(path).tensors}


def read_tensors(path):
    """Returns the tensors as the `gguf` package decodes them."""
    return {
        each.name: np.float32(gguf.quants.dequantize(each.data, each.tensor_type))
        for each in gguf.GGUFReader(path).tensors
    }


def read_keys(path):
    fields = gguf.GGUFReader(path).fields
    return {key: each.contents() for key, each in fields.items() if not key.startswith("GGUF.")}
