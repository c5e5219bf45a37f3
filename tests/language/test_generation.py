import ctypes
import json
import subprocess

import numpy as np
import pytest

from folders import CHECKPOINTS, edit_json, read_tensors, write_tensors
from text_library import TextError


@pytest.fixture
def text(open_text, folder):
    """Also leaves the model in text.tare."""
    return open_text(folder, "--weights", "qb4")


def generate(tare, *options):
    return tare.json("generate", "text.tare", "--prompt", "It's the", "--max-tokens", "12", *options)


def test_logits_do_not_depend_on_how_tokens_arrive(text):
    tokens = np.random.default_rng(0).integers(320, size=300).tolist()
    whole = text.logits(tokens, 300)
    for end, rows in [(1, 1), (2, 1), (40, 7), (33, 1), (290, 2), (300, 50)]:
        assert np.array_equal(text.logits(tokens[:end], rows), whole[end - rows : end])
    text.logits([7] * 50, 1)
    assert np.array_equal(text.logits(tokens[:60], 1), whole[59:60])


def test_refusals_leave_the_model_usable(text):
    before = text.logits([1, 2, 3], 1)
    for tokens, rows, message in [([1] * 513, 1, "limit of 512"), ([320], 1, "no token 320"), ([1], 2, "2 of 1")]:
        with pytest.raises(TextError, match=message):
            text.logits(tokens, rows)
    assert np.array_equal(text.logits([1, 2, 3], 1), before)


def test_greedy_cold_warm_and_streamed(tare, open_text, folder):
    text = open_text(folder, "--unpacked", "--weights", "qb4")
    cold, warm = generate(tare), generate(tare, "--threads", "1")
    sequence = cold["prompt_tokens"] + cold["tokens"]
    assert cold["tokens"] == warm["tokens"] == text.logits(sequence[:-1], 12).argmax(axis=1).tolist()
    assert (cold["cache"]["hits"], warm["cache"]["misses"], warm["cache"]["source_bytes_read"]) == (0, 0, 0)
    assert tare("generate", "text.tare", "--prompt", "It's the", "--max-tokens", "12").stdout == cold["text"] + "\n"


def test_sampling_follows_its_seed(tare, text):
    first, again, other = (generate(tare, "--temperature", "2", "--seed", seed)["tokens"] for seed in "112")
    assert first == again != other
    assert generate(tare, "--temperature", "1e-9")["tokens"] == generate(tare)["tokens"]


def test_endings(tare, text, folder):
    free = generate(tare)
    assert free["ending"] == "max tokens"
    edit_json(folder / "config.json", max_position_embeddings=len(free["prompt_tokens"]) + 2)
    tare("import", folder, "-o", "text.tare", "--weights", "qb4")
    assert (generate(tare)["ending"], generate(tare)["tokens"]) == ("context full", free["tokens"][:3])
    edit_json(folder / "generation_config.json", eos_token_id=[free["tokens"][0]])
    tare("import", folder, "-o", "text.tare", "--weights", "qb4")
    assert (generate(tare)["ending"], generate(tare)["text"]) == ("stop token", "")


def test_perplexity_scores_the_second_half_of_each_chunk(tare, text):
    words = " ".join(map(str, range(300)))
    (tare.folder / "words.txt").write_text(words)
    tokens, losses = text.encode(words), []
    for chunk in (tokens[:300], tokens[300:600]):
        logits = text.logits(chunk[:-1], 149).astype(np.float64)
        losses += list(np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(149), chunk[151:]])
    found = tare.json("perplexity", "text.tare", "--file", "words.txt", "--context", "300", "--chunks", "2")
    assert found["perplexity"] == pytest.approx(np.exp(np.mean(losses)), rel=1e-6)
    (tare.folder / "words.txt").write_text("short")
    assert "fewer than one chunk" in tare("perplexity", "text.tare", "--file", "words.txt", status=1).stderr


def test_bench(tare, text):
    found = tare.json("bench", "text.tare", "--prefill", "8", "--decode", "4", "--cache", "c")
    assert min(found["prefill_tokens_per_s"], found["decode_tokens_per_s"], found["cache"]["hits"]) > 0
    assert "context limit" in tare("bench", "text.tare", "--prefill", "513", status=1).stderr


def test_a_file_of_format_version_1_still_answers(tare):
    options = ["--chat", "--prompt", "It's the user", "--max-tokens", "3"]
    found = tare.json("generate", CHECKPOINTS.parent / "version1.tare", *options)
    assert found["prompt_tokens"] == [
        1,
        87,
        270,
        201,
        265,
        264,
        263,
        223,
        87,
        270,
        2,
        201,
        1,
        266,
        85,
        268,
        86,
        261,
        86,
        201,
    ]
    assert found["tokens"] == [161, 99, 99]


def test_a_model_without_a_tokenizer_says_so(tare):
    assert "no tokenizer" in tare("import", CHECKPOINTS / "qwen2", "-o", "m.tare").stderr
    assert "no tokenizer" in tare("generate", "m.tare", "--prompt", "a", status=1).stderr


def test_the_example_answers_as_the_command_does(tare, text):
    example = [tare.program.parent / "tare_example_chat", "text.tare", "cache", "Why?"]
    answer = tare.json("generate", "text.tare", "--chat", "--prompt", "Why?")["text"]
    assert subprocess.check_output(example, cwd=tare.folder).decode() == answer + "\n"


def test_a_perplexity_that_is_not_finite_is_a_failure(tare, folder):
    tensors = read_tensors(folder)
    write_tensors(folder, tensors | {"model.norm.weight": np.full_like(tensors["model.norm.weight"], 3e38)})
    tare("import", folder, "-o", "text.tare")
    (tare.folder / "text.txt").write_text("It's the user that the assistant answers. " * 20)
    done = tare("perplexity", "text.tare", "--file", "text.txt", "--context", "16", "--json", status=1)
    assert "not finite" in done.stderr
    assert done.stdout == ""


def heap_in_use():
    """By this process, from glibc."""

    class Usage(ctypes.Structure):
        _fields_ = (("arena", ctypes.c_size_t * 4), ("mapped", ctypes.c_size_t * 3), ("used", ctypes.c_size_t * 3))

    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Usage
    usage = mallinfo()
    return usage.mapped[0] + usage.used[0]


def test_a_reset_frees_the_keys_and_values(text, folder):
    config = json.loads((folder / "config.json").read_text())
    width = config["hidden_size"] // config["num_attention_heads"] * config["num_key_value_heads"]
    tokens = list(range(250)) * 2
    fp16_keys_and_values = 2 * 2 * width * config["num_hidden_layers"] * len(tokens)
    expected = text.logits(tokens, 1)
    before = heap_in_use()
    text.reset()
    assert before - heap_in_use() >= fp16_keys_and_values
    assert np.array_equal(text.logits(tokens, 1), expected)


def test_a_file_with_a_template_a_window_and_sentencepiece_still_answers(tare):
    options = ["--chat", "--prompt", "Hello the 中", "--max-tokens", "3"]
    found = tare.json("generate", CHECKPOINTS.parent / "version2_gemma3.tare", *options)
    assert found["prompt_tokens"] == [0, 410, 393, 440, 317, 318, 364, 396]
    assert found["tokens"] == [396, 396, 396]
