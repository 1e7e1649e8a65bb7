"""The events of runs, from a live agent's feed."""

from cronlite.reports.reading import Reading
from cronlite.reports.views.runs import RunEvents, RunEventView
from cronlite.runs.records import Announcement
from cronlite.store.queries.runs import changes_of

_AT_ONCE = 1000


def run_events(reading: Reading, *, mark: str | None = None) -> RunEvents:
    """Runs' starts, successes, failures and other events after `mark`."""
    feed = reading.agent.events if reading.agent else None
    events, following, gap = feed.after(mark, _AT_ONCE) if feed else ([], mark or "none", False)
    if reading.sight.jobs is not None:
        events = _in_sight(reading, events)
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


def _in_sight(reading: Reading, events: list[Announcement]) -> list[Announcement]:
    """A reason can tell of other jobs, so it stays only if the run's history shows it too."""
    own = [each for each in events if reading.sight.includes(each.job)]
    histories = changes_of(reading.db, {each.run_id for each in own})
    shown = {(run_id, change.reason) for run_id, found in histories.items() for change in found}
    return [
        each if (each.run_id, each.reason) in shown else each._replace(reason=None) for each in own
    ]
