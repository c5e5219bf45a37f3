"""Reads and writes the pieces of a Hugging Face folder."""

import json
import shutil
from pathlib import Path

import numpy as np
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

CHECKPOINTS = Path(__file__).parent / "checkpoints"
CHATML = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
LLAMA3 = ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]
PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}DIGITS"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def copy_checkpoint(name, destination):
    return Path(shutil.copytree(CHECKPOINTS / name, destination))


def edit_json(path, drop=(), **changes):
    kept = {key: value for key, value in json.loads(path.read_text()).items() if key not in drop}
    path.write_text(json.dumps(kept | changes))


def read_tensors(folder):
    """Of all shards, from BF16 to float32."""
    tensors = {}
    for path in folder.glob("*.safetensors"):
        raw = path.read_bytes()
        start = 8 + int.from_bytes(raw[:8], "little")
        for name, entry in json.loads(raw[8:start]).items():
            if name != "__metadata__":
                halves = np.frombuffer(raw[start:][slice(*entry["data_offsets"])], np.uint16)
                tensors[name] = (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
    return tensors


def write_tensors(folder, tensors):
    """Replaces the folder's weights. A tensor is an array, or a type's name and an array of its bytes."""
    for old in folder.glob("*.safetensors*"):
        old.unlink()
    header, data = {}, b""
    for name, tensor in tensors.items():
        kind, array = tensor if isinstance(tensor, tuple) else (f"F{8 * tensor.itemsize}", tensor)
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": [len(data), len(data) + array.nbytes]}
        data += array.tobytes()
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)


def train_tokenizer(style, texts, size=320):
    """With the pipeline of "gpt2", "smollm", "llama3" or "qwen2"."""
    tokenizer = Tokenizer(models.BPE(ignore_merges=style == "llama3"))
    steps = [pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=style in ("gpt2", "smollm"))]
    if style == "smollm":
        steps.insert(0, pre_tokenizers.Digits(individual_digits=True))
    elif style != "gpt2":
        pattern = PATTERN.replace("DIGITS", "{1,3}" if style == "llama3" else "")
        steps.insert(0, pre_tokenizers.Split(Regex(pattern), "isolated"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    tokenizer.decoder = decoders.ByteLevel()
    if style == "qwen2":
        tokenizer.normalizer = normalizers.NFC()
    if style == "llama3":
        tokenizer.post_processor = processors.TemplateProcessing(f"{LLAMA3[0]} $A", special_tokens=[(LLAMA3[0], 0)])
    trainer = trainers.BpeTrainer(
        vocab_size=size - 1,
        special_tokens=LLAMA3 if style == "llama3" else CHATML,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.add_tokens(["<think>"])
    return tokenizer
