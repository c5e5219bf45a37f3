"""tare/text.h, through ctypes."""

import ctypes
import json
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    byref,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_size_t,
    c_uint64,
    c_void_p,
)
from types import SimpleNamespace

import numpy as np

START, SPECIAL = 1, 2
NEW_REPLY, CONTINUED, CLOSED = range(3)
RANDOM_SEED, LOG_PROBABILITIES = 1, 2
UNSUPPORTED, CANCELLED, CONTEXT_FULL = 2, 8, 9
ENDINGS = ["stop token", "max tokens", "context full", "callback", "stop string", "cancelled", "grammar"]


def struct(**fields):
    return type("Struct", (Structure,), {"_fields_": list(fields.items())})


File = struct(kind=c_int, descriptor=c_int, path=c_char_p, offset=c_uint64, length=c_uint64)
Tokens = struct(ids=POINTER(c_int32), count=c_size_t)
String = struct(data=POINTER(ctypes.c_char), size=c_size_t)
Message = struct(role=c_char_p, content=String)
SessionOptions = struct(size=c_size_t, method=c_char_p, engine=c_int, profile=c_bool)
TextOptions = struct(size=c_size_t, session=POINTER(SessionOptions), tokenizer=c_char_p, context_limit=c_size_t)
Info = struct(
    vocabulary=c_size_t, context_limit=c_size_t, start=c_int32, session=c_void_p, max_batch=c_size_t, stops=Tokens
)
Stats = struct(held_tokens=c_size_t, state_bytes=c_uint64, max_state_bytes=c_uint64)
KindTiming = struct(kind=c_char_p, count=c_size_t, nanoseconds=c_uint64)
ChatOptions = struct(
    size=c_size_t, tools=String, variables=String, fields=POINTER(String), end=c_uint64, reply_room=c_size_t
)
Chat = struct(tokens=Tokens, dropped=c_size_t)
Choice = struct(id=c_int32, log_probability=c_float)
NewToken = struct(id=c_int32, log_probability=c_float, bytes=String, top=POINTER(Choice), top_count=c_size_t)
OnText = CFUNCTYPE(c_bool, c_void_p, String)
OnToken = CFUNCTYPE(c_bool, c_void_p, POINTER(NewToken))
OnProgress = CFUNCTYPE(c_bool, c_void_p, c_uint64, c_uint64)
GenerateOptions = struct(
    size=c_size_t,
    max_tokens=c_size_t,
    temperature=c_double,
    seed=c_uint64,
    on_text=OnText,
    user=c_void_p,
    top_k=c_size_t,
    top_p=c_double,
    min_p=c_double,
    repeat_penalty=c_double,
    repeat_window=c_size_t,
    stops=POINTER(String),
    stop_count=c_size_t,
    grammar=c_void_p,
    on_token=OnToken,
    top_log_probabilities=c_size_t,
    on_progress=OnProgress,
    flags=c_uint64,
)
Generation = struct(
    tokens=Tokens,
    ending=c_int,
    prompt_nanoseconds=c_uint64,
    decode_nanoseconds=c_uint64,
    decode_steps=c_size_t,
    text=String,
    reused_tokens=c_size_t,
    stop_token=c_int32,
    is_cut_short=c_bool,
    seed=c_uint64,
)
Restored = struct(held_tokens=c_size_t, reason=c_char_p, note=String)


def string(text):
    data = text.encode() if isinstance(text, str) else text
    return String(ctypes.create_string_buffer(data), len(data))


def json_string(value):
    return string(value if isinstance(value, str) else "" if value is None else json.dumps(value))


def tokens(ids):
    return Tokens((c_int32 * len(ids))(*ids), len(ids))


def array(kind, items):
    items = list(items)
    return (kind * len(items))(*items)


def bytes_of(found):
    return found.data[: found.size]


def ids_of(found):
    return found.ids[: found.count]


def sized(kind, **fields):
    return kind(ctypes.sizeof(kind), **fields)


