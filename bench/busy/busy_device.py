"""Times decoding where threads lack cores, against one thread there. Run it with scripts/bench-busy."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from statistics import median

from doc_tables import BUSY, Publisher, add_publishing_arguments
from report import medians


@dataclass(frozen=True)
class Setting:
    name: str
    threads: int
    cores: int
    busy_cores: int = 0


SETTINGS = (
    Setting("2 threads on 2 idle cores", threads=2, cores=2),
    Setting("2 threads on 1 core", threads=2, cores=1),
    Setting("8 threads on 2 cores", threads=8, cores=2),
    Setting("2 threads, one of the two cores busy", threads=2, cores=2, busy_cores=1),
    Setting("2 threads, both cores busy", threads=2, cores=2, busy_cores=2),
)


def on_cores(cores: Sequence[int], *command: str) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]


@contextmanager
def kept_busy(cores: Sequence[int]) -> Iterator[None]:
    with ExitStack() as stack:
        for core in cores:
            spinner = stack.enter_context(subprocess.Popen(on_cores([core], sys.executable, "-c", "while True: pass")))
            stack.callback(spinner.kill)
        yield


def tokens_per_second(bench: Sequence[str], threads: int, cores: Sequence[int]) -> float:
    report = subprocess.check_output(on_cores(cores, *bench, "--threads", str(threads)))
    return float(json.loads(report)["decode_tokens_per_s"])


def measure(bench: Sequence[str], setting: Setting, rounds: int) -> list[str]:
    cores = sorted(os.sched_getaffinity(0))[: setting.cores]
    with kept_busy(cores[: setting.busy_cores]):
        pairs = [[tokens_per_second(bench, threads, cores) for threads in (1, setting.threads)] for _ in range(rounds)]
    share = median(several / one for one, several in pairs)
    return [setting.name, medians(*zip(*pairs, strict=True)), f"**{share:.2f}**"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", required=True, help="the `tare` command")
    parser.add_argument("model", help="a .tare or .pte file")
    parser.add_argument("--tokenizer", help="which a .pte needs")
    parser.add_argument("--rounds", type=int, default=5)
    add_publishing_arguments(parser)
    arguments = parser.parse_args()
    if len(os.sched_getaffinity(0)) < 2:
        sys.exit("This needs two cores.")

    with tempfile.TemporaryDirectory() as folder:
        bench = [arguments.command, "bench", arguments.model, "--json", "--cache", f"{folder}/weights.cache"]
        bench += ["--decode", "64", "--runs", "3"]
        if arguments.tokenizer:
            bench += ["--tokenizer", arguments.tokenizer]
        rows = [measure(bench, setting, arguments.rounds) for setting in SETTINGS]
    Publisher(arguments.docs, arguments.cpu)(BUSY, rows)


if __name__ == "__main__":
    main()
