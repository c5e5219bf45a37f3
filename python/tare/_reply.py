"""A generation, as an iterator over its text."""

import threading
from collections.abc import Callable
from typing import Self

from ._errors import BadArgumentError, CancelledError
from ._handles import Closing
from ._jobs import Job
from ._records import Generation


class Reply(Closing):
    """Yields whole characters as they are generated. The model works only while the next piece is awaited.

    Closing or dropping the reply ends the generation.
    """

    def __init__(self, job: Job[Generation], on_start: Callable[["Reply"], None]) -> None:
        self._job = job
        self._on_start: Callable[[Reply], None] | None = on_start
        self._reading = threading.RLock()
        self._has_ended = False
        self._result: Generation | None = None
        self._interruption = ""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        with self._reading:
            if self._has_ended:
                raise StopIteration
            if self._on_start is not None:
                self._on_start(self)
                self._on_start = None
            try:
                if (piece := self._job.next_piece()) is not None:
                    return piece
            except BaseException:
                self._has_ended = True
                raise
            self._has_ended, self._result = True, self._job.result
            if self._interruption and self._result.ending == "cancelled":
                raise CancelledError(self._interruption)
            raise StopIteration

    @property
    def result(self) -> Generation:
        """The whole text, its tokens, and why it ended. Generates whatever has not been read yet."""
        for _ in self:
            pass
        if self._result is None:
            raise BadArgumentError("the reply has no result, since it failed or was closed before its end")
        return self._result

    def close(self) -> None:
        self._has_ended = True
        self._job.stop_and_wait()

    def _interrupt(self, reason: str) -> None:
        """Stops it, so that whoever reads on is told why, and does not take a part for the whole."""
        self._interruption = reason
        self._job.stop()

    def __del__(self) -> None:
        self._job.stop()  # and no wait, since the collector may be running on the job's own thread
