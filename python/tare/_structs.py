"""The structs and callbacks that the C API takes. Those that it gives are in _records.py."""

from collections.abc import Sequence
from ctypes import (
    CFUNCTYPE,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_size_t,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any

MAX_RANK = 6
FILE_PATH, FILE_MEMORY = 1, 2
CREATE_CACHE_ON_DEMAND = 1
ENCODE_START, ENCODE_SPECIAL = 1, 2
GENERATE_RANDOM_SEED, GENERATE_LOG_PROBABILITIES = 1, 2

BY_C_NAME: dict[str, type[Structure]] = {}  # a test holds each against the headers


def struct(c_name: str, /, **fields: Any) -> Any:
    BY_C_NAME[c_name] = type(c_name, (Structure,), {"_fields_": list(fields.items())})
    return BY_C_NAME[c_name]


def sized(layout: Any, /, **fields: Any) -> Any:
    """Makes a struct that begins with its own size."""
    return layout(sizeof(layout), **fields)


def array_of(layout: Any, items: Sequence[Any]) -> Any:
    """The array keeps alive whatever its items point to."""
    return (layout * len(items))(*items)


File = struct("tare_file", kind=c_int, descriptor=c_int, pointer=c_char_p, offset=c_uint64, length=c_uint64)
Shape = struct("tare_shape", rank=c_size_t, dims=c_size_t * MAX_RANK)
Buffer = struct("tare_input", data=c_void_p, size=c_size_t)  # tare_output is laid out alike
String = struct("tare_string", data=c_char_p, size=c_size_t)  # also for any bytes, as a tare_input
Tokens = struct("tare_tokens", ids=c_void_p, count=c_size_t)
Message = struct("tare_message", role=c_char_p, content=String)

LogCallback = CFUNCTYPE(None, c_void_p, c_int, c_char_p)
DamageCallback = CFUNCTYPE(None, c_void_p, c_char_p)
ProgressCallback = CFUNCTYPE(c_bool, c_void_p, c_uint64, c_uint64)
TextCallback = CFUNCTYPE(c_bool, c_void_p, Buffer)
TokenCallback = CFUNCTYPE(c_bool, c_void_p, c_void_p)

ContextOptions = struct(
    "tare_context_options",
    struct_size=c_size_t,
    threads=c_size_t,
    log=LogCallback,
    log_user=c_void_p,
    cache=File,
    skip_checksums=c_bool,
    cache_max_bytes=c_uint64,
    flags=c_uint64,
)
SessionOptions = struct(
    "tare_session_options",
    struct_size=c_size_t,
    method=c_char_p,
    engine=c_int,
    profile=c_bool,
    max_run_bytes=c_uint64,
    progress=ProgressCallback,
    progress_user=c_void_p,
)
PackOptions = struct(
    "tare_pack_options",
    struct_size=c_size_t,
    target=c_char_p,
    engine=c_int,
    progress=ProgressCallback,
    progress_user=c_void_p,
)
ImportOptions = struct(
    "tare_import_options",
    struct_size=c_size_t,
    weights=c_char_p,
    target=c_char_p,
    unpacked=c_bool,
    progress=ProgressCallback,
    progress_user=c_void_p,
)
TextOptions = struct(
    "tare_text_options", struct_size=c_size_t, session=c_void_p, tokenizer_path=c_char_p, context_limit=c_size_t
)
ChatOptions = struct(
    "tare_chat_options",
    struct_size=c_size_t,
    tools=String,
    variables=String,
    message_fields=c_void_p,
    end=c_uint64,
    reply_room=c_size_t,
)
GenerateOptions = struct(
    "tare_generate_options",
    struct_size=c_size_t,
    max_tokens=c_size_t,
    temperature=c_double,
    seed=c_uint64,
    on_text=TextCallback,
    user=c_void_p,
    top_k=c_size_t,
    top_p=c_double,
    min_p=c_double,
    repeat_penalty=c_double,
    repeat_window=c_size_t,
    stop_strings=c_void_p,
    stop_string_count=c_size_t,
    grammar=c_void_p,
    on_token=TokenCallback,
    top_log_probabilities=c_size_t,
    on_prompt_progress=ProgressCallback,
    flags=c_uint64,
)
