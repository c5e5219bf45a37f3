"""Turns arguments into C values. ctypes alone would wrap a negative number, and cut a name at a zero."""

import os
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any

from ._errors import BadArgumentError, BadTypeError
from ._structs import String

StrPath = str | os.PathLike[str]
Paths = StrPath | Sequence[StrPath]
Progress = Callable[[int, int], object]  # told how much is done, of how much. Returning False cancels


def check_type(value: object, wanted: Any, what: str, description: str) -> None:
    if not isinstance(value, wanted):
        raise BadTypeError(f"{what} must be {description}, not {type(value).__name__}")


def check_keywords(given: Iterable[str], known: Iterable[str]) -> None:
    for name in given:
        if name not in known:
            raise BadTypeError(f"there is no option '{name}' here; there are: {', '.join(known)}")


def c_count(value: Any, what: str, bits: int = 64) -> int:
    check_type(value, Integral, what, "an integer")
    if not 0 <= int(value) < 1 << bits:
        raise BadArgumentError(f"{what} is {value}, but must be from 0 to 2**{bits} - 1")
    return int(value)


def c_path(path: StrPath, what: str) -> bytes:
    check_type(path, str | os.PathLike, what, "a str or a path")
    if b"\0" in (encoded := os.fsencode(path)):
        raise BadArgumentError(f"{what} has a null character")
    return encoded


def c_paths(paths: Paths, what: str) -> list[bytes]:
    return [c_path(path, what) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def c_name(name: str | None, what: str) -> bytes | None:
    check_type(name, str | None, what, "a str")
    return None if name is None else c_path(name, what)


def c_bytes(data: bytes, what: str) -> Any:
    check_type(data, bytes, what, "bytes")
    return String(data, len(data))


def c_string(text: str, what: str) -> Any:
    check_type(text, str, what, "a str")
    try:
        return c_bytes(text.encode(), what)
    except UnicodeEncodeError as error:
        raise BadArgumentError(f"{what} is not valid Unicode: {error}") from error
