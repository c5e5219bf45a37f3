"""Compares Tare with the stock delegate in one ExecuTorch runner, taking turns. Run it with scripts/bench."""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import export_apps
import export_stacks
from doc_tables import DISTANCE, KERNELS, LAUNCH, MEMORY, SPEED, Publisher, add_publishing_arguments
from report import AS_DELEGATE, Launches, Samples, Speeds, distance_rows, kernel_rows, launch_rows, model_rows
from runner import Backend, evict

MIB = 1 << 20
PROMPT_TOKENS = 128
STACKS = {
    "qb4": ("qb4", 32),
    **{f"qb4 group {size}": ("qb4", size) for size in (64, 128, 256)},
    "qc4": ("qc4", 0),
    "qc8": ("qc8", 0),
}


@dataclass(frozen=True)
class Workload:
    case: Path
    runs: dict[int, str]  # the names of those that are reported
    flags: tuple[str, ...] = ()


def stack(models: Path, name: str) -> Path:
    folder = models / name.replace(" ", "_")
    if not (folder / "case.json").exists():
        print(f"Exporting the {name} stack to {folder}", file=sys.stderr)
        export_stacks.export(folder, *STACKS[name], layers=12)
    return folder


def app(models: Path, name: str) -> Path:
    folder = models / name
    if not (folder / "case.json").exists():
        print(f"Exporting {name} to {folder}", file=sys.stderr)
        export_apps.export(folder)
    return folder


def stack_workload(models: Path, name: str) -> Workload:
    rows = export_stacks.ROWS if name == "qb4" else (1, 8, 128) if "group" in name else (1, 128)
    runs = {export_stacks.ROWS.index(count): f"{name}, {count}" for count in rows}
    return Workload(stack(models, name), runs)


def model_workload(case: Path) -> Workload:
    """A deep quantized model may be far from its outputs with either delegate, so the table gives the distance."""
    return Workload(case, {0: case.name}, ("--first-run-only", "--no-check"))


def language_workload(case: Path, work: Path) -> Workload:
    """A prompt and one token after it, for a model that takes tokens [1, n] and a position [1]."""
    tokens = np.resize(np.load(case / "run0_in0.npy"), (1, PROMPT_TOKENS))
    runs = []
    for number, inputs in enumerate([(tokens, [0]), (tokens[:, :1], [PROMPT_TOKENS])]):
        files = [work / f"run{number}_in{i}.npy" for i in range(2)]
        for file, array in zip(files, inputs, strict=True):
            np.save(file, np.asarray(array, dtype=np.int64))
        runs.append({"inputs": [{"file": str(file)} for file in files], "outputs": []})
    (work / "case.json").write_text(json.dumps({"model": str(case / "model.pte"), "tolerance": 0, "runs": runs}))
    return Workload(work, {0: f"{case.name}, {PROMPT_TOKENS}-token prompt", 1: f"{case.name}, one token"})


def measure_speed(
    stock: Backend, tare: Backend, workloads: list[Workload], threads: list[int], rounds: int
) -> tuple[Speeds, dict[str, Samples]]:
    """Times, and the outputs' distances from those of the cases that have any."""
    distances: dict[str, Samples] = {}
    speeds: Speeds = defaultdict(lambda: defaultdict(Samples))
    for workload in workloads:
        stock.clear_cache()
        tare.clear_cache()
        flags = ["--mmap", "--repeat-ms", "150", *workload.flags, *(f"--time-run={run}" for run in workload.runs)]
        for count in threads * rounds:
            theirs, ours = (backend.launch(workload.case, count, flags) for backend in (stock, tare))
            for i, name in enumerate(workload.runs.values()):
                speeds[name][count].stock.append(theirs["run_ms"][i])
                speeds[name][count].tare.append(ours["run_ms"][i])
                if "distance" in ours:
                    distances[name] = Samples([theirs["distance"]], [ours["distance"]])
    return speeds, distances


