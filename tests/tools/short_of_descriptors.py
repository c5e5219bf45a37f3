"""Opens a session through libtare with few descriptors free, and then with many. Prints how each went.

short_of_descriptors.py LIBRARY MODEL CACHE FREE
"""

import contextlib
import ctypes
import os
import resource
import sys
from ctypes import Structure, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p


class File(Structure):
    _fields_ = (("kind", c_int), ("descriptor", c_int), ("path", c_char_p), ("offset", c_uint64), ("length", c_uint64))


class ContextOptions(Structure):
    _fields_ = (("struct_size", c_size_t), ("threads", c_size_t), ("log", c_void_p * 2), ("cache", File))


def launch(library, model_path, cache_path):
    model, context, session = c_void_p(), c_void_p(), c_void_p()
    options = ContextOptions(ctypes.sizeof(ContextOptions), 1, cache=File(1, -1, cache_path.encode()))
    failed = (
        library.tare_model_open(File(1, -1, model_path.encode()), None, c_size_t(0), byref(model))
        or library.tare_context_create(byref(options), byref(context))
        or library.tare_session_open(context, model, None, byref(session))
    )
    print(library.tare_last_error().decode() if failed else "opened")


def main(library_path, model_path, cache_path, free):
    library = ctypes.CDLL(library_path)
    library.tare_last_error.restype = c_char_p
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    taken = []
    with contextlib.suppress(OSError):
        while True:
            taken.append(os.open(os.devnull, os.O_RDONLY))
    for descriptors in (taken[: int(free)], taken[int(free) :]):
        for descriptor in descriptors:
            os.close(descriptor)
        launch(library, model_path, cache_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
