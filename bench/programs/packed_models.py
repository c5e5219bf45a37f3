"""Packs a case's program, and compares the result in ExecuTorch with the stock delegate and with Tare alone."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from doc_tables import Row
from launches import Launcher, output_of
from program_tables import Figures, Rounds
from report import Samples, bold, medians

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


def _hosted_and_alone(hosted: list[float], alone: list[float]) -> str:
    return f"{medians(hosted)} ({medians(alone)})"


def speed_rows(results: dict[str, PackedResults], threads: int) -> Iterator[Row]:
    for case, result in results.items():
        for call in result.runs["tare"][0]["run_ms"]:
            stock, alone, hosted = ([run["run_ms"][call] for run in runs] for runs in result.runs.values())
            work, speed_up = f"{case}, {call}" if call else case, bold([Samples(hosted, stock).ratio()], "x")
            yield [work, "packed", str(threads), medians(stock), "", _hosted_and_alone(hosted, alone), speed_up, ""]


def first_launch_rows(results: dict[str, PackedResults]) -> Iterator[Row]:
    for case, result in results.items():
        stock, alone, hosted = ([run["first_output_ms"] for run in runs] for runs in result.first_launches.values())
        shares = f"**{Samples(stock, hosted).ratio():.3f}** ({Samples(stock, alone).ratio():.3f})"
        yield [case, "packed", "cold", "ExecuTorch", medians(stock), _hosted_and_alone(hosted, alone), shares]


def packing_rows(results: dict[str, PackedResults]) -> Iterator[Row]:
    for case, result in results.items():
        source_bytes = result.packing[0]["source_bytes"]
        yield [
            case,
            "pack",
            f"{source_bytes / MIB:.1f}",
            f"**{result.bytes_after_a_run / source_bytes:.3f}**",
            f"{median(pack['pack_ms'] for pack in result.packing):.0f}",
            "",
            f"{max(pack['peak_bytes'] for pack in result.packing) / MIB:.0f}",
        ]
