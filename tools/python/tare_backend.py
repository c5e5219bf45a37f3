"""The older name of tare.executorch.stats(), for scripts that give ExecuTorch the backend through LD_LIBRARY_PATH."""

import dataclasses
import importlib

import tare.executorch


def stats() -> dict[str, int | str] | None:
    """Totals for this process, or None if the stock delegate is running."""
    importlib.import_module("executorch.runtime")  # loads whichever library has the stock name
    return dataclasses.asdict(tare.executorch.stats()) if tare.executorch.is_active() else None
