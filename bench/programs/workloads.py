"""Reads a case folder, and chooses the calls to time."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = list[NDArray[Any]]

PROMPT_TOKENS, DECODE_POSITION = 128, 64
SENTENCE_TOKENS = (256, 64)


@dataclass(frozen=True)
class Run:
    inputs: Arrays
    outputs: Arrays


def read_runs(case: Path) -> list[Run]:
    fields = json.loads((case / "case.json").read_text())

    def read(tensors: list[dict[str, Any]]) -> Arrays:
        if any("dim_order" in tensor for tensor in tensors):
            raise ValueError(f"{case} has a tensor that is not contiguous")
        return [np.load(case / tensor["file"]) for tensor in tensors]

    if fields.get("data") or fields.get("model", "model.pte") != "model.pte":
        raise ValueError(f"{case} must have its whole model in model.pte")
    runs = [run for run in fields["runs"] if run.get("method", "forward") == "forward"]
    if not runs:
        raise ValueError(f"{case} has no run of the method 'forward'")
    return [Run(read(run["inputs"]), read(run["outputs"])) for run in runs]


def timed_calls(runs: list[Run]) -> dict[str, Arrays]:
    """Inputs by their description, in the order to run them. By default, those of the first run."""
    first = runs[0].inputs
    if len(first) == 2 and all(array.dtype == np.int64 for array in first):
        tokens, second = first
        if second.shape == (1,):  # a position: the model has a KV cache, which the prompt fills
            prompt = np.resize(tokens, (1, PROMPT_TOKENS))
            token = prompt[:, DECODE_POSITION : DECODE_POSITION + 1].copy()
            return {
                f"{PROMPT_TOKENS}-token prompt": [prompt, np.array([0], np.int64)],
                f"one token at position {DECODE_POSITION}": [token, np.array([DECODE_POSITION], np.int64)],
            }
        by_length = {run.inputs[0].shape[-1]: run.inputs for run in runs}
        if calls := {f"{length} tokens": by_length[length] for length in SENTENCE_TOKENS if length in by_length}:
            return calls
    return {"": first}


def relative_distance(found: NDArray[Any], wanted: NDArray[Any]) -> float:
    if found.shape != wanted.shape:
        raise ValueError(f"an output has the shape {found.shape}, not {wanted.shape}")
    exact = wanted.astype(np.float64)
    return float(np.linalg.norm(found - exact) / (np.linalg.norm(exact) or 1))
