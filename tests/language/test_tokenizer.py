"""Against Hugging Face's `tokenizers`."""

import json
import random
import unicodedata

import pytest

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
GGUF_NAMES = {"gpt2": "gpt-2", "smollm": "smollm", "llama3": "llama-bpe", "qwen2": "qwen2"}


def texts(seed, count):
    rng = random.Random(seed)
    return ["".join(rng.choices(PIECES, k=rng.randrange(30))) for _ in range(count)]


def install(style, folder):
    tokenizer = train_tokenizer(style, texts(0, 300), size=900)
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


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


def test_chatml_with_its_default_system_prompt(open_text, folder):
    theirs = install("smollm", folder)
    template = "{{ '<|im_start|>system\\n' + x + '<|im_end|>' }}{{ '<|im_start|>system\\nBe brief.<|im_end|>\\n' }}"
    (folder / "chat_template.jinja").write_text(template)
    ours = open_text(folder)
    rest = "<|im_end|>\n<|im_start|>user\n\nHello <|im_end|>\n<|im_start|>assistant\n"
    assert ours.encode_chat(("user", "\nHello ")) == theirs.encode(f"<|im_start|>system\nBe brief.{rest}").ids
    assert ours.encode_chat(("system", "x"), ("user", "\nHello ")) == theirs.encode(f"<|im_start|>system\nx{rest}").ids
    with pytest.raises(TextError, match="the role is 'tool'"):
        ours.encode_chat(("tool", ""))


def test_chatml_after_a_start_token_and_with_escapes(open_text, folder):
    theirs = install("llama3", folder)
    theirs.add_special_tokens(CHATML)
    theirs.save(str(folder / "tokenizer.json"))
    (folder / "chat_template.jinja").write_text(
        r"""{{ bos_token }}{{ "<|im_start|>system\nIt's \\boxed{}<|im_end|>" }}"""
    )
    written = "<|im_start|>system\nIt's \\boxed{}<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    assert open_text(folder).encode_chat(("user", "Hi")) == theirs.encode(written).ids


def test_llama3_chat(open_text, folder):
    theirs = install("llama3", folder)
    header = "<|start_header_id|>{}<|end_header_id|>\n\n".format
    written = f"{header('user')}Hello<|eot_id|>{header('assistant')}"
    assert open_text(folder).encode_chat(("user", " Hello\n")) == theirs.encode(written).ids


@pytest.mark.parametrize(("style", "markers"), [("qwen2", CHATML), ("llama3", LLAMA3)])
def test_special_spellings_in_a_message_stay_text(open_text, folder, style, markers):
    install(style, folder)
    ours = open_text(folder)
    plain, tricky = (ours.encode_chat(("user", content)) for content in ("hi", "".join(markers)))
    assert [i for i in tricky if i < len(markers)] == [i for i in plain if i < len(markers)]
    assert "".join(markers) in ours.decode(tricky)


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
