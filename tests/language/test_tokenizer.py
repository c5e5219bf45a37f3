"""Against Hugging Face's `tokenizers`."""

import itertools
import json
import random
import unicodedata

import gguf
import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from folders import CHATML, LLAMA3, edit_json, train_tokenizer
from gguf_files import write_gguf
from text_library import TextError

PIECES = [
    *[
        "the",
        " of",
        "Hello",
        "user",
        "it's",
        "I'LL",
        "'Re",
        "'\u017f",
        "1234567",
        "3.14",
        "...",
        "?!",
        "_",
        "\0",
        "\x7f",
    ],
    *[" ", "   ", "\t", "\n", "\r\n", "\n\n ", "\x0b", "\x1c", "\x85", "\xa0", "\u180e", "\u2003", "\u2028", "\u200b"],
    *["na\xefve", "e\u0301", "a\u0323\u0307", "\u212b", "\u1100\u1161\u11a8", "\u0958", "\xbd\xb2\u2167\u0663"],
    *["привет", "γειά", "中文", "こんにちは", "한국어", "مرحبا", "नमस्ते", "สวัสดี", "\ufeff", "\ufffd", "\U0010ffff"],
    *["\U0001f600", "\U0001f469\u200d\U0001f4bb", "\U0001f1eb\U0001f1f7", "\U0001d518", "<think>", "<|im_", "|>"],
    *CHATML,
    *LLAMA3,
]
GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
GGUF_NAMES = {"gpt2": "gpt-2", "smollm": "smollm", "llama3": "llama-bpe", "qwen2": "qwen2"}


def texts(seed, count):
    rng = random.Random(seed)
    return ["".join(rng.choices(PIECES, k=rng.randrange(30))) for _ in range(count)]


def install(style, folder):
    tokenizer = train_tokenizer(style, texts(0, 300), size=900)
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


def assert_same_ids(ours, theirs):
    for text in [*texts(1, 300), "a\u2581\u2581b"]:
        assert ours.encode(text) == theirs.encode(text).ids, ascii(text)


@pytest.mark.parametrize("style", GGUF_NAMES)
@pytest.mark.parametrize("as_gguf", [False, True])
def test_varied_text(open_text, folder, style, as_gguf):
    theirs = install(style, folder)
    ours = open_text(write_gguf(folder, folder / "m.gguf", pre=GGUF_NAMES[style]) if as_gguf else folder)
    for text in [*texts(1, 500), "", " " * 100_000 + "a", "the" * 30_000]:
        theirs.encode_special_tokens = False
        ids = theirs.encode(text).ids
        assert ours.encode(text) == ids, ascii(text[:200])
        assert ours.decode(ids) == theirs.decode(ids, skip_special_tokens=False)
        theirs.encode_special_tokens = True
        assert ours.encode(text, flags=0) == theirs.encode(text, add_special_tokens=False).ids


def test_broken_characters_decode_as_theirs_do(open_text, folder):
    theirs, ours, rng = install("gpt2", folder), open_text(folder), random.Random(2)
    for _ in range(2000):
        ids = rng.choices(range(theirs.get_vocab_size()), k=6)
        assert ours.decode(ids) == theirs.decode(ids, skip_special_tokens=False)


def test_a_whole_word_needs_no_merges_in_llama3(open_text, folder):
    word = install("llama3", folder).token_to_id("Hello")
    model = json.loads((folder / "tokenizer.json").read_text())["model"]
    edit_json(folder / "tokenizer.json", model=model | {"merges": []})
    assert open_text(folder).encode("Hello", flags=0) == [word]


def test_text_must_be_utf8(open_text, folder):
    with pytest.raises(TextError, match="not UTF-8 at byte 2"):
        open_text(folder).encode(b"ab\xed\xa0\x80")


def split(pattern, behavior, invert=False):
    steps = [pre_tokenizers.Split(pattern, behavior, invert), pre_tokenizers.ByteLevel(False, use_regex=False)]
    return pre_tokenizers.Sequence(steps)


