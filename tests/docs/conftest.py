import shutil
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "language"))  # for its makers of checkpoints


@pytest.fixture(scope="session")
def stocked(tmp_path_factory):
    from scratch import stock

    folder = tmp_path_factory.mktemp("stocked")
    stock(folder)
    return folder


@pytest.fixture
def scratch(stocked, tmp_path):
    return shutil.copytree(stocked, tmp_path / "scratch", symlinks=True)
