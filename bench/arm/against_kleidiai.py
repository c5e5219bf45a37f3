"""Models Tare's Arm kernels beside KleidiAI's, on five cores. Run it with scripts/bench-arm."""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cycle_model import trace
from doc_tables import ARM, ARM_THROUGHPUT, Publisher, Row

COMPILERS = {
    "clang": ("clang++-22", "--target=aarch64-linux-gnu"),
    "gcc": ("aarch64-linux-gnu-g++", "-fno-schedule-insns"),
}
MANY_ROWS = 32
WEIGHTS = (("qb4", 32), ("qb4", 128), ("qc8", 0))
IMPORTED_WEIGHTS = (("qh4", 32), ("qb8", 32), ("qk4", 256), ("qk6", 256))
WORK_WITHOUT_PEER = (
    *((name, group, rows) for name, group in IMPORTED_WEIGHTS for rows in (1, 24)),
    ("dense", 0, 24),
    ("tiled-attention", 0, 16),
    ("paged-attention", 0, 3),
    ("paged-attention", 0, 48),
)


@dataclass(frozen=True)
class KernelSet:
    name: str
    features: str
    cores: tuple[str, ...]
    # What ExecuTorch picks there, by format: for one row, and for many.
    peers: dict[str, tuple[str, str]]


SETS = (
    KernelSet(
        "neon_i8mm",
        "+dotprod+i8mm",
        ("cortex-a510", "cortex-a710", "cortex-x4"),
        {
            "qb4": ("qai8dxp1x8_qsi4c32p4x8_1x4x32_neon_dotprod", "qai8dxp4x8_qsi4c32p4x8_16x4x32_neon_i8mm"),
            "qc8": ("qai8dxp1x8_qsi8cxp4x8_1x4_neon_dotprod", "qai8dxp4x8_qsi8cxp4x8_16x4_neon_i8mm"),
        },
    ),
    KernelSet(
        "neon_dot",
        "+dotprod",
        ("cortex-a55", "neoverse-n1"),
        {
            "qb4": ("qai8dxp1x4_qsi4c32p4x4_1x4_neon_dotprod", "qai8dxp4x4_qsi4c32p4x4_16x4_neon_dotprod"),
            "qc8": ("qai8dxp1x4_qsi8cxp4x4_1x4_neon_dotprod", "qai8dxp4x4_qsi8cxp4x4_16x4_neon_dotprod"),
        },
    ),
)


@dataclass(frozen=True)
class Comparison:
    """Each ratio is KleidiAI's figure over Tare's, so more is better for Tare."""

    set: str
    format: str
    group: int
    rows: int
    cpu: str
    speedup: float
    packing_speedup: float  # of the activations
    speedup_with_packing: float
    loaded_bytes_ratio: float  # what load instructions read, from any cache
    weight_bytes_ratio: float  # what a call draws from memory


def build(source: Path, compiler: str, folder: Path) -> Path:
    command = [*COMPILERS[compiler], "-std=c++20", "-O3", "-DNDEBUG", "-fPIC", "-ffp-contract=off", f"-I{source}"]

    def compile_set(kernels: KernelSet) -> Path:
        output = folder / f"{kernels.name}.o"
        file = source / "kernels" / f"{kernels.name}.cc"
        subprocess.run([*command, f"-march=armv8.2-a{kernels.features}", "-c", file, "-o", output], check=True)
        return output

    with ThreadPoolExecutor() as threads:
        objects = list(threads.map(compile_set, SETS))
    program = folder / "marked_calls"
    subprocess.run([*command, source / "bench/arm/marked_calls.cc", *objects, "-Wl,-z,now", "-o", program], check=True)
    return program


