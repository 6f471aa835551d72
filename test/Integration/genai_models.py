"""Exports small decoders with random weights through GenAI's builder. It needs PyTorch."""

import runpy
import sys
import tempfile
from pathlib import Path

import tokenizers
import torch
import transformers

SIZES = {
    "vocab_size": 320,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "initializer_range": 0.08,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
CONFIGS = {
    "llama": transformers.LlamaConfig(**SIZES),
    "gemma3": transformers.Gemma3TextConfig(
        **SIZES,
        head_dim=16,
        query_pre_attn_scalar=16,
        sliding_window=8,
        layer_types=["sliding_attention", "full_attention"],
    ),
    "qwen3": transformers.Qwen3Config(**SIZES, head_dim=16),
    "lfm2": transformers.Lfm2Config(
        **SIZES, layer_types=["conv", "full_attention"], block_auto_adjust_ff_dim=False
    ),
}
# The precision and the provider of each export.
EXPORTS = {name: (name, "fp32", "cpu") for name in CONFIGS} | {
    "qwen3-gpu": ("qwen3", "fp16", "cuda")
}


def save_checkpoint(config, folder):
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    # A norm whose weights are all equal would hide a mistake in reading them.
    for name, weights in model.named_parameters():
        if "norm" in name:
            weights.data += 0.2 * torch.randn_like(weights)
    model.save_pretrained(folder)
    pieces = ["<pad>", "<s>", "</s>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE({piece: index for index, piece in enumerate(pieces)}, [])
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", bos_token="<s>", eos_token="</s>"
    ).save_pretrained(folder)


def flatten_rotation(load):
    """For Gemma 3, the builder expects the fields that transformers had before version 5."""

    def load_flat(*arguments, **options):
        config = load(*arguments, **options)
        if isinstance(config, transformers.Gemma3TextConfig):
            config.rope_local_base_freq = config.rope_parameters["sliding_attention"]["rope_theta"]
            config.rope_parameters = config.rope_parameters["full_attention"]
        return config

    return load_flat


def main(output):
    load = transformers.AutoConfig.from_pretrained
    transformers.AutoConfig.from_pretrained = flatten_rotation(load)
    for name, (family, precision, provider) in EXPORTS.items():
        with tempfile.TemporaryDirectory() as scratch:
            save_checkpoint(CONFIGS[family], f"{scratch}/source")
            sys.argv[1:] = ["-i", f"{scratch}/source", "-o", str(output / name), "-c", scratch]
            sys.argv += ["-p", precision, "-e", provider, "--extra_options", "hf_token=false"]
            runpy.run_module("onnxruntime_genai.models.builder", None, "__main__")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
