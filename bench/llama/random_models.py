"""Q4_0 files of noise, each with the sizes of a published model.

random_models.py NAME OUTPUT.gguf
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import gguf
import numpy as np

Shapes = Iterator[tuple[str, tuple[int, ...]]]


@dataclass(frozen=True)
class Model:
    architecture: str
    layers: int
    width: int
    inner: int
    heads: int
    key_heads: int
    head_size: int
    tokens: int
    tied: bool = True
    rotated: int | None = None
    window: int | None = None
    attention_layers: list[int] = field(default_factory=list)  # if the others are convolutions

    def attends(self, layer: int) -> bool:
        return not self.attention_layers or layer in self.attention_layers


MODELS = {
    "Gemma-3-270M": Model("gemma3", 18, 640, 2048, 4, 1, 256, 262144, window=512),
    "Gemma-3-1B": Model("gemma3", 26, 1152, 6912, 4, 1, 256, 262144, window=512),
    "LFM2-1.2B": Model("lfm2", 16, 2048, 8192, 32, 8, 64, 65536, attention_layers=[2, 5, 8, 10, 12, 14]),
    "SmolLM3-3B": Model("smollm3", 36, 2048, 11008, 16, 4, 128, 128256),
    "Phi-4-mini": Model("phi3", 32, 3072, 8192, 24, 8, 128, 200064, rotated=96),
    "Mistral-7B": Model("llama", 32, 4096, 14336, 32, 8, 128, 32768, tied=False, window=4096),
}


def layer_shapes(model: Model, layer: int) -> Shapes:
    width, queries, keys = model.width, model.heads * model.head_size, model.key_heads * model.head_size
    norms = ["attn_norm", "ffn_norm"] + ["post_attention_norm", "post_ffw_norm"] * (model.architecture == "gemma3")
    yield from ((name, (width,)) for name in norms)
    yield "ffn_down", (width, model.inner)
    if model.architecture == "phi3":
        yield from [("attn_qkv", (queries + 2 * keys, width)), ("attn_output", (width, queries))]
        yield "ffn_up", (2 * model.inner, width)
        return
    yield from ((name, (model.inner, width)) for name in ("ffn_gate", "ffn_up"))
    if not model.attends(layer):
        yield from [("shortconv.in_proj", (3 * width, width)), ("shortconv.out_proj", (width, width))]
        yield "shortconv.conv", (width, 3)
        return
    yield from [("attn_q", (queries, width)), ("attn_k", (keys, width)), ("attn_v", (keys, width))]
    yield "attn_output", (width, queries)
    if model.architecture in ("gemma3", "lfm2"):
        yield from ((name, (model.head_size,)) for name in ("attn_q_norm", "attn_k_norm"))


def shapes(model: Model) -> Shapes:
    yield from ((name, (model.tokens, model.width)) for name in ["token_embd"] + ["output"] * (not model.tied))
    yield "token_embd_norm" if model.architecture == "lfm2" else "output_norm", (model.width,)
    for layer in range(model.layers):
        yield from ((f"blk.{layer}.{name}", shape) for name, shape in layer_shapes(model, layer))


def add_settings(writer: gguf.GGUFWriter, model: Model) -> None:
    writer.add_block_count(model.layers)
    writer.add_context_length(8192)
    writer.add_embedding_length(model.width)
    writer.add_feed_forward_length(model.inner)
    writer.add_head_count(model.heads)
    by_layer = [model.key_heads * model.attends(layer) for layer in range(model.layers)]
    writer.add_head_count_kv(by_layer if model.attention_layers else model.key_heads)
    writer.add_key_length(model.head_size)
    writer.add_value_length(model.head_size)
    writer.add_rope_dimension_count(model.rotated or model.head_size)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_shortconv_l_cache(3)
    if model.window:
        writer.add_sliding_window(model.window)


def add_tokenizer(writer: gguf.GGUFWriter, count: int) -> None:
    """SentencePiece's markers and bytes, and then made-up words."""
    fixed = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    writer.add_tokenizer_model("llama")
    writer.add_token_list(fixed + [f"\u2581{number:x}" for number in range(count - len(fixed))])
    writer.add_token_scores([0.0] * count)
    writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * (count - len(fixed)))
    writer.add_chat_template("{{ bos_token }}{{ messages[-1].content }}")


def write_random_model(name: str, path: Path) -> None:
    model, random = MODELS[name], np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, model.architecture)
    add_settings(writer, model)
    add_tokenizer(writer, model.tokens)
    # A block is an fp16 scale, and 32 codes. Each tensor is a window on these.
    most_blocks = max(int(np.prod(shape)) for _, shape in shapes(model)) // 32
    blocks = random.integers(256, size=(most_blocks + 10_000, 18), dtype=np.uint8)
    blocks[:, :2] = random.choice(np.array([-0.004, 0.004], np.float16), size=(len(blocks), 1)).view(np.uint8)
    for number, (tensor, shape) in enumerate(shapes(model)):
        if len(shape) == 1 or shape[1] % 32:
            writer.add_tensor(f"{tensor}.weight", random.uniform(0.5, 1, shape).astype(np.float32))
        else:
            rows = blocks[number:][: shape[0] * shape[1] // 32].reshape(shape[0], -1)
            writer.add_tensor(f"{tensor}.weight", rows, raw_dtype=gguf.GGMLQuantizationType.Q4_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    write_random_model(sys.argv[1], Path(sys.argv[2]))
