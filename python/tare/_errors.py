"""An exception for each tare_status. Each also derives from the built-in one that fits."""

import errno
import os
from enum import IntEnum


class Status(IntEnum):
    """The failures of tare_status."""

    BAD_MODEL = 1
    UNSUPPORTED = 2
    NEEDS_HOST = 3
    BAD_ARGUMENT = 4
    IO_ERROR = 5
    OUT_OF_MEMORY = 6
    INTERNAL_ERROR = 7
    CANCELLED = 8
    CONTEXT_FULL = 9


class Error(Exception):
    """Any failure of Tare's. Its text is the cause."""

    status: Status


class BadModelError(Error, ValueError):
    """A model or a saved state is damaged or inconsistent."""

    status = Status.BAD_MODEL


class UnsupportedError(Error, RuntimeError):
    """Well formed, but past what Tare runs or past a limit."""

    status = Status.UNSUPPORTED


class NeedsHostError(UnsupportedError):
    """The program has control flow or operators that only ExecuTorch can run: see tare.executorch."""

    status = Status.NEEDS_HOST


class ExecuTorchError(UnsupportedError):
    """Tare cannot be, or is not, ExecuTorch's delegate in this process."""


class BadArgumentError(Error, ValueError):
    status = Status.BAD_ARGUMENT


class BadTypeError(BadArgumentError, TypeError):
    """An argument or an array's elements are of the wrong type, or a keyword is unknown."""


class FileError(Error, OSError):
    """Has the `errno` too, if the system gave one."""

    status = Status.IO_ERROR


class MissingFileError(FileError, FileNotFoundError):
    pass


class FilePermissionError(FileError, PermissionError):
    pass


class OutOfMemoryError(Error, MemoryError):
    status = Status.OUT_OF_MEMORY


class InternalError(Error, RuntimeError):
    status = Status.INTERNAL_ERROR


class CancelledError(Error):
    status = Status.CANCELLED


class ContextFullError(Error, ValueError):
    """The tokens do not fit the context limit."""

    status = Status.CONTEXT_FULL


_ERROR_BY_STATUS = {error.status: error for error in Error.__subclasses__()} | {Status.NEEDS_HOST: NeedsHostError}
# The C API gives no errno, but its message ends with the system's, or with the importer's words for ENOENT.
_ERRNO_BY_ENDING = {f": {os.strerror(number)}": number for number in errno.errorcode} | {" is missing": errno.ENOENT}
_ERROR_BY_ERRNO = {errno.ENOENT: MissingFileError, errno.EACCES: FilePermissionError, errno.EPERM: FilePermissionError}


def error_for(status: int, message: str) -> Error:
    if status != Status.IO_ERROR:
        return _ERROR_BY_STATUS[Status(status)](message)
    number = next((number for ending, number in _ERRNO_BY_ENDING.items() if message.endswith(ending)), None)
    error = _ERROR_BY_ERRNO.get(number or 0, FileError)(message)
    error.errno = number
    return error
