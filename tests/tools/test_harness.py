"""`tare test`."""

import json
import shutil

import numpy as np
import pytest


@pytest.fixture
def case(cases, tmp_path):
    return shutil.copytree(cases / "gated_qb4", tmp_path / "case")


def test_counts_passes_and_skips(tare, cases, case):
    shutil.copy(cases.parent / "programs_refused/unknown_operators.pte", case / "model.pte")
    description = json.loads((case / "case.json").read_text()) | {"other_ops": ["aten::nonzero"]}
    (case / "case.json").write_text(json.dumps(description))
    report = tare.json("test", cases, case)
    assert (report["passed"], report["failed"], report["skipped"]) == (len(list(cases.glob("*/case.json"))), 0, 1)


@pytest.mark.parametrize("spoil", [lambda y: y * 1.1, lambda y: y * np.nan, lambda y: y[:, :-1]])
def test_a_wrong_output_is_one_failing_line(tare, case, spoil):
    np.save(case / "run1_out0.npy", spoil(np.load(case / "run1_out0.npy")))
    failure, count = tare("test", case, status=1).stdout.splitlines()
    assert failure.startswith("FAIL") and "run 1" in failure
    assert count == "0 passed, 1 failed, 0 skipped"


def test_a_description_may_have_a_bom_crlf_and_keys_of_its_own(tare, case):
    description = json.loads((case / "case.json").read_text()) | {"comment": "é"}
    (case / "case.json").write_text(json.dumps(description, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert tare.json("test", case)["passed"] == 1


def test_nothing_to_test_is_a_failure(tare, tmp_path):
    assert "case.json" in tare("test", tmp_path, status=1).stderr
