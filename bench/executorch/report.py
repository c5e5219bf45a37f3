"""Turns measurements of Tare and ExecuTorch's delegate into rows of docs/performance.md."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

from doc_tables import Row

AS_DELEGATE = "as delegate"


def medians(*samples: Sequence[float]) -> str:
    return " / ".join(f"{x:.0f}" if x >= 100 else f"{x:.1f}" for x in map(median, samples))


def bold(ratios: Iterable[float], unit: str = "") -> str:
    return " / ".join(f"**{ratio:.2f}{unit}**" for ratio in ratios)


@dataclass
class Samples:
    """One figure, measured for both backends in each round."""

    stock: list[float] = field(default_factory=list)
    tare: list[float] = field(default_factory=list)

    def ratio(self) -> float:
        """Tare over stock. Taken within each round, so that a machine's drift cancels."""
        return median(ours / theirs for ours, theirs in zip(self.tare, self.stock, strict=True))


Speeds = dict[str, dict[int, Samples]]  # by work, then by threads
Launches = dict[tuple[str, str, str], Samples]  # by model, by how Tare runs, and by measure


def speed_cells(by_threads: dict[int, Samples]) -> list[str]:
    """The counts of threads, the peer's times, Tare's times, and the speed-ups."""
    samples = by_threads.values()
    return [
        " / ".join(map(str, by_threads)),
        medians(*(each.stock for each in samples)),
        medians(*(each.tare for each in samples)),
        bold((1 / each.ratio() for each in samples), "x"),
    ]


def kernel_rows(speeds: Speeds) -> Iterator[Row]:
    """A work is named "WEIGHTS, ROWS"."""
    for work, by_threads in speeds.items():
        yield [*work.split(", "), *speed_cells(by_threads)]


def model_rows(speeds: Speeds) -> Iterator[Row]:
    for work, by_threads in speeds.items():
        threads, stock, tare, speed_up = speed_cells(by_threads)
        yield [work, AS_DELEGATE, threads, stock, "", tare, speed_up, ""]


def distance_rows(distances: dict[str, Samples]) -> Iterator[Row]:
    for model, distance in distances.items():
        yield [model, AS_DELEGATE, f"{distance.stock[0]:.2g}", "", f"{distance.tare[0]:.2g}"]


def launch_rows(launches: Launches, unit: str) -> Iterator[Row]:
    """Of the measures whose names end in this unit."""
    for (model, way, measure), samples in launches.items():
        if measure.endswith(unit):
            share = bold([samples.ratio()]) if min(samples.stock) > 0 else ""
            name = measure.removesuffix(f", {unit}")
            yield [model, way, name, "ExecuTorch", medians(samples.stock), medians(samples.tare), share]
