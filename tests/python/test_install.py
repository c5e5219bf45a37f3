"""tare.executorch, on the libraries of ExecuTorch's wheel. Its Python bindings are too large to install here."""

import re
from pathlib import Path

import pytest

import tare

BUILD = Path(tare.__file__).parents[2]


@pytest.fixture
def site(tmp_path):
    """A folder in which ExecuTorch of a version is installed."""
    root = re.search("TARE_EXECUTORCH_ROOT:PATH=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    if not root:
        pytest.skip("built without the ExecuTorch backend")

    def site(version=tare.executorch.VERSION):
        (tmp_path / "site/executorch-0.dist-info").mkdir(parents=True)
        (tmp_path / "site/executorch-0.dist-info/METADATA").write_text(f"Name: executorch\nVersion: {version}\n")
        (tmp_path / "site/executorch").symlink_to(root)
        return [tmp_path / "site"]

    return site


def test_installing_twice_sets_options(python, site, gated):
    script = """
import sys, pytest, tare
assert not tare.executorch.is_active()
pytest.raises(tare.ExecuTorchError, tare.executorch.stats)
tare.Context(cache="cache").fill_cache(sys.argv[1])
tare.executorch.install()
tare.executorch.install(cache="cache", engine="native", skip_checksums=True, progress=print)
assert tare.executorch.is_active() and tare.executorch.stats().payloads == 0
pytest.raises(ValueError, tare.executorch.install, engine="fast").match("auto, xnnpack or native")
tare.executorch.release_memory()
tare.executorch.verify_cache()
assert tare.executorch.cache_info().entries > 0
tare.executorch.prune_cache(1)
assert tare.executorch.cache_info(cache="cache").entries == 0
tare.executorch.clear_cache()
"""
    python("-c", script, gated, paths=site())


def test_installing_too_late_says_so(python, site):
    stock = "import ctypes; ctypes.CDLL('site/executorch/lib/libexecutorch_backend_xnnpack.so')"
    done = python("-c", f"{stock}; import tare; tare.executorch.install()", paths=site(), status=1)
    assert re.search("ExecuTorchError: .* too late.* before anything imports executorch", done.stderr)


@pytest.mark.parametrize(("version", "cause"), [(None, "is not installed"), ("1.5.0", "not 1.5.0")])
def test_another_executorch_or_none_is_refused(python, site, version, cause):
    done = python("-c", "import tare; tare.executorch.install()", paths=site(version) if version else (), status=1)
    assert f"{cause}; run: pip install executorch==1.6.0" in done.stderr


def test_the_older_module_still_gives_the_stats(python, site):
    script = """
import sys, tare, tare_backend
sys.modules["executorch.runtime"] = sys
assert tare_backend.stats() is None
tare.executorch.install()
assert tare_backend.stats()["payloads"] == 0 and tare_backend.stats()["last_error"] == ""
"""
    python("-c", script, paths=[*site(), Path(__file__).parents[2] / "tools/python"])
