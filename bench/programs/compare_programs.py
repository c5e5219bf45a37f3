"""Compares Tare alone with ExecuTorch and ONNX Runtime, taking turns. Run it with scripts/bench-programs."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import export_onnx
from doc_tables import publish
from program_tables import Figures, Results, Rounds, accuracy_table, launch_table, speed_table
from workloads import read_runs

HERE = Path(__file__).parent


def model_files(case: Path, onnx_models: Path) -> dict[str, Path]:
    """By side. ONNX Runtime takes part where the case's name says which model to export."""
    files = {"stock": case / "model.pte", "tare": case / "model.pte"}
    if case.name in export_onnx.NAMES:
        files["onnx"] = onnx_models / f"{case.name}.onnx"
        if not files["onnx"].exists():
            print(f"Exporting {files['onnx']}", file=sys.stderr)
            subprocess.run(
                [sys.executable, HERE / "export_onnx.py", case, files["onnx"]], check=True, stdout=sys.stderr
            )
    return files


def measure_case(case: Path, arguments: argparse.Namespace, caches: Path) -> dict[int, Rounds]:
    files = model_files(case, arguments.models)

    def launch(side: str, threads: int, *flags: str) -> Figures:
        command = [sys.executable, HERE / "measure_side.py", side, "--case", case, "--model", files[side], *flags]
        command += ["--cache", caches / side, "--library", arguments.library, "--threads", threads]
        # NumPy's idle BLAS threads would spin beside the runtime's.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": str(threads)}
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment, check=False)
        if done.returncode != 0:
            sys.exit(f"{side} failed on {case}:\n{done.stderr}")
        figures: Figures = json.loads(done.stdout)
        return figures

    for side in files:  # fills its weight cache and the page cache
        launch(side, max(arguments.threads))
    os.sync()
    results: dict[int, Rounds] = {threads: defaultdict(list) for threads in arguments.threads}
    for number in range(arguments.rounds):
        for threads, rounds in results.items():
            flags = [] if arguments.only == "launch" else ["--time"]
            if flags and number == 0 and threads == max(results):
                flags.append("--check")
            for side in files:
                figures = launch(side, threads, *flags)
                if not figures["warm"]:
                    sys.exit(f"{side} packed weights of {case} again, so its launch was not warm")
                if figures["locked_mib"] > 0:
                    sys.exit(f"{side} locked pages of {case} in memory, which would count against it")
                rounds[side].append(figures)
    return results


def cpu_name() -> str:
    names = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{names[0] if names else platform.machine()}, {len(os.sched_getaffinity(0))} cores"


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases",
        type=Path,
        nargs="+",
        help=f"case folders. ONNX Runtime joins for those named {', '.join(sorted(export_onnx.NAMES))}",
    )
    parser.add_argument("--library", type=Path, required=True, help="libtare.so")
    parser.add_argument("--models", type=Path, required=True, help="where exported ONNX models are kept")
    parser.add_argument("--only", choices=("speed", "launch"))
    parser.add_argument("--threads", type=positive, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--docs", type=Path, help="the docs folder, to update its tables")
    arguments = parser.parse_args()
    arguments.cases = [case.resolve() for case in arguments.cases]
    if len({case.name for case in arguments.cases}) < len(arguments.cases):
        parser.error("two cases have the same name")
    for case in arguments.cases:
        try:
            read_runs(case)
        except (OSError, ValueError) as error:
            parser.error(str(error))
    if arguments.only == "launch":
        arguments.threads = [max(arguments.threads)]
    return arguments


def with_cpu_name(*tables: str) -> str:
    return "\n\n".join([f"Measured on {cpu_name()}.", *tables])


def main() -> None:
    arguments = parse_arguments()
    arguments.models.mkdir(parents=True, exist_ok=True)
    results: Results = {}
    for case in arguments.cases:
        print(f"Measuring {case.name}", file=sys.stderr)
        # Beside the models, since a temporary folder may be in memory.
        with tempfile.TemporaryDirectory(dir=arguments.models) as caches:
            results[case.name] = measure_case(case, arguments, Path(caches))
    if arguments.only != "launch":
        publish("programs-speed", with_cpu_name(speed_table(results), accuracy_table(results)), arguments.docs)
    if arguments.only != "speed":
        publish("programs-launch", with_cpu_name(launch_table(results, max(arguments.threads))), arguments.docs)


if __name__ == "__main__":
    main()
