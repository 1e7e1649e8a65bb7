"""The part of a job's history that retention must not prune."""

from cronlite.jobs.job import Dependency
from cronlite.jobs.schedule.needs import needed_range, window_start
from cronlite.jobs.schedule.timetable import TIMETABLE_ERRORS
from cronlite.scheduler.backfills import Lanes
from cronlite.scheduler.tracker import Tracker

_EVERYTHING = -(2**62)


def oldest_needed(tracker: Tracker, lanes: Lanes, job: str) -> int | None:
    """The earliest logical time of a job that a dependent or a backfill may yet need."""
    times = [lane.slots[0] for lane in lanes.of_job(job)]
    try:
        for child, dependency in tracker.catalog.children(job).items():
            times.append(
                _needed_by(tracker, child, dependency, _first_to_come(tracker, lanes, child))
            )
    except TIMETABLE_ERRORS:
        return _EVERYTHING
    return min(times, default=None)


def _first_to_come(tracker: Tracker, lanes: Lanes, job: str) -> int:
    next_slot = tracker.progress[job].next_slot
    return min(
        [
            int(tracker.now) if next_slot is None else next_slot,
            *(run.logical_time for run in tracker.open_runs(job)),
            *(lane.slots[0] for lane in lanes.of_job(job)),
        ]
    )


def _needed_by(tracker: Tracker, name: str, dependency: Dependency, slot: int) -> int:
    child, upstream = tracker.catalog.entries[name], tracker.catalog.entries[dependency.job]
    if span := needed_range(child, dependency, upstream, slot):
        return span[0]
    start = window_start(child, slot) if dependency.window == "all" else slot
    latest = tracker.history.latest_run(dependency.job, start)
    return latest.logical_time if latest else start
