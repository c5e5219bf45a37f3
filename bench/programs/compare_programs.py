"""Compares Tare alone with ExecuTorch and ONNX Runtime, taking turns. Run it with scripts/bench-programs."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import export_onnx
import packed_models
from doc_tables import DISK, DISTANCE, LAUNCH, MEMORY, SPEED, Publisher, add_publishing_arguments
from launches import Launcher
from program_tables import Results, Rounds, distance_rows, speed_rows, warm_rows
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


def measure_case(launch: Launcher, arguments: argparse.Namespace) -> dict[int, Rounds]:
    files = model_files(launch.case, arguments.models)
    for side, model in files.items():  # fills its weight cache and the page cache
        launch(side, model, max(arguments.threads))
    os.sync()
    results: dict[int, Rounds] = {threads: defaultdict(list) for threads in arguments.threads}
    for number in range(arguments.rounds):
        for threads, rounds in results.items():
            flags = [] if arguments.only == "launch" else ["--time"]
            if flags and number == 0 and threads == max(results):
                flags.append("--check")
            for side, model in files.items():
                rounds[side].append(launch.warm(side, model, threads, *flags))
    return results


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
    parser.add_argument("--build", type=Path, required=True, help="Tare's build folder")
    parser.add_argument("--models", type=Path, required=True, help="where exported ONNX models are kept")
    parts = parser.add_mutually_exclusive_group()
    parts.add_argument("--only", choices=("speed", "launch"))
    parts.add_argument("--packed", action="store_true", help="measure packed models instead, on the most threads")
    parser.add_argument("--threads", type=positive, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=5)
    add_publishing_arguments(parser)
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


def launchers(arguments: argparse.Namespace) -> Iterator[Launcher]:
    arguments.models.mkdir(parents=True, exist_ok=True)
    for case in arguments.cases:
        print(f"Measuring {case.name}", file=sys.stderr)
        # Beside the models, since a temporary folder may be in memory.
        with tempfile.TemporaryDirectory(dir=arguments.models) as caches:
            yield Launcher(case, arguments.build, Path(caches))


def main() -> None:
    arguments = parse_arguments()
    publish = Publisher(arguments.docs, arguments.cpu)
    if arguments.packed:
        threads = max(arguments.threads)
        packed = {
            launch.case.name: packed_models.measure_packed(launch, threads, arguments.rounds)
            for launch in launchers(arguments)
        }
        publish(SPEED, packed_models.speed_rows(packed, threads))
        publish(LAUNCH, packed_models.first_launch_rows(packed))
        publish(DISK, packed_models.packing_rows(packed))
        return
    results: Results = {launch.case.name: measure_case(launch, arguments) for launch in launchers(arguments)}
    if arguments.only != "launch":
        publish(SPEED, speed_rows(results))
        publish(DISTANCE, distance_rows(results))
    if arguments.only != "speed":
        publish(LAUNCH, warm_rows(results, "first_output_ms", "warm"))
        publish(MEMORY, warm_rows(results, "peak_mib", "warm, peak resident"))


if __name__ == "__main__":
    main()
