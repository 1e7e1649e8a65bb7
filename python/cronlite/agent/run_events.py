"""The journal's line for each change in a run."""

import asyncio
import time
from syslog import LOG_ERR, LOG_INFO, LOG_NOTICE, LOG_WARNING

from cronlite.agent.coordinator import Coordinator
from cronlite.host.agent_log import log_run_event
from cronlite.jobs.catalog import Catalog
from cronlite.runs import words
from cronlite.runs.states import OWING_EVENTS, Event
from cronlite.store.writer import RunEvent

_WORDS: dict[Event, tuple[int, str]] = {
    "start": (LOG_INFO, "started attempt {attempt}"),
    "stop": (LOG_INFO, "is stopping"),
    "succeed": (LOG_INFO, "succeeded"),
    "retry": (LOG_WARNING, "will be retried"),
    "wait": (LOG_WARNING, "will be retried"),
    "fail": (LOG_ERR, "failed"),
    "cancel": (LOG_NOTICE, "ended"),
    "block": (LOG_WARNING, "is blocked"),
    "skip": (LOG_INFO, "was skipped"),
    "miss": (LOG_WARNING, "was missed"),
    "mark_success": (LOG_NOTICE, "was settled"),
    "mark_skipped": (LOG_NOTICE, "was settled"),
    "call_off": (LOG_NOTICE, "was called off"),
    "acknowledge": (LOG_NOTICE, "was acknowledged"),
    "unacknowledge": (LOG_NOTICE, "is no longer acknowledged"),
}
_RUSH = 0.01
"""Three commits within this many seconds are a rush."""
_RUSH_LOGGED_EVERY = 0.02


class RunLog:
    """Logs events at once, except in a rush: there each line would delay the next start."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator
        self._events: list[RunEvent] = []
        self._recent = (0.0, 0.0)
        self._timer: asyncio.TimerHandle | None = None

    def add(self, events: list[RunEvent]) -> None:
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


def _log_events(events: list[RunEvent], catalog: Catalog) -> None:
    for job, attempt, logical_time, change, repair in events:
        priority, verb = _WORDS[change.event]
        if change.cause == "overlap":
            priority = LOG_WARNING
        reason = change.event not in OWING_EVENTS and words.with_repair(change.reason, repair)
        entry = catalog.entries.get(job)
        slot = f" for {entry.stamp(logical_time)}" if entry else ""
        message = f"{job}: run {change.run_id}{slot} {verb.format(attempt=attempt)}"
        message += f": {reason}" if reason else ""
        log_run_event(priority, message, job, change.run_id, change.state, attempt)
