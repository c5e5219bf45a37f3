import shutil
import sys
from pathlib import Path

import pytest

# For the makers of checkpoints, and the writers of performance.md's tables.
sys.path += [str(Path(__file__).parents[2] / path) for path in ("tests/language", "bench/executorch", "bench/programs")]


@pytest.fixture(scope="session")
def stocked(tmp_path_factory):
    from scratch import stock

    folder = tmp_path_factory.mktemp("stocked")
    stock(folder)
    return folder


@pytest.fixture
def scratch(stocked, tmp_path):
    return shutil.copytree(stocked, tmp_path / "scratch", symlinks=True)
