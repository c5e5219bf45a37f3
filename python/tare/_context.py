"""Contexts, and the upkeep of their cache files."""

import logging
from collections.abc import Mapping
from ctypes import byref
from typing import Any, Self, Unpack

from . import _options, _structs
from ._arguments import Paths, Progress, StrPath, c_count, c_name, c_path, c_paths, check_type
from ._errors import BadArgumentError
from ._fields import read_filled
from ._handles import Closing, Handle
from ._jobs import Job
from ._library import lib
from ._options import ContextOptions, Options, SessionOptions
from ._records import CacheInfo

Model = StrPath | bytes  # a file, or its contents

_LOG_LEVELS = (logging.INFO, logging.WARNING)


def _log(_: object, level: int, message: bytes) -> None:
    logging.getLogger("tare").log(_LOG_LEVELS[level], message.decode(errors="replace"))


_log_callback = _structs.LogCallback(_log)


def open_model(model: Model, data_files: Paths) -> Handle:
    """If the model is bytes, they must outlive the handle."""
    if isinstance(model, bytes):
        file = _structs.File(_structs.FILE_MEMORY, -1, model, 0, len(model))
    else:
        file = _structs.File(_structs.FILE_PATH, -1, c_path(model, "the model"))
    data = [_structs.File(_structs.FILE_PATH, -1, path) for path in c_paths(data_files, "a data file")]
    return Handle(lib.tare_model_close, lib.tare_model_open, file, _structs.array_of(_structs.File, data), len(data))


def session_options(options: Mapping[str, Any], method: str | None, job: Job[Any], progress: Progress | None) -> Any:
    _, parsed = _options.parse(options, Options)
    parsed.method = c_name(method, "method")
    parsed.progress, parsed.progress_user = job.watch(progress)
    return parsed


class Context(Closing):
    """A weight cache and a thread pool, which any number of sessions and texts may share.

    The cache file is made only once a load needs it.
    """

    def __init__(self, **options: Unpack[ContextOptions]) -> None:
        parsed, _ = _options.parse(options, ContextOptions)
        parsed.log, parsed.flags = _log_callback, _structs.CREATE_CACHE_ON_DEMAND
        job = Job(lambda _: Handle(lib.tare_context_close, lib.tare_context_create, byref(parsed)))
        self._open: Handle | None = job.wait()

    @classmethod
    def _for_load(cls, given: Self | None, options: Mapping[str, Any]) -> Self:
        _options.as_text(options, Options)
        own = {name: options[name] for name in ContextOptions.__annotations__ if options.get(name) is not None}
        if given is None:
            return cls(**own)
        check_type(given, cls, "context", "a tare.Context")
        if own:
            raise BadArgumentError(f"give {' and '.join(own)} to the context, since it is shared")
        return given

    @property
    def _handle(self) -> Handle:
        if (handle := self._open) is None:
            raise BadArgumentError("the context is closed")
        return handle

    def close(self) -> None:
        """The cache and the threads stay until its calls have ended, and its sessions and texts are closed too."""
        self._open = None

    @property
    def threads(self) -> int:
        """How many work on a run, the caller's included."""
        return int(lib.tare_context_threads(self._handle))

    def release_memory(self) -> None:
        """Idle sessions give up their working memory and the pages of their cached weights, until their next run."""
        lib.tare_context_release_memory(self._handle)

    def fill_cache(
        self,
        model: Model,
        *,
        data_files: Paths = (),
        method: str | None = None,
        progress: Progress | None = None,
        **options: Unpack[SessionOptions],
    ) -> None:
        """Packs and syncs now, so that later loads are warm. With no method named, it takes each in turn."""
        Context._for_load(self, options)

        def fill(job: Job[None]) -> None:
            with open_model(model, data_files) as opened:
                lib.tare_cache_fill(self._handle, opened, byref(session_options(options, method, job, progress)))

        Job(fill).wait()

    def cache_info(self) -> CacheInfo:
        handle = self._handle  # it owns the path that is read
        return read_filled(CacheInfo, lib.tare_cache_describe, handle)

    def verify_cache(self) -> None:
        """Reads every entry. Damage is a FileError that lists it."""
        lib.tare_cache_verify(self._handle)

    def prune_cache(self, max_bytes: int = 0) -> None:
        """Drops damaged and outdated entries, then the least recently used down to `max_bytes`, unless that is 0."""
        lib.tare_cache_prune(self._handle, c_count(max_bytes, "max_bytes"))

    def clear_cache(self) -> None:
        lib.tare_cache_clear(self._handle)
