"""Against a plain reading of each rule. tests/text has the same at the size of a real vocabulary."""

import numpy as np
import pytest

from text_library import LOG_PROBABILITIES, RANDOM_SEED, TextError

PROMPT = [40, 50, 60, 50]


@pytest.fixture
def text(open_text, folder):
    return open_text(folder, "--weights", "qb8")


def log_softmax(logits):
    shifted = logits.astype(np.float64) - logits.max()
    return shifted - np.log(np.exp(shifted).sum())


def test_each_truncation_reaches_the_sampler(text):
    order = np.argsort(-text.logits(PROMPT, 1)[0])
    odds = np.exp(log_softmax(text.logits(PROMPT, 1)[0] / 2))[order]
    for options in ({"top_k": 3}, {"top_p": odds[:3].sum() - 1e-4}, {"min_p": odds[2] / odds[0] - 1e-4}):
        drawn = {text.generate(PROMPT, max_tokens=1, temperature=2, seed=i, **options).tokens[0] for i in range(60)}
        assert drawn == set(order[:3])


@pytest.mark.parametrize("window", [0, 3])
def test_the_repetition_penalty(text, window):
    found = text.generate(PROMPT, max_tokens=20, repeat_penalty=3, repeat_window=window).tokens
    for step, token in enumerate(found):
        sequence = PROMPT + found[:step]
        logits, seen = text.logits(sequence, 1)[0], list(set(sequence[-window:]))
        logits[seen] = np.where(logits[seen] < 0, logits[seen] * 3, logits[seen] / 3)
        assert token == logits.argmax()
    assert found != text.generate(PROMPT, max_tokens=20).tokens


def test_log_probabilities_are_the_models_own(tare, text):
    found = text.generate(PROMPT, max_tokens=5, temperature=3, repeat_penalty=2, top_log_probabilities=4)
    assert [token for token, *_ in found.details] == found.tokens
    for step, (token, spelled, log_probability, top) in enumerate(found.details):
        wanted = log_softmax(text.logits(PROMPT + found.tokens[:step], 1)[0])
        assert (spelled, log_probability) == (text.token_bytes(token), pytest.approx(wanted[token], abs=1e-5))
        assert top == [(best, pytest.approx(wanted[best], abs=1e-5)) for best in np.argsort(-wanted)[:4]]
    assert np.isnan(text.generate(PROMPT, max_tokens=1).details[0][2])
    assert text.generate(PROMPT, max_tokens=1, flags=LOG_PROBABILITIES).details[0][2] < 0
    report = tare.json("generate", "text.tare", "--prompt", "a", "--max-tokens", "2", "--logprobs", "1")
    assert [entry["top"][0]["token"] for entry in report["logprobs"]] == report["tokens"]


def test_stop_strings_cut_the_text_and_never_stream(text):
    for seed in range(30):
        options = {"max_tokens": 40, "temperature": 2, "seed": seed}
        whole = text.generate(PROMPT, **options).text
        stop, near_miss = whole[seed : seed + 4], whole[:3] + "\0never"
        if len(stop) < 4 or "\ufffd" in stop[-1]:
            continue
        found = text.generate(PROMPT, stops=[near_miss, stop], **options)
        assert (found.ending, found.text, "".join(found.pieces)) == ("stop string", *[whole[: whole.index(stop)]] * 2)
        assert text.generate(PROMPT, stops=[whole[-2:] + "\0never"], **options).text == whole


def test_a_random_seed_is_told_and_repeats(tare, text):
    first, second = (text.generate(PROMPT, max_tokens=9, temperature=2, flags=RANDOM_SEED) for _ in range(2))
    assert first.seed != second.seed
    assert text.generate(PROMPT, max_tokens=9, temperature=2, seed=first.seed).tokens == first.tokens
    command = ["generate", "text.tare", "--prompt", "a", "--temperature", "2", "--max-tokens", "9", "--seed"]
    report = tare.json(*command, "random")
    assert tare.json(*command, str(report["seed"]))["tokens"] == report["tokens"]


def test_the_commands_flags(tare, text):
    flags = ["--temperature", "2", "--top-k", "30", "--top-p", "0.8", "--min-p", "0.1", "--repeat-penalty", "1.5"]
    options = {"temperature": 2, "top_k": 30, "top_p": 0.8, "min_p": 0.1, "repeat_penalty": 1.5}
    report = tare.json("generate", "text.tare", "--prompt", "a", "--stop", "e", "--stop", "s", *flags)
    wanted = text.generate(report["prompt_tokens"], max_tokens=256, stops=["e", "s"], **options)
    assert (report["tokens"], report["text"]) == (wanted.tokens, wanted.text)
    tare("generate", "text.tare", "--prompt", "a", "--top-p", "1.5", status=2)


@pytest.mark.parametrize(
    "options", [{"top_p": 2}, {"min_p": float("nan")}, {"repeat_penalty": -1}, {"stops": [""]}, {"flags": 64}]
)
def test_bad_options_are_refused(text, options):
    with pytest.raises(TextError, match=r"must be|is empty|no flags"):
        text.generate(PROMPT, **options)
