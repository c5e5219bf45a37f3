"""What a session and a text have in common: how they are loaded, and what they tell of it."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ._arguments import Paths, Progress
from ._context import Context, Model, open_model, session_options
from ._fields import read
from ._handles import CallQueue, Closing, Handle, address_from
from ._jobs import Job
from ._library import lib, listed
from ._records import AuditRow, GraphInfo, KindTiming, Stats, Timing

Record = TypeVar("Record")


class Loaded(Closing):
    _session: int  # the tare_session, which the handle is or owns

    def __init__(
        self,
        model: Model,
        data_files: Paths,
        method: str | None,
        profile: bool,
        progress: Progress | None,
        context: Context | None,
        options: Mapping[str, Any],
    ) -> None:
        self._context: Handle | None = Context._for_load(context, options)._handle

        def load(job: Job[Handle]) -> Handle:
            parsed = session_options(options, method, job, progress)
            parsed.profile = profile
            with open_model(model, data_files) as opened:
                return self._open(opened, parsed)

        self._handle = Job(load).wait()
        self._queue = CallQueue(self._handle, type(self).__name__.lower())

    def _open(self, model: Handle, options: Any) -> Handle:
        raise NotImplementedError

    def close(self) -> None:
        """Frees the model now. Arrays and records that it gave stay valid."""
        self._queue.close()
        self._context = None

    def release_memory(self) -> None:
        """As Context.release_memory, for the context that this was loaded in."""
        self._queue.run(lambda: lib.tare_context_release_memory(self._context))

    def _list(self, cls: type[Record], item_at: Callable[..., Any]) -> list[Record]:
        return [read(cls, address) for address in listed(item_at, self._session)]

    @property
    def stats(self) -> Stats:
        return self._queue.run(lambda: read(Stats, lib.tare_session_stats(self._session)))

    @property
    def audit(self) -> list[AuditRow]:
        return self._queue.run(lambda: self._list(AuditRow, lib.tare_session_audit))

    @property
    def graph(self) -> GraphInfo:
        return self._queue.run(lambda: read(GraphInfo, address_from(lib.tare_session_describe_graph, self._session)))

    @property
    def timings(self) -> list[Timing]:
        """Of each node in the last call, if the model was loaded with `profile`."""
        return self._queue.run(lambda: self._list(Timing, lib.tare_session_timing))

    @property
    def kind_timings(self) -> list[KindTiming]:
        """The same, added up for each operator."""
        return self._queue.run(lambda: self._list(KindTiming, lib.tare_session_kind_timing))
