"""Turns the launches of whole programs into rows of docs/performance.md."""

from collections.abc import Iterator
from typing import Any

from doc_tables import Row
from report import Samples, bold, medians, speed_cells

Figures = dict[str, Any]  # of one launch, as measure_side.py prints them
Rounds = dict[str, list[Figures]]  # by side
Results = dict[str, dict[int, Rounds]]  # by case, then by threads

PEERS = {"stock": "ExecuTorch", "onnx": "ONNX Runtime"}


def _against(peer: str, by_threads: dict[int, Rounds], call: str) -> list[str]:
    if peer not in next(iter(by_threads.values())):
        return [""] * 4
    return speed_cells(
        {
            threads: Samples(*([launch["run_ms"][call] for launch in rounds[side]] for side in (peer, "tare")))
            for threads, rounds in by_threads.items()
        }
    )


def speed_rows(results: Results) -> Iterator[Row]:
    for case, by_threads in results.items():
        for call in next(iter(by_threads.values()))["tare"][0]["run_ms"]:
            threads, stock, tare, over_stock = _against("stock", by_threads, call)
            _, onnx, _, over_onnx = _against("onnx", by_threads, call)
            yield [f"{case}, {call}" if call else case, "alone", threads, stock, onnx, tare, over_stock, over_onnx]


def distance_rows(results: Results) -> Iterator[Row]:
    for case, by_threads in results.items():
        distances = {side: launches[0]["distance"] for side, launches in by_threads[max(by_threads)].items()}
        texts = {side: f"{distance:.2g}" for side, distance in distances.items() if distance is not None}
        yield [case, "alone", *(texts.get(side, "") for side in (*PEERS, "tare"))]


def warm_rows(results: Results, key: str, measure: str) -> Iterator[Row]:
    """One of a launch's figures, on the most threads."""
    for case, by_threads in results.items():
        samples = {side: [launch[key] for launch in runs] for side, runs in by_threads[max(by_threads)].items()}
        ours = samples.pop("tare")
        peers = " / ".join(PEERS[side] for side in samples)
        can_divide = all(min(theirs) > 0 for theirs in samples.values())
        shares = bold(Samples(theirs, ours).ratio() for theirs in samples.values()) if can_divide else ""
        yield [case, "alone", measure, peers, medians(*samples.values()), medians(ours), shares]
