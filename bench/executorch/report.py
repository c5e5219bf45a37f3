"""Turns measurements into the tables and the plot of docs/performance.md."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

from doc_tables import markdown_table


def medians(*samples: Sequence[float]) -> str:
    return " / ".join(f"{x:.0f}" if x >= 100 else f"{x:.1f}" for x in map(median, samples))


@dataclass
class Samples:
    """One figure, measured for both backends in each round."""

    stock: list[float] = field(default_factory=list)
    tare: list[float] = field(default_factory=list)

    def ratio(self) -> float:
        """Tare over stock. Taken within each round, so that a machine's drift cancels."""
        return median(ours / theirs for ours, theirs in zip(self.tare, self.stock, strict=True))

    def both(self) -> str:
        return medians(self.stock, self.tare)


Speeds = dict[str, dict[int, Samples]]  # by work, then by threads


def speed_cells(speeds: Speeds) -> list[list[str]]:
    """A header, and a row for each work."""
    header = ["Work"]
    for threads in next(iter(speeds.values())):
        header += [f"{threads} thread{'s' * (threads > 1)}: stock / Tare, ms", "Speed-up"]
    return [header] + [
        [work, *(cell for s in by_threads.values() for cell in (s.both(), f"**{1 / s.ratio():.2f}x**"))]
        for work, by_threads in speeds.items()
    ]


def speed_table(speeds: Speeds) -> str:
    header, *rows = speed_cells(speeds)
    return markdown_table(header, rows)


def model_table(speeds: Speeds, distances: dict[str, Samples]) -> str:
    """The worst row first."""
    header, *rows = speed_cells(speeds)
    rows.sort(key=lambda row: -max(samples.ratio() for samples in speeds[row[0]].values()))
    for row in rows:
        distance = distances.get(row[0])
        row.append(f"{distance.stock[0]:.2g} / {distance.tare[0]:.2g}" if distance else "")
    return markdown_table([*header, "Distance, stock / Tare"], rows)


def launch_table(launches: dict[str, Samples]) -> str:
    rows = [[name, s.both(), f"**{s.ratio():.2f}x**" if min(s.stock) > 0 else ""] for name, s in launches.items()]
    return markdown_table(["Measure", "Stock / Tare", "Tare's share"], rows)


def plot_speeds(speeds: Speeds, path: Path) -> None:
    figure = Figure(figsize=(8, 0.3 * len(speeds) + 1.2), layout="constrained")
    axes = figure.subplots()
    thread_counts = list(next(iter(speeds.values())))
    height = 0.8 / len(thread_counts)
    for place, threads in enumerate(thread_counts):
        positions = [row - 0.4 + (place + 0.5) * height for row in range(len(speeds))]
        gains = [1 / by_threads[threads].ratio() for by_threads in speeds.values()]
        bars = axes.barh(positions, gains, height, label=f"{threads} thread{'s' * (threads > 1)}")
        axes.bar_label(bars, fmt="%.1f", fontsize=7, padding=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(speeds)), list(speeds), fontsize=8)
    axes.set_ylim(len(speeds) - 0.4, -0.6)
    axes.set_xlabel("Speed relative to ExecuTorch 1.6.0's delegate")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110, metadata={"Software": None})
