"""The events of runs, from a live agent's feed."""

from cronlite.reports.reading import Reading
from cronlite.reports.views.runs import RunEvents, RunEventView

_AT_ONCE = 1000


def run_events(reading: Reading, *, mark: str | None = None) -> RunEvents:
    """Runs' starts, successes, failures and other events after `mark`."""
    feed = reading.agent.events if reading.agent else None
    events, following, gap = feed.after(mark, _AT_ONCE) if feed else ([], mark or "none", False)
    reading.learn_zones(each.job for each in events)
    views: list[RunEventView] = [
        {
            "event": each.event,
            "at": reading.stamp(each.at, each.job),
            "job": each.job,
            "run_id": each.run_id,
            "attempt": each.attempt,
            "logical_time": reading.stamp(each.logical_time, each.job),
            "origin": each.origin,
            "reason": each.reason,
        }
        for each in events
    ]
    return {"events": views, "mark": following, "gap": gap}
