"""What a user expects of any command, and the names of its options."""

import json
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LANGUAGE_MODEL = ROOT / "tests/language/version1.tare"
MODEL = ROOT / "tests/cases/gated_qb4/model.pte"


@pytest.mark.parametrize("words", [(), ("run",), ("cache",), ("cache", "prune")])
def test_help_is_a_command(tare, words):
    assert tare("help", *words).stdout == tare(*words, "--help").stdout != ""


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        (["genrate"], "generate"),
        (["help", "inpsect"], "inspect"),
        (["benchmark", "m.pte"], "bench"),
        (["cache", "prnue"], "prune"),
        (["run", "m.pte", "--outputdir", "out"], "--output-dir"),
        (["generate", "m.tare", "--prompt", "a", "--max_tokens=3"], "--max-tokens"),
    ],
)
def test_a_slip_gets_a_suggestion(tare, words, meant):
    assert f"Did you mean '{meant}'?" in tare(*words, status=2).stderr


def test_nothing_is_suggested_for_a_word_like_no_other(tare):
    complaint = tare("quantize", status=2).stderr
    assert "Did you mean" not in complaint and "import" in complaint


BENCH = ["bench", LANGUAGE_MODEL, "--prefill", "2", "--runs", "1"]
GENERATE = ["generate", LANGUAGE_MODEL, "--prompt", "a", "--max-tokens", "1"]


@pytest.mark.parametrize(
    ("command", "idle"),
    [
        (BENCH, ["--shape", "1x4"]),
        (BENCH, ["--launches", "2"]),
        (BENCH, ["--cache-dir", "."]),
        (GENERATE, ["--seed", "4"]),
        (GENERATE, ["--top-k", "4"]),
        (GENERATE, ["--repeat-window", "4"]),
        (["inspect", MODEL], ["--cache-max-bytes", "1M"]),
        (["inspect", MODEL, "--json"], ["--verbose"]),
        (["inspect", ROOT / "tests/packed/version2_avx2.tare"], ["--data", MODEL]),
        (["bench", MODEL, "--no-cache", "--launches", "2", "--runs", "2"], ["--skip-checksums"]),
        (["test", MODEL.parent, "--packed"], ["--no-cache"]),
    ],
)
def test_a_flag_that_does_not_apply_gets_one_warning(tare, command, idle):
    assert "warning" not in tare(*command).stderr
    (warning,) = [line for line in tare(*command, *idle).stderr.splitlines() if "warning" in line]
    assert idle[0] in warning


def test_inspect_fits_a_screen_for_every_model(tare):
    for model in [LANGUAGE_MODEL, *ROOT.glob("tests/programs/*/model.pte")]:
        data = [word for path in model.parent.glob("*.ptd") for word in ("--data", path)]
        assert len(tare("inspect", model, *data).stdout.splitlines()) <= 24, model


def test_inspect_gives_the_context_length(tare, programs):
    assert "context  96 tokens" in tare("inspect", programs / "llm_custom_attention/model.pte").stdout
    limit = tare.json("inspect", LANGUAGE_MODEL)["context_limit"]
    assert f"limit of {limit}" in tare("bench", LANGUAGE_MODEL, "--prefill", str(limit + 1), status=1).stderr
    assert tare.json("inspect", MODEL)["context_limit"] is None


def test_inspect_lists_every_constant_on_request(tare):
    (method,) = tare.json("inspect", MODEL)["methods"]
    rows = [line for line in tare("inspect", MODEL, "--verbose").stdout.splitlines() if line.startswith("    ")]
    assert len(rows) >= 1 + len(method["audit"]) > 1


def test_inspect_fills_only_a_cache_that_is_named(tare):
    tare("inspect", MODEL)
    assert list(tare.folder.iterdir()) == []
    tare("inspect", MODEL, "--cache", "named")
    tare.environment["TARE_CACHE"] = "named"
    assert tare.json("inspect", MODEL)["cache"]["misses"] == 0


def test_a_skipped_case_has_a_reason_and_is_no_pass(tare, tmp_path):
    case = shutil.copytree(MODEL.parent, tmp_path / "case")
    shutil.copy(ROOT / "tests/programs_refused/unknown_operators.pte", case / "model.pte")
    description = json.loads((case / "case.json").read_text()) | {"other_ops": ["aten::nonzero"]}
    (case / "case.json").write_text(json.dumps(description))
    done = tare("test", case, status=1)
    assert re.fullmatch(r"SKIP .*case: .*aten::nonzero.*\n0 passed, 0 failed, 1 skipped\n", done.stdout)
    assert "no case ran" in done.stderr


@pytest.mark.parametrize(
    ("variable", "flags", "value", "effect"),
    [
        ("TARE_SKIP_CHECKSUMS", ["--skip-checksums", "--no-verify"], None, {"checksums": False}),
        ("TARE_THREADS", ["--threads"], "3", {"threads": 3}),
    ],
)
def test_an_option_is_the_same_under_each_name(tare, variable, flags, value, effect):
    bench = ["bench", MODEL, "--launches", "1", "--runs", "1"]
    for flag in flags:
        assert tare.json(*bench, flag, *[value] * bool(value)).items() >= effect.items()
    tare.environment[variable] = value or "1"
    assert tare.json(*bench).items() >= effect.items()


def test_a_flag_goes_over_the_environment(tare):
    tare.environment["TARE_MAX_RUN_BYTES"] = "1"
    bench = ["bench", MODEL, "--launches", "1", "--runs", "1"]
    assert "limit" in tare(*bench, status=1).stderr
    tare(*bench, "--max-run-bytes", "0")
    tare.environment["TARE_ENGINE"] = "gpu"
    assert "TARE_ENGINE: 'gpu' must be" in tare(*bench, status=1).stderr


@pytest.mark.parametrize("flag", ["--cache-max-bytes", "--cache-max-size"])
def test_a_cap_of_zero_is_no_cap(tare, flag):
    tare("inspect", MODEL, "--cache", "weights", flag, "0")
    assert tare.json("cache", "prune", "weights", "--max-size", "0")["entries"] > 0
    assert tare.json("inspect", MODEL, "--cache", "weights")["cache"]["misses"] == 0


def test_the_command_sees_only_the_public_api():
    """Apart from plumbing: Status, strings, bytes, shapes and fp16. `tare test` is in tools/cases, and sees inside."""
    plumbing = {f"backend/base/{name}.h" for name in ("bytes", "status", "text")}
    plumbing |= {"backend/graph/shape.h", "kernels/float16.h"}
    sources = [path for folder in ("cli", "measure", "process", "tensors") for path in ROOT.glob(f"tools/{folder}/*")]
    assert len(sources) > 30
    for path in sources:
        inside = re.findall(r'#include "((?:backend|kernels|runtime|schema|tools/cases)/.*)"', path.read_text())
        assert set(inside) <= plumbing, path
