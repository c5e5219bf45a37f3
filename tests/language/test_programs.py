"""Language models as ExecuTorch exports them."""

import json

import numpy as np
import pytest

from text_library import Text, TextError

CACHED = ["llm_custom_attention", "llm_plain_attention"]
ALL = [*CACHED, "gpt2"]


@pytest.fixture
def open_program(tare, programs, folder):
    return lambda name: Text(tare.program.parents[1] / "lib/libtare_text.so", programs / name / "model.pte", folder)


def distance(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def tolerance(programs, name):
    return json.loads((programs / name / "case.json").read_text())["tolerance"]


@pytest.mark.parametrize("name", ALL)
def test_logits_are_the_cases(open_program, programs, name):
    text, sequence = open_program(name), []
    runs = [run for run in json.loads((programs / name / "case.json").read_text())["runs"] if run["inputs"]]
    assert len(runs) > 2
    for run in runs:
        tokens, *position = (np.load(programs / name / tensor["file"]) for tensor in run["inputs"])
        sequence = sequence[: position[0][0] if position else 0] + tokens[0].tolist()
        expected = np.load(programs / name / run["outputs"][0]["file"]).reshape(-1, 320)
        assert distance(text.logits(sequence, len(expected)), expected) <= tolerance(programs, name)


@pytest.mark.parametrize(("name", "length"), [(CACHED[0], 96), (CACHED[1], 96), ("gpt2", 16)])
def test_logits_do_not_depend_on_how_tokens_arrive(open_program, programs, name, length):
    text = open_program(name)
    tokens = np.random.default_rng(0).integers(320, size=length).tolist()
    whole = text.logits(tokens, length)
    for end, rows in [(1, 1), (length, 1), (12, 7), (length - 1, 2)]:
        assert distance(text.logits(tokens[:end], rows), whole[end - rows : end]) <= tolerance(programs, name)
        text.logits([7] * 9, 1)
    text.reset()
    assert distance(text.logits(tokens, 1), whole[-1:]) <= tolerance(programs, name)


@pytest.mark.parametrize("name", CACHED)
def test_the_context_limit_is_the_constant_methods(open_program, name):
    with pytest.raises(TextError, match="context limit of 96"):
        open_program(name).logits([1] * 97, 1)


@pytest.mark.parametrize("name", ALL)
def test_generate_is_greedy_cold_and_warm(tare, open_program, programs, folder, name):
    command = [
        "generate",
        programs / name / "model.pte",
        "--tokenizer",
        folder,
        "--prompt",
        "It's",
        "--max-tokens",
        "8",
    ]
    cold, warm = tare.json(*command), tare.json(*command)
    sequence = cold["prompt_tokens"] + cold["tokens"]
    expected = open_program(name).logits(sequence[:-1], len(cold["tokens"])).argmax(axis=1).tolist()
    assert cold["tokens"] == warm["tokens"] == expected
    assert (cold["cache"]["hits"], warm["cache"]["misses"]) == (0, 0)


def test_generation_stops_at_the_programs_own_ids(tare, programs, folder):
    """Token 3 is in get_eos_ids, and is plain text to the tokenizer. Sampling this hot draws every token."""
    drawn = set()
    for seed in range(40):
        options = ["--tokenizer", folder, "--prompt", "It's", "--temperature", "1000", "--seed", str(seed)]
        drawn.update(tare.json("generate", programs / CACHED[0] / "model.pte", *options)["tokens"])
    assert len(drawn) > 310
    assert 3 not in drawn


@pytest.mark.parametrize("name", ALL)
def test_perplexity(tare, open_program, programs, folder, name):
    text, words = open_program(name), " ".join(map(str, range(20)))
    (tare.folder / "words.txt").write_text(words)
    chunk = text.encode(words)[:16]
    logits = text.logits(chunk[:-1], 7).astype(np.float64)
    losses = np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(7), chunk[9:]]
    options = ["--tokenizer", folder, "--file", "words.txt", "--context", "16", "--chunks", "1"]
    found = tare.json("perplexity", programs / name / "model.pte", *options)
    assert found["perplexity"] == pytest.approx(np.exp(losses.mean()), rel=1e-6)


@pytest.mark.parametrize("name", ALL)
def test_bench_and_its_profile_fit_a_short_context(tare, programs, folder, name):
    command = ["bench", programs / name / "model.pte", "--tokenizer", folder, "--runs", "1"]
    found = tare.json(*command)
    assert min(found["prefill_tokens_per_s"], found["decode_tokens_per_s"]) > 0
    profiles = tare.json(*command, "--profile")["profiles"]
    assert profiles["prefill"]["runs_per_repeat"] == (3 if name in CACHED else 1)
    assert profiles["decode"]["total_ms"] > 0


def test_perplexity_takes_a_short_context_by_default(tare, programs, folder):
    (tare.folder / "words.txt").write_text(" ".join(map(str, range(40))))
    found = tare.json("perplexity", programs / "gpt2/model.pte", "--tokenizer", folder, "--file", "words.txt")
    assert found["context"] == 63


@pytest.mark.parametrize("name", ALL)
def test_a_saved_state(tare, open_program, name):
    saver, restorer, tokens = open_program(name), open_program(name), list(range(40, 52))
    saver.logits(tokens[:9], 1)
    saver.save_state(tare.folder / "state")
    assert restorer.restore_state(tare.folder / "state")[:2] == (9, "")
    assert restorer.generate(tokens, max_tokens=1).reused_tokens == (9 if name in CACHED else 0)
    assert np.array_equal(restorer.logits(tokens, 1), saver.logits(tokens, 1))
