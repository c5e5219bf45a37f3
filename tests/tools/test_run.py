"""`tare run` and `inspect`, on files as NumPy writes them."""

import shutil

import numpy as np
import pytest


@pytest.fixture
def run(tare, cases, tmp_path):
    """Runs a case's model on an array, saved in the given .npy version."""

    def run(case, array, *flags, version=None, status=0):
        with (tmp_path / "in.npy").open("wb") as file:
            np.lib.format.write_array(file, array, version=version)
        done = tare(
            "run", cases / case / "model.pte", "--input", "in.npy", "--output-dir", "out", *flags, status=status
        )
        return np.load(tmp_path / "out/out0.npy") if status == 0 else done.stderr

    return run


@pytest.mark.parametrize("case", ["gated_qb4", "channels_last"])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
def test_every_way_of_saving_an_input_gives_the_same_output(run, cases, case, version, order, byte_order):
    array = np.load(cases / case / "run0_in0.npy")
    expected = np.load(cases / case / "run0_out0.npy")
    output = run(case, array.astype(byte_order + "f4", order=order), version=version)
    assert output.dtype == expected.dtype
    assert np.linalg.norm(output - expected) <= 1e-3 * np.linalg.norm(expected)
    assert np.array_equal(output, run(case, array))


def test_a_wrong_input_is_told_what_was_expected(run, cases):
    array = np.load(cases / "gated_qb4/run0_in0.npy")
    width = str(array.shape[-1])
    assert "float64, but the model expects float32" in run("gated_qb4", array.astype("f8"), status=1)
    assert width in run("gated_qb4", array[:, :-1], status=1)
    assert width in run("gated_qb4", array[0], status=1)
    assert width in run("gated_qb4", np.resize(array, (10_000, array.shape[-1])), status=1)
    assert "not plain numbers" in run("gated_qb4", np.array(["text"]), status=1)


def test_a_second_process_is_warm_and_leaves_the_default_cache_alone(tare, cases, tmp_path):
    case = cases / "gated_qb4"
    command = ("run", case / "model.pte", "--input", case / "run0_in0.npy", "--output-dir")
    cold = tare.json(*command, "cold")["cache"]
    cache = tmp_path / ".cache/tare/weights.cache"
    before = cache.read_bytes(), cache.stat().st_mtime_ns
    warm = tare.json(*command, "warm")["cache"]
    assert cold["hits"] == 0 < cold["misses"] == warm["hits"]
    assert warm["misses"] == warm["source_bytes_read"] == warm["source_bytes_held"] == warm["heap_bytes"] == 0
    assert warm["fallback_reason"] is None
    assert (cache.read_bytes(), cache.stat().st_mtime_ns) == before
    assert (tmp_path / "cold/out0.npy").read_bytes() == (tmp_path / "warm/out0.npy").read_bytes()


def test_odd_names_stay_text(tare, cases, tmp_path):
    name = "a \"b\" \\ $(c) 'é'\n"
    shutil.copy(cases / "gated_qb4/model.pte", tmp_path / f"{name}.pte")
    inputs = ("--input", cases / "gated_qb4/run0_in0.npy")
    report = tare.json("run", f"{name}.pte", *inputs, "--output-dir", name, "--cache", f"{name}.cache")
    assert report["outputs"][0]["file"] == f"{name}/out0.npy"
    assert tare.json("cache", "info", f"{name}.cache")["path"].endswith(f"{name}.cache")


def test_a_cache_that_cannot_be_used_is_a_warning(tare, cases):
    report = tare.json("inspect", cases / "gated_qb4/model.pte", "--cache", "no/such/folder/cache")
    assert "no/such/folder/cache" in report["cache"]["fallback_reason"]
    assert report["cache"]["heap_bytes"] > 0


def test_foreign_operators_are_refused_by_name(tare, cases):
    done = tare("run", cases.parent / "programs_refused/unknown_operators.pte", "--output-dir", "out", status=1)
    assert "aten::nonzero.out, aten::rand.out" in done.stderr
    assert "ExecuTorch with Tare's backend" in done.stderr
    assert done.stdout == ""


def test_a_transformer_runs_whole_on_integer_inputs(tare, programs, tmp_path):
    case = programs / "bert"
    tare(
        "run",
        case / "model.pte",
        "--input",
        case / "forward0_in0.npy",
        case / "forward0_in1.npy",
        "--output-dir",
        "out",
    )
    np.testing.assert_allclose(np.load(tmp_path / "out/out0.npy"), np.load(case / "forward0_out0.npy"), atol=1e-4)


def test_inspect_lists_fusions_state_and_constant_methods(tare, programs):
    methods = {
        method["name"]: method for method in tare.json("inspect", programs / "llm_plain_attention/model.pte")["methods"]
    }
    forward = methods["forward"]
    assert "tiled_attention, from its parts" in [row["fusion"] for row in forward["fusions"]]
    assert forward["graph"]["nodes"] < forward["graph"]["nodes_read"] / 2
    assert forward["graph"]["states"] == forward["graph"]["states_in_place"] > 0
    assert methods["get_max_seq_len"]["outputs"][0]["description"] == "int64 []"


@pytest.mark.parametrize(
    "arguments",
    [(), ("fly",), ("run", "m.pte"), ("inspect", "m.pte", "--engine", "gpu"), ("inspect", "m.pte", "--threads", "-1")],
)
def test_wrong_usage_has_its_own_status(tare, arguments):
    assert tare(*arguments, status=2).stderr
