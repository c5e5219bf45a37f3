"""The tables of docs/performance.md, one for each question. Several benchmarks may add rows to one table."""

import argparse
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

Row = Sequence[str]


@dataclass(frozen=True)
class Table:
    keys: Row  # the columns that say what was measured, and where
    figures: Row

    @property
    def header(self) -> str:
        columns = [*self.keys, *self.figures]
        return f"{markdown_row(columns)}\n{markdown_row(['---'] * len(columns))}\n"


SPEED = Table(
    ("Model", "Tare runs", "Threads", "CPU"),
    ("ExecuTorch, ms", "ONNX Runtime, ms", "Tare, ms", "Over ExecuTorch", "Over ONNX Runtime"),
)
DISTANCE = Table(("Model", "Tare runs", "CPU"), ("ExecuTorch", "ONNX Runtime", "Tare"))
TOKENS = Table(("Model", "Work", "Threads", "CPU"), ("llama.cpp, tokens/s", "Tare, tokens/s", "Over llama.cpp"))
QUALITY = Table(("Model", "Weights", "CPU"), ("File, MiB", "Perplexity", "Over llama.cpp's"))
LAUNCH = Table(("Model", "Tare runs", "Launch", "CPU"), ("Peer", "Peer, ms", "Tare, ms", "Tare's share"))
MEMORY = Table(("Model", "Tare runs", "Measure", "CPU"), ("Peer", "Peer, MiB", "Tare, MiB", "Tare's share"))
DISK = Table(
    ("Model", "Step", "CPU"),
    ("Source, MiB", "On disk, over the source", "Time, ms", "Over a synced copy", "Peak resident, MiB"),
)
BUSY = Table(("Decoding with", "CPU"), ("One thread there / these, tokens/s", "Share of one thread's speed"))
KERNELS = Table(("Weights", "Rows", "Threads", "CPU"), ("ExecuTorch, ms", "Tare, ms", "Speed-up"))
ARM = Table(("Layer", "Compiler", "CPU"), ("Speed-up", "Of packing activations", "Fewer bytes loaded"))
ARM_THROUGHPUT = Table(("Kernel",), ("Cortex-A510", "Cortex-A710", "Cortex-X4", "Cortex-A55", "Neoverse N1"))


def markdown_row(cells: Row) -> str:
    return "| " + " | ".join(cells) + " |"


def merge_rows(page: str, table: Table, rows: Iterable[Row]) -> str:
    """Each row replaces the one that has its keys, or else joins the end of the table."""
    found = re.search(rf"{re.escape(table.header)}((?:\|.*\n)*)", page)
    if not found:
        raise LookupError(f"the page has no table headed\n{table.header}")
    old_rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in found[1].splitlines())
    merged = {tuple(row[: len(table.keys)]): markdown_row(row) + "\n" for row in (*old_rows, *rows)}
    return page[: found.start(1)] + "".join(merged.values()) + page[found.end(1) :]


@dataclass(frozen=True)
class Publisher:
    """Prints rows, and with a docs folder also puts them into its page."""

    docs: Path | None
    cpu: str

    def __call__(self, table: Table, rows: Iterable[Row]) -> None:
        """The rows come without the CPU's column."""
        place = len(table.keys) - 1
        whole = [[*row[:place], self.cpu, *row[place:]] if table.keys[place] == "CPU" else row for row in rows]
        if not whole:
            return
        print(table.header + "\n".join(map(markdown_row, whole)), end="\n\n", flush=True)
        if self.docs:
            page = self.docs / "performance.md"
            page.write_text(merge_rows(page.read_text(), table, whole))


def cpu_name() -> str:
    names = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return names[0] if names else platform.machine()


def add_publishing_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--docs", type=Path, help="the docs folder, to update this CPU's rows in performance.md")
    parser.add_argument("--cpu", default=cpu_name(), help="its name there. Default: %(default)s")
