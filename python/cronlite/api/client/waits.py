"""The client's methods that wait: for runs, for their events and for backfills."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from cronlite.api.client.base import BaseClient
from cronlite.api.replies import PREFIX

if TYPE_CHECKING:
    from cronlite.reports.views.runs import BackfillView, RunEventView, RunView

_RUNS_AT_ONCE = 1000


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
