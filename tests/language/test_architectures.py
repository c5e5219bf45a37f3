"""Logits against those of transformers."""

import json

import numpy as np
import pytest

from folders import CHECKPOINTS, copy_checkpoint, edit_json, read_tensors, write_tensors
from gguf_files import Type, write_gguf

NAMES = ["llama3", "qwen2", "qwen3", "qwen3_moe", "gemma3", "lfm2", "mistral", "phi3", "smollm3", "yarn"]
# Of each row, relative to its size. The weights fit 8 bits exactly, and rounding the activations costs about 0.02.
TOLERANCE = 0.05


def expected(name):
    return np.load(CHECKPOINTS / name / "expected.npz")


def distance(logits, name):
    reference = expected(name)
    wanted = reference["logits"].astype(np.float32)
    errors = np.linalg.norm(logits - wanted, axis=1) / np.linalg.norm(wanted, axis=1)
    # Where two experts all but tie, rounding may choose either.
    return errors[reference["routing_margin"] > 0.05].max() if "routing_margin" in reference else errors.max()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("weights", "engine"), [("qb8", "native"), ("qc8", "native"), ("qc8", "xnnpack")])
def test_safetensors(logits_of, name, weights, engine):
    logits = logits_of(CHECKPOINTS / name, expected(name)["tokens"], "--weights", weights, engine=engine)
    assert distance(logits, name) < TOLERANCE


@pytest.mark.parametrize("name", NAMES)
def test_gguf(logits_of, tmp_path, name):
    path = write_gguf(CHECKPOINTS / name, tmp_path / "model.gguf", Type.Q8_0)
    assert distance(logits_of(path, expected(name)["tokens"]), name) < TOLERANCE


def test_the_tolerance_would_notice_a_missing_rotary_scaling(logits_of, tmp_path):
    folder = copy_checkpoint("llama3", tmp_path / "plain")
    edit_json(folder / "config.json", rope_parameters={"rope_theta": 500})
    assert distance(logits_of(folder, expected("llama3")["tokens"], "--weights", "qb8"), "llama3") > 4 * TOLERANCE


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("mistral", {"sliding_window": 13}),
        ("mistral", {"sliding_window": None}),
        ("gemma3", {"query_pre_attn_scalar": 48}),
        ("smollm3", {"no_rope_layers": [1, 1, 1, 1]}),
        ("phi3", {"original_max_position_embeddings": 40}),
    ],
)
def test_the_tolerance_would_notice_other_settings(logits_of, tmp_path, name, changes):
    folder = copy_checkpoint(name, tmp_path / "changed")
    edit_json(folder / "config.json", **changes)
    assert distance(logits_of(folder, expected(name)["tokens"], "--weights", "qb8"), name) > 2 * TOLERANCE


@pytest.mark.parametrize("weights", [[], ["--weights", "qb4"], ["--weights", "qb8"], ["--weights", "qc8"]])
def test_each_choice_of_weights_runs_on_each_engine(logits_of, weights):
    native, xnnpack = (logits_of(CHECKPOINTS / "qwen3", range(30), *weights, engine=e) for e in ("native", "xnnpack"))
    gap = np.linalg.norm(native - xnnpack) / np.linalg.norm(native)
    assert gap < TOLERANCE
    assert gap > 0 or weights[1:] not in (["qb4"], ["qc8"]), "XNNPACK has kernels for these"


def test_a_window_that_is_off_stays_off_in_a_gguf(logits_of, tmp_path):
    path = write_gguf(CHECKPOINTS / "qwen2", tmp_path / "m.gguf", Type.Q8_0, adjust=lambda w: w.add_sliding_window(4))
    assert distance(logits_of(path, expected("qwen2")["tokens"]), "qwen2") < TOLERANCE


def test_longrope_takes_its_short_factors_for_a_short_sequence(logits_of):
    reference = expected("phi3")
    wanted = reference["short_logits"].astype(np.float32)
    found = logits_of(CHECKPOINTS / "phi3", reference["tokens"][:32], "--weights", "qb8")
    assert (np.linalg.norm(found - wanted, axis=1) / np.linalg.norm(wanted, axis=1)).max() < TOLERANCE


