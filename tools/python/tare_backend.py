"""Asks Tare's ExecuTorch backend, if it is the one loaded, what it has done (see tare/executorch.h)."""

import ctypes
import importlib

_COUNTERS = (
    "payloads",
    "hits",
    "misses",
    "mapped_bytes",
    "heap_bytes",
    "source_bytes_read",
    "named_bytes_read",
    "source_bytes_held",
)
_TEXTS = ("fallback_reason", "last_error")


class _Stats(ctypes.Structure):
    _fields_ = (*((name, ctypes.c_uint64) for name in _COUNTERS), *((name, ctypes.c_char * 512) for name in _TEXTS))


def stats() -> dict[str, int | str] | None:
    """Totals for this process, or None if the stock delegate is running."""
    importlib.import_module("executorch.runtime")  # loads whichever library has the stock name
    library = ctypes.CDLL("libexecutorch_backend_xnnpack.so")
    if not hasattr(library, "tare_executorch_get_stats"):
        return None
    raw = _Stats()
    library.tare_executorch_get_stats(ctypes.byref(raw), ctypes.c_size_t(ctypes.sizeof(raw)))
    texts = {name: getattr(raw, name).decode(errors="replace") for name in _TEXTS}
    return {name: getattr(raw, name) for name in _COUNTERS} | texts
