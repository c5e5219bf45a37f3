import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest


def profile(tare, model, *options):
    return tare.json("bench", model, "--profile", "--runs", "1", *options)


def test_kinds_and_the_trace_hold_the_nodes_times(tare, cases):
    report = profile(tare, cases / "gated_qb4/model.pte", "--shape", "7x64")
    run = report["profiles"]["run"]
    nodes = run["nodes"]
    assert nodes[0]["inputs"][0] == {"type": "fp32", "shape": [7, 64]}
    assert nodes[-1]["outputs"] == [{"type": "fp32", "shape": [7, 24]}]
    assert {kind["kind"]: kind["count"] for kind in run["kinds"]} == Counter(node["kind"] for node in nodes)
    for kind in run["kinds"]:
        assert kind["ms"] == pytest.approx(sum(node["ms"] for node in nodes if node["kind"] == kind["kind"]))
    assert run["kinds"] == sorted(run["kinds"], key=lambda kind: -kind["ms"])
    assert 0 < run["total_ms"] == pytest.approx(sum(node["ms"] for node in nodes))

    assert report["trace"] == "model.trace.json"
    track, *events = json.loads((tare.folder / report["trace"]).read_text())["traceEvents"]
    assert (track["ph"], track["args"]) == ("M", {"name": "run"})
    assert [(e["ph"], e["name"], e["args"]["nodes"]) for e in events] == [("X", n["kind"], n["name"]) for n in nodes]
    assert [event["dur"] for event in events] == pytest.approx([1000 * node["ms"] for node in nodes], abs=0.003)
    assert all(a["ts"] + a["dur"] < b["ts"] for a, b in pairwise(events))


def test_the_table_names_nodes_shapes_and_kinds(tare, cases):
    options = ["--profile", "--runs", "3", "--trace", "t.json", "--engine", "native", "--shape", "2x64"]
    table = tare("bench", cases / "gated_qb4/model.pte", *options).stdout
    for part in ["float32 [2, 64] (noise)", "(linear)", "-> fp32 [2, 24]", "by kind", "medians of 3", "t.json"]:
        assert part in table
    assert (tare.folder / "t.json").exists()


@pytest.mark.parametrize("name", ["channels_last", "data_file"])
def test_takes_input_files(tare, cases, name):
    case = json.loads((cases / name / "case.json").read_text())
    run = case["runs"][0]
    files = [cases / name / tensor["file"] for tensor in run["inputs"]]
    data = [f"--data={cases / name / file}" for file in case.get("data", [])]
    report = profile(tare, cases / name / "model.pte", *data, "--method", run["method"], "--input", *files)
    assert report["input_values"] == list(map(str, files))
    assert sorted(report["profiles"]["run"]["nodes"][0]["inputs"][0]["shape"]) == sorted(np.load(files[0]).shape)


def test_mistakes_are_named(tare, cases):
    model = cases / "gated_qb4/model.pte"
    assert "requires --profile" in tare("bench", model, "--trace", "t.json", status=2).stderr
    assert "excludes" in tare("bench", model, "--profile", "--launches", "2", status=2).stderr
    assert "no/t.json" in tare("bench", model, "--profile", "--trace", "no/t.json", status=1).stderr
    assert "expects" in tare("bench", model, "--profile", "--shape", "99x64", status=1).stderr


def test_a_whole_program_gets_ids_and_a_mask_that_hides_nothing(tare, programs):
    report = profile(tare, programs / "bert/model.pte")
    assert report["input_values"] == ["zeros", "ones"]
    assert "linear" in [kind["kind"] for kind in report["profiles"]["run"]["kinds"]]
