import json
import shutil

import numpy as np
import pytest


def outputs_of(tare, model, case, *options):
    run = json.loads((case / "case.json").read_text())["runs"][0]
    inputs = ["--method", run.get("method", "forward"), "--input", *(case / tensor["file"] for tensor in run["inputs"])]
    report = tare.json("run", model, *inputs, "--output-dir", "out", *options)
    return np.load(tare.folder / "out/out0.npy").tobytes(), report["cache"]


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", ["packed.tare", "a packed.pte"])
def test_a_packed_model_runs_without_its_source_and_writes_nothing(tare, cases, name):
    case = cases / "gated_qb4"
    expected, _ = outputs_of(tare, case / "model.pte", case, "--no-cache", "--engine", "native")
    shutil.copy(case / "model.pte", tare.folder / "download")
    report = tare.json("pack", "download", "-o", name, "--engine", "native")
    (tare.folder / "download").unlink()
    assert report["bytes"] == (tare.folder / name).stat().st_size
    assert report["packed"] == tare.json("inspect", name, "--engine", "native")["packed"]
    assert "nothing is left to cache" in tare("inspect", name, "--engine", "native").stdout
    found, cache = outputs_of(tare, name, case, "--engine", "native")
    assert found == expected
    assert cache["misses"] == cache["source_bytes_read"] == 0
    assert files_in(tare.folder) == sorted([name, "out/out0.npy"])


def test_data_files_go_inside_and_come_out_again(tare, cases):
    case = cases / "data_file"
    (data,) = case.glob("*.ptd")
    assert ".ptd file missing" in tare("pack", case / "model.pte", "-o", "packed.tare", status=1).stderr
    tare("pack", case / "model.pte", "--data", data, "-o", "packed.tare")
    assert tare.json("unpack", "packed.tare", "-o", "back.pte")["data"] == ["back.ptd"]
    assert (tare.folder / "back.pte").read_bytes() == (case / "model.pte").read_bytes()
    assert (tare.folder / "back.ptd").read_bytes() == data.read_bytes()
    assert "back.ptd exists" in tare("unpack", "packed.tare", "-o", "back.pte", status=1).stderr
    tare("unpack", "packed.tare", "-o", "back.pte", "--data", "back.ptd")

    tare("unpack", "packed.tare", "-o", "one.tare")
    expected, _ = outputs_of(tare, case / "model.pte", case, "--data", data, "--engine", "native")
    for model in ("packed.tare", "one.tare"):
        assert outputs_of(tare, model, case, "--engine", "native")[0] == expected


def test_verify_and_run_say_to_fetch_a_damaged_model_again(tare, cases):
    tare("pack", cases / "gated_qb4/model.pte", "-o", "packed.tare")
    assert "is intact" in tare("verify", "packed.tare").stdout
    damaged = bytearray((tare.folder / "packed.tare").read_bytes())
    damaged[len(damaged) * 2 // 3] ^= 1
    (tare.folder / "packed.tare").write_bytes(damaged)
    for command in (["verify"], ["inspect"], ["unpack", "-o", "back.pte"], ["pack", "-o", "again.tare"]):
        assert "fetch it again" in tare(*command, "packed.tare", status=1).stderr
    assert files_in(tare.folder) == ["packed.tare"]


def test_a_slip_in_the_output_costs_no_file(tare, cases):
    shutil.copy(cases / "gated_qb4/model.pte", tare.folder)
    (tare.folder / "notes.txt").write_text("mine")
    (tare.folder / "folder").mkdir()
    before = (tare.folder / "model.pte").read_bytes()
    for output, cause in {"model.pte": "not packed", "notes.txt": "not a model", "folder": "folder"}.items():
        assert cause in tare("pack", "model.pte", "-o", output, status=1).stderr
    assert (tare.folder / "model.pte").read_bytes() == before
    assert files_in(tare.folder) == ["model.pte", "notes.txt"]
    assert "neon_dot" in tare("pack", "model.pte", "-o", "x.tare", "--target", "arm", status=2).stderr


def test_a_program_that_needs_its_host_is_refused_by_name(tare, programs):
    model = programs.parent / "programs_refused/control_flow.pte"
    assert "control flow" in tare("pack", model, "-o", "packed.pte", status=1).stderr
    assert files_in(tare.folder) == []
