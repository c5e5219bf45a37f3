"""A model of noise tries everything that a grammar lets it, so it finds any hole."""

import json
import re

import jsonschema
import pytest

from text_library import UNSUPPORTED, TextError

SHORT = {"type": "string", "minLength": 1, "maxLength": 4}
PERSON = {
    "type": "object",
    "properties": {"name": SHORT, "age": {"type": "integer", "minimum": 0, "maximum": 120}, "ok": {"type": "boolean"}},
    "required": ["name", "age"],
    "additionalProperties": False,
}
SCHEMAS = [
    PERSON,
    {"type": "array", "items": {"$ref": "#/$defs/p"}, "minItems": 1, "maxItems": 2, "$defs": {"p": PERSON}},
    {"type": ["string", "null"], "enum": ['a"b', "é\n", 3, None]},
    {"anyOf": [{"type": "number", "exclusiveMinimum": 0, "maximum": 1.5}, {"const": {"a": [1]}}], "title": "T"},
    {"type": "string", "pattern": "^.[^a]\\d?[A-Z]{2}$"},
    {"type": "string", "format": "date"},
    {"type": "number"},
    {"type": "integer", "multipleOf": 3},
    {"required": ["x"], "additionalProperties": {"type": "null"}},
    {"prefixItems": [SHORT, {"minimum": 5}], "uniqueItems": False},
    {"properties": {"not": {"type": "null"}, "next": {"$ref": "#"}}, "required": ["not"]},
    {"type": "string"},
    True,
]


@pytest.fixture
def text(open_text, folder):
    return open_text(folder)


@pytest.mark.parametrize("schema", SCHEMAS, ids=range(len(SCHEMAS)))
def test_output_that_ends_is_valid(text, schema):
    grammar, values = text.grammar(schema=json.dumps(schema)), set()
    for seed in range(40):
        found = text.generate([40], max_tokens=300, temperature=8, seed=seed, grammar=grammar, top_k=seed % 2 * 99)
        assert found.is_cut_short == (found.ending == "max tokens")
        if not found.is_cut_short:
            value = json.loads(found.text)
            jsonschema.validate(value, schema)
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # no half of a surrogate pair
            values.add(found.text)
    assert len(values) > 1


def test_a_bare_object_or_array_may_hold_anything(text):
    for kind in ("object", "array"):
        grammar = text.grammar(schema={"type": kind})
        found = [text.generate([40], max_tokens=5, temperature=8, seed=i, grammar=grammar).text for i in range(20)]
        assert any(len(piece) > 2 for piece in found)


def test_greedy_takes_the_best_token_that_fits(text):
    found = text.generate([40], grammar=text.grammar(gbnf="root ::= [0-9]{6}"))
    assert (found.ending, len(found.text)) == ("grammar", 6)
    digits = [token for token in range(320) if re.fullmatch(b"[0-9]", text.token_bytes(token))]
    rows = text.logits([40, *found.tokens[:-1]], 6)
    assert found.tokens == [digits[row[digits].argmax()] for row in rows]


def test_a_marker_in_a_grammar_is_spelled_out(text):
    found = text.generate([40], grammar=text.grammar(gbnf='root ::= "<|im_start|>"'))
    assert (found.text, len(found.tokens) > 1) == ("<|im_start|>", True)


@pytest.mark.parametrize(
    ("schema", "named"),
    [
        ({"properties": {"a": {"type": "array", "uniqueItems": True}}}, "#/properties/a: .*'uniqueItems'"),
        ({"not": {"type": "null"}}, "'not'"),
        ({"$ref": "#/x/y", "x": {"y": {"if": {}}}}, "#/x/y: .*'if'"),
        ({"anyOf": [{}], "minLength": 3}, "'minLength' beside 'anyOf'"),
        ({"$ref": "https://example.com/a"}, "plain path"),
        ({"allOf": [{"type": "integer"}, {"minimum": 1}]}, "allOf"),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, "oneOf"),
        ({"type": "number", "multipleOf": 0.5}, "multipleOf"),
        ({"type": "string", "pattern": "a+", "maxLength": 3}, "maxLength"),
    ],
    ids=range(9),
)
def test_what_cannot_be_enforced_is_refused(text, schema, named):
    with pytest.raises(TextError, match=named) as raised:
        text.grammar(schema=schema)
    assert raised.value.status == UNSUPPORTED


def test_mistakes_are_named(open_text, folder, text):
    for schema, cause in [
        ("{", "not JSON"),
        ("3", "no schema"),
        ('{"type": "str"}', "str"),
        ('{"$ref": "#/a"}', "lacks"),
    ]:
        with pytest.raises(TextError, match=cause):
            text.grammar(schema=schema)
    with pytest.raises(TextError, match=r"the grammar: .*other"):
        text.grammar(gbnf="root ::= other")
    with pytest.raises(TextError, match="another tare_text"):
        open_text(folder).generate([40], grammar=text.grammar(schema=PERSON))


def test_the_command_prints_the_value_alone_or_fails(tare, text):
    (tare.folder / "schema.json").write_text("\ufeff" + json.dumps(PERSON))
    command = ["generate", "text.tare", "--chat", "--prompt", "Who?", "--json-schema", "schema.json"]
    printed = tare(*command).stdout
    jsonschema.validate(json.loads(printed), PERSON)
    assert tare(*command, "--max-tokens", str(len(tare.json(*command)["tokens"]))).stdout == printed
    for limit in (["--max-tokens", "3"], ["--stop", "age"], ["--context", "22"]):
        done = tare(*command, *limit, status=1)
        assert (done.stdout, "cut short" in done.stderr) == ("", True)
