"""Compares Tare with the stock delegate on the xnnpack flows of ExecuTorch's conformance suite."""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any


def operator_tests(operators: list[str]) -> list[Path]:
    spec = importlib.util.find_spec("executorch")
    if spec is None or not spec.submodule_search_locations:
        sys.exit("ExecuTorch is not installed; run this through scripts/conformance.")
    folder = Path(next(iter(spec.submodule_search_locations))) / "backends/test/suite/operators"
    known = {path.stem.removeprefix("test_"): path for path in folder.glob("test_*.py")}
    if unknown := [name for name in operators if name not in known]:
        sys.exit(f"The suite has no tests of {', '.join(unknown)}. It has: {', '.join(sorted(known))}")
    return [known[name] for name in operators]


def run_suite(tests: list[Path], work: Path, name: str, variables: dict[str, str]) -> Any:
    report, log = work / f"{name}.json", work / f"{name}.log"
    environment = os.environ | variables | {"CONFORMANCE_REPORT": str(report), "PYTHONPATH": str(Path(__file__).parent)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "conformance_plugin", "-p", "no:cacheprovider"]
    print(f"Running the suite with {name}", file=sys.stderr)
    with log.open("w") as output:
        subprocess.run(
            [*command, f"--confcutdir={tests[0].parents[1]}", "-m", "backend_xnnpack", *map(str, tests)],
            env=environment,
            cwd=work,
            stdout=output,
            stderr=subprocess.STDOUT,
            check=False,
        )
    result = json.loads(report.read_text()) if report.exists() else None
    if not result or "passed" not in result["outcomes"].values():
        sys.exit(f"The suite did not run with {name}:\n{log.read_text()[-3000:]}")
    print(f"{name}: {dict(Counter(result['outcomes'].values()))}")
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend_folder", type=Path, help="holds Tare's libexecutorch_backend_xnnpack.so")
    parser.add_argument("operators", nargs="+")
    arguments = parser.parse_args()
    tests = operator_tests(arguments.operators)

    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        variables = {"LD_LIBRARY_PATH": str(arguments.backend_folder.resolve()), "TARE_CACHE": str(work / "cache")}
        tare = run_suite(tests, work, "tare", variables)
        stock = run_suite(tests, work, "stock", {"LD_LIBRARY_PATH": ""})
    if stock["tare"] is not None or not tare["tare"] or tare["tare"]["payloads"] == 0:
        sys.exit("The two runs did not use the two backends.")

    print(f"Tare ran {tare['tare']['payloads']} payloads.")
    differing = {test: outcome for test, outcome in stock["outcomes"].items() if tare["outcomes"].get(test) != outcome}
    for test, outcome in differing.items():
        print(f"{test}: {outcome} with stock, {tare['outcomes'].get(test)} with Tare")
    return 1 if "passed" in differing.values() else 0


if __name__ == "__main__":
    sys.exit(main())
