"""Runs ExecuTorch programs and language models on the CPU. docs/python.md is the guide.

Names are imported at their first use, so that the `tare` command starts without NumPy. __init__.pyi lists them for type
checkers.
"""

import importlib
from typing import Any

_NAMES_BY_MODULE = {
    "_context": "Context",
    "_errors": "BadArgumentError BadModelError BadTypeError CancelledError ContextFullError Error ExecuTorchError "
    "FileError FilePermissionError InternalError MissingFileError NeedsHostError OutOfMemoryError Status "
    "UnsupportedError",
    "_models": "describe import_model pack pack_targets unpack verify",
    "_options": "Options",
    "_records": "AuditRow CacheInfo Conversion Generation GraphInfo ImportReport KindTiming ModelInfo NewToken "
    "NodeCount Operand Port RestoredState StateInfo Stats Timing TokenChoice Usage",
    "_reply": "Reply",
    "_requests": "ChatOptions GenerateOptions",
    "_session": "Session",
    "_text": "Text",
}
_MODULE_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

__all__ = [*_MODULE_BY_NAME, "executorch"]


def __getattr__(name: str) -> Any:
    if name == "executorch":
        return importlib.import_module(".executorch", __name__)
    if name == "__version__":
        return importlib.import_module("._library", __name__).lib.tare_version().decode()
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f".{_MODULE_BY_NAME[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