def test_gemma3_as_transformers_4_saved_it_and_beside_a_vision_tower(logits_of, tmp_path):
    plain = logits_of(CHECKPOINTS / "gemma3", range(40))
    folder = copy_checkpoint("gemma3", tmp_path / "older")
    rope = {"rope_theta": 1000, "rope_local_base_freq": 100, "rope_scaling": {"rope_type": "linear", "factor": 8}}
    edit_json(folder / "config.json", ["rope_parameters", "layer_types"], sliding_window_pattern=2, **rope)
    assert np.array_equal(logits_of(folder, range(40)), plain)

    text_config = json.loads((folder / "config.json").read_text())
    whole = {"model_type": "gemma3", "architectures": ["Gemma3ForConditionalGeneration"], "text_config": text_config}
    (folder / "config.json").write_text(json.dumps(whole))
    tensors = {f"language_model.{name}": tensor for name, tensor in read_tensors(folder).items()}
    write_tensors(folder, tensors | {"vision_tower.vision_model.post_layernorm.weight": np.ones(8, np.float32)})
    assert np.array_equal(logits_of(folder, range(40)), plain)


def test_both_spellings_of_the_rotary_settings(logits_of, tmp_path):
    folder = copy_checkpoint("llama3", tmp_path / "older")
    rotary = json.loads((folder / "config.json").read_text())["rope_parameters"]
    rotary["type"] = rotary.pop("rope_type")
    edit_json(folder / "config.json", ["rope_parameters"], rope_theta=rotary.pop("rope_theta"), rope_scaling=rotary)
    assert np.array_equal(logits_of(folder, range(40)), logits_of(CHECKPOINTS / "llama3", range(40)))


def test_fused_experts_equal_separate_ones(logits_of, tmp_path):
    folder = copy_checkpoint("qwen3_moe", tmp_path / "fused")
    tensors, prefix = read_tensors(folder), "model.layers.1.mlp.experts."
    gate, up, down = (
        np.stack([tensors.pop(f"{prefix}{i}.{which}_proj.weight") for i in range(4)])
        for which in ("gate", "up", "down")
    )
    write_tensors(folder, tensors | {f"{prefix}gate_up_proj": np.hstack([gate, up]), f"{prefix}down_proj": down})
    assert np.array_equal(logits_of(folder, range(20)), logits_of(CHECKPOINTS / "qwen3_moe", range(20)))


def test_tied_weights_are_stored_once(tare, folder):
    once = tare.json("import", folder, "-o", "once.tare")["bytes"]
    tensors = read_tensors(folder)
    write_tensors(folder, tensors | {"lm_head.weight": tensors["model.embed_tokens.weight"]})
    assert tare.json("import", folder, "-o", "twice.tare")["bytes"] == once


def test_a_head_that_is_said_to_be_tied_counts_as_it_does_in_transformers(logits_of, folder):
    tied, tensors = logits_of(folder, range(9)), read_tensors(folder)
    write_tensors(folder, tensors | {"lm_head.weight": -tensors["model.embed_tokens.weight"]})
    assert np.vdot(logits_of(folder, range(9)), tied) < 0
    write_tensors(folder, {name.replace("model.embed_tokens", "lm_head"): tensor for name, tensor in tensors.items()})
    assert np.array_equal(logits_of(folder, range(9)), tied)


def test_fused_attention_equals_separate_matrices(logits_of, tmp_path):
    def fuse(tensors):
        for name in [name for name in tensors if ".attn_q." in name]:
            parts, kinds = zip(*(tensors.pop(name.replace("_q.", f"_{which}.")) for which in "qkv"), strict=True)
            tensors[name.replace("_q.", "_qkv.")] = (np.concatenate(parts), kinds[0])

    separate = write_gguf(CHECKPOINTS / "llama3", tmp_path / "separate.gguf", Type.Q4_0)
    fused = write_gguf(CHECKPOINTS / "llama3", tmp_path / "fused.gguf", Type.Q4_0, rearrange=fuse)
    assert np.array_equal(logits_of(fused, range(9)), logits_of(separate, range(9)))
