"""Reads the structs that the C API gives. A record's annotations are both its Python types and its C layout."""

import os
from collections.abc import Callable
from ctypes import (
    Structure,
    addressof,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_size_t,
    c_uint64,
    c_void_p,
    sizeof,
    string_at,
)
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeVar, dataclass_transform

from . import _structs
from ._library import lib

Record = TypeVar("Record")


class Field(NamedTuple):
    c_type: Any
    convert: Callable[[Any], Any] = lambda value: value


_FIELDS_BY_RECORD: dict[type, dict[str, Field]] = {}
_LAYOUT_BY_RECORD: dict[type, Any] = {}
_Span = type("Span", (Structure,), {"_fields_": [("items", c_void_p), ("count", c_size_t)]})


@dataclass_transform(frozen_default=True)
def record(c_name: str, *, sized: bool = False) -> Callable[[type[Record]], type[Record]]:
    """Makes a frozen dataclass. Those of its fields that are annotated with a Field are the struct's, in order."""

    def declare(cls: type[Record]) -> type[Record]:
        hints = cls.__annotations__.items()
        fields = {name: hint.__metadata__[0] for name, hint in hints if hasattr(hint, "__metadata__")}
        header = {"struct_size": c_size_t} if sized else {}
        _FIELDS_BY_RECORD[cls] = fields
        _LAYOUT_BY_RECORD[cls] = _structs.struct(c_name, **header, **{n: field.c_type for n, field in fields.items()})
        return dataclass(frozen=True)(cls)

    return declare


def read(cls: type[Record], address: int, **others: object) -> Record:
    """Copies the struct and all that it points to."""
    raw = _LAYOUT_BY_RECORD[cls].from_address(address)
    return cls(**{name: field.convert(getattr(raw, name)) for name, field in _FIELDS_BY_RECORD[cls].items()}, **others)


def read_filled(cls: type[Record], fill: Callable[..., object], *arguments: object, **others: object) -> Record:
    """For a function that fills in a struct of the caller's, its last argument."""
    raw = _structs.sized(_LAYOUT_BY_RECORD[cls])
    fill(*arguments, addressof(raw))
    return read(cls, addressof(raw), **others)


def list_of(cls: type) -> Field:
    """A pointer to structs, and their count."""
    size = sizeof(_LAYOUT_BY_RECORD[cls])
    return Field(_Span, lambda span: [read(cls, span.items + index * size) for index in range(span.count)])


def read_bytes(buffer: Any) -> bytes:
    return string_at(buffer.data, buffer.size) if buffer.size else b""


def read_text(buffer: Any) -> str:
    return read_bytes(buffer).decode()


def read_tokens(tokens: Any) -> list[int]:
    return list((c_int32 * tokens.count).from_address(tokens.ids)) if tokens.count else []


def _read_name(name: bytes | None) -> str | None:
    return None if name is None else os.fsdecode(name)


Bool = Annotated[bool, Field(c_bool)]
Int32 = Annotated[int, Field(c_int32)]
Size = Annotated[int, Field(c_size_t)]
Uint64 = Annotated[int, Field(c_uint64)]
Float = Annotated[float, Field(c_float)]
Double = Annotated[float, Field(c_double)]
Name = Annotated[str, Field(c_char_p, _read_name)]
OptionalName = Annotated[str | None, Field(c_char_p, _read_name)]
TypeName = Annotated[str, Field(c_int, lambda number: lib.tare_type_name(number).decode())]
Dims = Annotated[tuple[int, ...], Field(_structs.Shape, lambda shape: tuple(shape.dims[: shape.rank]))]
Bytes = Annotated[bytes, Field(_structs.Buffer, read_bytes)]
Utf8 = Annotated[str, Field(_structs.Buffer, read_text)]
TokenIds = Annotated[list[int], Field(_structs.Tokens, read_tokens)]
