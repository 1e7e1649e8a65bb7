"""The client's methods that wait: for runs, for backfills and for output."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from cronlite.api.client.base import BaseClient
from cronlite.api.replies import PREFIX
from cronlite.errors import InvalidError

if TYPE_CHECKING:
    from cronlite.reports.views.logs import LogLines, LogMatch, LogMatches
    from cronlite.reports.views.runs import BackfillView, RunEventView, RunView

_CHUNK = 1024 * 1024
_RUNS_AT_ONCE = _MATCHES_AT_ONCE = 1000


class LogChunk(NamedTuple):
    """A piece of an attempt's output, which begins at `offset` of the `size` bytes so far."""

    data: bytes
    attempt: int
    attempts: int
    offset: int
    end: int
    """The offset to read on from. It leaps where the middle of a long log was cut."""
    size: int
    live: bool
    """Whether the attempt is still running."""
    run_open: bool
    """Whether the run may yet start another attempt."""
    pruned: bool
    """Whether the log is gone, and this is the tail that was kept."""


class Waits(BaseClient):
    """Watching goes on across a restart of the agent. `timeout` raises `TimeoutError`."""

    def wait(self, run_id: int, *, timeout: float | None = None) -> RunView:
        """The run, once it is no longer waiting, running or retrying."""
        for runs in self.watch([run_id], timeout=timeout):
            run = runs[0]
        return run

    def watch(
        self, run_ids: Iterable[int], *, timeout: float | None = None
    ) -> Iterator[list[RunView]]:
        """The runs now and after each change, until all have ended; 1,000 at a time, in order."""
        every = list(run_ids)
        deadline = _deadline(timeout)
        for first in range(0, len(every), _RUNS_AT_ONCE):
            ids = every[first : first + _RUNS_AT_ONCE]
            what = f"run {ids[0]}" if len(every) == 1 else f"one of {len(every):,} runs"
            for now in self._changes(what, deadline, self._query, "runs/watch", ids=ids):
                yield now["runs"]

    def events(self, *, timeout: float | None = None) -> Iterator[RunEventView]:
        """Every run's events from this call on, whatever jobs' `notify` says, until `timeout`.

        If some are lost, to a restart of the agent or a slow reader, it gives a `RuntimeWarning`.
        """
        path, deadline = f"{PREFIX}/events/runs", _deadline(timeout)

        def follow(mark: str) -> Iterator[RunEventView]:
            while (left := deadline - time.monotonic()) > 0:
                query = f"mark={mark}&wait={min(self._longest_wait, left):.3f}"
                found = self.request("GET", f"{path}?{query}")
                if found["gap"]:
                    warnings.warn("some events were lost", RuntimeWarning, stacklevel=2)
                yield from found["events"]
                mark = found["mark"]
            raise TimeoutError("the time to wait for events has passed")

        return follow(self.request("GET", path)["mark"])

    def wait_backfill(self, backfill_id: int, *, timeout: float | None = None) -> BackfillView:
        """The backfill, once it has ended."""
        for backfill in self.watch_backfill(backfill_id, timeout=timeout):
            last = backfill
        return last

    def watch_backfill(
        self, backfill_id: int, *, timeout: float | None = None
    ) -> Iterator[BackfillView]:
        """The backfill now and as it moves on, until it has ended."""
        what, route = f"backfill {backfill_id}", f"backfills/{backfill_id:d}/watch"
        for now in self._changes(what, _deadline(timeout), self._get, route):
            yield now["backfill"]

    def log(self, run_id: int, attempt: int | None = None) -> bytes:
        """All that an attempt has written so far; the latest attempt by default."""
        return b"".join(chunk.data for chunk in self.log_chunks(run_id, attempt))

    def read_log(
        self,
        run_id: int,
        attempt: int | None = None,
        *,
        offset: int = 0,
        limit: int = _CHUNK,
        wait: float = 0,
    ) -> LogChunk:
        """Up to `limit` bytes from `offset`, which counts from the end if negative."""
        path = f"{PREFIX}/runs/{run_id:d}/log"
        reply = self._fetch(path, attempt=attempt, offset=offset, limit=limit, wait=wait)

        def fact(name: str) -> str:
            return reply.headers[f"Cronlite-{name}"]

        return LogChunk(
            reply.body,
            attempt=int(fact("Attempt")),
            attempts=int(fact("Attempts")),
            offset=int(fact("Offset")),
            end=int(fact("Next")),
            size=int(fact("Size")),
            live=fact("Live") == "true",
            run_open=fact("Run-Open") == "true",
            pruned=fact("Pruned") == "true",
        )

    def log_chunks(
        self, run_id: int, attempt: int | None = None, *, offset: int = 0, follow: bool = False
    ) -> Iterator[LogChunk]:
        """One attempt's output so far, or with `follow` until it ends. Chunks may be empty."""
        wait = 0.0
        while True:
            chunk = self.read_log(run_id, attempt, offset=offset, wait=wait)
            yield chunk
            if chunk.end >= chunk.size and not (follow and chunk.live):
                return
            attempt, offset, wait = chunk.attempt, chunk.end, self._longest_wait

    def log_lines(
        self,
        run_id: int,
        attempt: int | None = None,
        *,
        offset: int | None = None,
        before: int = 100,
        after: int = 100,
    ) -> LogLines:
        """Lines as a terminal shows them, around the one at `offset` or else at the end."""
        route = f"runs/{run_id:d}/log/lines"
        found: LogLines = self._get(
            route, attempt=attempt, offset=offset, before=before, after=after
        )
        return found

    def search_log(
        self,
        run_id: int,
        grep: str,
        attempt: int | None = None,
        *,
        fixed: bool = False,
        ignore_case: bool | None = None,
    ) -> Iterator[LogMatch]:
        """Every line that matches a pattern as for `grep -E`, or holds a `fixed` text.

        Case is ignored by default unless the pattern has a capital letter.
        """
        if not grep:
            raise InvalidError("grep: give the text or pattern to search for")
        route = f"runs/{run_id:d}/log/search"
        query = {
            "grep": grep,
            "fixed": fixed,
            "ignore_case": ignore_case,
            "limit": _MATCHES_AT_ONCE,
        }
        offset: int | None = 0
        while offset is not None:
            page: LogMatches = self._get(route, attempt=attempt, offset=offset, **query)
            yield from page["matches"]
            attempt, offset = page["attempt"], page["next"]

    def follow(
        self, run_id: int, attempt: int | None = None, *, offset: int = 0
    ) -> Iterator[LogChunk]:
        """Output as it comes, from `attempt` (the latest by default) until the run has ended."""
        while True:
            for (run,) in self.watch([run_id]):
                latest = run["attempts"][-1]["number"] if run["attempts"] else 0
                attempt = attempt or max(latest, 1)
                if latest >= attempt:
                    break
            else:
                return
            yield from self.log_chunks(run_id, attempt, offset=offset, follow=True)
            attempt, offset = attempt + 1, 0

    def _changes(
        self, what: str, deadline: float, look: Callable[..., Any], route: str, **keys: Any
    ) -> Iterator[Any]:
        mark = None
        while True:
            wait = max(0, min(self._longest_wait, deadline - time.monotonic()))
            now = look(route, mark=mark, wait=wait, **keys)
            if now["mark"] != mark:
                yield now
            if now["ended"]:
                return
            if time.monotonic() >= deadline:
                raise TimeoutError(f"{what} has not ended yet; it goes on")
            mark = now["mark"]


def _deadline(timeout: float | None) -> float:
    return time.monotonic() + (float("inf") if timeout is None else timeout)
