"""Compares Tare with the stock delegate on the xnnpack flows of ExecuTorch's conformance suite."""

import argparse
import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

HERE = Path(__file__).parent


def suite_folder() -> Path:
    spec = importlib.util.find_spec("executorch")
    if spec is None or not spec.submodule_search_locations:
        sys.exit("ExecuTorch is not installed; run this through scripts/conformance.")
    return Path(next(iter(spec.submodule_search_locations))) / "backends/test/suite"


def test_files(names: list[str]) -> dict[str, Path]:
    """By name. A file of models is named after the package that has them."""
    paths = [path for kind in ("operators", "models") for path in sorted((suite_folder() / kind).glob("test_*.py"))]
    known = {path.stem.removeprefix("test_"): path for path in paths}
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"The suite has no tests of {', '.join(unknown)}. It has: {', '.join(known)}")
    chosen = {name: known[name] for name in names or known}
    for name, path in list(chosen.items()):
        if path.parent.name == "models" and importlib.util.find_spec(name) is None:
            print(f"Leaving out the models of {name}, which is not installed.")
            del chosen[name]
    return chosen


def record(tests: list[Path], records: Path) -> None:
    print(f"Exporting the tests that are not yet in {records}", file=sys.stderr)
    options = ["-q", "-p", "conformance_plugin", "-p", "no:cacheprovider", "-p", "no:warnings", "-m", "flow_xnnpack"]
    status = subprocess.run(
        [sys.executable, "-m", "pytest", *options, f"--confcutdir={suite_folder()}", *map(str, tests)],
        env=os.environ | {"CONFORMANCE_RECORDS": str(records), "PYTHONPATH": str(HERE)},
        cwd=records,
        check=False,
    ).returncode
    if status not in (0, 5):  # 5: nothing was left to do
        sys.exit("The suite could not be exported.")


def replay(programs: list[Path], backend: str) -> dict[Path, str]:
    """Each program's outcome. After a crash, a new process goes on with the next."""
    outcomes: list[str] = []
    while remaining := programs[len(outcomes) :]:
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder) / "outcomes"
            child = subprocess.run(
                [sys.executable, HERE / "conformance_replay.py", backend, report],
                input="\n".join(map(str, remaining)),
                env=os.environ | {"TARE_CACHE": f"{folder}/cache"},
                capture_output=True,
                text=True,
                check=False,
            )
            if child.returncode > 0 or not report.exists():
                sys.exit(f"The programs did not run with {backend}:\n{child.stderr[-3000:]}")
            finished = [json.loads(line) for line in report.read_text().splitlines()]
        outcomes += finished if len(finished) == len(remaining) else [*finished, "crashed"]
    return dict(zip(programs, outcomes, strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path, help="keeps the exported programs for later runs")
    parser.add_argument("names", nargs="*", help="operators, torchvision or torchaudio; by default all")
    parser.add_argument("--no-export", action="store_true", help="run only the tests that are exported already")
    arguments = parser.parse_intermixed_args()
    tests = test_files(arguments.names)
    records = arguments.records.resolve() / importlib.metadata.version("executorch")
    records.mkdir(parents=True, exist_ok=True)
    if tests and not arguments.no_export:
        record(list(tests.values()), records)

    lists = [path for name in tests for path in sorted(records.glob(f"{name}.*/programs.json"))]
    states = {
        path.parent / f"{name}.pte": state for path in lists for name, state in json.loads(path.read_text()).items()
    }
    kinds = Counter("same as in another flow" if state.startswith("same as") else state for state in states.values())
    print(f"{len(lists)} tests, whose models in each flow are: {dict(kinds)}")
    programs = [path for path, state in states.items() if state == "recorded"]
    if not programs:
        sys.exit("There is nothing to run.")

    tare = replay(programs, "tare")
    stock = replay([path for path in programs if tare[path] != "passed"], "stock")
    for path, outcome in stock.items():
        print(f"{path.parent.name}/{path.stem}: stock {outcome}; Tare {tare[path]}")
    only_stock = list(stock.values()).count("passed")
    print(f"Of {len(programs)} programs, Tare failed {len(stock)}, and {only_stock} of those pass with stock.")
    return 1 if only_stock else 0


if __name__ == "__main__":
    sys.exit(main())
