"""Tare as the delegate of ExecuTorch's Python runtime, in place of the stock XNNPACK one. See docs/python.md.

ExecuTorch's bindings ask for their delegate by its library's name, and the loader gives them one of that name that is
loaded already. So Tare's has the stock name, and must be loaded first.
"""

import ctypes
import importlib.metadata
import logging
import os
from ctypes import c_char, c_char_p, c_size_t, c_uint64, c_void_p
from functools import partial
from typing import Annotated, Any, Unpack

from . import _options
from ._arguments import Progress, StrPath, c_count, c_path
from ._errors import ExecuTorchError
from ._fields import Field, Uint64, read, read_filled, record
from ._files import native_file
from ._library import Library, StatusCode
from ._options import Options
from ._records import CacheInfo
from ._structs import BY_C_NAME, ProgressCallback

__all__ = [
    "Stats",
    "cache_info",
    "clear_cache",
    "install",
    "is_active",
    "prune_cache",
    "release_memory",
    "stats",
    "verify_cache",
]

VERSION = "1.6.0"  # that the backend is built against. ExecuTorch's C++ interface changes between releases
_BACKEND = "libexecutorch_backend_xnnpack.so"

_Reason = Annotated[str, Field(c_char * 512, lambda text: text.decode(errors="replace"))]


@record("tare_executorch_stats")
class Stats:
    """Totals over every payload that this process has loaded."""

    payloads: Uint64
    hits: Uint64
    misses: Uint64
    mapped_bytes: Uint64
    heap_bytes: Uint64
    source_bytes_read: Uint64
    named_bytes_read: Uint64
    source_bytes_held: Uint64
    fallback_reason: _Reason
    last_error: _Reason  # ExecuTorch itself raises only a code


def _loaded_backend() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(_BACKEND, os.RTLD_NOLOAD)
    except OSError:
        return None


def is_active() -> bool:
    """Whether Tare is the delegate in this process."""
    backend = _loaded_backend()
    return (
        backend is not None
        and hasattr(backend, "tare_executorch_is_active")
        and backend.tare_executorch_is_active() != 0
    )


def _active_backend() -> str:
    if not is_active():
        raise ExecuTorchError("Tare is not ExecuTorch's delegate here; call tare.executorch.install() first")
    return _BACKEND


_lib = Library(
    _active_backend,
    "tare_executorch_last_error",
    tare_executorch_get_stats=(None, c_void_p, c_size_t),
    tare_executorch_set_option=(StatusCode, c_char_p, c_char_p),
    tare_executorch_set_progress=(None, c_void_p, c_void_p),
    tare_executorch_release_memory=(StatusCode,),
    tare_executorch_cache_describe=(StatusCode, c_char_p, c_void_p),
    tare_executorch_cache_verify=(StatusCode, c_char_p),
    tare_executorch_cache_prune=(StatusCode, c_char_p, c_uint64),
    tare_executorch_cache_clear=(StatusCode, c_char_p),
)
_progress_callback: Any = None  # kept alive for the backend


def _load_backend() -> None:
    remedy = f"pip install executorch=={VERSION}"
    try:
        package = importlib.metadata.distribution("executorch")
    except importlib.metadata.PackageNotFoundError:
        raise ExecuTorchError(f"ExecuTorch is not installed; run: {remedy}") from None
    if package.version.partition("+")[0] != VERSION:
        raise ExecuTorchError(f"Tare is built for ExecuTorch {VERSION}, not {package.version}; run: {remedy}")
    try:
        backend = native_file(_BACKEND)
        for name in ("libexecutorch.so", "libexecutorch_threadpool.so"):  # which the backend links
            ctypes.CDLL(str(package.locate_file(f"executorch/lib/{name}")))
        ctypes.CDLL(backend)
    except (ImportError, OSError) as error:
        raise ExecuTorchError(f"cannot load Tare's delegate: {error}") from error


def install(*, progress: Progress | None = None, **options: Unpack[Options]) -> None:
    """Makes Tare the delegate for this process. Call it before importing ExecuTorch, and again to change options."""
    texts = _options.as_text(options, Options)
    if _loaded_backend() is None:
        _load_backend()
    if not is_active():
        raise ExecuTorchError(
            "tare.executorch.install() came too late: ExecuTorch has loaded its own XNNPACK delegate. "
            "Call it before anything imports executorch, and in a notebook restart the kernel first."
        )
    for name, text in texts.items():
        _lib.tare_executorch_set_option(name, text)
    if progress is not None:
        _set_progress(ProgressCallback(partial(_report, progress)))


def _set_progress(callback: Any) -> None:
    global _progress_callback
    _lib.tare_executorch_set_progress(callback, None)
    _progress_callback = callback


def _report(progress: Progress, _: object, done: int, total: int) -> bool:
    try:
        return progress(done, total) is not False
    except BaseException:  # it cannot pass through ExecuTorch, which raises its own for the cancelled load
        logging.getLogger("tare").exception("the load is cancelled, since its progress callback raised")
        return False


def stats() -> Stats:
    raw = BY_C_NAME["tare_executorch_stats"]()
    _lib.tare_executorch_get_stats(ctypes.byref(raw), ctypes.sizeof(raw))
    return read(Stats, ctypes.addressof(raw))


def release_memory() -> None:
    """Idle models give up their working memory and the pages of their cached weights, until their next run."""
    _lib.tare_executorch_release_memory()


def _c_cache(cache: StrPath | None) -> bytes | None:
    return None if cache is None else c_path(cache, "cache")


def cache_info(*, cache: StrPath | None = None) -> CacheInfo:
    """This and the next three are as a Context's, by default for the cache that was installed."""
    return read_filled(CacheInfo, _lib.tare_executorch_cache_describe, _c_cache(cache))


def verify_cache(*, cache: StrPath | None = None) -> None:
    _lib.tare_executorch_cache_verify(_c_cache(cache))


def prune_cache(max_bytes: int = 0, *, cache: StrPath | None = None) -> None:
    _lib.tare_executorch_cache_prune(_c_cache(cache), c_count(max_bytes, "max_bytes"))


def clear_cache(*, cache: StrPath | None = None) -> None:
    _lib.tare_executorch_cache_clear(_c_cache(cache))
