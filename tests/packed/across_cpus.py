"""Packs on x86 for Arm and on Arm for x86. scripts/test-arm runs it, since it needs both builds."""

import json
import os
import subprocess
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
# A case; its layers that are too small for Tare's kernels, which XNNPACK packs on the device; and whether it has
# others, whose layout differs between the two CPUs.
CASES = [
    ("cases/gated_qb4", 0, True),
    ("cases/gated_qc8", 0, True),
    ("cases/convnet_int8", 3, False),
    ("programs/llm_custom_attention", 15, False),
]


class Machine:
    def __init__(self, *command):
        self.command = command

    def json(self, *arguments):
        done = subprocess.run([*self.command, *arguments, "--json"], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def run(self, model, case, folder):
        first = next(run for run in json.loads((case / "case.json").read_text())["runs"] if run["inputs"])
        inputs = [case / tensor["file"] for tensor in first["inputs"]]
        options = ["--no-cache", "--engine", "native", "--threads", "1", "--output-dir", folder]
        report = self.json("run", model, "--input", *inputs, *options)
        return (folder / "out0.npy").read_bytes(), report["cache"]

    def pack(self, model, output, *options):
        return self.json("pack", model, "-o", output, "--engine", "native", *options)["packed"]


@pytest.mark.parametrize("cpu", ["cortex-a76", "max"])
@pytest.mark.parametrize(("name", "xnnpack_layers", "converts"), CASES)
def test_each_packs_for_the_other_and_opens_what_it_packed(tmp_path, name, xnnpack_layers, converts, cpu):
    x86 = Machine(Path(os.environ["TARE_BUILD"]) / "bin/tare")
    emulator = ["qemu-aarch64-static", "-L", "/usr/aarch64-linux-gnu", "-cpu", cpu]
    arm = Machine(*emulator, Path(os.environ["TARE_ARM_BUILD"]) / "bin/tare")
    case = TESTS / name
    source = case / "model.pte"
    expected = {machine: machine.run(source, case, tmp_path)[0] for machine in (x86, arm)}
    for builder, device in ((x86, arm), (arm, x86)):
        own, crossed = tmp_path / "own.tare", tmp_path / "crossed.tare"
        packed = builder.pack(source, crossed, "--target", device.pack(source, own)["target"])
        assert crossed.read_bytes() == own.read_bytes()

        found, cache = device.run(crossed, case, tmp_path)
        assert found == expected[device]
        assert (cache["hits"] > 0) == (packed["entries"] > 0)
        assert cache["misses"] == xnnpack_layers
        assert (packed["device_cache_bytes"] > 0) == (xnnpack_layers > 0)

        found, cache = builder.run(own, case, tmp_path)
        assert found == expected[builder]
        assert (cache["misses"] > xnnpack_layers) == converts
