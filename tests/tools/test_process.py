"""The command with its streams closed or full, short of descriptors, and interrupted."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest


def in_shell(tare, line, *arguments):
    """Runs a line of shell in which "$@" is the command."""
    command = ["/bin/sh", "-c", line, "sh", tare.program, *arguments]
    return subprocess.run(command, cwd=tare.folder, env=tare.environment, capture_output=True, text=True)


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_nothing_is_printed_into_the_cache(tare, programs, closed):
    inspect = ["inspect", programs / "t5/model.pte", "--threads", "1", "--cache"]
    tare(*inspect, "usual")
    done = in_shell(tare, f'exec "$@" {closed}', *inspect, "closed")
    assert done.returncode == (1 if ">&-" in closed.split() else 0)
    assert (tare.folder / "closed").stat().st_size == (tare.folder / "usual").stat().st_size
    assert tare.json("cache", "verify", "closed")["damage"] == []
    assert b"audit" not in (tare.folder / "closed.used").read_bytes()


@pytest.mark.parametrize("flags", [[], ["--json"], ["--help"]])
@pytest.mark.parametrize("model", ["ops_scalars", "t5", "swin"])
def test_a_report_that_cannot_be_written_is_a_failure(tare, programs, model, flags):
    done = in_shell(tare, 'exec "$@" >/dev/full', "inspect", programs / model / "model.pte", *flags)
    assert done.returncode == 1
    assert "cannot write to standard output" in done.stderr


@pytest.mark.parametrize("limit", range(4, 9))
def test_too_few_descriptors_are_named_or_worked_around(tare, cases, limit):
    done = in_shell(tare, f'ulimit -n {limit}; exec "$@"', "inspect", cases / "convnet_int8/model.pte")
    assert done.returncode == 0, done.stderr
    assert done.stderr == "" or "Too many open files" in done.stderr
    kernels = tare.json("inspect", cases / "convnet_int8/model.pte")["native_kernels"]
    assert f"kernels  {kernels}\n" in done.stdout


@pytest.mark.parametrize("free", range(4))
def test_the_library_names_a_lack_of_descriptors_and_recovers(tare, cases, free):
    script = Path(__file__).with_name("short_of_descriptors.py")
    library = tare.program.parents[1] / "lib/libtare.so"
    command = [sys.executable, script, library, cases / "convnet_int8/model.pte", tare.folder / "cache", str(free)]
    first, second = subprocess.check_output(command, text=True).splitlines()
    assert first.endswith("Too many open files" if free == 0 else "opened")
    assert second == "opened"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_bench_leaves_no_scratch_cache(tare, cases, number):
    command = [tare.program, "bench", cases / "gated_qb4/model.pte", "--cache-dir", ".", "--launches", "1000"]
    with subprocess.Popen(
        command, cwd=tare.folder, env=tare.environment, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        while process.poll() is None and not list(tare.folder.glob("tare-*/weights.cache")):
            time.sleep(0.001)
        process.send_signal(number)
    assert process.returncode == -number
    assert list(tare.folder.iterdir()) == []


def test_constant_methods_are_inspected(tare, programs):
    methods = tare.json("inspect", programs / "ops_scalars/model.pte")["methods"]
    outputs = {method["name"]: [port["type"] for port in method["outputs"]] for method in methods}
    assert outputs["get_integer"] == ["int64"]
    assert outputs["get_bool"] == ["bool"]