@pytest.mark.parametrize(
    "pre_tokenizer",
    [
        split(Regex(r"[\p{Lu}\p{M}]*\p{Ll}+|\p{N}{1,3}|\s+$|[\u3040-\u30ff]+|[^\s\p{L}]+|[\s\S]"), "removed", True),
        *(split(Regex(r"\s|\."), kind) for kind in ("merged_with_previous", "merged_with_next", "contiguous")),
        split(Regex(r"(?=(\d{3})+(?!\d))"), "isolated"),
        split("?!", "isolated"),
        pre_tokenizers.ByteLevel(add_prefix_space=True),
        pre_tokenizers.Sequence([pre_tokenizers.Digits(), pre_tokenizers.ByteLevel(False)]),
    ],
)
def test_a_files_own_pattern(open_text, folder, pre_tokenizer):
    theirs = install("gpt2", folder)
    theirs.pre_tokenizer = pre_tokenizer
    theirs.save(str(folder / "tokenizer.json"))
    assert_same_ids(open_text(folder), theirs)


@pytest.mark.parametrize("pattern", [r"\w+", r"[\p{L}&&[^a]]", r"\p{N}{1,3}+", r"\h"])
def test_a_pattern_that_would_be_misread_is_refused(tare, folder, pattern):
    theirs = install("gpt2", folder)
    theirs.pre_tokenizer = split(Regex(pattern), "isolated")
    theirs.save(str(folder / "tokenizer.json"))
    assert "pattern has" in tare("import", folder, "-o", "m.tare", status=1).stderr


