"""Compares Tare with llama.cpp on the same GGUF files, taking turns. Run it with scripts/bench-llama."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from expert_checkpoint import write_expert_checkpoint

TEXT = Path("/usr/share/common-licenses/GPL-3")
LONG_PROMPT = 4096
Row = tuple[str, str, str, str]


@dataclass(frozen=True)
class Finished:
    output: str
    log: str
    ms: float
    peak_mib: float


def run(*command: object) -> Finished:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        ms = 1000 * (time.perf_counter() - start)
        output.seek(0)
        log.seek(0)
        if process.returncode != 0:
            sys.exit(f"{command[0]} failed:\n{log.read()[-2000:]}")
        return Finished(output.read(), log.read(), ms, usage.ru_maxrss / 1024)


@dataclass(frozen=True)
class Contest:
    tare: Path
    llama: Path
    work: Path
    threads: int
    rounds: int

    @property
    def model(self) -> Path:
        return self.work / "model.tare"

    def import_model(self, source: Path, *flags: str) -> Finished:
        self.model.unlink(missing_ok=True)
        os.sync()
        return run(self.tare, "import", source, "-o", self.model, "--threads", self.threads, *flags)

    def copy(self, source: Path) -> Finished:
        (self.work / "copy").unlink(missing_ok=True)
        os.sync()
        return run("dd", f"if={source}", f"of={self.work / 'copy'}", "bs=1M", "conv=fsync", "status=none")

    def ours(self, command: str, *flags: object) -> Finished:
        cache = self.work / "cache"
        return run(self.tare, command, self.model, "--cache", cache, "--threads", self.threads, "--json", *flags)

    def theirs(self, program: str, gguf: Path, *flags: object) -> Finished:
        return run(self.llama / program, "-m", gguf, "-t", self.threads, *flags)

    def take_turns(self, name: str, theirs: Callable[[], float], ours: Callable[[], float]) -> Row:
        pairs = [(theirs(), ours()) for _ in range(self.rounds)]
        their_median, our_median = (median(side) for side in zip(*pairs, strict=True))
        return name, f"{their_median:.0f}", f"{our_median:.0f}", f"**{median(b / a for a, b in pairs):.2f}x**"

    def rate(self, name: str, gguf: Path, prefill: int, decode: int, runs: int = 3) -> Row:
        def theirs() -> float:
            done = self.theirs("llama-bench", gguf, "-p", prefill, "-n", decode, "-r", runs, "-o", "json")
            return float(median(json.loads(done.output)[0]["samples_ts"]))

        def ours() -> float:
            done = self.ours("bench", "--prefill", prefill, "--decode", decode, "--runs", runs)
            return float(json.loads(done.output)["prefill_tokens_per_s" if prefill else "decode_tokens_per_s"])

        return self.take_turns(name, theirs, ours)

    def size(self, gguf: Path) -> Row:
        self.ours("generate", "--prompt", "Hello", "--max-tokens", 1)
        theirs = gguf.stat().st_size / (1 << 20)
        ours = sum(file.stat().st_size for file in (self.model, *self.work.glob("cache*"))) / (1 << 20)
        return f"{gguf.stem}, on disk after a run, MiB", f"{theirs:.0f}", f"{ours:.0f}", f"**{ours / theirs:.3f}x**"

    def speed(self, gguf: Path) -> Iterator[Row]:
        name = gguf.stem
        yield self.take_turns(
            f"{name}, import against a synced copy, ms", lambda: self.copy(gguf).ms, lambda: self.import_model(gguf).ms
        )
        yield self.size(gguf)
        yield self.rate(f"{name}, 128-token prompt, tokens/s", gguf, 128, 0)
        yield self.rate(f"{name}, decode 64, tokens/s", gguf, 0, 64)
        yield self.take_turns(
            f"{name}, peak resident, warm, one token, MiB",
            lambda: self.theirs("llama-bench", gguf, "-p", 0, "-n", 1, "-r", 1).peak_mib,
            lambda: self.ours("generate", "--prompt", "Hello", "--max-tokens", 1).peak_mib,
        )

    def long_prompt(self, gguf: Path) -> Row:
        self.import_model(gguf)
        return self.rate(f"{gguf.stem}, {LONG_PROMPT:,}-token prompt, tokens/s", gguf, LONG_PROMPT, 0, runs=1)

    def architecture(self, name: str) -> Iterator[Row]:
        gguf = self.work / "random.gguf"
        # In a child, since each later child's peak memory would count this process's.
        run(sys.executable, Path(__file__).with_name("random_models.py"), name, gguf)
        self.import_model(gguf)
        yield self.rate(f"{name}, 128-token prompt, tokens/s", gguf, 128, 0, runs=1)
        yield self.rate(f"{name}, decode 16, tokens/s", gguf, 0, 16, runs=1)

    def quality(self, gguf: Path, folder: Path | None = None) -> Iterator[Row]:
        done = self.theirs("llama-perplexity", gguf, "-f", TEXT, "-c", 512)
        theirs = float(re.findall(r"PPL = ([\d.]+)", done.output + done.log)[-1])
        imports: list[tuple[str, Path, list[str]]] = [("from the same file", gguf, [])]
        if folder:
            imports.append(("by default", folder, []))
            imports += ((f"`--weights {kind}`", folder, ["--weights", kind]) for kind in ("qb4", "qc8", "qb8"))
        for name, source, flags in imports:
            self.import_model(source, *flags)
            ours = json.loads(self.ours("perplexity", "--file", TEXT).output)["perplexity"]
            yield f"{gguf.stem}, perplexity; Tare {name}", f"{theirs:.2f}", f"{ours:.2f}", f"**{ours / theirs:.3f}x**"
            if folder:
                yield self.size(gguf)

    def large_import(self) -> Row:
        size = write_expert_checkpoint(self.work / "experts")
        peak = self.import_model(self.work / "experts").peak_mib
        return f"Import of a {size / 1e9:.1f} GB sharded expert checkpoint, peak resident, MiB", "", f"{peak:.0f}", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tare", type=Path, required=True, help="the tare command")
    parser.add_argument("--llama", type=Path, required=True, help="the folder of llama.cpp's programs")
    parser.add_argument("--work", type=Path, required=True, help="a folder on a real disk")
    for flag, purpose in (
        ("--speed", "time these files"),
        ("--long-prompt", f"time them on {LONG_PROMPT} tokens"),
        ("--perplexity", "score them"),
    ):
        parser.add_argument(flag, type=Path, nargs="+", default=[], metavar="GGUF", help=purpose)
    pair = ("GGUF", "FOLDER")
    parser.add_argument(
        "--quality", type=Path, nargs=2, action="append", metavar=pair, help="score a file and its source"
    )
    parser.add_argument("--random", nargs="+", default=[], metavar="NAME", help="time models of random_models.py")
    parser.add_argument("--large-import", action="store_true", help="needs 6 GB of disk")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    rows: list[Row] = [("Measure", "Peer", "Tare", "Tare / peer"), ("---", "---", "---", "---")]
    with tempfile.TemporaryDirectory(dir=arguments.work) as work:
        contest = Contest(arguments.tare, arguments.llama, Path(work), arguments.threads, arguments.rounds)
        rows += (row for gguf in arguments.speed for row in contest.speed(gguf))
        rows += map(contest.long_prompt, arguments.long_prompt)
        rows += (row for gguf in arguments.perplexity for row in contest.quality(gguf))
        rows += (row for pair in arguments.quality or [] for row in contest.quality(*pair))
        rows += (row for name in arguments.random for row in contest.architecture(name))
        if arguments.large_import:
            rows.append(contest.large_import())
    for row in rows:
        print("| " + " | ".join(row) + " |")


if __name__ == "__main__":
    main()
