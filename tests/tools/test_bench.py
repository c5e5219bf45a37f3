import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

DEVICE_BENCH = Path(__file__).parents[2] / "scripts/device-bench"
QUICK = ("--launches", "1", "--runs", "3")

# Like the real ones, these join what follows their options and give it to a shell in another folder.
STAND_INS = {
    "adb": 'if [ "$1" = -s ]; then shift 2; fi\n[ "$1 $2" = "shell -T" ] && shift 2 && cd / && exec sh -c "$*"',
    "ssh": '[ "$1 $2" = "-- phone" ] && shift 2 && cd / && exec sh -c "$*"',
}


def test_reports_each_launch_on_each_engine(tare, cases):
    report = tare.json("bench", cases / "gated_qb4/model.pte", *QUICK)
    assert list(report["engines"]) == ["xnnpack", "native"]
    assert report["cpu"]
    assert report["kernels"]
    for engine in report["engines"].values():
        assert [engine[kind]["misses"] > 0 for kind in ("cold", "warm", "evicted")] == [True, False, False]
        assert engine["warm"]["file_bytes"] > 0
        assert 0 < engine["run_ms"]["p50"] <= engine["run_ms"]["p99"]
    assert not list(tare.folder.iterdir()), "the user's own cache is not touched"


def test_a_packed_model_needs_no_cache_for_any_launch(tare, cases):
    tare("pack", cases / "gated_qb4/model.pte", "-o", "packed.tare", "--engine", "native")
    native = tare.json("bench", "packed.tare", "--engine", "native", *QUICK)["engines"]["native"]
    assert [native[kind]["misses"] for kind in ("cold", "warm", "evicted")] == [0, 0, 0]


def test_takes_a_shape_or_says_what_is_wrong_with_it(tare, cases):
    model = cases / "convnet_int8/model.pte"
    table = tare("bench", model, "--shape", "1x3x10x10", "--engine", "native", *QUICK).stdout
    assert "[1, 3, 10, 10]" in table
    assert "evicted, first output" in table
    assert "xnnpack" not in table
    assert "is not like" in tare("bench", model, "--shape", "1x", status=1).stderr
    assert "expects" in tare("bench", model, "--shape", "1x999", status=1).stderr


@pytest.mark.parametrize("device", ["adb", "adb:serial", "ssh:phone"])
def test_the_device_script_copies_runs_and_cleans_up(tare, cases, device):
    programs, remote = tare.folder / "bin", tare.folder / "the phone's disk"
    for folder in programs, remote:
        folder.mkdir()
    for name, body in STAND_INS.items():
        (programs / name).write_text(f"#!/bin/sh\n{body}\n")
        (programs / name).chmod(0o755)
    model = shutil.copy(cases / "data_file/model.pte", tare.folder / "it's $(a) model.pte")
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "TARE_DEVICE_DIR": str(remote)}

    def bench(*arguments):
        command = [DEVICE_BENCH, device, tare.program, model, f"--data={cases}/data_file/weights.ptd", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    done = bench("--method", "decode", "--input", cases / "data_file/run1_in0.npy", "--json", *QUICK)
    assert json.loads(done.stdout)["model"] == "1-it's $(a) model.pte"
    failed = bench("--method", "a'b; c")
    assert failed.returncode == 1
    assert "no method 'a'b; c'" in failed.stderr
    assert not list(remote.iterdir())