def install_pieces(style, folder):
    """SentencePiece's BPE as each maker's file has it, with bytes to fall back on."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    special = ["<s>", "<unk>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(vocab_size=700, special_tokens=special, limit_alphabet=70, show_progress=False)
    trained.train_from_iterator(texts(0, 300), trainer)
    model = json.loads(trained.to_str())["model"]
    merges = list(map(tuple, model["merges"]))
    bpe = models.BPE(model["vocab"], merges, unk_token="<unk>", fuse_unk=True, byte_fallback=style != "no bytes")
    tokenizer = Tokenizer(bpe)
    if style in ("first", "always"):
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=style, split=style == "always")
    elif style == "gemma":
        tokenizer.normalizer = normalizers.Replace(" ", "\u2581")
        tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
        tokenizer.add_tokens([AddedToken(token, normalized=False) for token in ("\u2581\u2581", "\n\n")])
    else:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("\u2581"), normalizers.Replace(" ", "\u2581")])
    tokenizer.add_special_tokens([*special[:3], *CHATML])
    tokenizer.add_tokens([AddedToken("<think>", normalized=style == "no bytes")])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


@pytest.mark.parametrize("style", ["llama2", "first", "always", "gemma", "no bytes"])
def test_sentencepiece(open_text, folder, style):
    theirs = install_pieces(style, folder)
    ours = open_text(folder)
    assert_same_ids(ours, theirs)
    if style != "no bytes":
        assert ours.decode(ours.encode("Hello  \U0001f600\n中文 ", 0)) == "Hello  \U0001f600\n中文 "


def test_sentencepiece_scores_in_a_gguf(open_text, folder):
    theirs = install_pieces("llama2", folder)
    ours = open_text(write_gguf(folder, folder / "m.gguf", pre=None))
    vocabulary = theirs.get_vocab()
    scores = dict(zip(sorted(vocabulary, key=vocabulary.get), gguf_scores(folder / "m.gguf"), strict=True))
    for text in (text for text in texts(1, 300) if text and "<" not in text):
        pieces = list(f" {text}".replace(" ", "\u2581"))
        while pairs := [(-scores[a + b], i) for i, (a, b) in enumerate(itertools.pairwise(pieces)) if a + b in scores]:
            at = min(pairs)[1]
            pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
        spelled = [[piece] if piece in scores else [f"<0x{byte:02X}>" for byte in piece.encode()] for piece in pieces]
        assert ours.encode(text) == [0, *(vocabulary[token] for tokens in spelled for token in tokens)], ascii(text)


def gguf_scores(path):
    return gguf.GGUFReader(path).fields["tokenizer.ggml.scores"].contents()


def test_tokens_that_take_the_space_beside_them(open_text, folder):
    theirs = install("gpt2", folder)
    theirs.add_special_tokens([AddedToken("Hello", rstrip=True), AddedToken("user", lstrip=True)])
    theirs.save(str(folder / "tokenizer.json"))
    assert_same_ids(open_text(folder), theirs)


def test_other_names_in_a_gguf_and_none(open_text, folder):
    theirs = install("llama3", folder)
    theirs.model.ignore_merges = False
    theirs.post_processor = processors.ByteLevel()
    assert_same_ids(open_text(write_gguf(folder, folder / "m.gguf", pre="smaug-bpe")), theirs)
    patterns = [r"[\p{P}$+<=>^~|]+", GPT2_PATTERN, r"\p{N}+", "[0-9][0-9][0-9]"]
    steps = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in patterns]
    theirs.pre_tokenizer = pre_tokenizers.Sequence([*steps, pre_tokenizers.ByteLevel(False, use_regex=False)])
    assert_same_ids(open_text(write_gguf(folder, folder / "m.gguf", pre=None)), theirs)


def test_tokens_named_only_beside_the_tokenizer(open_text, folder):
    size = train_tokenizer("qwen2", ["ab"], size=260)
    size.save(str(folder / "tokenizer.json"))
    first = size.get_vocab_size()
    added = {str(first): {"content": "<note>"}, str(first + 1): {"content": "<look>", "special": True}}
    named = {"eos_token": {"content": "<done>"}, "additional_special_tokens": ["<extra>"], "bos_token": None}
    edit_json(folder / "tokenizer_config.json", added_tokens_decoder=added, **named)
    ours = open_text(folder)
    assert ours.encode("<note><look><done><extra>") == list(range(first, first + 4))
    assert ours.decode(range(first, first + 4)) == "<note><look><done><extra>"
    assert [token for token in ours.encode("<note><look><done><extra>", 0) if token >= first] == [first]
    assert first + 2 in ours.stop_tokens


@pytest.mark.parametrize(
    ("tokens", "stops"),
    [
        (["<|end|>", "<end_of_turn>", "<start_of_turn>", "</s>"], ["<|end|>", "<end_of_turn>", "</s>"]),
        (["<|end|>", "<|return|>", "<|call|>"], ["<|return|>", "<|call|>"]),
    ],
)
def test_the_tokens_that_llama_cpp_ends_at(open_text, folder, tokens, stops):
    theirs = train_tokenizer("qwen2", ["ab"], size=260)
    theirs.add_special_tokens(tokens)
    theirs.save(str(folder / "tokenizer.json"))
    ours = open_text(write_gguf(folder, folder / "m.gguf"))
    assert {ours.decode([token]) for token in ours.stop_tokens} == {*stops, "<|endoftext|>", "<|im_end|>"}


def test_runs_of_combining_marks(open_text, folder):
    install("qwen2", folder)
    ours, rng = open_text(folder), random.Random(0)
    # Of several classes, with some that decompose, and letters that they compose with.
    marks = "\u0301\u0323\u0307\u0327\u0334\u0344\u0345\u05b0\u0f73\u3099"
    letters = "aes\u03b1\u1f82\u1e69\u304b\u1100\u1161\u11a8\uac00\u0958 "
    short = ["".join(rng.choices(marks * 2 + letters, k=rng.randrange(12))) for _ in range(2000)]
    for text in [*short, "a" + "".join(rng.choices(marks, k=3000))]:
        assert ours.decode(ours.encode(text, 0)) == unicodedata.normalize("NFC", text), ascii(text[:200])
    # Sorting these by swapping neighbours would take many minutes.
    count = 200_000
    assert (
        ours.decode(ours.encode("q" + "\u0301" * count + "\u0323" * count, 0))
        == "q" + "\u0323" * count + "\u0301" * count
    )
