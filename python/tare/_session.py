"""Runs one method of a model on arrays."""

import threading
import time
from collections.abc import Sequence
from ctypes import byref
from functools import partial
from typing import Any, Unpack

from . import _arrays, _structs
from ._arguments import Paths, Progress, StrPath, c_bytes, c_path
from ._arrays import Array
from ._context import Context, Model
from ._errors import BadArgumentError
from ._fields import read, read_bytes
from ._handles import Handle
from ._jobs import Job
from ._library import lib
from ._loaded import Loaded
from ._options import Options
from ._records import Port, StateInfo

# Ctrl-C can wait for a run this short, and starting a thread for it would show in its time.
_SHORT_RUN_SECONDS = 0.05


def _c_buffers(arrays: Sequence[Array]) -> tuple[Any, int]:
    return _structs.array_of(_structs.Buffer, [(array.ctypes.data, array.nbytes) for array in arrays]), len(arrays)


class Session(Loaded):
    """One method of a .pte or .tare file, ready to run. Threads that share it take turns."""

    def __init__(
        self,
        path: Model,
        *,
        data_files: Paths = (),
        method: str | None = None,
        profile: bool = False,
        progress: Progress | None = None,
        context: Context | None = None,
        **options: Unpack[Options],
    ) -> None:
        """Packs the weights that the cache lacks. The method is by default "forward", or else the only one."""
        super().__init__(path, data_files, method, profile, progress, context, options)
        self._session = self._handle.address
        self._read_ports()
        self._shapes: list[tuple[int, ...]] | None = None  # of the inputs, if the ports were read for them
        self._short_run_size = -1  # inputs of up to this many elements are known to make a short run

    def _open(self, model: Handle, options: Any) -> Handle:
        return Handle(lib.tare_session_close, lib.tare_session_open, self._context, model, byref(options))

    def _read_ports(self) -> None:
        self._inputs = self._list(Port, lib.tare_session_input)
        self._outputs = self._list(Port, lib.tare_session_output)

    @property
    def inputs(self) -> list[Port]:
        return list(self._inputs)

    @property
    def outputs(self) -> list[Port]:
        return list(self._outputs)

    def run(self, *arrays: Any) -> list[Array]:
        """Takes NumPy arrays, or tensors that have `__dlpack__`. The outputs are new arrays, and the caller's."""
        if len(arrays) != len(self._inputs):
            raise BadArgumentError(f"the model has {len(self._inputs)} input(s), but got {len(arrays)}")
        inputs = [_arrays.as_input(array, self._inputs[index], f"input {index}") for index, array in enumerate(arrays)]
        size = sum(array.size for array in inputs)
        if size <= self._short_run_size or threading.current_thread() is not threading.main_thread():
            return self._queue.run(partial(self._run, inputs, size))
        return Job[list[Array]](partial(self._run_watched, inputs, size), self._queue).wait()

    def _run_watched(self, inputs: list[Array], size: int, job: Job[list[Array]]) -> list[Array]:
        lib.tare_session_watch_runs(self._session, *job.watch(None))
        try:
            return self._run(inputs, size)
        finally:
            lib.tare_session_watch_runs(self._session, None, None)

    def _run(self, inputs: list[Array], size: int) -> list[Array]:
        self._resize([array.shape for array in inputs])
        inputs = list(map(_arrays.to_buffer, inputs, self._inputs))
        outputs = list(map(_arrays.new_buffer, self._outputs))
        start = time.monotonic()
        lib.tare_session_run(self._session, *_c_buffers(inputs), *_c_buffers(outputs))
        is_short = time.monotonic() - start < _SHORT_RUN_SECONDS
        self._short_run_size = max(self._short_run_size, size) if is_short else min(self._short_run_size, size - 1)
        return list(map(_arrays.from_buffer, outputs, self._outputs))

    def _resize(self, shapes: list[tuple[int, ...]]) -> None:
        if shapes == self._shapes:
            return
        self._shapes = None
        # The library refuses a rank that is too high before it reads the dimensions.
        c_shapes = _structs.array_of(_structs.Shape, [(len(shape), shape[: _structs.MAX_RANK]) for shape in shapes])
        lib.tare_session_resize(self._session, c_shapes, len(shapes))
        self._read_ports()
        self._shapes = shapes

    def sum_timings(self) -> None:
        """From now on the timings are sums, over the runs since the latest such call."""
        self._queue.run(lambda: lib.tare_session_sum_timings(self._session))

    @property
    def state(self) -> StateInfo:
        return self._queue.run(lambda: read(StateInfo, lib.tare_session_state(self._session)))

    def reset(self) -> None:
        """Puts the state back as it was when the session was opened."""
        self._queue.run(lambda: lib.tare_session_reset(self._session))

    def save_state(self, path: StrPath, note: bytes = b"") -> None:
        """The file appears whole or not at all, and replaces only another saved state."""
        arguments = c_path(path, "the path"), c_bytes(note, "the note")
        self._queue.run(lambda: lib.tare_session_save_state(self._session, *arguments))

    def restore_state(self, path: StrPath) -> bytes:
        """Returns the note. A file that is damaged, or was saved with other weights or kernels, is a BadModelError."""

        def restore() -> bytes:
            note = _structs.Buffer()
            lib.tare_session_restore_state(self._session, c_path(path, "the path"), byref(note))
            return read_bytes(note)

        return self._queue.run(restore)
