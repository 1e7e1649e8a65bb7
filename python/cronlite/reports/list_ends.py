"""Timetables that are about to run out. One that was made in code long ago must not end unseen."""

from cronlite.jobs.schedule.timing import LIST_NOTICE
from cronlite.reports.reading import Reading
from cronlite.store.queries.jobs import lists_ending
from cronlite.wording import listing


def lists_running_out(reading: Reading) -> list[str]:
    """One notice, from a week before a list's last slot until a week after."""
    ending = lists_ending(reading.db, reading.now - LIST_NOTICE, reading.now + LIST_NOTICE)
    if not ending:
        return []
    first, last_slot = ending[0]
    verb = "runs" if last_slot > reading.now else "ran"
    others = f"; see also {listing([job for job, _ in ending[1:]])}" if ending[1:] else ""
    return [
        f"The list of times of {first} {verb} out after {reading.time_text(last_slot, first)}"
        f"{others}. Extend it, or set `ends_at`."
    ]
