import json
import os
import subprocess
from pathlib import Path

import pytest

TESTS = Path(__file__).parent


class Command:
    """Runs the built `tare` in a folder that is also its home."""

    def __init__(self, folder):
        self.program = Path(os.environ.get("TARE_BUILD", TESTS.parent / "build")).resolve() / "bin/tare"
        self.folder = folder
        self.environment = {"HOME": str(folder)}

    def __call__(self, *arguments, status=0):
        done = subprocess.run(
            [self.program, *arguments], cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)


@pytest.fixture
def tare(tmp_path):
    return Command(tmp_path)


@pytest.fixture
def cases():
    return TESTS / "cases"


@pytest.fixture
def programs():
    """The cases that have operators outside their payloads."""
    return TESTS / "programs"
