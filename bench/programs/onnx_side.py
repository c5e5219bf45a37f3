"""ONNX Runtime on the CPU, with its default graph optimizations."""

import importlib
from pathlib import Path

from workloads import Arrays


class OnnxRuntime:
    def __init__(self, threads: int) -> None:
        self._api = importlib.import_module("onnxruntime")  # only this side's process should load it
        self._options = self._api.SessionOptions()
        self._options.intra_op_num_threads = threads

    def open(self, path: Path) -> None:
        self._session = self._api.InferenceSession(path, self._options, providers=["CPUExecutionProvider"])

    def bind(self, inputs: Arrays) -> None:
        self._inputs = {port.name: array for port, array in zip(self._session.get_inputs(), inputs, strict=True)}

    def run(self) -> None:
        self._outputs: Arrays = self._session.run(None, self._inputs)

    def outputs(self) -> Arrays:
        return self._outputs

    def threads(self) -> int:
        return int(self._session.get_session_options().intra_op_num_threads)

    def was_warm(self) -> bool:
        return True  # it has no weight cache

    def close(self) -> None:
        del self._session
