"""Packs a case's program, and compares the result in ExecuTorch with the stock delegate and with Tare alone."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from doc_tables import markdown_table
from launches import Launcher, output_of
from program_tables import Figures, Rounds
from report import Samples, medians

MIB = 1 << 20


@dataclass
class PackedResults:
    packing: list[Figures]  # as `tare pack --json` prints them
    bytes_after_a_run: int
    first_launches: Rounds
    runs: Rounds


def measure_packed(launch: Launcher, threads: int, rounds: int) -> PackedResults:
    source, packed = launch.case / "model.pte", launch.caches / "packed.pte"
    command = [launch.build / "bin/tare", "pack", source, "-o", packed, "--threads", threads, "--json"]
    packing = [json.loads(output_of(*command)) for _ in range(rounds)]
    first_launches: Rounds = defaultdict(list)
    runs: Rounds = defaultdict(list)
    models: dict[str, Path] = {"stock": source, "tare": packed, "hosted": packed}
    for _ in range(rounds):
        for side, model in models.items():
            first_launches[side].append(launch.first_ever(side, model, threads))
    for _ in range(rounds):
        for side, model in models.items():
            runs[side].append(launch.warm(side, model, threads, "--time"))
    on_disk = sum(file.stat().st_size for file in (packed, *launch.cache_files("hosted")))
    return PackedResults(packing, on_disk, first_launches, runs)


def speed_table(results: dict[str, PackedResults]) -> str:
    rows = []
    for case, result in results.items():
        for call in result.runs["tare"][0]["run_ms"]:
            stock, alone, hosted = ([run["run_ms"][call] for run in runs] for runs in result.runs.values())
            ratios = f"**{Samples(hosted, stock).ratio():.2f}x**", f"{Samples(alone, hosted).ratio():.2f}"
            rows.append([f"{case}, {call}" if call else case, medians(stock, alone, hosted), *ratios])
    header = ["Work", "Stock / alone / in ExecuTorch, ms", "In ExecuTorch: speed-up over stock", "Time over alone's"]
    return markdown_table(header, rows)


def first_launch_table(results: dict[str, PackedResults]) -> str:
    rows = []
    for case, result in results.items():
        stock, *ours = ([run["first_output_ms"] for run in runs] for runs in result.first_launches.values())
        rows.append([case, medians(stock, *ours), " / ".join(f"**{Samples(stock, x).ratio():.3f}**" for x in ours)])
    return markdown_table(["First launch ever", "Stock / alone / in ExecuTorch, ms", "Shares of stock's"], rows)


def packing_table(results: dict[str, PackedResults]) -> str:
    rows = [
        [
            case,
            f"{result.packing[0]['source_bytes'] / MIB:.1f}",
            f"**{result.bytes_after_a_run / result.packing[0]['source_bytes']:.3f}**",
            f"{median(pack['pack_ms'] for pack in result.packing):.0f}",
            f"{max(pack['peak_bytes'] for pack in result.packing) / MIB:.0f}",
        ]
        for case, result in results.items()
    ]
    header = ["Packing", "Source, MiB", "On disk after a run, over the source", "Time, ms", "Peak resident, MiB"]
    return markdown_table(header, rows)


TABLES = (speed_table, first_launch_table, packing_table)
