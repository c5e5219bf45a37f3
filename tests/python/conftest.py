"""Tests the package as the build lays it out, in build/python."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
PACKAGE_FOLDER = Path(os.environ.get("TARE_BUILD", TESTS.parent / "build")).resolve() / "python"
sys.path[:0] = [str(PACKAGE_FOLDER), str(TESTS / "language")]

import tare  # noqa: E402
from folders import copy_checkpoint, edit_json, train_tokenizer  # noqa: E402

TEMPLATE = (
    "{{ tools | tojson if tools }}{{ motto }}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{{ m.tool_calls | tojson if m.tool_calls }}<|im_end|>{% endfor %}"
    "{{ '<|im_start|>assistant\n' if add_generation_prompt }}"
)


@pytest.fixture(autouse=True)
def no_options_in_the_environment(monkeypatch):
    for name in tare.Options.__annotations__:
        monkeypatch.delenv(f"TARE_{name.upper()}", raising=False)


@pytest.fixture
def gated(cases):
    """From fp32 [<=40, 64] to [<=40, 24]."""
    return cases / "gated_qb4/model.pte"


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """Has no stop token, and a context that no test has the time to fill."""
    folder = copy_checkpoint("llama3", tmp_path_factory.mktemp("python") / "a model")
    edit_json(folder / "config.json", drop=["eos_token_id"], max_position_embeddings=131072)
    (folder / "generation_config.json").unlink()
    train_tokenizer("qwen2", ["The user asks, and the assistant answers."] * 5).save(str(folder / "tokenizer.json"))
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    return folder


@pytest.fixture(scope="session")
def language_model(checkpoint):
    tare.import_model(checkpoint, path := checkpoint.parent / "model.tare")
    return path


@pytest.fixture
def text(language_model):
    with tare.Text(language_model, threads=1) as text:
        yield text


@pytest.fixture
def python(tmp_path):
    """Runs another interpreter that finds the package. A hang fails the test."""

    def python(*arguments, status=0, paths=()):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [PACKAGE_FOLDER, *paths]))}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return python
