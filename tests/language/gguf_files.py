"""Writes a Hugging Face folder as llama.cpp's converter would, with the `gguf` package."""

import json

import gguf
import numpy as np

from folders import read_tensors

Type = gguf.GGMLQuantizationType


def llama3_divisors(rotary, head_size):
    frequencies = rotary["rope_theta"] ** -(np.arange(0, head_size, 2) / head_size)
    rotations = rotary["original_max_position_embeddings"] * frequencies / (2 * np.pi)
    kept = np.interp(rotations, [rotary["low_freq_factor"], rotary["high_freq_factor"]], [0, 1])
    return (1 / (kept + (1 - kept) / rotary["factor"])).astype(np.float32)


def gguf_tensors(config, tensors, architecture):
    own = next(kind for kind, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture)
    maps = [gguf.get_tensor_name_map(kind, 4) for kind in (own, gguf.MODEL_ARCH.LLAMA, gguf.MODEL_ARCH.QWEN3MOE)]
    for name, tensor in tensors.items():
        if ".experts.0." in name:
            experts = sum(".experts." in other for other in tensors) // 3
            tensor = np.stack([tensors[name.replace(".experts.0.", f".experts.{i}.")] for i in range(experts)])
            name = name.replace(".experts.0.", ".experts.")
        elif ".experts." in name:
            continue
        if architecture in ("llama", "smollm3") and ("q_proj" in name or "k_proj" in name):
            head_size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
            half = np.arange(len(tensor)).reshape(-1, 2, head_size // 2)
            tensor = tensor[half.transpose(0, 2, 1).ravel()]
        if architecture == "gemma3" and "norm" in name:
            tensor = tensor + 1
        if "conv.conv" in name:
            tensor = tensor.squeeze(1)
        yield next(filter(None, (names.get_name(name, (".weight", ".bias")) for names in maps))), tensor
    rope = config["rope_parameters"]
    if rope.get("rope_type") == "llama3":
        yield "rope_freqs.weight", llama3_divisors(rope, config["head_dim"])
    if rope.get("rope_type") == "longrope":
        for length in ("long", "short"):
            yield f"rope_factors_{length}.weight", np.array(rope[f"{length}_factor"], np.float32)


def add_rope(writer, config):
    rope = config["rope_parameters"].get("full_attention", config["rope_parameters"])
    writer.add_rope_freq_base(rope["rope_theta"])
    if rope.get("rope_type") in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
        writer.add_rope_scaling_factor(rope["factor"])
    if original := rope.get("original_max_position_embeddings"):
        writer.add_rope_scaling_orig_ctx_len(original)
    if rope.get("rope_type") == "longrope":
        writer.add_rope_dimension_count(2 * len(rope["long_factor"]))
        stretch = config["max_position_embeddings"] / original
        writer.add_rope_scaling_attn_factors(np.sqrt(1 + np.log(stretch) / np.log(original)))


def add_layer_kinds(writer, config):
    key_heads, kinds = config.get("num_key_value_heads", 1), config.get("layer_types", [])
    writer.add_head_count_kv([key_heads * (kind != "conv") for kind in kinds] if "conv" in kinds else key_heads)
    if config.get("sliding_window"):
        writer.add_sliding_window(config["sliding_window"])
    if "sliding_attention" in kinds:
        writer.add_sliding_window_pattern([kind == "sliding_attention" for kind in kinds])
        writer.add_rope_freq_base_swa(config["rope_parameters"]["sliding_attention"]["rope_theta"])


def add_tokenizer(writer, tokenizer, pre):
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    kinds = {token["id"]: 3 if token["special"] else 4 for token in tokenizer["added_tokens"]}
    if tokenizer["model"]["byte_fallback"]:
        # A piece's score is the better for having been made earlier.
        ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(tokenizer["model"]["merges"])))}
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([-float(ranks.get(token, len(ids))) for token in sorted(ids, key=ids.get)])
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    if pre:
        writer.add_tokenizer_pre(pre)
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types([kinds.get(i, 1) for i in range(len(ids))])
    writer.add_bos_token_id(0)


def write_gguf(folder, path, kind=Type.F16, *, pre="qwen2", split=0, replace=None, rearrange=None, adjust=None):
    """`replace` gives tensors as (bytes, type). `rearrange` gets all of them, and `adjust` gets the writer."""
    config = json.loads((folder / "config.json").read_text())
    architecture = config["model_type"].replace("_text", "").replace("_", "").replace("mistral", "llama")
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=split)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_head_count(config["num_attention_heads"])
    add_layer_kinds(writer, config)
    writer.add_layer_norm_rms_eps(config.get("rms_norm_eps") or config["norm_eps"])
    add_rope(writer, config)
    if "num_experts_per_tok" in config:
        writer.add_expert_used_count(config["num_experts_per_tok"])
    if (folder / "tokenizer.json").exists():
        add_tokenizer(writer, json.loads((folder / "tokenizer.json").read_text()), pre)
    encoded = {}
    for name, tensor in gguf_tensors(config, read_tensors(folder), architecture):
        stored = kind if tensor.ndim > 1 and "gate_inp" not in name and ".conv." not in name else Type.F32
        encoded[name] = (gguf.quantize(tensor, stored), stored)
    if rearrange:
        rearrange(encoded)
    for name, (data, stored) in (encoded | (replace or {})).items():
        writer.add_tensor(name, data, raw_dtype=stored)
    if adjust:
        adjust(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
