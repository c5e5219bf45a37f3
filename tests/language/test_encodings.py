"""Every decoder against the `gguf` package. A router's weights are kept in fp32, so they show what was decoded."""

import gguf
import numpy as np
import pytest

from folders import copy_checkpoint, edit_json, read_tensors, write_tensors
from gguf_files import Type, write_gguf

ROUTER = "model.layers.1.mlp.gate.weight"
WIDTH = 256
KINDS = "F32 F16 BF16 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL MXFP4 NVFP4"
EXACT = {"Q4_0": "qh4", "Q4_1": "qm4", "Q5_0": "qh5", "Q5_1": "qm5", "Q8_0": "qb8", "IQ4_NL": "qn4", "MXFP4": "qf4"}
EXACT |= {f"Q{bits}_K": f"qk{bits}" for bits in range(2, 7)}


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


def imported_and_unpacked(tare):
    """The bytes of m.gguf's model, with its weights read back from their packed form."""
    tare("import", "m.gguf", "-o", "m.tare")
    tare("unpack", "m.tare", "-o", "unpacked.tare")
    return (tare.folder / "unpacked.tare").read_bytes()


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


@pytest.mark.parametrize("kind", EXACT)
def test_an_exact_format_gives_the_logits_of_the_decoded_weights_in_as_many_bytes(tare, logits_of, wide, kind):
    names = {"token_embd.weight": 320, "output.weight": 320}
    blocks = {name: random_blocks(Type[kind], rows, seed) for seed, (name, rows) in enumerate(names.items())}
    decoded = {name: (gguf.dequantize(data, Type[kind]), Type.F32) for name, data in blocks.items()}
    write_gguf(wide, tare.folder / "decoded.gguf", Type.Q8_0, replace=decoded)
    wanted = logits_of("decoded.gguf", range(20), "--weights", "qb8")
    beside_source = (tare.folder / "model.tare").stat().st_size - 2 * 320 * WIDTH * 34 // 32

    write_gguf(wide, tare.folder / "m.gguf", Type.Q8_0, replace={k: (v, Type[kind]) for k, v in blocks.items()})
    conversions = tare.json("import", "m.gguf", "-o", "m.tare")["conversions"]
    assert [(c["to"], c["relative_error"]) for c in conversions if c["from"] == kind] == [(EXACT[kind], 0)]
    size = (tare.folder / "m.tare").stat().st_size - beside_source
    assert size < (1.2 if kind == "Q2_K" else 1.07) * sum(data.nbytes for data in blocks.values())
    errors = np.linalg.norm(logits_of("m.gguf", range(20)) - wanted, axis=1) / np.linalg.norm(wanted, axis=1)
    assert np.median(errors) < 0.03


def test_the_stored_form_of_planes_and_records(tare, wide):
    blocks = random_blocks(Type.Q6_K, 320)
    write_gguf(wide, tare.folder / "m.gguf", replace={"token_embd.weight": (blocks, Type.Q6_K)})
    written = imported_and_unpacked(tare)
    assert np.hstack([blocks[:, 208:], blocks[:, 192:208]]).tobytes() in written

    blocks[:, 192:] = [1] * 16 + list(np.float16(1).tobytes())
    runs = (gguf.dequantize(blocks, Type.Q6_K) + 32).astype(np.uint8).reshape(-1, 8, 4)
    low = runs[:, ::2] & 15 | runs[:, 1::2] << 4
    high = sum(runs[:, layer::4] >> 4 << 2 * layer for layer in range(4))
    assert np.hstack([low, high]).tobytes() in written


