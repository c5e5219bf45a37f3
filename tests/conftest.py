import json
import os
import subprocess
from pathlib import Path

import pytest

TESTS = Path(__file__).parent


class Command:
    """Runs the built `tare` in a folder that is also its home, or else that of `arm_build` under an emulator."""

    def __init__(self, folder, arm_build=None):
        self.program = Path(os.environ.get("TARE_BUILD", TESTS.parent / "build")).resolve() / "bin/tare"
        self.arm_launcher = arm_build and ["qemu-aarch64-static", Path(arm_build).resolve() / "bin/tare"]
        self.folder = folder
        self.environment = {"HOME": str(folder)}

    def __call__(self, *arguments, status=0, stdin=None):
        command = [*(self.arm_launcher or [self.program]), *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, input=stdin, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)


@pytest.fixture
def tare(tmp_path):
    """scripts/test-arm names an Arm build. Libraries that a test loads itself are always this machine's."""
    return Command(tmp_path, os.environ.get("TARE_ARM_BUILD"))


@pytest.fixture
def host_tare(tmp_path):
    return Command(tmp_path)


@pytest.fixture
def cases():
    return TESTS / "cases"


@pytest.fixture
def programs():
    """The cases that have operators outside their payloads."""
    return TESTS / "programs"
