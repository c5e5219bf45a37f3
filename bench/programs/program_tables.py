"""Turns the launches of whole programs into Markdown tables."""

from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any

from doc_tables import markdown_table
from report import Samples, medians

Figures = dict[str, Any]  # of one launch, as measure_side.py prints them
Rounds = dict[str, list[Figures]]  # by side
Results = dict[str, dict[int, Rounds]]  # by case, then by threads

SIDES = "Stock / ONNX Runtime / Tare"


def _cells(rounds: Rounds, figure: Callable[[Figures], float], *, speed_up: bool) -> list[str]:
    """The three medians, then Tare against each peer."""
    samples = {side: list(map(figure, launches)) for side, launches in rounds.items()}

    def against(peer: str) -> str:
        if peer not in samples or min(samples[peer]) <= 0:
            return "-"
        ratio = Samples(samples[peer], samples["tare"]).ratio()
        return f"**{1 / ratio if speed_up else ratio:.2f}x**"

    texts = {side: medians(values) for side, values in samples.items()}
    return [" / ".join(_in_order(texts)), against("stock"), against("onnx")]


def _in_order(texts: dict[str, str]) -> Iterable[str]:
    return (texts.get(side, "-") for side in ("stock", "onnx", "tare"))


def _run_ms(call: str) -> Callable[[Figures], float]:
    return lambda figures: float(figures["run_ms"][call])


def speed_table(results: Results) -> str:
    rows = [
        [f"{case}, {call}" if call else case, str(threads), *_cells(rounds, _run_ms(call), speed_up=True)]
        for case, by_threads in results.items()
        for call in next(iter(by_threads.values()))["tare"][0]["run_ms"]
        for threads, rounds in by_threads.items()
    ]
    return markdown_table(["Work", "Threads", f"{SIDES}, ms", "Speed-up over stock", "Over ONNX Runtime"], rows)


def accuracy_table(results: Results) -> str:
    rows = []
    for case, by_threads in results.items():
        distances = {side: launches[0]["distance"] for side, launches in by_threads[max(by_threads)].items()}
        rows.append([case, *_in_order({side: f"{d:.2g}" for side, d in distances.items() if d is not None})])
    return markdown_table(["Relative L2 distance from the case's outputs", "Stock", "ONNX Runtime", "Tare"], rows)


def launch_table(results: Results, threads: int) -> str:
    rows = [
        [f"{case}, {measure}", *_cells(by_threads[threads], itemgetter(key), speed_up=False)]
        for key, measure in (("first_output_ms", "first output, ms"), ("peak_mib", "peak resident, MiB"))
        for case, by_threads in results.items()
    ]
    title = f"Warm, on {threads} thread{'s' * (threads > 1)}"
    return markdown_table([title, SIDES, "Tare's share of stock's", "Of ONNX Runtime's"], rows)