@pytest.mark.parametrize(("kind", "at"), [("Q4_0", 0), ("Q4_1", 2), ("Q4_K", 0), ("Q4_K", 2), ("Q6_K", 208)])
def test_an_infinite_scale_is_refused(tare, wide, kind, at):
    blocks = random_blocks(Type[kind], 320)
    blocks[7, at : at + 2] = list(np.float16("inf").tobytes())
    write_gguf(wide, tare.folder / "m.gguf", replace={"token_embd.weight": (blocks, Type[kind])})
    message = tare("import", "m.gguf", "-o", "m.tare", status=1).stderr
    assert "token_embd.weight" in message
    assert "scales must be finite" in message


@pytest.mark.parametrize("kind", ["Q4_0", "Q8_0"])
def test_codes_in_order_are_carried_over(tare, wide, kind):
    blocks = random_blocks(Type[kind], 320)
    write_gguf(wide, tare.folder / "m.gguf", replace={"token_embd.weight": (blocks, Type[kind])})
    written = imported_and_unpacked(tare)

    scales = blocks.reshape(320 * WIDTH // 32, -1)[:, :2].copy().view(np.float16)
    codes = np.rint(gguf.dequantize(blocks, Type[kind]).reshape(-1, 32) / scales).astype(np.int8).ravel()
    if kind == "Q4_0":
        codes = (codes[::2] + 8) | (codes[1::2] + 8) << 4
    assert scales.tobytes() in written
    assert codes.tobytes() in written


def test_other_types_become_8_bit_blocks_and_report_their_error(tare, wide):
    blocks = random_blocks(Type.NVFP4, 320)
    write_gguf(wide, tare.folder / "m.gguf", replace={"token_embd.weight": (blocks, Type.NVFP4)})
    found = {c["from"]: c for c in tare.json("import", "m.gguf", "-o", "m.tare")["conversions"]}
    assert (found["NVFP4"]["to"], found["NVFP4"]["worst_tensor"]) == ("qb8", "token_embd.weight")
    assert 0 < found["NVFP4"]["relative_error"] < 0.01


def test_qb4_beats_plain_rounding(tare, wide):
    found = {c["to"]: c for c in tare.json("import", wide, "-o", "m.tare", "--weights", "qb4")["conversions"]}
    matrices = [t for name, t in read_tensors(wide).items() if "_proj" in name]
    groups = np.concatenate([matrix.reshape(-1, 32) for matrix in matrices])
    steps = np.maximum(groups / 7, groups / -8).max(axis=1, keepdims=True)
    plain = np.linalg.norm(groups - np.rint(groups / steps) * steps) / np.linalg.norm(groups)
    assert 0.8 * plain < found["qb4"]["relative_error"] < plain


@pytest.mark.parametrize(("width", "usual_bits", "larger_bits"), [(256, 4.5, 6.5625), (320, 5.5, 8.5)])
def test_floats_by_default_fit_in_the_bytes_of_q4_k_m(tare, folder, width, usual_bits, larger_bits):
    rng, tensors = np.random.default_rng(0), {}
    for name, tensor in read_tensors(folder).items():
        shape = [{64: width, 32: width // 2}.get(extent, extent) for extent in tensor.shape]
        tensors[name] = rng.normal(0, 0.05, shape).astype(np.float32)
    write_tensors(folder, tensors)
    # Q4_K_M gives more bits to the output, and to the last layer's values and down projection.
    larger = ("embed_tokens", "layers.1.self_attn.v_proj", "layers.1.mlp.down_proj")
    budget = sum(
        tensor.size * (larger_bits if any(part in name for part in larger) else usual_bits)
        for name, tensor in tensors.items()
        if tensor.ndim == 2
    )
    found = [c for c in tare.json("import", folder, "-o", "m.tare")["conversions"] if c["to"] != "fp32"]
    formats = {"qn4": (4.5, 0.085), "qh5": (5.5, 0.045), "qm5": (6, 0.04), "qc8": (8, 0.01)}
    assert 0.9 * budget < sum(c["values"] * formats[c["to"]][0] for c in found) <= budget
    assert all(c["worst_error"] < formats[c["to"]][1] for c in found)
    assert len(found) > 1
