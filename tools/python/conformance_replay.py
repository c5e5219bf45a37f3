"""Runs programs that conformance_plugin recorded, on whichever XNNPACK backend ExecuTorch loads.

Reads the paths of .pte files from standard input, and appends each one's outcome to a file as a line of JSON.
"""

import argparse
import json
import sys
from pathlib import Path

import torch
from executorch.kernels import quantized  # noqa: F401 (registers the quantized kernels)
from executorch.runtime import Runtime

import tare_backend

PASSED = "passed"
_ABSOLUTE, _RELATIVE = 1e-1, 4e-2  # the suite's tolerances


def _outcome(program: Path) -> str:
    recorded = torch.load(program.with_suffix(".pt"))
    try:
        loaded = Runtime.get().load_program(program)
        outputs = loaded.load_method("forward").execute(recorded["inputs"])
    except RuntimeError:
        stats = tare_backend.stats()
        return f"did not run: {stats['last_error']}" if stats else "did not run"
    if [output.shape for output in outputs] != [output.shape for output in recorded["outputs"]]:
        return "gave other shapes"
    for found, wanted in zip(outputs, recorded["outputs"], strict=True):
        if found.dtype != wanted.dtype or not torch.allclose(found, wanted, _RELATIVE, _ABSOLUTE, equal_nan=True):
            return "gave other numbers"
    return PASSED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=["tare", "stock"], help="the one that must be loaded")
    parser.add_argument("outcomes", type=Path)
    arguments = parser.parse_args()
    if (tare_backend.stats() is not None) != (arguments.backend == "tare"):
        sys.exit(f"ExecuTorch did not load the {arguments.backend} backend.")
    with arguments.outcomes.open("a", buffering=1) as outcomes:
        for path in sys.stdin.read().splitlines():
            print(json.dumps(_outcome(Path(path))), file=outcomes)


if __name__ == "__main__":
    main()
