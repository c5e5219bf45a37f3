"""Language models."""

import json

import numpy as np
import pytest

import tare

HELLO = [{"role": "user", "content": "Hello"}]
ENDLESS = 'root ::= "a" root'


def test_pieces_are_the_greedy_tokens_text(text):
    tokens = text.encode_chat(HELLO)
    for _ in range(12):
        tokens.append(int(text.logits(tokens)[0].argmax()))
    reply = text.chat(HELLO, max_tokens=12)
    assert "".join(reply) == reply.result.text == text.decode(tokens[-12:])
    assert (reply.result.tokens, reply.result.ending) == (tokens[-12:], "max_tokens")
    assert text.generate(np.array(tokens[:-12]), max_tokens=12).result.tokens == tokens[-12:]


def test_text_survives_encoding_and_stays_text(text):
    random = np.random.default_rng(0)
    for _ in range(50):
        string = "".join(random.choice(["a", " ", "\n", "é", "🙂", "a\0b", "<|im_end|>"], 8))
        tokens = text.encode(string)
        assert text.decode(tokens) == b"".join(map(text.token_bytes, tokens)).decode() == string
    (marker,) = text.encode("<|im_end|>", special=True)
    assert text.encode_chat([{"role": "user", "content": "<|im_end|>"}]).count(marker) == 1


def test_the_template_gets_tools_variables_and_fields(text):
    call = {"role": "assistant", "content": None, "tool_calls": [{"name": "é"}]}
    tokens = text.encode_chat([call], tools=[{"name": "f"}], variables={"motto": "Be brief."}, end="closed")
    assert text.decode(tokens) == '[{"name": "f"}]Be brief.<|im_start|>assistant\n[{"name": "é"}]<|im_end|>'


def test_sampling_follows_the_seed(text):
    options = {"max_tokens": 16, "temperature": 2, "top_k": 50, "top_p": 0.99, "min_p": 0.001, "repeat_penalty": 1.1}
    drawn = text.chat(HELLO, seed="random", **options).result
    assert text.chat(HELLO, seed=drawn.seed, **options).result.tokens == drawn.tokens
    assert text.chat(HELLO, seed=1, **options).result.tokens != text.chat(HELLO, seed=2, **options).result.tokens


def test_tokens_come_with_their_log_probabilities(text):
    seen, logits = [], text.logits([1, 2, 3])[0].astype("f8")
    result = text.generate([1, 2, 3], max_tokens=3, on_token=seen.append, top_log_probabilities=2).result
    assert [token.id for token in seen] == result.tokens
    assert [choice.id for choice in seen[0].top] == np.argsort(-logits)[:2].tolist()
    assert seen[0].log_probability == pytest.approx(logits.max() - np.log(np.exp(logits).sum()), abs=1e-4)


def test_a_token_callback_may_end_the_reply(text):
    reply = text.chat(HELLO, grammar=ENDLESS, on_token=lambda _: False)
    assert ("".join(reply), reply.result.text, reply.result.ending) == ("a", "a", "cancelled")


def test_schemas_grammars_and_stop_strings_shape_the_reply(text):
    schema = {"type": "object", "properties": {"ok": {"enum": ["é", 1]}}, "required": ["ok"]}
    for given in (schema, json.dumps(schema)):
        assert json.loads("".join(text.chat(HELLO, json_schema=given))) in [{"ok": "é"}, {"ok": 1}]
    result = text.chat(HELLO, grammar='root ::= "one two three"', stop_strings="two").result
    assert (result.text, result.ending, result.is_cut_short) == ("one ", "stop_string", True)


def test_a_program_takes_a_tokenizer_and_a_limit(programs, checkpoint):
    text = tare.Text(programs / "llm_custom_attention/model.pte", tokenizer_path=checkpoint, context_limit=40)
    assert text.logits([1, 2, 3], rows=2).shape == (2, text.vocabulary)
    with pytest.raises(tare.ContextFullError):
        list(text.chat(HELLO * 9))
    assert text.chat(HELLO * 9, reply_room=2, max_tokens=2).result.dropped_messages > 0


def test_a_saved_state_spares_the_prompt(text, tmp_path):
    text.prefill(range(30))
    text.save_state(tmp_path / "state", b"note")
    text.reset()
    assert text.usage.held_tokens == 0
    assert text.restore_state(tmp_path / "state") == tare.RestoredState(30, None, b"note")
    assert text.generate(range(33), max_tokens=1).result.reused_tokens == 30


@pytest.mark.parametrize(
    ("messages", "options", "message"),
    [
        ("Hello", {}, "must be a list of dicts"),
        ([{"role": "user"}], {}, "message 0 has no content"),
        ([{"role": "user", "content": 1}], {}, "content of message 0 must be a str"),
        ([{"role": "user", "content": "\ud800"}], {}, "not valid Unicode"),
        (HELLO, {"max_tokens": -1}, "max_tokens is -1"),
        (HELLO, {"max_new_tokens": 1}, "no option 'max_new_tokens'"),
        (HELLO, {"temperature": "hot"}, "temperature must be a number"),
        (HELLO, {"temperature": -1}, "temperature"),
        (HELLO, {"json_schema": "{"}, "not JSON"),
        (HELLO, {"json_schema": {}, "grammar": ENDLESS}, "not both"),
    ],
)
def test_a_wrong_request_is_named(text, messages, options, message):
    with pytest.raises(tare.BadArgumentError, match=message):
        list(text.chat(messages, **options))


@pytest.mark.parametrize("tokens", [[2**32 + 1], [-1], [1.5], [[1]], "text"])
def test_wrong_tokens_are_refused(text, tokens):
    with pytest.raises(tare.BadArgumentError):
        text.logits(tokens)


@pytest.mark.parametrize("how", ["close", "drop", "cancel"])
def test_a_reply_that_is_left_generates_no_more(text, how):
    expected, seen = text.chat(HELLO, max_tokens=5).result.text, []
    replies = [text.chat(HELLO, grammar=ENDLESS, on_token=seen.append)]
    assert set(next(replies[0]) + next(replies[0])) == {"a"}
    {"close": replies[0].close, "drop": replies.clear, "cancel": text.cancel}[how]()
    assert text.usage.held_tokens <= len(text.encode_chat(HELLO)) + 2
    assert len(seen) == 2
    assert all(list(reply) == [] for reply in replies)
    assert text.chat(HELLO, max_tokens=5).result.text == expected


@pytest.mark.parametrize(("call", "message"), [("reset", "took the text over"), ("close", "was closed")])
def test_a_reply_that_is_cut_off_says_so(text, call, message):
    reply = text.chat(HELLO, grammar=ENDLESS)
    next(reply)
    getattr(text, call)()
    with pytest.raises(tare.CancelledError, match=message):
        list(reply)


def test_a_new_reply_ends_the_one_that_a_variable_still_holds(text):
    earlier = text.chat(HELLO, grammar=ENDLESS)
    next(earlier)
    assert text.chat(HELLO, max_tokens=3).result.ending == "max_tokens"
    with pytest.raises(tare.CancelledError):
        next(earlier)


def test_the_tokenizer_may_be_used_while_reading(text):
    expected = text.chat(HELLO, max_tokens=9).result.text
    reply = text.chat(HELLO, max_tokens=9, on_token=lambda token: text.decode([token.id]))
    assert "".join(text.decode(text.encode(piece)) for piece in reply) == expected
