"""Model files: importing, packing and checking them. A file appears whole or not at all."""

from ctypes import byref, c_char_p
from typing import Literal

from . import _options, _structs
from ._arguments import Paths, Progress, StrPath, c_name, c_path, c_paths
from ._context import Context, Model, open_model
from ._fields import read, read_filled
from ._handles import Handle
from ._jobs import Job
from ._library import lib, listed
from ._options import Engine, SessionOptions
from ._records import ImportReport, ModelInfo


def _threads_alone(threads: int | None) -> Handle:
    return Context(threads=threads, cache="")._handle


def describe(model: Model, *, data_files: Paths = ()) -> ModelInfo:
    """Reads no weights."""
    with open_model(model, data_files) as opened:
        methods = [name.decode(errors="replace") for name in listed(lib.tare_model_method, opened)]
        return read_filled(ModelInfo, lib.tare_model_describe, opened, methods=methods)


def import_model(
    source: StrPath,
    output: StrPath,
    *,
    weights: Literal["qb4", "qb8", "qc8"] | None = None,
    target: str | None = None,
    unpacked: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> ImportReport:
    """Makes a .tare file of a GGUF file or a Hugging Face folder."""
    paths = c_path(source, "the source"), c_path(output, "the output")
    options = _structs.sized(
        _structs.ImportOptions, weights=c_name(weights, "weights"), target=c_name(target, "target"), unpacked=unpacked
    )

    def convert(job: Job[ImportReport]) -> ImportReport:
        options.progress, options.progress_user = job.watch(progress)
        arguments = _threads_alone(threads), *paths, byref(options)
        with Handle(lib.tare_import_report_close, lib.tare_import_model, *arguments) as report:
            return read(ImportReport, report.address)

    return Job(convert).wait()


def pack_targets() -> list[str]:
    """The CPU families that a model can be packed for."""
    return [name.decode() for name in listed(lib.tare_pack_target)]


def pack(
    source: Model,
    output: StrPath,
    *,
    data_files: Paths = (),
    target: str | None = None,
    engine: Engine | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Writes a packed model, which is its own cache: a .tare file, or a .pte for ExecuTorch."""
    path = c_path(output, "the output")
    _, parsed = _options.parse({"engine": engine}, SessionOptions)
    options = _structs.sized(_structs.PackOptions, target=c_name(target, "target"), engine=parsed.engine)

    def write(job: Job[None]) -> None:
        options.progress, options.progress_user = job.watch(progress)
        with open_model(source, data_files) as opened:
            lib.tare_model_pack(_threads_alone(threads), opened, path, byref(options))

    Job(write).wait()


def unpack(
    source: Model,
    output: StrPath,
    *,
    data_files: Paths = (),
    threads: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Writes the model that a packed one was made from, and a file for each of the data files that it had."""
    paths = _structs.array_of(c_char_p, [c_path(output, "the output"), *c_paths(data_files, "a data file")])

    def write(job: Job[None]) -> None:
        options = _structs.sized(_structs.PackOptions)
        options.progress, options.progress_user = job.watch(progress)
        with open_model(source, ()) as opened:
            lib.tare_model_unpack(_threads_alone(threads), opened, paths, len(paths), byref(options))

    Job(write).wait()


def verify(model: Model, *, data_files: Paths = (), threads: int | None = None) -> None:
    """Raises BadModelError if a byte of a packed model has changed, or of another model, a weight with a digest."""
    with open_model(model, data_files) as opened:
        lib.tare_model_verify(_threads_alone(threads), opened)
