"""Runs programs that conformance_plugin recorded, on Tare or on the stock delegate.

Reads the paths of .pte files from standard input, and appends each one's outcome to a file as a line of JSON.
"""

import argparse
import importlib
import json
import sys
from pathlib import Path
from typing import Any

import torch

import tare.executorch

PASSED = "passed"
_ABSOLUTE, _RELATIVE = 1e-1, 4e-2  # the suite's tolerances


def _outcome(runtime: Any, program: Path) -> str:
    recorded = torch.load(program.with_suffix(".pt"))
    try:
        loaded = runtime.load_program(program)
        outputs = loaded.load_method("forward").execute(recorded["inputs"])
    except RuntimeError:
        return f"did not run: {tare.executorch.stats().last_error}" if tare.executorch.is_active() else "did not run"
    if [output.shape for output in outputs] != [output.shape for output in recorded["outputs"]]:
        return "gave other shapes"
    for found, wanted in zip(outputs, recorded["outputs"], strict=True):
        if found.dtype != wanted.dtype or not torch.allclose(found, wanted, _RELATIVE, _ABSOLUTE, equal_nan=True):
            return "gave other numbers"
    return PASSED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=["tare", "stock"])
    parser.add_argument("outcomes", type=Path)
    arguments = parser.parse_args()
    if arguments.backend == "tare":
        tare.executorch.install()
    importlib.import_module("executorch.kernels.quantized")  # which registers them
    runtime = importlib.import_module("executorch.runtime").Runtime.get()
    if tare.executorch.is_active() != (arguments.backend == "tare"):
        sys.exit(f"ExecuTorch did not load the {arguments.backend} backend.")
    with arguments.outcomes.open("a", buffering=1) as outcomes:
        for path in sys.stdin.read().splitlines():
            print(json.dumps(_outcome(runtime, Path(path))), file=outcomes)


if __name__ == "__main__":
    main()
