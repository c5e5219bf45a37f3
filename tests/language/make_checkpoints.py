"""Writes checkpoints/: a small random model of each architecture, as transformers saves it, and its logits.

scripts/python tests/language/make_checkpoints.py
"""

from pathlib import Path

import numpy as np
import torch
import transformers

FOLDER = Path(__file__).parent / "checkpoints"
SIZES = {
    "vocab_size": 320,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
}
LLAMA3_ROTARY = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 500.0,
    "partial_rotary_factor": 0.75,
    "short_factor": [1.0, 1.1, 1.2, 1.3, 1.4, 1.5],
    "long_factor": [1.5, 2.0, 4.0, 8.0, 16.0, 32.0],
}
YARN = {"rope_type": "yarn", "rope_theta": 500.0, "factor": 4.0, "original_max_position_embeddings": 128}
LONG = SIZES | {"max_position_embeddings": 4096}
NO_TOKENS = {"pad_token_id": None, "bos_token_id": None, "eos_token_id": None}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32, "mlp_only_layers": [0]}
CONFIGS = {
    "llama3": transformers.LlamaConfig(**SIZES, rope_parameters=LLAMA3_ROTARY, attention_bias=True),
    "qwen2": transformers.Qwen2Config(**SIZES, tie_word_embeddings=True),
    "qwen3": transformers.Qwen3Config(**SIZES, head_dim=24, tie_word_embeddings=True),
    "qwen3_moe": transformers.Qwen3MoeConfig(**SIZES, **EXPERTS, norm_topk_prob=True, tie_word_embeddings=True),
    "gemma3": transformers.Gemma3TextConfig(
        **LONG,
        head_dim=24,
        query_pre_attn_scalar=24,
        sliding_window=12,
        layer_types=["sliding_attention", "full_attention"],
        rope_parameters={
            "sliding_attention": {"rope_type": "default", "rope_theta": 100.0},
            "full_attention": {"rope_type": "linear", "rope_theta": 1000.0, "factor": 8.0},
        },
    ),
    "lfm2": transformers.Lfm2Config(
        **LONG | {"num_hidden_layers": 3},
        layer_types=["conv", "full_attention", "conv"],
        block_auto_adjust_ff_dim=False,
    ),
    "mistral": transformers.MistralConfig(**LONG, sliding_window=12, tie_word_embeddings=True),
    "phi3": transformers.Phi3Config(
        **LONG, **NO_TOKENS, original_max_position_embeddings=32, rope_parameters=LONGROPE, tie_word_embeddings=True
    ),
    "smollm3": transformers.SmolLM3Config(**LONG | {"num_hidden_layers": 4}, **NO_TOKENS),
    "yarn": transformers.Qwen2Config(**SIZES, rope_parameters=YARN, tie_word_embeddings=True),
}


def randomize(model):
    """Scales at which every part shows in the logits. Fresh norms are all 1, and fresh biases 0."""
    for name, tensor in model.named_parameters():
        if "norm" in name:
            tensor.uniform_(0.5, 1.5).sub_(1 if model.config.model_type == "gemma3_text" else 0)
            # Triple products, and LongRoPE's sharper attention, would magnify the rounding of activations.
            if model.config.model_type in ("lfm2", "phi3") and ".layers." in name and "self_attn" not in name:
                tensor.mul_(0.4)
        elif tensor.ndim != 2:
            tensor.normal_(0, 0.5)
        else:
            # Steps of 1/256, of which each group reaches 127: numbers that every 8-bit type holds exactly.
            groups = tensor.normal_(0, 24).round_().clamp_(-127, 127).view(-1, 32)
            largest = groups.abs().argmax(1, keepdim=True)
            groups.scatter_(1, largest, 127 * groups.gather(1, largest).sign()).div_(256)
        tensor.copy_(tensor.bfloat16())


def main():
    torch.set_grad_enabled(False)
    for name, config in CONFIGS.items():
        torch.manual_seed(1)
        model = transformers.AutoModelForCausalLM.from_config(config).eval()
        randomize(model)
        tokens = torch.randint(320, (1, 40))
        expected = {"tokens": tokens[0].int().numpy(), "logits": model(tokens).logits[0].half().numpy()}
        if name == "qwen3_moe":
            router = model(tokens, output_router_logits=True).router_logits[-1].sort(descending=True).values
            expected["routing_margin"] = (router[:, 1] - router[:, 2]).numpy()
        if name == "phi3":
            expected["short_logits"] = model(tokens[:, :32]).logits[0].half().numpy()
        model.bfloat16().save_pretrained(FOLDER / name, max_shard_size="80KB" if name == "qwen3_moe" else "1GB")
        np.savez(FOLDER / name / "expected.npz", **expected)


if __name__ == "__main__":
    main()
