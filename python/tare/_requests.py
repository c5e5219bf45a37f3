"""What a language model is asked for, checked and copied when the call is made, though it is carried out later."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from ctypes import addressof, byref
from functools import partial
from numbers import Real
from typing import Any, Literal, TypedDict, get_args

from . import _structs
from ._arguments import Progress, c_count, c_name, c_string, check_type
from ._arrays import as_token_ids
from ._errors import BadArgumentError, BadTypeError
from ._fields import read, read_text
from ._handles import Handle, address_from
from ._jobs import Job
from ._library import lib
from ._records import EncodedChat, Generation, NewToken

Messages = Iterable[Mapping[str, Any]]
ChatEnd = Literal["new_reply", "continued", "closed"]  # in the order of tare_chat_end


class TemplateOptions(TypedDict, total=False):
    tools: Sequence[Mapping[str, Any]] | str | None
    variables: Mapping[str, Any] | str | None
    end: ChatEnd | None
    reply_room: int | None


class GenerateOptions(TypedDict, total=False):
    """See docs/chat.md. None, like 0, means the default."""

    max_tokens: int | None
    temperature: float | None
    seed: int | Literal["random"] | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repeat_penalty: float | None
    repeat_window: int | None
    stop_strings: Sequence[str] | str | None
    json_schema: Mapping[str, Any] | str | None
    grammar: str | None
    on_token: Callable[[NewToken], object] | None
    top_log_probabilities: int | None
    progress: Progress | None


class ChatOptions(GenerateOptions, TemplateOptions, total=False):
    """The same, and what the chat template is given."""


def c_tokens(tokens: Any) -> Any:
    ids = as_token_ids(tokens)
    result = _structs.Tokens(ids.ctypes.data, len(ids))
    result.owner = ids
    return result


def _c_json(value: object, what: str) -> Any:
    """Text is taken to be JSON already, and None is nothing."""
    if value is None or isinstance(value, str):
        return c_string(value or "", what)
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise BadTypeError(f"{what} cannot be written as JSON: {error}") from error
    return c_string(text, what)


def _c_message(message: Mapping[str, Any], what: str) -> tuple[Any, Any]:
    """A tare_message, and its other fields."""
    check_type(message, Mapping, what, "a dict with a role and a content")
    fields = dict(message)
    role, content = fields.pop("role", None), fields.pop("content", None)
    if role is None or (content is None and "tool_calls" not in fields):
        raise BadArgumentError(f"{what} has no {'role' if role is None else 'content'}")
    text = c_string("" if content is None else content, f"the content of {what}")
    return _structs.Message(c_name(role, f"the role of {what}"), text), _c_json(fields or None, what)


class ChatRequest:
    def __init__(self, messages: Messages, options: TemplateOptions) -> None:
        if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
            raise BadTypeError('messages must be a list of dicts, such as [{"role": "user", "content": "Hello"}]')
        pairs = [_c_message(message, f"message {index}") for index, message in enumerate(messages)]
        self._messages = _structs.array_of(_structs.Message, [message for message, _ in pairs])
        self._fields = _structs.array_of(_structs.String, [fields for _, fields in pairs])
        end, ends = options.get("end") or "new_reply", get_args(ChatEnd)
        if end not in ends:
            raise BadArgumentError(f"end is {end!r}, but must be one of: {', '.join(ends)}")
        self._options = _structs.sized(
            _structs.ChatOptions,
            tools=_c_json(options.get("tools"), "tools"),
            variables=_c_json(options.get("variables"), "variables"),
            message_fields=addressof(self._fields),
            end=ends.index(end),
            reply_room=c_count(options.get("reply_room") or 0, "reply_room"),
        )

    def encode(self, text: Handle) -> EncodedChat:
        arguments = text, self._messages, len(self._messages), byref(self._options)
        return read(EncodedChat, address_from(lib.tare_text_encode_chat_with_options, *arguments))


class GenerateRequest:
    def __init__(self, options: GenerateOptions) -> None:
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        self._options = _structs.sized(_structs.GenerateOptions)
        if given.get("seed") == "random":
            self._options.flags |= _structs.GENERATE_RANDOM_SEED
            del given["seed"]
        for name in ("max_tokens", "seed", "top_k", "repeat_window", "top_log_probabilities"):
            setattr(self._options, name, c_count(given.get(name, 0), name))
        for name in ("temperature", "top_p", "min_p", "repeat_penalty"):
            check_type(given.get(name, 0), Real, name, "a number")
            setattr(self._options, name, given.get(name, 0))

        stops = given.get("stop_strings", [])
        stops = [c_string(stop, "a stop string") for stop in ([stops] if isinstance(stops, str) else stops)]
        self._stops = _structs.array_of(_structs.String, stops)
        self._options.stop_strings, self._options.stop_string_count = addressof(self._stops), len(stops)

        self._progress, self._on_token = given.get("progress"), given.get("on_token")
        if self._on_token is not None:
            self._options.flags |= _structs.GENERATE_LOG_PROBABILITIES
        elif self._options.top_log_probabilities:
            raise BadArgumentError("top_log_probabilities needs on_token, which is given them")

        self._grammar = None  # the function that compiles it, and its source
        if "json_schema" in given and "grammar" in given:
            raise BadArgumentError("give json_schema or grammar, but not both")
        if "json_schema" in given:
            self._grammar = lib.tare_grammar_from_json_schema, _c_json(given["json_schema"], "json_schema")
        if "grammar" in given:
            self._grammar = lib.tare_grammar_from_gbnf, c_string(given["grammar"], "grammar")

    def generate(self, text: Handle, prompt: EncodedChat, job: Job[Generation]) -> Generation:
        options = _structs.GenerateOptions.from_buffer_copy(self._options)
        options.on_text = _structs.TextCallback(lambda _, piece: job.post(read_text(piece)))
        options.on_prompt_progress, options.user = job.watch(self._progress)
        if (on_token := self._on_token) is not None:
            options.on_token = _structs.TokenCallback(lambda _, new: job.post(partial(on_token, read(NewToken, new))))
        with self._compile_grammar(text) or nullcontext() as grammar:
            options.grammar = grammar and grammar.address
            result = address_from(lib.tare_text_generate, text, c_tokens(prompt.tokens), byref(options))
        return read(Generation, result, dropped_messages=prompt.dropped_messages)

    def _compile_grammar(self, text: Handle) -> Handle | None:
        if self._grammar is None:
            return None
        make, source = self._grammar
        return Handle(lib.tare_grammar_close, make, text, source)
