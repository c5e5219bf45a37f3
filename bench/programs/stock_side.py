"""ExecuTorch, through its Python bindings: only they have the llama:: operators."""

import ctypes
import importlib
import os
import resource
from pathlib import Path

import numpy as np

import tare.executorch
from workloads import Arrays

BACKEND = "XnnpackBackend"
ONE_WORKSPACE_FOR_ALL = 2
# In the wheel. Loading one registers its kernels.
KERNEL_LIBRARIES = ("lib/libexecutorch_kernels_quantized.so", "extension/llm/custom_ops/libcustom_ops_aot_lib.so")
CAPABILITY_VERSION, CAP_IPC_LOCK = 0x20080522, 14


def _give_up_memory_locking() -> None:
    """The bindings map a model and lock its pages if they can, which costs time and makes them all resident."""
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))
    # That limit does not bind root, until it drops the capability.
    libc = ctypes.CDLL(None)
    header, sets = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    if libc.capget(header, sets) == 0:
        sets[0] &= ~(1 << CAP_IPC_LOCK)  # the effective set
        libc.capset(header, sets)


class Stock:
    def __init__(self, cache: Path, threads: int) -> None:
        # Outputs are then views of the method's memory, and PyTorch is not imported.
        os.environ["EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT"] = "executorch"
        self._api = importlib.import_module("executorch.extension.pybindings.portable_lib")
        wheel = Path(str(self._api.__file__)).parents[2]
        for library in KERNEL_LIBRARIES:
            ctypes.CDLL(str(wheel / library))
        _give_up_memory_locking()
        self._api._unsafe_reset_threadpool(threads)
        self._cache, self._cache_written = cache, self._last_write(cache)

    @staticmethod
    def _last_write(cache: Path) -> int | None:
        return cache.stat().st_mtime_ns if cache.exists() else None

    def open(self, path: Path) -> None:
        options = {
            "weight_cache_enabled": True,
            "packed_cache_path": str(self._cache),
            "workspace_sharing_mode": ONE_WORKSPACE_FOR_ALL,
        }
        self._program = self._api._load_program(str(path), backend_options={BACKEND: options})
        self._method = self._program.load_method("forward")

    def bind(self, inputs: Arrays) -> None:
        self._inputs = inputs

    def run(self) -> None:
        self._method.set_inputs(self._inputs)
        self._method.execute()

    def outputs(self) -> Arrays:
        return [np.asarray(output) for output in self._method.get_outputs(clone_outputs=False)]

    def threads(self) -> int:
        return int(self._api._threadpool_get_thread_count())

    def was_warm(self) -> bool:
        return self._cache_written is not None and self._cache_written == self._last_write(self._cache)

    def close(self) -> None:
        if not self.was_warm():
            self._api._set_option(BACKEND, {"save_weight_cache_on_disk": True})


class Hosted(Stock):
    """With Tare as the delegate, in the stock one's place."""

    def __init__(self, cache: Path, threads: int) -> None:
        tare.executorch.install()
        super().__init__(cache, threads)

    def was_warm(self) -> bool:
        return tare.executorch.stats().misses == 0
