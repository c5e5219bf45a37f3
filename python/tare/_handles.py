"""Who owns the C API's handles, and who may use them when."""

import os
import threading
import weakref
from collections.abc import Callable
from ctypes import byref, c_void_p
from typing import Any, Self, TypeVar

from ._errors import BadArgumentError

T = TypeVar("T")


def address_from(function: Callable[..., object], *arguments: object) -> int:
    """For a function that gives a pointer through its last argument."""
    address = c_void_p()
    function(*arguments, byref(address))
    return address.value or 0


class Closing:
    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Handle(Closing):
    """Passes for its pointer in a call, and is closed at the latest when nothing refers to it."""

    def __init__(self, close: Callable[[Any], None], make: Callable[..., object], *arguments: object) -> None:
        self._close, self._as_parameter_ = close, c_void_p()
        make(*arguments, byref(self._as_parameter_))

    @property
    def address(self) -> int:
        return self._as_parameter_.value or 0

    def close(self) -> None:
        pointer, self._as_parameter_.value = self._as_parameter_.value, None
        self._close(pointer)

    __del__ = close


class CallQueue:
    """Lets one thread at a time use a session or a text, as the C API requires.

    Work comes as a function, since Ctrl-C can strike inside a context manager that is written in Python, and leave its
    lock held.
    """

    def __init__(self, handle: Handle, what: str) -> None:
        self._handle, self._what = handle, what
        self._lock = threading.RLock()  # a signal handler may call in while its thread holds it
        self._callers: list[object] = []  # the one whose turn it is, and those who wait
        self._is_busy = False  # guarded by _lock
        self._refusal = ""
        _all_queues.add(self)

    @property
    def is_wanted(self) -> bool:
        """Whether a call, or closing, is waiting for its turn."""
        return len(self._callers) > 1 or bool(self._refusal)

    def run(self, work: Callable[[], T]) -> T:
        caller = object()
        try:
            self._callers.append(caller)
            with self._lock:
                if self._refusal or self._is_busy:
                    raise BadArgumentError(f"the {self._what} {self._refusal or 'is in a call on this thread'}")
                try:
                    self._is_busy = True
                    return work()
                finally:
                    self._is_busy = False
        finally:
            if caller in self._callers:
                self._callers.remove(caller)

    def close(self) -> None:
        self._refusal = "is closed"
        with self._lock:
            if not self._is_busy:  # otherwise this is a signal handler, and the handle is left to the collector
                self._handle.close()

    def after_fork(self) -> None:
        if self._callers:  # whose threads the child lacks, so the handle stays half way through a call
            self._handle._as_parameter_.value = None
            self._refusal = "was in use when this process was forked; open another"
        self._lock, self._callers = threading.RLock(), []


_all_queues: weakref.WeakSet[CallQueue] = weakref.WeakSet()


def _after_fork() -> None:
    for queue in _all_queues:
        queue.after_fork()


os.register_at_fork(after_in_child=_after_fork)
