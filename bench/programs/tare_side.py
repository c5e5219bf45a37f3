"""Tare alone, through its C API."""

import ctypes
from ctypes import POINTER, Structure, byref, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from workloads import Arrays

MAX_RANK = 6
FILE_PATH = 1
ELEMENT_TYPES = {0: np.float32, 1: np.float16, 3: np.int32, 4: np.int64, 5: np.int8, 6: np.uint8}


# These mirror tare.h. Those that Tare returns stop at the last field that is read here.
class File(Structure):
    _fields_ = (
        ("kind", c_int),
        ("descriptor", c_int),
        ("pointer", c_char_p),
        ("offset", c_uint64),
        ("length", c_uint64),
    )


class ContextOptions(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("threads", c_size_t),
        ("log", c_void_p),
        ("log_user", c_void_p),
        ("cache", File),
        ("skip_checksums", c_bool),
        ("cache_max_bytes", c_uint64),
    )


class Shape(Structure):
    _fields_ = (("rank", c_size_t), ("dims", c_size_t * MAX_RANK))


class Port(Structure):
    _fields_ = (("type", c_int), ("dynamic_axes", c_uint32), ("max_shape", Shape), ("shape", Shape))


class Buffer(Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t))


class Stats(Structure):
    _fields_ = (("hits", c_uint64), ("misses", c_uint64))


def _file(path: Path) -> File:
    return File(FILE_PATH, -1, bytes(path))


def _buffers(arrays: Arrays) -> Any:
    return (Buffer * len(arrays))(*(Buffer(array.ctypes.data, array.nbytes) for array in arrays))


class Tare:
    def __init__(self, library: Path, cache: Path, threads: int) -> None:
        self._api, self._cache, self._threads = ctypes.CDLL(str(library)), cache, threads
        self._api.tare_last_error.restype = c_char_p
        self._api.tare_context_threads.restype = c_size_t
        self._api.tare_session_output.restype = POINTER(Port)
        self._api.tare_session_stats.restype = POINTER(Stats)
        self._context, self._session = c_void_p(), c_void_p()

    def _check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self._api.tare_last_error().decode())

    def open(self, path: Path) -> None:
        options = ContextOptions(ctypes.sizeof(ContextOptions), self._threads, cache=_file(self._cache))
        model = c_void_p()
        self._check(self._api.tare_context_create(byref(options), byref(self._context)))
        self._check(self._api.tare_model_open(_file(path), None, c_size_t(0), byref(model)))
        self._check(self._api.tare_session_open(self._context, model, None, byref(self._session)))
        self._api.tare_model_close(model)

    def bind(self, inputs: Arrays) -> None:
        shapes = (Shape * len(inputs))(*(Shape(array.ndim, array.shape) for array in inputs))
        self._check(self._api.tare_session_resize(self._session, shapes, c_size_t(len(inputs))))
        self._inputs = inputs  # kept alive, since the arguments hold only their addresses
        self._outputs: Arrays = []
        while port := self._api.tare_session_output(self._session, c_size_t(len(self._outputs))):
            self._outputs.append(np.empty(port[0].shape.dims[: port[0].shape.rank], ELEMENT_TYPES[port[0].type]))
        self._arguments = _buffers(inputs), c_size_t(len(inputs)), _buffers(self._outputs), c_size_t(len(self._outputs))

    def run(self) -> None:
        self._check(self._api.tare_session_run(self._session, *self._arguments))

    def outputs(self) -> Arrays:
        return self._outputs

    def threads(self) -> int:
        return int(self._api.tare_context_threads(self._context))

    def was_warm(self) -> bool:
        return bool(self._api.tare_session_stats(self._session)[0].misses == 0)

    def close(self) -> None:
        self._api.tare_session_close(self._session)
        self._api.tare_context_close(self._context)
