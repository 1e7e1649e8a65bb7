"""Dead letters and missed slots, each job's with the command that repairs them."""

from cronlite.reports.absence import absence
from cronlite.reports.arguments import name_cursor
from cronlite.reports.chain import label, link_of
from cronlite.reports.reading import Reading
from cronlite.reports.repairs import repair_run
from cronlite.reports.views.runs import FailureGroup, FailurePage
from cronlite.runs import words
from cronlite.runs.repairs import Repair, backfill_range, command_of
from cronlite.runs.run import Run
from cronlite.store.queries.jobs import progress_of
from cronlite.store.queries.trouble import (
    DeadLetters,
    dead_letters,
    dead_slot_range,
    newest_dead_letters,
)
from cronlite.wording import count

_SHOWN = 5


def failures(
    reading: Reading, *, job: str | None = None, limit: int = 100, cursor: str | None = None
) -> FailurePage:
    """Dead letters and missed slots that are not yet rerun or acknowledged, by job."""
    found = dead_letters(reading.db, job=job, after=name_cursor(cursor), limit=limit + 1)
    return {
        "failures": [_group(reading, letters) for letters in found[:limit]],
        "next": found[limit - 1].job if len(found) > limit else None,
    }


def describe(reading: Reading, newest: Run, total: int) -> str:
    """`total` failed runs or missed slots of one job, by the newest of them."""
    which = label(reading, link_of(newest, newest.last_slot)) or ""
    if newest.state == "missed":
        slots = f"its slot for {which}" if total == 1 else f"{total:,} slots, the last for {which}"
        return f"missed {slots}: {absence(reading, newest.last_slot, newest.job)}"
    earlier = f", as did {count(total - 1, 'earlier run')}" if total > 1 else ""
    recovered = (progress_of(reading.db, newest.job).last_success_at or 0) > newest.changed_at
    since = "; it has succeeded since" if recovered else ""
    return f"{words.clause(newest, which)}{earlier}{since}"


def repair_all(reading: Reading, newest: Run, total: int, state: str | None) -> Repair | None:
    """One command for all of a job's dead letters in a `state`, or failing that for the newest."""
    if total > newest.slots and (entry := reading.entry(newest.job)):
        first, last = dead_slot_range(reading.db, newest.job, state)
        if first is not None and last is not None and first < last:
            return backfill_range(entry, first, last)
    return repair_run(reading, newest)


def _group(reading: Reading, letters: DeadLetters) -> FailureGroup:
    job = letters.job
    ids = newest_dead_letters(reading.db, job, None, _SHOWN)
    parts = [
        describe(reading, reading.require_run(run_id), total)
        for state, total in (("failed", letters.failed), ("missed", letters.missed))
        if total
        for run_id in newest_dead_letters(reading.db, job, state, 1)
    ]
    return {
        "job": job,
        "failed": letters.failed,
        "missed": letters.missed,
        "first": reading.stamp(letters.first, job),
        "last": reading.stamp(letters.last, job),
        "summary": "; also ".join(parts),
        "repair": command_of(
            repair_all(reading, reading.require_run(ids[0]), letters.failed + letters.missed, None)
        ),
        "ack": f"cronlite ack {job}",
        "runs": reading.briefs(ids),
    }
