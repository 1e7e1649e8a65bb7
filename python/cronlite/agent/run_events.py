"""The journal's line for each change in a run."""

from syslog import LOG_ERR, LOG_INFO, LOG_NOTICE, LOG_WARNING

from cronlite.agent.journal import log_run_event
from cronlite.jobs.catalog import Catalog
from cronlite.jobs.records import State
from cronlite.store.ledger import Event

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


def log_events(events: list[Event], catalog: Catalog) -> None:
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
