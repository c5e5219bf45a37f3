"""One launch of one case by one runtime, in a process of its own. Prints the figures as JSON."""

import argparse
import json
import re
import time
from pathlib import Path
from statistics import median
from typing import Any, Protocol

import numpy as np

from onnx_side import OnnxRuntime
from stock_side import Hosted, Stock
from tare_side import Tare
from workloads import Arrays, Run, read_runs, relative_distance, timed_calls

FEWEST_REPEATS, SECONDS_PER_CALL = 3, 0.25


class Side(Protocol):
    """A runtime. Constructing it loads its code, and nothing of the model."""

    def open(self, path: Path) -> None: ...
    def bind(self, inputs: Arrays) -> None: ...
    def run(self) -> None: ...
    def outputs(self) -> Arrays: ...
    def threads(self) -> int: ...
    def was_warm(self) -> bool: ...
    def close(self) -> None: ...


def memory_mib(field: str) -> float:
    return int(re.findall(rf"^{field}:\s*(\d+) kB", Path("/proc/self/status").read_text(), re.MULTILINE)[0]) / 1024


def reset_peak_memory() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def median_run_ms(side: Side, threads: int) -> float:
    seconds: list[float] = []
    start, cpu_start = time.perf_counter(), time.process_time()
    while len(seconds) < FEWEST_REPEATS or time.perf_counter() - start < SECONDS_PER_CALL:
        before = time.perf_counter()
        side.run()
        seconds.append(time.perf_counter() - before)
    busy_cores = (time.process_time() - cpu_start) / (time.perf_counter() - start)
    if busy_cores > threads + 0.3:
        raise RuntimeError(f"{busy_cores:.1f} cores were busy, with {threads} asked for")
    return 1000 * median(seconds)


def worst_distance(side: Side, runs: list[Run]) -> float | None:
    distances: list[float] = []
    for run in runs:
        side.bind(run.inputs)
        side.run()
        if run.outputs:
            distances += [relative_distance(*pair) for pair in zip(side.outputs(), run.outputs, strict=True)]
    return float(np.max(distances)) if distances else None  # unlike max(), it keeps a NaN


def measure(side: Side, arguments: argparse.Namespace) -> dict[str, Any]:
    runs = read_runs(arguments.case)
    calls = timed_calls(runs)
    reset_peak_memory()
    resident, start = memory_mib("VmRSS"), time.perf_counter()
    side.open(arguments.model)
    side.bind(runs[0].inputs)
    side.run()
    figures: dict[str, Any] = {"first_output_ms": 1000 * (time.perf_counter() - start), "run_ms": {}}
    if side.threads() != arguments.threads:
        raise RuntimeError(f"it has {side.threads()} threads, not {arguments.threads}")
    for name, inputs in calls.items():
        if inputs is not runs[0].inputs or len(calls) > 1:  # or else that was the first run
            side.bind(inputs)
            side.run()
        if arguments.time:
            figures["run_ms"][name] = median_run_ms(side, arguments.threads)
    figures |= {"peak_mib": memory_mib("VmHWM") - resident, "locked_mib": memory_mib("VmLck"), "warm": side.was_warm()}
    if arguments.check:
        figures["distance"] = worst_distance(side, runs)
    side.close()
    return figures


def make_side(arguments: argparse.Namespace) -> Side:
    if arguments.side == "stock":
        return Stock(arguments.cache, arguments.threads)
    if arguments.side == "hosted":
        return Hosted(arguments.cache, arguments.threads)
    if arguments.side == "tare":
        return Tare(arguments.library, arguments.cache, arguments.threads)
    return OnnxRuntime(arguments.threads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", choices=("stock", "hosted", "tare", "onnx"))
    for name in ("--case", "--model", "--cache", "--library"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--time", action="store_true", help="repeat and time the calls")
    parser.add_argument("--check", action="store_true", help="compare with the case's expected outputs")
    arguments = parser.parse_args()
    print(json.dumps(measure(make_side(arguments), arguments)))


if __name__ == "__main__":
    main()
