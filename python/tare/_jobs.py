"""Long calls, which Ctrl-C can stop.

Python handles a signal only while its main thread runs Python code, and ctypes drops whatever a callback raises. So a
long call runs on a thread of its own, and the caller waits for its events: a callback to run, a piece of text, or the
end. Whatever is raised meanwhile cancels the call, and is passed on once the call has cleaned up.
"""

import atexit
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from ctypes import addressof, c_bool, cast
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from ._arguments import Progress
from ._errors import CancelledError, Error
from ._handles import CallQueue
from ._library import lib
from ._structs import ProgressCallback

T = TypeVar("T")
Event = Callable[[], object] | str

_POLL_SECONDS = 0.05  # a signal that another thread takes does not end a wait
_CANCEL_SECONDS = 0.002


class Job(Generic[T]):
    """Calls `work` with itself, once it is waited for and its turn has come. `cancel` hastens a stop."""

    def __init__(
        self, work: Callable[["Job[T]"], T], queue: CallQueue | None = None, cancel: Callable[[], None] | None = None
    ) -> None:
        self._thread = threading.Thread(target=self._run, args=(work,), name="tare", daemon=True)
        self._queue, self._cancel = queue, cancel
        self._events: SimpleQueue[Event | None] = SimpleQueue()  # None is the end
        self._answers: SimpleQueue[None] = SimpleQueue()
        self._stopped = c_bool(False)
        self._lock = threading.RLock()  # guards this job's place in _working, so that `cancel` falls within its turn
        self._process, self._caller = os.getpid(), threading.current_thread()
        self._result: T
        self._error: BaseException | None = None

    # ---- For the work ----

    def post(self, event: Event) -> bool:
        """Waits until the caller has dealt with the event, unless another call needs a turn. False means stop."""
        if isinstance(event, str) or not self._stopped:
            self._events.put(event)
        while not self._stopped and not (self._queue and self._queue.is_wanted):
            with suppress(Empty):
                self._answers.get(timeout=_POLL_SECONDS)
                break
        return not self._stopped

    def watch(self, progress: Progress | None) -> tuple[Any, int]:
        """A tare_progress_callback that obeys a stop, and its `user`. With nobody to tell, it needs no GIL."""
        if progress is None:
            return cast(lib.tare_python_keep_going, ProgressCallback), addressof(self._stopped)
        return ProgressCallback(lambda _, done, total: self.post(partial(progress, done, total))), 0

    def _run(self, work: Callable[["Job[T]"], T]) -> None:
        try:
            self._result = self._queue.run(partial(self._perform, work)) if self._queue else self._perform(work)
        except Error as error:
            self._error = error.with_traceback(None)  # the caller's own says all that matters
        except BaseException as error:
            self._error = error
        self._events.put(None)

    def _perform(self, work: Callable[["Job[T]"], T]) -> T:
        try:
            with self._lock:
                _working.add(self)
            if self._stopped or (_is_exiting and self._caller.daemon):
                raise CancelledError("the call was cancelled")
            return work(self)
        finally:
            with self._lock:
                _working.discard(self)

    # ---- For the caller ----

    def next_piece(self) -> str | None:
        """Lets the work go on until it posts text, or has ended."""
        if self._process != os.getpid():
            raise CancelledError("the call was begun before this process was forked")
        try:
            if self._thread.ident is None:
                self._thread.start()
            else:
                self._answers.put(None)
            while callable(event := self._next_event()):
                if event() is False:
                    self.stop()
                self._answers.put(None)
        except BaseException:
            self.stop_and_wait()
            raise
        if _is_exiting and threading.current_thread().daemon:
            raise SystemExit  # ends the thread in silence
        if event is None and self._error is not None:
            try:
                raise self._error
            finally:
                self._error = None  # its traceback refers to this job
        return event

    def _next_event(self) -> Event | None:
        while True:
            with suppress(Empty):
                return self._events.get(timeout=_POLL_SECONDS)

    @property
    def result(self) -> T:
        return self._result

    def wait(self) -> T:
        """For work that posts no text."""
        self.next_piece()
        return self._result

    # ---- For any thread ----

    def stop(self) -> None:
        self._stopped.value = True
        self._answers.put(None)
        if self._cancel is not None and self._process == os.getpid():
            with self._lock:
                if self in _working:
                    self._cancel()

    def stop_and_wait(self) -> None:
        self.stop()
        while self in _working:
            time.sleep(_CANCEL_SECONDS)
            self.stop()  # the library forgets a cancel that came just before its call


_working: set[Job[Any]] = set()
_is_exiting = False


def jobs_of(queue: CallQueue) -> list[Job[Any]]:
    return [job for job in _working.copy() if job._queue is queue]


@atexit.register
def _stop_all() -> None:
    """A thread that came back into a finalized interpreter would be killed inside the library."""
    global _is_exiting
    _is_exiting = True
    for job in _working.copy():
        job.stop_and_wait()


os.register_at_fork(after_in_child=_working.clear)
