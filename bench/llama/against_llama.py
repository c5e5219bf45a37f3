"""Compares Tare with llama.cpp on the same GGUF files, taking turns. Run it with scripts/bench-llama."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from doc_tables import DISK, MEMORY, QUALITY, TOKENS, Publisher, add_publishing_arguments
from expert_checkpoint import write_expert_checkpoint

TEXT = Path("/usr/share/common-licenses/GPL-3")
LONG_PROMPT = 4096
MIB = 1 << 20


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
    publish: Publisher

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

    def take_turns(self, theirs: Callable[[], float], ours: Callable[[], float]) -> tuple[str, str, str]:
        """The peer's median, Tare's, and that of Tare's over the peer's."""
        pairs = [(theirs(), ours()) for _ in range(self.rounds)]
        their_median, our_median = (median(side) for side in zip(*pairs, strict=True))
        return f"{their_median:.0f}", f"{our_median:.0f}", f"{median(b / a for a, b in pairs):.2f}"

    def rate(self, name: str, gguf: Path, prefill: int, decode: int, runs: int = 3) -> None:
        def theirs() -> float:
            done = self.theirs("llama-bench", gguf, "-p", prefill, "-n", decode, "-r", runs, "-o", "json")
            return float(median(json.loads(done.output)[0]["samples_ts"]))

        def ours() -> float:
            done = self.ours("bench", "--prefill", prefill, "--decode", decode, "--runs", runs)
            return float(json.loads(done.output)["prefill_tokens_per_s" if prefill else "decode_tokens_per_s"])

        *rates, ratio = self.take_turns(theirs, ours)
        work = f"{prefill:,}-token prompt" if prefill else f"decode {decode}"
        self.publish(TOKENS, [[name, work, str(self.threads), *rates, f"**{ratio}x**"]])

    def mib_after_a_run(self) -> float:
        self.ours("generate", "--prompt", "Hello", "--max-tokens", 1)
        return sum(file.stat().st_size for file in (self.model, *self.work.glob("cache*"))) / MIB

    def speed(self, gguf: Path) -> None:
        name, source_mib = gguf.stem, gguf.stat().st_size / MIB
        copy_ms, ms, ratio = self.take_turns(lambda: self.copy(gguf).ms, lambda: self.import_model(gguf).ms)
        on_disk = f"**{self.mib_after_a_run() / source_mib:.3f}**"
        self.publish(DISK, [[name, "import", f"{source_mib:.0f}", on_disk, ms, f"{ratio} ({copy_ms} ms)", ""]])
        self.rate(name, gguf, 128, 0)
        self.rate(name, gguf, 0, 64)
        *peaks, share = self.take_turns(
            lambda: self.theirs("llama-bench", gguf, "-p", 0, "-n", 1, "-r", 1).peak_mib,
            lambda: self.ours("generate", "--prompt", "Hello", "--max-tokens", 1).peak_mib,
        )
        self.publish(MEMORY, [[name, "imported", "warm, peak resident", "llama.cpp", *peaks, f"**{share}**"]])

    def long_prompt(self, gguf: Path) -> None:
        self.import_model(gguf)
        self.rate(gguf.stem, gguf, LONG_PROMPT, 0, runs=1)

    def architecture(self, name: str) -> None:
        gguf = self.work / "random.gguf"
        # In a child, since each later child's peak memory would count this process's.
        run(sys.executable, Path(__file__).with_name("random_models.py"), name, gguf)
        self.import_model(gguf)
        self.rate(name, gguf, 128, 0, runs=1)
        self.rate(name, gguf, 0, 16, runs=1)

    def quality(self, gguf: Path, folder: Path | None = None) -> None:
        done = self.theirs("llama-perplexity", gguf, "-f", TEXT, "-c", 512)
        theirs = float(re.findall(r"PPL = ([\d.]+)", done.output + done.log)[-1])
        rows = [[gguf.stem, "in llama.cpp", f"{gguf.stat().st_size / MIB:.0f}", f"{theirs:.2f}", ""]]
        imports: list[tuple[str, Path, list[str]]] = [("the same file, imported", gguf, [])]
        if folder:
            imports.append(("from safetensors", folder, []))
            imports += ((f"`--weights {kind}`", folder, ["--weights", kind]) for kind in ("qb4", "qc8", "qb8"))
        for name, source, flags in imports:
            self.import_model(source, *flags)
            ours = json.loads(self.ours("perplexity", "--file", TEXT).output)["perplexity"]
            rows.append([gguf.stem, name, f"{self.mib_after_a_run():.0f}", f"{ours:.2f}", f"**{ours / theirs:.3f}**"])
        self.publish(QUALITY, rows)

    def large_import(self) -> None:
        size = write_expert_checkpoint(self.work / "experts")
        peak = self.import_model(self.work / "experts").peak_mib
        self.publish(DISK, [[f"Sharded experts, {size / 1e9:.1f} GB", "import", "", "", "", "", f"{peak:.0f}"]])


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
    add_publishing_arguments(parser)
    arguments = parser.parse_args()

    publish = Publisher(arguments.docs, arguments.cpu)
    with tempfile.TemporaryDirectory(dir=arguments.work) as work:
        contest = Contest(arguments.tare, arguments.llama, Path(work), arguments.threads, arguments.rounds, publish)
        for gguf in arguments.speed:
            contest.speed(gguf)
        for gguf in arguments.long_prompt:
            contest.long_prompt(gguf)
        for gguf in arguments.perplexity:
            contest.quality(gguf)
        for gguf, folder in arguments.quality or []:
            contest.quality(gguf, folder)
        for name in arguments.random:
            contest.architecture(name)
        if arguments.large_import:
            contest.large_import()


if __name__ == "__main__":
    main()
