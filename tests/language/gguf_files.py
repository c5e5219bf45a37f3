"""Writes a Hugging Face folder as llama.cpp's converter would, with the `gguf` package."""

import json

import gguf
import numpy as np

from folders import read_tensors

Type = gguf.GGMLQuantizationType


def llama3_divisors(rotary, head_size):
    frequencies = rotary["rope_theta"] ** -(np.arange(0, head_size, 2) / head_size)
    turns = rotary["original_max_position_embeddings"] * frequencies / (2 * np.pi)
    kept = np.interp(turns, [rotary["low_freq_factor"], rotary["high_freq_factor"]], [0, 1])
    return (1 / (kept + (1 - kept) / rotary["factor"])).astype(np.float32)


def gguf_tensors(config, tensors, architecture):
    maps = [gguf.get_tensor_name_map(kind, 2) for kind in (gguf.MODEL_ARCH.LLAMA, gguf.MODEL_ARCH.QWEN3MOE)]
    for name, tensor in tensors.items():
        if ".experts.0." in name:
            experts = sum(".experts." in other for other in tensors) // 3
            tensor = np.stack([tensors[name.replace(".experts.0.", f".experts.{i}.")] for i in range(experts)])
            name = name.replace(".experts.0.", ".experts.")
        elif ".experts." in name:
            continue
        if architecture == "llama" and ("q_proj" in name or "k_proj" in name):
            half = np.arange(len(tensor)).reshape(-1, 2, config["head_dim"] // 2)
            tensor = tensor[half.transpose(0, 2, 1).ravel()]
        yield next(filter(None, (names.get_name(name, (".weight", ".bias")) for names in maps))), tensor
    if config["rope_parameters"]["rope_type"] == "llama3":
        yield "rope_freqs.weight", llama3_divisors(config["rope_parameters"], config["head_dim"])


def add_tokenizer(writer, tokenizer, pre):
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    kinds = {token["id"]: 3 if token["special"] else 4 for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre)
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types([kinds.get(i, 1) for i in range(len(ids))])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(0)


def write_gguf(folder, path, kind=Type.F16, *, pre="qwen2", split=0, replace=None, rearrange=None, adjust=None):
    """`replace` gives tensors as (bytes, type). `rearrange` gets all of them, and `adjust` gets the writer."""
    config = json.loads((folder / "config.json").read_text())
    architecture = config["model_type"].replace("_", "")
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=split)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads", 1))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_parameters"]["rope_theta"])
    if "num_experts_per_tok" in config:
        writer.add_expert_used_count(config["num_experts_per_tok"])
    if (folder / "tokenizer.json").exists():
        add_tokenizer(writer, json.loads((folder / "tokenizer.json").read_text()), pre)
    encoded = {}
    for name, tensor in gguf_tensors(config, read_tensors(folder), architecture):
        stored = kind if tensor.ndim > 1 and "gate_inp" not in name else Type.F32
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