class TextError(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class Text:
    def __init__(self, library, model_path, tokenizer=None, context_limit=None, profile=False):
        self.library = ctypes.CDLL(library)
        self.library.tare_last_error.restype = c_char_p
        self.library.tare_text_describe.restype = POINTER(Info)
        self.library.tare_text_get_stats.restype = POINTER(Stats)
        self.library.tare_session_kind_timing.restype = POINTER(KindTiming)
        context, model, self.handle, self.grammars = c_void_p(), c_void_p(), c_void_p(), []
        self.call("context_create", None, byref(context))
        self.call("model_open", File(1, -1, bytes(model_path)), None, c_size_t(0), byref(model))
        session = ctypes.pointer(sized(SessionOptions, profile=profile))
        if context_limit is not None:
            options = sized(TextOptions, session=session, context_limit=context_limit)
            self.call("text_open_with_options", context, model, byref(options), byref(self.handle))
        elif tokenizer is None:
            self.call("text_open", context, model, session, byref(self.handle))
        else:
            self.call("text_open_with_tokenizer", context, model, bytes(tokenizer), session, byref(self.handle))
        self.library.tare_model_close(model)
        self.library.tare_context_close(context)
        self.info = self.library.tare_text_describe(self.handle).contents
        self.stop_tokens = ids_of(self.info.stops)

    def __del__(self):
        self.library.tare_text_close(self.handle)
        for grammar in self.grammars:
            self.library.tare_grammar_close(grammar)

    def call(self, name, *arguments):
        if (status := getattr(self.library, f"tare_{name}")(*arguments)) != 0:
            raise TextError(status, self.library.tare_last_error().decode())

    def stats(self):
        return Stats.from_buffer_copy(self.library.tare_text_get_stats(self.handle).contents)

    def profiled_nanoseconds(self):
        total = index = 0
        while timing := self.library.tare_session_kind_timing(c_void_p(self.info.session), c_size_t(index)):
            total, index = total + timing.contents.nanoseconds, index + 1
        return total

    def encode(self, text, flags=START | SPECIAL):
        self.call("text_encode", self.handle, string(text), flags, byref(found := Tokens()))
        return ids_of(found)

    def encode_chat(self, *messages):
        listed = array(Message, (Message(role.encode(), string(text)) for role, text in messages))
        self.call("text_encode_chat", self.handle, listed, c_size_t(len(listed)), byref(found := Tokens()))
        return ids_of(found)

    def chat(self, messages, tools=None, variables=None, **options):
        """Messages are dicts. Gives the tokens, and how many messages were dropped."""
        listed, fields = [], []
        for message in map(dict, messages):
            content = message.pop("content") if isinstance(message.get("content"), str) else ""
            listed.append(Message(message.pop("role").encode(), string(content)))
            fields.append(json_string(message or None))
        options |= {"tools": json_string(tools), "variables": json_string(variables), "fields": array(String, fields)}
        arguments = (array(Message, listed), c_size_t(len(listed)), byref(sized(ChatOptions, **options)))
        self.call("text_encode_chat_with_options", self.handle, *arguments, byref(found := POINTER(Chat)()))
        return ids_of(found.contents.tokens), found.contents.dropped

    def decode(self, ids):
        self.call("text_decode", self.handle, tokens(ids), byref(found := String()))
        return bytes_of(found).decode()

    def token_bytes(self, token):
        self.call("text_token_bytes", self.handle, token, byref(found := String()))
        return bytes_of(found)

    def reset(self):
        self.library.tare_text_reset(self.handle)

    def cancel(self):
        self.library.tare_text_cancel(self.handle)

    def logits(self, ids, rows):
        self.call("text_logits", self.handle, tokens(ids), c_size_t(rows), byref(found := POINTER(c_float)()))
        return np.ctypeslib.as_array(found, (rows, self.info.vocabulary)).copy()

    def prefill(self, ids, on_progress):
        self.call("text_prefill", self.handle, tokens(ids), OnProgress(lambda _, *told: on_progress(*told)), None)

    def grammar(self, *, schema=None, gbnf=None):
        name = "grammar_from_gbnf" if gbnf else "grammar_from_json_schema"
        self.call(name, self.handle, json_string(gbnf or schema), byref(found := c_void_p()))
        self.grammars.append(found)
        return found

    def generate(self, ids, stops=(), on_progress=lambda done, total: True, on_token=lambda token: True, **options):
        """The result's fields, with the `pieces` and the `details` that the callbacks got."""
        pieces, details = [], []

        def take_token(_, found):
            token = found.contents
            top = [(choice.id, choice.log_probability) for choice in token.top[: token.top_count]]
            details.append((token.id, bytes_of(token.bytes), token.log_probability, top))
            return on_token(token.id)

        given = sized(GenerateOptions, stops=array(String, map(string, stops)), stop_count=len(stops), **options)
        given.on_text = OnText(lambda _, piece: pieces.append(bytes_of(piece).decode()) is None)
        given.on_token, given.on_progress = OnToken(take_token), OnProgress(lambda _, *told: on_progress(*told))
        self.call("text_generate", self.handle, tokens(ids), byref(given), byref(found := POINTER(Generation)()))
        result = SimpleNamespace(**{name: getattr(found.contents, name) for name, _ in Generation._fields_})
        result.tokens, result.text = ids_of(result.tokens), bytes_of(result.text).decode()
        result.ending, result.pieces, result.details = ENDINGS[result.ending], pieces, details
        return result

    def save_state(self, path, note=b""):
        self.call("text_save_state", self.handle, bytes(path), string(note))

    def restore_state(self, path):
        """Gives the count of tokens, the reason why it is 0, and the note."""
        self.call("text_restore_state", self.handle, bytes(path), byref(found := POINTER(Restored)()))
        return found.contents.held_tokens, (found.contents.reason or b"").decode(), bytes_of(found.contents.note)
