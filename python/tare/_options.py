"""The options that have one name in every language. The library parses them, as it does the command's flags."""

from collections.abc import Mapping
from ctypes import byref
from typing import Any, Literal, TypedDict

from . import _structs
from ._arguments import StrPath, c_path, check_keywords
from ._library import lib

Engine = Literal["auto", "xnnpack", "native"]


class ContextOptions(TypedDict, total=False):
    cache: StrPath | None
    cache_max_bytes: int | str | None
    skip_checksums: bool | None
    threads: int | None


class SessionOptions(TypedDict, total=False):
    engine: Engine | None
    max_run_bytes: int | str | None


class Options(ContextOptions, SessionOptions, total=False):
    """See docs/options.md. One that is left out, or is None, comes from the environment."""


def as_text(options: Mapping[str, Any], known: type) -> dict[bytes, bytes]:
    check_keywords(options, known.__annotations__)
    given = {name: value for name, value in options.items() if value is not None}
    return {name.encode(): c_path(value if name == "cache" else str(value), name) for name, value in given.items()}


def parse(options: Mapping[str, Any], known: type) -> tuple[Any, Any]:
    """A tare_context_options and a tare_session_options."""
    context, session = _structs.sized(_structs.ContextOptions), _structs.sized(_structs.SessionOptions)
    texts = as_text(options, known)
    lib.tare_set_options_from_environment(byref(context), byref(session))
    for name, text in texts.items():
        lib.tare_set_option(byref(context), byref(session), name, text)
    context.cache.pointer = context.cache.pointer  # a copy of its own, in place of the borrowed path
    return context, session