def launch_round(backend: Backend, case: Path, threads: int) -> dict[str, float]:
    model = case / "model.pte"
    flags = ["--first-run-only", "--no-check"]
    model.read_bytes()  # a model that was just downloaded is in the page cache
    backend.clear_cache()
    cold = backend.launch(case, threads, [*flags, "--mmap"])
    warm = backend.launch(case, threads, [*flags, "--mmap"])
    figures = {
        "cold, ms": cold["first_output_ms"],
        "cold, peak resident, MiB": cold["peak_bytes"] / MIB,
        "cold, anonymous after load, MiB": cold["anonymous_bytes_after_load"] / MIB,
        "warm, anonymous after load, MiB": warm["anonymous_bytes_after_load"] / MIB,
        "warm, mapped, ms": warm["first_output_ms"],
        "warm, read, ms": backend.launch(case, threads, flags)["first_output_ms"],
    }
    for name, extra in (("on", []), ("off", ["--no-verify"])):
        evict(model, backend.cache)
        evicted = backend.launch(case, threads, [*flags, "--mmap", *extra])
        figures[f"evicted, checksums {name}, ms"] = evicted["first_output_ms"]
    return figures


def measure_launch(stock: Backend, tare: Backend, cases: dict[str, Path], threads: int, rounds: int) -> Launches:
    launches: Launches = defaultdict(Samples)
    on_xnnpack = replace(tare, flags=("--engine", "xnnpack"))
    for name, case in cases.items():
        for _ in range(rounds):
            theirs = launch_round(stock, case, threads)
            for way, backend in ((AS_DELEGATE, tare), (f"{AS_DELEGATE}, on `xnnpack`", on_xnnpack)):
                for measure, figure in launch_round(backend, case, threads).items():
                    if backend is tare or measure.startswith(("cold", "warm, anonymous", "warm, mapped")):
                        launches[name, way, measure].stock.append(theirs[measure])
                        launches[name, way, measure].tare.append(figure)
    return launches


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="Tare's build folder")
    parser.add_argument("--stock", type=Path, required=True, help="the stock delegate's library")
    parser.add_argument("--stacks", type=Path, required=True, help="where exported models are kept")
    parser.add_argument("--language-model", type=Path, help="a case that takes tokens and a position")
    parser.add_argument("--case", type=Path, action="append", default=[], help="another case, timed on its first run")
    parser.add_argument(
        "--apps",
        nargs="*",
        choices=export_apps.NAMES,
        default=export_apps.NAMES,
        metavar="NAME",
        help="by default all of: %(choices)s",
    )
    parser.add_argument("--only", choices=("speed", "models", "launch"), help="speed is that of the linear stacks")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    add_publishing_arguments(parser)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    publish = Publisher(arguments.docs, arguments.cpu)
    arguments.stacks.mkdir(parents=True, exist_ok=True)
    # Beside the stacks, since a temporary folder may be in memory.
    with tempfile.TemporaryDirectory(dir=arguments.stacks) as folder:
        work = Path(folder).resolve()
        runner = arguments.build / "bin/tare-executorch"
        stock = Backend(runner, arguments.stock, work / "stock.cache")
        tare = Backend(runner, arguments.build / "lib/libtare_executorch.so", work / "tare.cache")
        language_models = [arguments.language_model.resolve()] if arguments.language_model else []
        if arguments.only in (None, "speed"):
            workloads = [stack_workload(arguments.stacks, name) for name in STACKS]
            speeds, _ = measure_speed(stock, tare, workloads, arguments.threads, arguments.rounds)
            publish(KERNELS, kernel_rows(speeds))
        given = [language_workload(case, work) for case in language_models] + list(map(model_workload, arguments.case))
        if arguments.only in (None, "models") or (arguments.only == "speed" and given):
            apps = [app(arguments.stacks, name) for name in arguments.apps if arguments.only != "speed"]
            workloads = given + list(map(model_workload, apps))
            speeds, distances = measure_speed(stock, tare, workloads, arguments.threads, arguments.rounds)
            publish(SPEED, model_rows(speeds))
            publish(DISTANCE, distance_rows(distances))
        if arguments.only in (None, "launch"):
            cases = {"qb4 stack": stack(arguments.stacks, "qb4")} | {case.name: case for case in language_models}
            launches = measure_launch(stock, tare, cases, max(arguments.threads), arguments.rounds)
            publish(LAUNCH, launch_rows(launches, "ms"))
            publish(MEMORY, launch_rows(launches, "MiB"))


if __name__ == "__main__":
    main()
