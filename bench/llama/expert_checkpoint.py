"""A 4 GB Qwen3-MoE checkpoint of noise, with the layer shapes and the vocabulary size of Qwen3-30B-A3B."""

import json
import math
import random
from collections.abc import Iterator
from pathlib import Path

WIDTH, INNER, EXPERTS, LAYERS, TOKENS = 2048, 768, 128, 3, 151936
HEADS, KEY_HEADS, HEAD_SIZE = 32, 4, 128
Shapes = dict[str, tuple[int, ...]]


def shards() -> Iterator[Shapes]:
    yield {"model.embed_tokens.weight": (TOKENS, WIDTH), "model.norm.weight": (WIDTH,)}
    for layer in range(LAYERS):
        shapes: Shapes = {
            "input_layernorm": (WIDTH,),
            "post_attention_layernorm": (WIDTH,),
            "mlp.gate": (EXPERTS, WIDTH),
        }
        shapes |= {f"self_attn.{which}_norm": (HEAD_SIZE,) for which in "qk"}
        shapes |= {f"self_attn.{which}_proj": (KEY_HEADS * HEAD_SIZE, WIDTH) for which in "kv"}
        shapes |= {"self_attn.q_proj": (HEADS * HEAD_SIZE, WIDTH), "self_attn.o_proj": (WIDTH, HEADS * HEAD_SIZE)}
        for expert in range(EXPERTS):
            shapes |= {f"mlp.experts.{expert}.{which}_proj": (INNER, WIDTH) for which in ("gate", "up")}
            shapes[f"mlp.experts.{expert}.down_proj"] = (WIDTH, INNER)
        yield {f"model.layers.{layer}.{name}.weight": shape for name, shape in shapes.items()}


def write_shard(path: Path, shapes: Shapes) -> int:
    header, size = {}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [size, size := size + 2 * math.prod(shape)]}
    text = json.dumps(header).encode()
    # The high byte of each BF16 number puts it between 0.008 and 0.03, of either sign.
    noise = bytearray(random.Random(path.name).randbytes(2 * 500_009))
    noise[1::2] = bytes(byte & 0x80 | 0x3C for byte in noise[1::2])
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for done in range(0, size, len(noise)):
            file.write(noise[: size - done])
    return size


def write_tokenizer(path: Path) -> None:
    """Piece by piece, since a child's peak memory counts its parent's."""
    letters = [chr(code) for code in range(ord("A"), ord("{")) if chr(code).isalpha()]

    def spell(number: int) -> str:
        return (spell(number // len(letters) - 1) if number >= len(letters) else "") + letters[number % len(letters)]

    with path.open("w") as file:
        file.write('{"pre_tokenizer": {"type": "ByteLevel"}, "model": {"vocab": {"A": 0')
        file.writelines(f', "{spell(i)}": {i}' for i in range(1, TOKENS))
        file.write('}, "merges": [["A", "A"]')
        file.writelines(f', ["{spell(i)[:-1]}", "{spell(i)[-1]}"]' for i in range(len(letters) + 1, TOKENS))
        file.write("]}}")


def write_expert_checkpoint(folder: Path) -> int:
    """Returns the bytes of its weights."""
    folder.mkdir()
    config = {"model_type": "qwen3_moe", "num_attention_heads": HEADS, "tie_word_embeddings": True}
    (folder / "config.json").write_text(json.dumps(config))
    write_tokenizer(folder / "tokenizer.json")
    places: dict[str, str] = {}
    size = 0
    for number, shapes in enumerate(shards(), 1):
        name = f"model-{number:05}-of-{LAYERS + 1:05}.safetensors"
        size += write_shard(folder / name, shapes)
        places |= dict.fromkeys(shapes, name)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return size
