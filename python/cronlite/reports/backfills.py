"""Backfills: how far each has come, and what a failed one has left to do."""

from cronlite.errors import NotFoundError
from cronlite.jobs.schedule.timetable import TIMETABLE_ERRORS
from cronlite.reports.arguments import check_id, number_cursor
from cronlite.reports.reading import Reading
from cronlite.reports.views.runs import BackfillPage, BackfillView
from cronlite.runs.records import FAILURES_TO_STOP, Backfill
from cronlite.runs.repairs import Repair, backfill_range, command_of, with_env
from cronlite.runs.run import Run
from cronlite.runs.states import FAULT_STATES, OPEN_STATES
from cronlite.store.queries.backfills import (
    backfills_before,
    count_listed,
    count_listed_in,
    filled_slots,
    stopped_backfills,
)
from cronlite.store.queries.owed import owes_only_for
from cronlite.store.queries.pipelines import connected, descendants
from cronlite.store.rows import texts

_NOTICE_FOR = 7 * 86_400
_MOST_NOTICES = 3


def backfill(reading: Reading, backfill_id: int) -> BackfillView:
    """One backfill and how far it has come."""
    check_id("backfill", backfill_id)
    found = reading.history.backfill(backfill_id)
    if found is None:
        raise NotFoundError(f"there is no backfill {backfill_id}")
    return backfill_view(reading, found)


def backfills(
    reading: Reading, *, job: str | None = None, limit: int = 50, cursor: str | None = None
) -> BackfillPage:
    """Backfills, newest first."""
    found = backfills_before(reading.db, number_cursor(cursor), job, limit + 1)
    return {
        "backfills": [backfill_view(reading, each) for each in found[:limit]],
        "next": str(found[limit - 1].id) if len(found) > limit else None,
    }


def backfill_view(reading: Reading, backfill: Backfill) -> BackfillView:
    job, failed = backfill.job, backfill.state == "failed"
    done = backfill.succeeded + backfill.failed + backfill.skipped
    unrepaired = count_listed_in(reading.db, backfill.id, FAULT_STATES) if failed else 0
    repaired = (
        failed
        and not unrepaired
        and not count_listed_in(reading.db, backfill.id, OPEN_STATES)
        and _is_filled(reading, backfill)
    )
    repair = _repair(reading, backfill) if failed and not repaired else None
    return {
        "id": backfill.id,
        "job": backfill.selection or job,
        "first": reading.stamp(backfill.first, job),
        "last": reading.stamp(backfill.last, job),
        "state": backfill.state,
        "reason": backfill.reason,
        "actor": backfill.actor,
        "created_at": reading.stamp(backfill.created_at, job),
        "ended_at": reading.maybe_stamp(backfill.ended_at, job),
        "pipeline": bool(backfill.pipeline),
        "force": bool(backfill.force),
        "keep_going": bool(backfill.keep_going),
        "parallel": backfill.parallel,
        "env": reading.sight.variables(texts(backfill.env)),
        "total": backfill.total,
        "done": done,
        "succeeded": backfill.succeeded,
        "failed": backfill.failed,
        "skipped": backfill.skipped,
        "stopped_by_failures": failed
        and not backfill.keep_going
        and backfill.failed >= FAILURES_TO_STOP
        and done < backfill.total,
        "unrepaired": unrepaired,
        "repaired": repaired,
        "repair": command_of(repair),
        "repair_action": repair,
    }


def repair_with_the_rest(reading: Reading, run: Run) -> Repair | None:
    """If a backfill stopped over this job's owed runs, the repair of all that it has left."""
    number = run.request.backfill_id
    found = None if number is None else reading.history.backfill(number)
    if found is None or found.state != "failed":
        return None
    stopped = found.succeeded + found.failed + found.skipped < found.total
    return (
        _repair(reading, found)
        if stopped and owes_only_for(reading.db, run.job, found.id)
        else None
    )


def left_unfinished(reading: Reading) -> list[str]:
    """Notices of stopped backfills whose failures were repaired, but not the runs after those."""
    stopped = stopped_backfills(reading.db, reading.now - _NOTICE_FOR, _MOST_NOTICES)
    return [
        f"Backfill {view['id']} of {view['job']} was stopped, and some of its runs have never "
        f"begun. To finish it: {view['repair']}"
        for view in (backfill_view(reading, each) for each in stopped)
        if view["repair"] and not view["unrepaired"]
    ]


def _is_filled(reading: Reading, backfill: Backfill) -> bool:
    """Whether the slots that it never started have been filled since."""
    db, jobs = reading.db, reading.several(backfill.selection) or [backfill.job]
    if count_listed(db, backfill.id) >= backfill.total:
        return True
    if backfill.pipeline:
        jobs = connected(db, *jobs)
    elif backfill.downstream:
        jobs = list({each for job in jobs for each in (job, *descendants(db, job, -1))})
    # Upstream slots need no look: a success of the job that needs them shows that they are filled.
    last, since = min(backfill.last, int(backfill.created_at)), backfill.force * backfill.created_at
    for entry in filter(None, map(reading.entry, jobs)):
        name, timetable = entry.job.name, entry.timetable
        first = max(backfill.first, (reading.history.pruned_until(name) or backfill.first - 1) + 1)
        filled = filled_slots(db, name, first, last, since)
        try:
            slot = timetable.next_after(first - 1)
            while slot is not None and slot <= last:
                if slot not in filled and not timetable.holiday(slot):
                    return False
                slot = timetable.next_after(slot)
        except TIMETABLE_ERRORS:
            return False
    return True


def _repair(reading: Reading, backfill: Backfill) -> Repair | None:
    if (entry := reading.entry(backfill.job)) is None:
        return None
    # Successes that it was to repeat and never started would otherwise be left alone.
    force = bool(backfill.force) and count_listed(reading.db, backfill.id) < backfill.total
    repair = backfill_range(
        entry,
        backfill.first,
        backfill.last,
        upstream=bool(backfill.upstream),
        downstream=bool(backfill.downstream),
        pipeline=bool(backfill.pipeline),
        force=force,
        jobs=backfill.selection,
    )
    return with_env(repair, texts(backfill.env))
