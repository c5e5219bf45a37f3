"""Checkpoints as they are found in the wild: the odd ones work, and the broken ones say why."""

import contextlib
import fcntl
import json
import os
import signal
import subprocess
import time

import numpy as np
import pytest

from folders import CHECKPOINTS, copy_checkpoint, edit_json, read_tensors, write_tensors
from gguf_files import Type, write_gguf

SHARD = "model-00002-of-00003.safetensors"


def imported(tare, source):
    tare("import", source, "-o", "out.tare")
    return (tare.folder / "out.tare").read_bytes()


def refusal(tare, source):
    message = tare("import", source, "-o", "refused.tare", status=1).stderr
    assert not list(tare.folder.glob("refused*"))
    return message


@pytest.fixture
def sharded(tmp_path):
    return copy_checkpoint("qwen3_moe", tmp_path / "sharded")


def test_byte_order_marks_and_crlf(tare, folder):
    plain = imported(tare, folder)
    for path in folder.glob("*.json"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert imported(tare, folder) == plain


def test_missing_defaults_and_pythons_infinity(tare, folder):
    edit_json(folder / "config.json", max_position_embeddings=32768)
    plain = imported(tare, folder)
    (folder / "config.json").write_text('{"model_type": "qwen2", "num_attention_heads": 4.0, "x": [Infinity, "NaN"]}')
    assert imported(tare, folder) == plain


def test_merges_as_strings(tare, folder):
    plain = imported(tare, folder)
    model = json.loads((folder / "tokenizer.json").read_text())["model"]
    edit_json(folder / "tokenizer.json", model=model | {"merges": [" ".join(pair) for pair in model["merges"]]})
    assert imported(tare, folder) == plain


def test_a_hub_cache_of_links(tare, sharded):
    plain = imported(tare, sharded)
    (tare.folder / "blobs").mkdir()
    for number, path in enumerate(list(sharded.iterdir())):
        path.rename(tare.folder / f"blobs/{number}")
        path.symlink_to(f"../blobs/{number}")
    assert imported(tare, sharded) == imported(tare, sharded / "config.json") == plain


def test_split_gguf_from_any_part(tare, folder):
    whole = imported(tare, write_gguf(folder, tare.folder / "whole.gguf", Type.Q4_0))
    write_gguf(folder, tare.folder / "a b.gguf", Type.Q4_0, split=10)
    assert imported(tare, "a b-00001-of-00003.gguf") == imported(tare, "a b-00003-of-00003.gguf") == whole
    (tare.folder / "a b-00002-of-00003.gguf").unlink()
    assert "a b-00002-of-00003.gguf is missing" in refusal(tare, "a b-00001-of-00003.gguf")
    (tare.folder / "a b-00001-of-00003.gguf").rename(tare.folder / "renamed.gguf")
    assert "must end in -00001-of-00003.gguf" in refusal(tare, "renamed.gguf")


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "cut short"),
        (lambda path: path.write_bytes(path.read_bytes()[:50]), "cut short"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer"),
    ],
)
def test_broken_downloads(tare, sharded, folder, harm, cause):
    gguf = write_gguf(folder, tare.folder / "m.gguf")
    for source, path in [(sharded, sharded / SHARD), (gguf, gguf), (folder, folder / "tokenizer.json")]:
        harm(path)
        message = refusal(tare, source)
        assert path.name in message
        assert cause in message


@pytest.mark.parametrize("name", ["../outside.safetensors", "sub/../../outside.safetensors", "ABSOLUTE", ""])
def test_names_never_lead_outside_the_folder(tare, sharded, name):
    outside = (sharded / SHARD).rename(tare.folder / "outside.safetensors")
    index = sharded / "model.safetensors.index.json"
    index.write_text(index.read_text().replace(SHARD, name.replace("ABSOLUTE", str(outside))))
    assert "outside the folder" in refusal(tare, sharded)


@pytest.mark.parametrize(
    ("file", "changes", "named"),
    [
        ("config.json", {"model_type": "gemma2"}, "'gemma2'"),
        ("config.json", {"rope_scaling": {"type": "dynamic", "factor": 4}}, "'dynamic'"),
        ("config.json", {"architectures": ["Qwen2Model"]}, "'Qwen2Model'"),
        ("config.json", {"is_causal": False}, "bidirectional"),
        ("config.json", {"hidden_act": "gelu"}, "'gelu'"),
        ("config.json", {"layer_types": ["linear_attention"]}, "'linear_attention'"),
        ("config.json", {"partial_rotary_factor": 0.5}, "'partial_rotary_factor'"),
        ("config.json", {"num_attention_heads": "4"}, "'num_attention_heads' must be a whole number"),
        ("config.json", {"num_hidden_layers": 3}, "'model.layers.2.input_layernorm.weight' is missing"),
        ("config.json", {"num_hidden_layers": 1}, "'model.layers.1.input_layernorm.weight' has no place"),
        ("config.json", {"tie_word_embeddings": False}, "'lm_head.weight' is missing"),
        ("tokenizer.json", {"model": {"type": "Unigram", "vocab": [["a", 0.0]]}}, "'Unigram'"),
        ("tokenizer.json", {"pre_tokenizer": {"type": "Metaspace"}}, "Metaspace"),
        ("tokenizer.json", {"normalizer": {"type": "NFKC"}}, "'NFKC'"),
    ],
)
def test_refusals_by_name(tare, folder, file, changes, named):
    edit_json(folder / file, **changes)
    assert named in refusal(tare, folder)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("general.architecture", "phi2"),
        ("qwen2.rope.scaling.type", "dynamic"),
        ("tokenizer.ggml.model", "t5"),
        ("tokenizer.ggml.model", "llama"),
        ("tokenizer.ggml.pre", "kimi-k2"),
    ],
)
def test_gguf_refusals_by_name(tare, folder, key, value):
    path = write_gguf(folder, tare.folder / "m.gguf", adjust=lambda writer: writer.add_string(key, value))
    assert f"'{value}'" in refusal(tare, path)


