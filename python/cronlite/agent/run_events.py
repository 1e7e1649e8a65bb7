"""The journal's line for each change in a run."""

import asyncio
import time
from syslog import LOG_ERR, LOG_INFO, LOG_NOTICE, LOG_WARNING

from cronlite.agent.coordinator import Coordinator
from cronlite.host.agent_log import log_run_event
from cronlite.jobs.catalog import Catalog
from cronlite.runs.records import State
from cronlite.store.writer import Event

_WORDS: dict[State, tuple[int, str]] = {
    "running": (LOG_INFO, "started"),
    "success": (LOG_INFO, "succeeded"),
    "retrying": (LOG_WARNING, "will be retried"),
    "failed": (LOG_ERR, "failed"),
    "cancelled": (LOG_NOTICE, "ended"),
    "blocked": (LOG_WARNING, "is blocked"),
    "skipped": (LOG_INFO, "was skipped"),
    "missed": (LOG_WARNING, "was missed"),
}
_RUSH = 0.01
"""Three commits within this many seconds are a rush."""
_RUSH_LOGGED_EVERY = 0.02


class RunLog:
    """Logs events at once, except in a rush: there each line would delay the next start."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator
        self._events: list[Event] = []
        self._recent = (0.0, 0.0)
        self._timer: asyncio.TimerHandle | None = None

    def add(self, events: list[Event]) -> None:
        if not events:
            return
        self._events += events
        now = time.monotonic()
        rush = now - self._recent[0] < _RUSH
        self._recent = self._recent[1], now
        if not rush:
            self.flush()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_RUSH_LOGGED_EVERY, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        events, self._events, self._timer = self._events, [], None
        _log_events(events, self._coordinator.catalog)


def _log_events(events: list[Event], catalog: Catalog) -> None:
    for job, run_id, attempt, logical_time, state, cause, reason in events:
        priority, verb = _WORDS[state]
        if cause == "overlap":
            priority = LOG_WARNING
        elif cause == "person" and state in ("failed", "missed"):
            priority, verb, reason = LOG_NOTICE, "was acknowledged", None
        elif state == "running":
            verb = "is stopping" if cause else f"started attempt {attempt}"
        entry = catalog.entries.get(job)
        slot = f" for {entry.stamp(logical_time)}" if entry else ""
        message = f"{job}: run {run_id}{slot} {verb}" + (f": {reason}" if reason else "")
        log_run_event(priority, message, job, run_id, state, attempt)
