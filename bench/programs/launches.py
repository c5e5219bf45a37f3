"""Launches one side on one case, in a process of its own."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from program_tables import Figures


def output_of(*command: object, environment: dict[str, str] | None = None) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, env=environment, check=False)
    if done.returncode != 0:
        sys.exit(f"{shlex.join(words)} failed:\n{done.stderr}")
    return done.stdout


@dataclass(frozen=True)
class Launcher:
    case: Path
    build: Path
    caches: Path  # a folder with one for each side

    def __call__(self, side: str, model: Path, threads: int, *flags: str) -> Figures:
        command = [sys.executable, Path(__file__).with_name("measure_side.py"), side, "--case", self.case, *flags]
        command += ["--model", model, "--cache", self.caches / side, "--threads", threads]
        command += ["--library", self.build / "lib/libtare.so"]
        # NumPy's idle BLAS threads would spin beside the runtime's.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": str(threads)}
        figures: Figures = json.loads(output_of(*command, environment=environment))
        if figures["locked_mib"] > 0:
            sys.exit(f"{side} locked pages of {self.case} in memory, which would count against it")
        return figures

    def warm(self, side: str, model: Path, threads: int, *flags: str) -> Figures:
        figures = self(side, model, threads, *flags)
        if not figures["warm"]:
            sys.exit(f"{side} packed weights of {self.case} again, so its launch was not warm")
        return figures

    def cache_files(self, side: str) -> list[Path]:
        return list(self.caches.glob(f"{side}*"))

    def first_ever(self, side: str, model: Path, threads: int) -> Figures:
        for file in self.cache_files(side):
            file.unlink()
        os.sync()
        return self(side, model, threads)
