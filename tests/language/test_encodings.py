"""Every decoder against the `gguf` package. A router's weights are kept in fp32, so they show what was decoded."""

import gguf
import numpy as np
import pytest

from folders import copy_checkpoint, edit_json, read_tensors, write_tensors
from gguf_files import Type, write_gguf

ROUTER = "model.layers.1.mlp.gate.weight"
WIDTH = 256
KINDS = "F32 F16 BF16 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL MXFP4 NVFP4"


@pytest.fixture
def wide(tmp_path):
    """The expert model, with rows long enough for any block."""
    folder = copy_checkpoint("qwen3_moe", tmp_path / "wide")
    tensors = read_tensors(folder)
    for name, tensor in tensors.items():
        if "o_proj" in name or "down_proj" in name:
            tensors[name] = np.tile(tensor, (WIDTH // 64, 1))
        elif "q_norm" not in name and "k_norm" not in name:
            tensors[name] = np.tile(tensor, WIDTH // 64)
    halves = {name: ("BF16", (tensor.view(np.uint32) >> 16).astype(np.uint16)) for name, tensor in tensors.items()}
    write_tensors(folder, halves)
    edit_json(folder / "config.json", hidden_size=WIDTH)
    return folder


def random_blocks(kind, rows, seed=0):
    """Any bytes, except those that decode to a wild number."""
    values, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.random.default_rng(seed).integers(256, size=(40 * rows * WIDTH // values, size), dtype=np.uint8)
    if kind == Type.NVFP4:
        blocks[:, :4] %= 0x7F
    with np.errstate(all="ignore"):
        largest = np.abs(gguf.dequantize(blocks, kind)).max(axis=1)
    return blocks[(largest < 1e4) & (largest > 1e-3)][: rows * WIDTH // values].reshape(rows, -1)


def holds(path, values):
    """Whether the file has these very floats, whatever the sign of a zero."""
    stored, wanted = np.fromfile(path, np.float32, path.stat().st_size // 4), values.ravel()
    starts = np.flatnonzero(stored[::16] == wanted[0]) * 16
    return any(np.array_equal(stored[start : start + wanted.size], wanted) for start in starts)


@pytest.mark.parametrize("kind", KINDS.split())
def test_gguf_decoder(tare, wide, kind):
    blocks = random_blocks(Type[kind], 4)
    write_gguf(wide, tare.folder / "m.gguf", replace={"blk.1.ffn_gate_inp.weight": (blocks, Type[kind])})
    tare("import", "m.gguf", "-o", "m.tare")
    assert holds(tare.folder / "m.tare", gguf.dequantize(blocks, Type[kind]))


def test_gguf_nvfp4_takes_its_tensor_scale(tare, wide):
    blocks, factor = random_blocks(Type.NVFP4, 4), (np.float32([0.25]), Type.F32)
    tensors = {"weight": (blocks, Type.NVFP4), "scale": factor, "input_scale": factor, "k_scale": factor}
    write_gguf(wide, tare.folder / "m.gguf", replace={f"blk.1.ffn_gate_inp.{k}": v for k, v in tensors.items()})
    tare("import", "m.gguf", "-o", "m.tare")
    assert holds(tare.folder / "m.tare", gguf.dequantize(blocks, Type.NVFP4) / 4)


@pytest.mark.parametrize(
    ("kind", "codes", "scales", "factor"),
    [
        (Type.MXFP4, "_blocks", "_scales", {}),
        (Type.MXFP4, "_packed", "_scale", {}),
        (Type.NVFP4, "_packed", "_scale", {"_global_scale": 4}),
        (Type.NVFP4, "", "_scale", {"_scale_2": 0.25}),
    ],
)
def test_fp4_in_safetensors(tare, wide, kind, codes, scales, factor):
    blocks = random_blocks(kind, 4)
    scale_count, run = (1, 16) if kind == Type.MXFP4 else (4, 8)
    scale_bytes, code_bytes = np.hsplit(blocks.reshape(-1, gguf.GGML_QUANT_SIZES[kind][1]), [scale_count])
    nibbles = np.hstack([code_bytes.reshape(-1, run) & 15, code_bytes.reshape(-1, run) >> 4]).reshape(4, WIDTH)
    pairs = nibbles[:, ::2] | nibbles[:, 1::2] << 4

    tensors = read_tensors(wide)
    del tensors[ROUTER]
    tensors[ROUTER + codes] = ("U8", pairs.reshape(4, -1, 16) if codes == "_blocks" else pairs)
    tensors[ROUTER + scales] = ("U8" if kind == Type.MXFP4 else "F8_E4M3", scale_bytes.reshape(4, -1))
    write_tensors(wide, tensors | {ROUTER + name: np.array(value, np.float32) for name, value in factor.items()})
    tare("import", wide, "-o", "m.tare")
    assert holds(tare.folder / "m.tare", gguf.dequantize(blocks, kind) / (4 if factor else 1))


@pytest.mark.parametrize(("kind", "to"), [("Q4_0", "qh4"), ("Q8_0", "qb8")])
def test_carried_over_without_loss(tare, wide, kind, to):
    blocks = random_blocks(Type[kind], 320)
    write_gguf(wide, tare.folder / "m.gguf", replace={"token_embd.weight": (blocks, Type[kind])})
    conversions = tare.json("import", "m.gguf", "-o", "m.tare")["conversions"]
    assert [(c["to"], c["relative_error"]) for c in conversions if c["from"] == kind] == [(to, 0)]

    scales = blocks.reshape(320 * WIDTH // 32, -1)[:, :2].copy().view(np.float16)
    codes = np.rint(gguf.dequantize(blocks, Type[kind]).reshape(-1, 32) / scales).astype(np.int8).ravel()
    if kind == "Q4_0":
        codes = (codes[::2] + 8) | (codes[1::2] + 8) << 4
    written = (tare.folder / "m.tare").read_bytes()
    assert scales.tobytes() in written
    assert codes.tobytes() in written
    message = tare("inspect", "m.tare", "--engine", "xnnpack", status=1)
    assert "--weights qb4" in message.stdout + message.stderr


def test_other_types_become_8_bit_blocks_and_report_their_error(tare, wide):
    write_gguf(wide, tare.folder / "m.gguf", replace={"token_embd.weight": (random_blocks(Type.Q6_K, 320), Type.Q6_K)})
    found = {c["from"]: c for c in tare.json("import", "m.gguf", "-o", "m.tare")["conversions"]}
    assert (found["Q6_K"]["to"], found["Q6_K"]["worst_tensor"]) == ("qb8", "token_embd.weight")
    assert 0 < found["Q6_K"]["relative_error"] < 0.01
    assert found["F16"]["to"] == "qb4"

    matrices = [t for name, t in read_tensors(wide).items() if "_proj" in name]
    groups = np.concatenate([matrix.reshape(-1, 32) for matrix in matrices])
    steps = np.maximum(groups / 7, groups / -8).max(axis=1, keepdims=True)
    plain = np.linalg.norm(groups - np.rint(groups / steps) * steps) / np.linalg.norm(groups)
    assert 0.8 * plain < found["F16"]["relative_error"] < plain
