"""Launches a case in tare-executorch, once per process, with either backend."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Backend:
    """A backend library, with a cache file of its own."""

    runner: Path
    library: Path
    cache: Path
    flags: tuple[str, ...] = ()

    def launch(self, case: Path, threads: int, flags: Sequence[str] = ()) -> Any:
        command = [self.runner, "--backend", self.library, "--cache", self.cache, "--threads", threads]
        command += ["launch", case, *self.flags, *flags]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"{self.library.name} failed on {case}:\n{done.stderr}")
        return json.loads(done.stdout)

    def clear_cache(self) -> None:
        for path in self.cache.parent.glob(self.cache.name + "*"):
            path.unlink()
        os.sync()  # so that the next launch does not compete with the last one's writes


def evict(*paths: Path) -> None:
    """Drops files from the page cache."""
    for path in paths:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
