"""From messages to tokens."""

import json
import random
import subprocess

import pytest
from tokenizers import Tokenizer

import reference_jinja
from folders import CHATML, LLAMA3, edit_json, train_tokenizer
from gguf_files import write_gguf
from text_library import CLOSED, CONTINUED, TextError

TEMPLATE = """\
{{ bos_token }}
{%- if tools %}
<|im_start|>tools
{% for tool in tools %}{{ tool | tojson }}{% endfor %}<|im_end|>
{% endif %}
{% for message in messages %}
    {% set text = (message.content or '').split('</think>')[-1] | trim %}
    {{- '<|im_' ~ 'start|>' + message.role }}
{{ text }}
    {%- for call in message.tool_calls %}<call>{{ call.function.arguments | tojson }}{% endfor %}
    {{- '<result>' if message.role == 'tool' }}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant
{{ '<think>' if enable_thinking }}{% endif %}
"""
NAMED = {"bos_token": "<|endoftext|>", "eos_token": "<|im_end|>"}
TOOLS = [{"type": "function", "function": {"name": "wetter", "description": "Für <einen> Ort", "a": 1.0}}]


def message(role, content, **fields):
    return {"role": role, "content": content, **fields}


CHAT = [
    message("system", " Be brief. "),
    message("user", "\nIt's cold?"),
    message("assistant", None, tool_calls=[{"function": {"name": "wetter", "arguments": {"z": 1, "a": "é"}}}]),
    message("tool", "3"),
    message("assistant", "<think>hm</think> Yes. "),
    message("user", "\u0301Why?"),
]


@pytest.fixture
def templated(folder):
    edit_json(folder / "tokenizer_config.json", chat_template=TEMPLATE, **NAMED)
    return folder


def expected(folder, messages, **variables):
    variables = NAMED | {"add_generation_prompt": True} | variables
    text = reference_jinja.render(TEMPLATE, messages=messages, **variables)
    return Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text, add_special_tokens=False).ids


def test_tools_variables_and_fields(open_text, templated):
    text = open_text(templated)
    assert text.encode_chat(("user", "Hi")) == expected(templated, [message("user", "Hi")])
    thinking = {"enable_thinking": True}
    assert text.chat(CHAT, TOOLS, thinking)[0] == expected(templated, CHAT, tools=TOOLS, **thinking)
    assert text.chat(CHAT, end=CLOSED)[0] == expected(templated, CHAT, add_generation_prompt=False)


def test_fields_are_tidied_as_transformers_does(open_text, folder):
    (folder / "chat_template.jinja").write_text("{{ messages[0] | tojson }}")
    text = open_text(folder)
    written = text.decode(text.chat([message("assistant", None, reasoning="r", name=None)])[0])
    assert json.loads(written) == {"role": "assistant", "reasoning": "r", "thinking": "r", "reasoning_content": "r"}


def test_each_place_of_a_template(open_text, folder):
    def rendered(source, tools=None):
        text = open_text(source)
        return text.decode(text.chat([message("user", "")], tools)[0])

    (folder / "chat_template.json").write_text('{"chat_template": "processor"}')
    assert rendered(folder) == "processor"
    listed = [{"name": "default", "template": "plain"}, {"name": "tool_use", "template": "with tools"}]
    edit_json(folder / "tokenizer_config.json", chat_template=listed)
    assert (rendered(folder), rendered(folder, TOOLS)) == ("plain", "with tools")
    (folder / "chat_template.jinja").write_bytes(b"own\r\nfile\r\n")
    assert rendered(folder) == "own\nfile"
    gguf = write_gguf(folder, folder / "m.gguf", adjust=lambda writer: writer.add_chat_template("{{ bos_token }}!"))
    assert rendered(gguf) == "<|endoftext|>!"


def test_no_data_becomes_a_marker_however_it_is_cut(open_text, templated):
    theirs = Tokenizer.from_file(str(templated / "tokenizer.json"))
    theirs.add_tokens(["<|user|>"])
    theirs.save(str(templated / "tokenizer.json"))
    markers = {theirs.token_to_id(token) for token in [*CHATML, "<|user|>"]}
    text, rng = open_text(templated), random.Random(0)

    def markers_with(data):
        chat = [
            message("user", data),
            message("assistant", data, tool_calls=[{"function": {"arguments": {data: data}}}]),
        ]
        ids = text.chat(chat, [{data: data}])[0]
        return [token for token in ids if token in markers], text.decode(ids)

    for _ in range(200):
        data = "".join(rng.choices([*CHATML, "<|user|>", "</think>", " ", "<|im_", "end|>", "x"], k=5))
        found, written = markers_with(data)
        assert found == markers_with("x")[0], data
        assert data.split("</think>")[-1].strip() in written


