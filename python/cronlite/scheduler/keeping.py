"""What of a job's history must outlast retention."""

from cronlite.jobs.job import Dependency
from cronlite.jobs.needs import needed_range, window_start
from cronlite.scheduler.backfills import Lanes
from cronlite.scheduler.book import Book
from cronlite.scheduler.slots import TIMETABLE_ERRORS

_EVERYTHING = -(2**62)


def oldest_needed(book: Book, lanes: Lanes, job: str) -> int | None:
    """The earliest logical time of a job that a dependent or a backfill may yet need."""
    times = [lane.slots[0] for lane in lanes.of_job(job)]
    try:
        for child, dependency in book.catalog.children(job).items():
            times.append(_needed_by(book, child, dependency, _first_to_come(book, lanes, child)))
    except TIMETABLE_ERRORS:
        return _EVERYTHING
    return min(times, default=None)


def _first_to_come(book: Book, lanes: Lanes, job: str) -> int:
    next_slot = book.progress[job].next_slot
    return min(
        [
            int(book.now) if next_slot is None else next_slot,
            *(run.logical_time for run in book.open_runs(job)),
            *(lane.slots[0] for lane in lanes.of_job(job)),
        ]
    )


def _needed_by(book: Book, name: str, dependency: Dependency, slot: int) -> int:
    child, upstream = book.catalog.entries[name], book.catalog.entries[dependency.job]
    if span := needed_range(child, dependency, upstream, slot):
        return span[0]
    start = window_start(child, slot) if dependency.window == "all" else slot
    latest = book.history.latest_run(dependency.job, start)
    return latest.logical_time if latest else start