def compare(program: Path, library: Path, kernels: KernelSet, name: str, group: int, rows: int) -> Iterator[Comparison]:
    our_bytes, (our_packing, ours) = trace(program, ["per-row", kernels.name, name, group, rows])
    peer = kernels.peers[name][rows > 1]
    their_bytes, (their_packing, theirs) = trace(program, ["kleidiai", library, peer, group, rows])
    for core in kernels.cores:
        our_cycles, their_cycles = ours.cycles(core), theirs.cycles(core)
        our_packing_cycles, their_packing_cycles = our_packing.cycles(core), their_packing.cycles(core)
        ratios = (
            their_cycles / our_cycles,
            their_packing_cycles / our_packing_cycles,
            (their_cycles + their_packing_cycles) / (our_cycles + our_packing_cycles),
            theirs.bytes_loaded() / ours.bytes_loaded(),
            int(their_bytes) / int(our_bytes),
        )
        yield Comparison(kernels.name, name, group, rows, core, *(round(ratio, 3) for ratio in ratios))


def comparison_rows(comparisons: Iterable[Comparison], compiler: str) -> Iterator[Row]:
    """Of one kernel set, with a figure for each of its cores."""
    layers: dict[str, list[Comparison]] = {}
    for each in comparisons:
        group = f" group {each.group}" if each.group else ""
        layers.setdefault(f"{each.format}{group}, {each.rows} row{'s' * (each.rows > 1)}", []).append(each)
    for layer, cores in layers.items():
        yield [
            layer,
            compiler,
            " / ".join(f"**{core.speedup:.2f}**" for core in cores),
            " / ".join(f"{core.packing_speedup:.1f}" for core in cores),
            f"{cores[0].loaded_bytes_ratio:.2f}",
        ]


def throughput(program: Path, kernels: KernelSet, name: str, group: int, rows: int) -> list[str]:
    """Products a cycle on each of a set's cores. A group of 0 is for fp32."""
    arguments = ["per-block", kernels.name, name, group, rows] if group else [name, kernels.name, rows]
    products, (*_, call) = trace(program, arguments)
    return [f"{int(products) / call.cycles(core):.1f}" for core in kernels.cores]


def throughput_rows(program: Path, threads: ThreadPoolExecutor) -> list[Row]:
    """The kernels that have no peer there."""

    def line(name: str, group: int, rows: int) -> list[str]:
        title = f"{name if group else 'fp32 ' + name}, {rows} row{'s' * (rows > 1)}"
        return [title, *(rate for each in SETS for rate in throughput(program, each, name, group, rows))]

    return list(threads.map(lambda work: line(*work), WORK_WITHOUT_PEER))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-arm", description=__doc__)
    parser.add_argument("--source", type=Path, required=True, help="the project's folder")
    parser.add_argument("--kleidiai", type=Path, required=True, help="an arm64 library that exports its kernels")
    parser.add_argument("--compiler", choices=COMPILERS, default="clang", help="phones are built for with Clang")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print the comparison alone, as a list")
    output.add_argument("--docs", type=Path, help="update the rows of performance.md in this folder")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as threads:
        program = build(arguments.source, arguments.compiler, Path(folder))
        calls = [(each, name, group, rows) for each in SETS for rows in (MANY_ROWS, 1) for name, group in WEIGHTS]
        by_call = threads.map(lambda call: list(compare(program, arguments.kleidiai, *call)), calls)
        comparisons = [comparison for cores in by_call for comparison in cores]
        if arguments.json:
            print(json.dumps([vars(comparison) for comparison in comparisons], indent=1))
            return
        throughputs = throughput_rows(program, threads)
    for kernels in SETS:
        # Such as "`neon_dot`: A55 / N1".
        cores = " / ".join(core.partition("-")[2].upper() for core in kernels.cores)
        own = (each for each in comparisons if each.set == kernels.name)
        Publisher(arguments.docs, f"`{kernels.name}`: {cores}")(ARM, comparison_rows(own, arguments.compiler))
    # That table is of Clang's code alone.
    Publisher(arguments.docs if arguments.compiler == "clang" else None, "")(ARM_THROUGHPUT, throughputs)


if __name__ == "__main__":
    main()
