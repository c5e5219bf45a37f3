"""`tare cache`."""

import shutil

import pytest


@pytest.fixture
def cache(tare, cases, tmp_path):
    for case in ("gated_qc8", "gated_qb4"):
        tare("inspect", cases / case / "model.pte", "--cache", "weights")
    return tmp_path / "weights"


def test_verify_finds_damage_and_prune_drops_it(tare, cache):
    entries = tare.json("cache", "verify", cache)["entries"]
    contents = bytearray(cache.read_bytes())
    contents[200] ^= 1
    cache.write_bytes(contents)
    assert len(tare.json("cache", "verify", cache, status=1)["damage"]) == 1
    assert cache.read_bytes() == contents
    assert tare.json("cache", "prune", cache)["entries"] == entries - 1
    assert tare.json("cache", "verify", cache)["damage"] == []


def test_prune_keeps_what_was_used_last(tare, cases, cache):
    tare("inspect", cases / "gated_qb4/model.pte", "--cache", "alone")
    size = tare.json("cache", "prune", "alone")["file_bytes"] + 256
    assert tare.json("cache", "prune", cache, "--max-size", str(size))["file_bytes"] <= size
    assert tare.json("inspect", cases / "gated_qb4/model.pte", "--cache", cache)["cache"]["misses"] == 0


def test_clear_removes_the_cache_and_its_companions(tare, cache, tmp_path):
    tare("cache", "clear", cache)
    assert list(tmp_path.iterdir()) == []
    tare("cache", "clear", cache)


@pytest.mark.parametrize("action", ["info", "verify", "prune", "clear"])
def test_another_kind_of_file_is_refused_and_kept(tare, cases, tmp_path, action):
    model = shutil.copy(cases / "gated_qb4/model.pte", tmp_path / "model.pte")
    assert "not a weight cache" in tare("cache", action, model, status=1).stderr
    assert model.read_bytes() == (cases / "gated_qb4/model.pte").read_bytes()
    assert list(tmp_path.iterdir()) == [model]