@pytest.mark.parametrize("key", ["qwen2.attention.causal", "qwen2.rope.scaling.attn_factor", "prism.hadamard.size"])
def test_gguf_settings_that_would_change_the_answer(tare, folder, key):
    path = write_gguf(folder, tare.folder / "m.gguf", adjust=lambda writer: writer.add_uint32(key, 0))
    assert key.removesuffix(".size") in refusal(tare, path)


def test_unreadable_tensors_are_named(tare, folder):
    name, tensors = "model.layers.1.mlp.up_proj.weight", read_tensors(folder)
    path = write_gguf(folder, tare.folder / "m.gguf", replace={"x": (np.zeros((1, 136), np.uint8), Type.IQ4_XS)})
    assert "IQ4_XS" in refusal(tare, path)
    write_tensors(folder, tensors | {name: ("F8_E5M2", np.zeros((64, 64), np.uint8))})
    assert f"'{name}' has type F8_E5M2" in refusal(tare, folder)
    tensors[name][3, 3] = np.nan
    write_tensors(folder, tensors)
    assert f"'{name}': holds the value nan" in refusal(tare, folder)


def test_the_output_replaces_only_a_tare_file(tare, folder):
    path = write_gguf(folder, tare.folder / "m.gguf")
    before = path.read_bytes()
    assert "not a .tare file" in tare("import", path, "-o", path, status=1).stderr
    assert path.read_bytes() == before


def test_a_source_named_like_the_partial_file_is_kept(tare, folder):
    source = write_gguf(folder, tare.folder / "m.gguf").rename(tare.folder / "out.tare.partial")
    before = source.read_bytes()
    assert imported(tare, source).startswith(b"TareModl")
    assert source.read_bytes() == before
    assert sorted(tare.folder.glob("out*")) == [tare.folder / "out.tare", source]


@pytest.mark.parametrize("closed", [0, 1, 2])
def test_nothing_is_printed_into_the_output(tare, folder, closed):
    usual = imported(tare, folder)
    done = subprocess.run(
        [tare.program, "import", folder, "-o", "b.tare"], cwd=tare.folder, preexec_fn=lambda: os.close(closed)
    )
    assert done.returncode == (1 if closed == 1 else 0)
    assert (tare.folder / "b.tare").read_bytes() == usual


@contextlib.contextmanager
def stalled_import(tare, source, on_interrupt=signal.SIG_DFL):
    """A full pipe holds the import at its first line of progress. Gives the process, and the pipe's other end."""
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    partial = tare.folder / "out.tare.partial"
    with subprocess.Popen(
        [tare.program, "import", source, "-o", "out.tare"],
        cwd=tare.folder,
        stderr=writer,
        preexec_fn=lambda: signal.signal(signal.SIGINT, on_interrupt),
    ) as process:
        os.close(writer)
        try:
            while process.poll() is None and not (partial.exists() and partial.stat().st_size > 0):
                time.sleep(0.01)
            yield process, reader
            process.wait(timeout=120)
        finally:
            process.kill()
            os.close(reader)


def test_a_killed_import_leaves_the_old_file_and_nothing_that_looks_whole(tare, folder):
    old = imported(tare, CHECKPOINTS / "qwen3")
    with stalled_import(tare, folder) as (process, _):
        process.kill()
    assert (tare.folder / "out.tare").read_bytes() == old
    assert "not a .tare file" in tare("inspect", "out.tare.partial", status=1).stderr
    assert imported(tare, folder) != old
    assert not list(tare.folder.glob("*.partial*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_import_leaves_only_the_old_file(tare, folder, number):
    old = imported(tare, CHECKPOINTS / "qwen3")
    with stalled_import(tare, folder) as (process, _):
        process.send_signal(number)
    assert process.returncode == -number
    assert (tare.folder / "out.tare").read_bytes() == old
    assert not list(tare.folder.glob("*.partial*"))


def test_an_import_outlasts_a_second_one_and_an_ignored_signal(tare, folder):
    with stalled_import(tare, folder, signal.SIG_IGN) as (process, progress):
        process.send_signal(signal.SIGINT)
        assert "another process is writing" in tare("import", CHECKPOINTS / "qwen3", "-o", "out.tare", status=1).stderr
        while os.read(progress, 1 << 16):
            pass
    assert process.returncode == 0
    assert (tare.folder / "out.tare").read_bytes() == imported(tare, folder)
