from pathlib import Path

import numpy as np
import pytest

CHECKPOINTS = Path(__file__).parent / "checkpoints"


@pytest.mark.parametrize("name", ["llama3", "qwen3_moe", "gemma3", "lfm2", "phi3"])
@pytest.mark.parametrize("target", ["avx2", "neon_i8mm", "portable"])
def test_importing_is_importing_unpacked_and_then_packing(tare, name, target):
    tare("import", CHECKPOINTS / name, "-o", "direct.tare", "--target", target)
    tare("import", CHECKPOINTS / name, "-o", "plain.tare", "--unpacked")
    tare("pack", "plain.tare", "-o", "later.tare", "--target", target)
    tare("unpack", "direct.tare", "-o", "back.tare")
    assert (tare.folder / "direct.tare").read_bytes() == (tare.folder / "later.tare").read_bytes()
    assert (tare.folder / "back.tare").read_bytes() == (tare.folder / "plain.tare").read_bytes()
    assert tare.json("inspect", "plain.tare", "--no-cache")["packed"] is None


@pytest.mark.parametrize("name", ["qwen2", "gemma3", "lfm2", "phi3"])
def test_the_first_run_packs_nothing_and_gives_the_same_bits(tare, folder_of, logits_of, name):
    folder = folder_of(name)
    packed = logits_of(folder, [1, 2, 3], engine="native")
    assert tare.json("generate", "model.tare", "--prompt", "It's the", "--max-tokens", "2")["cache"]["misses"] == 0
    assert not list(tare.folder.rglob("weights.cache*"))
    assert tare.json("verify", "model.tare")["packed"]
    assert np.array_equal(packed, logits_of(folder, [1, 2, 3], "--unpacked", engine="native"))
