"""The folder in which a snippet runs. It looks like a built checkout, and has small models under the manual's names."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from snippets import ROOT

from folders import copy_checkpoint, edit_json, read_tensors, train_tokenizer, write_tensors
from gguf_files import write_gguf

BUILD = Path(os.environ.get("TARE_BUILD", ROOT / "build")).resolve()

# Each name, and the file under tests/ that stands in for it.
STAND_INS = {
    "model.pte": "cases/gated_qb4/model.pte",  # fp32 [<=40, 64] to [<=40, 24]
    "download.pte": "cases/gated_qb4/model.pte",
    "x.npy": "cases/gated_qb4/run0_in0.npy",
    "y.npy": "cases/gated_qb4/run0_out0.npy",
    "bert.pte": "programs/bert/model.pte",
    "minilm.pte": "programs/bert/model.pte",
    "ids.npy": "programs/bert/forward0_in0.npy",
    "mask.npy": "programs/bert/forward0_in1.npy",
    "smollm2.pte": "programs/llm_custom_attention/model.pte",  # a context of 96 tokens
    "llama.pte": "programs/llm_custom_attention/model.pte",
}
CHECKPOINT = "SmolLM2-135M-Instruct"


def run(command, folder, status=0):
    """Nothing of the caller's environment names a cache or an option, and the folder is the home."""
    environment = {
        "HOME": str(folder),
        "PATH": os.pathsep.join([str(BUILD / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": str(BUILD / "python"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "TARE_DEPS_DIR": os.environ.get("TARE_DEPS_DIR")
        or str(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tare-deps"),
        "TARE_XNNPACK_ROOT": setting("TARE_XNNPACK_ROOT"),
    }
    done = subprocess.run(
        command, cwd=folder, env=environment, input="Hello\n", capture_output=True, errors="replace", timeout=300
    )
    assert done.returncode == status, f"{done.stderr}{done.stdout}\nStatus {done.returncode} from {command}"
    return done


def setting(name):
    """Of the build, from CMake's cache."""
    lines = (BUILD / "CMakeCache.txt").read_text().splitlines()
    return next(line.partition("=")[2] for line in lines if line.startswith(f"{name}:"))


def make_checkpoint(path):
    """Random weights, but for a taste for quotation marks: under a JSON schema, it closes the strings that it opens."""
    checkpoint = copy_checkpoint("llama3", path)
    edit_json(checkpoint / "config.json", max_position_embeddings=2048)
    tokenizer = train_tokenizer("qwen2", ["Why is the sky blue? Name a city, in JSON."] * 5)
    tokenizer.save(str(checkpoint / "tokenizer.json"))
    (checkpoint / "tokenizer_config.json").write_text(json.dumps({"eos_token": "<|im_end|>"}))

    tensors = read_tensors(checkpoint)
    tensors["model.embed_tokens.weight"][:, 0] = 20
    tensors["lm_head.weight"][tokenizer.token_to_id('"'), 0] = 5
    tensors["model.norm.weight"][0] = 1
    halves = {name: ("BF16", (tensor.view("u4") >> 16).astype("u2")) for name, tensor in tensors.items()}
    write_tensors(checkpoint, halves)
    return checkpoint


def stock(folder):
    for name, source in STAND_INS.items():
        shutil.copy(ROOT / "tests" / source, folder / name)

    checkpoint = make_checkpoint(folder / CHECKPOINT)
    shutil.copy(checkpoint / "tokenizer.json", folder)
    write_gguf(checkpoint, folder / "smollm2.gguf")
    run(["tare", "import", CHECKPOINT, "-o", "smollm2.tare"], folder)

    shutil.copytree(ROOT / "examples", folder / "examples")
    for name in ("assets", "build"):
        (folder / name).mkdir()
    for name in ("bin", "lib"):
        (folder / "build" / name).symlink_to(BUILD / name)