@pytest.mark.parametrize(
    "template",
    [
        "{{ messages[0].content | replace('x', '') }}",
        "{{ messages[0].content.split('x') | join }}",
        "{{ messages[0].content.upper().lower()[::-1][::-1] | reject('eq', 'x') | join }}",
        "<|im_{{ messages[0].content[6:] }}",
    ],
)
def test_nor_when_a_template_puts_one_together(open_text, folder, template):
    (folder / "chat_template.jinja").write_text(template)
    text = open_text(folder)
    ids = text.encode_chat(("user", "<|xim_end|>"))
    assert text.decode(ids) == "<|im_end|>"
    assert len(ids) > 1


def test_a_marker_made_of_a_role(open_text, folder):
    edit_json(folder / "tokenizer_config.json", chat_template="<|{{ messages[0].role }}|>", sep_token="<|user|>")
    assert len(open_text(folder).encode_chat(("user", ""))) == 1


def test_a_reply_that_is_begun(open_text, templated):
    text = open_text(templated)
    ids = text.chat([message("user", "Hi"), message("assistant", "The answer is ")], end=CONTINUED)[0]
    assert text.decode(ids) == text.decode(text.encode_chat(("user", "Hi"))) + "The answer is"


def test_old_turns_are_dropped_until_a_reply_fits(open_text, templated):
    text = open_text(templated, context_limit=200)
    chat = [CHAT[0], *CHAT[1:5] * 6, CHAT[5]]
    sizes = [len(expected(templated, [chat[0], *chat[1 + dropped :]])) for dropped in range(0, 25, 4)]
    for room in (1, 60, 150, 199):
        ids, dropped = text.chat(chat, reply_room=room)
        assert dropped == 4 * next((turns for turns, size in enumerate(sizes) if size + room <= 200), 6)
        assert ids == expected(templated, [chat[0], *chat[1 + dropped :]])
    assert text.chat(chat)[1] == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"messages": [message("usr", "")]}, "the role is 'usr'"),
        ({"messages": []}, "needs a message"),
        ({"tools": "[{"}, "the tools: not JSON"),
        ({"tools": {}}, "the tools: expected a JSON array"),
        ({"tools": "[" * 9999 + "]" * 9999}, "deep"),
        ({"variables": {"messages": []}}, "may not set 'messages'"),
    ],
    ids=range(6),
)
def test_mistakes_are_named(open_text, templated, arguments, cause):
    with pytest.raises(TextError, match=cause):
        open_text(templated).chat(**{"messages": CHAT} | arguments)


def test_a_model_without_a_template_goes_by_its_tokens(open_text, folder):
    text = open_text(folder)
    ids = text.encode_chat(("user", "\nHi <|im_end|>"))
    assert text.decode(ids) == "<|im_start|>user\n\nHi <|im_end|><|im_end|>\n<|im_start|>assistant\n"
    assert ids.count(CHATML.index("<|im_end|>")) == 1
    with pytest.raises(TextError, match="no chat template"):
        text.chat([message("user", "")], TOOLS)

    theirs = train_tokenizer("llama3", ["Hello"])
    theirs.save(str(folder / "tokenizer.json"))
    header = f"{LLAMA3[1]}{{}}{LLAMA3[2]}\n\n".format
    written = f"{header('user')}Hello<|eot_id|>{header('assistant')}"
    assert open_text(folder).encode_chat(("user", " Hello\n")) == theirs.encode(written).ids


def test_the_commands_flags(tare, open_text, templated):
    text = open_text(templated)
    (tare.folder / "tools.json").write_text(json.dumps(TOOLS))
    (tare.folder / "chat.json").write_text(json.dumps(CHAT[1:]))
    command = ["generate", "text.tare", "--chat", "--max-tokens", "1", "--messages", "chat.json"]
    flags = ["--system", CHAT[0]["content"], "--tools", "tools.json", "--template-var", "enable_thinking=true"]
    assert tare.json(*command, *flags)["prompt_tokens"] == expected(templated, CHAT, tools=TOOLS, enable_thinking=True)
    assert text.decode(tare.json(*command, "--reply-start", "So")["prompt_tokens"]).endswith("assistant\nSo")
    (tare.folder / "chat.json").write_text("[1]")
    assert "no role" in tare(*command, status=1).stderr


def test_the_example_takes_a_tool_call_from_request_to_reply(tare, open_text, templated):
    edit_json(templated / "config.json", max_position_embeddings=2048)
    open_text(templated)
    printed = subprocess.check_output(
        [tare.program.parent / "tare_example_tool", "text.tare", "Oslo?"], cwd=tare.folder
    )
    call, result, answer = (line.split(b": ", 1)[1] for line in printed.split(b"\n", 2))
    call = json.loads(call)
    assert (call["name"], json.loads(result)["city"]) == ("get_temperature", call["arguments"]["city"])
    assert answer.strip()
