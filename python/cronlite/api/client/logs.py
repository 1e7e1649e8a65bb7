"""The client's methods that read, search and follow a run's output."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from cronlite.api.client.waits import Waits
from cronlite.api.replies import PREFIX
from cronlite.errors import InvalidError

if TYPE_CHECKING:
    from cronlite.reports.views.logs import LogLines, LogMatch, LogMatches

_CHUNK = 1024 * 1024
_MATCHES_AT_ONCE = 1000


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


class Logs(Waits):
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
