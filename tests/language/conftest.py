import numpy as np
import pytest

from folders import copy_checkpoint, train_tokenizer
from text_library import Text

SENTENCES = ["It's the user that the assistant answers, and the system sees 1234 of them.\n\n"] * 5


@pytest.fixture
def folder(tmp_path):
    """A Qwen2 checkpoint with a tokenizer, to be changed at will."""
    path = copy_checkpoint("qwen2", tmp_path / "a model")
    train_tokenizer("qwen2", SENTENCES).save(str(path / "tokenizer.json"))
    (path / "tokenizer_config.json").write_text("{}")
    return path


@pytest.fixture
def folder_of(tmp_path):
    """The same for another checkpoint."""

    def folder_of(name):
        path = copy_checkpoint(name, tmp_path / name)
        train_tokenizer("qwen2", SENTENCES).save(str(path / "tokenizer.json"))
        return path

    return folder_of


@pytest.fixture
def open_text(tare):
    def open_text(source, *options, **text_options):
        tare("import", source, "-o", "text.tare", *options)
        return Text(tare.program.parents[1] / "lib/libtare_text.so", tare.folder / "text.tare", **text_options)

    return open_text


@pytest.fixture
def logits_of(tare):
    """Imports a model, and runs it through `tare run`, which needs no tokenizer."""

    def logits_of(source, tokens, *options, engine="auto"):
        tare("import", source, "-o", "model.tare", *options)
        np.save(tare.folder / "tokens.npy", np.array(tokens, np.int32))
        np.save(tare.folder / "rows.npy", np.arange(len(tokens), dtype=np.int32))
        inputs = ["--input", "tokens.npy", "rows.npy", "rows.npy"]
        tare("run", "model.tare", *inputs, "--output-dir", ".", "--engine", engine)
        return np.load(tare.folder / "out0.npy")

    return logits_of
