"""Owed work in words, each job's with the command that repairs it."""

from itertools import groupby, islice

from cronlite.reports.arguments import name_cursor
from cronlite.reports.chain import (
    follow,
    label,
    link_of,
    repair_chain,
    root_cause,
    why_missed,
    words_of,
)
from cronlite.reports.reading import Reading
from cronlite.reports.repairs import repair_run
from cronlite.reports.views.runs import FailureGroup, FailurePage
from cronlite.runs import words
from cronlite.runs.owed import OWED_KINDS, Owed
from cronlite.runs.repairs import Repair, backfill_range, command_of
from cronlite.runs.run import Run
from cronlite.store.queries.jobs import progress_of
from cronlite.store.queries.owed import newest_owed, owed_slot_range, owed_work
from cronlite.wording import count

_SHOWN = 5
_GRAVITY = list(OWED_KINDS.values())


def failures(
    reading: Reading, *, job: str | None = None, limit: int = 100, cursor: str | None = None
) -> FailurePage:
    """Owed work by job: what failed, was missed, lost, cancelled or blocked, or is stalled."""
    after = name_cursor(cursor)
    later = (each for each in owed_work(reading.db, job) if each.job > after)
    by_job = (list(kinds) for _, kinds in groupby(later, lambda each: each.job))
    found = list(islice(by_job, limit + 1))
    return {
        "failures": [_group(reading, kinds) for kinds in found[:limit]],
        "next": found[limit - 1][0].job if len(found) > limit else None,
    }


def describe(reading: Reading, owed: Owed, newest: Run) -> str:
    """A job's owed work of one kind, by the newest of it. It follows the job's name."""
    link, total = link_of(newest, newest.last_slot), owed.slots
    which = label(reading, link) or ""
    slots = f"its slot for {which}" if total == 1 else f"{total:,} slots, the last for {which}"
    earlier = count(total - 1, "earlier run")
    match owed.kind:
        case "missed":
            return f"missed {slots}: {why_missed(reading, newest, newest.last_slot)}"
        case "skipped":
            return f"lost {slots}: {newest.reason}"
        case "failed":
            success_at = progress_of(reading.db, newest.job).last_success_at or 0
            since = "; it has succeeded since" if success_at > newest.changed_at else ""
            return words.clause(newest, which) + f", as did {earlier}" * (total > 1) + since
        case "blocked":
            late = ", past its deadline" if newest.overdue else ""
            also = f" and {earlier}" * (total > 1)
            return f"is blocked for {which}{also}{late}: {root_cause(reading, newest)}"
        case "stalled":
            return f"is stalled with {slots}: {root_cause(reading, newest)}"
    return f"for {which} {words_of(reading, link, explained=False)}" + f", like {earlier}" * (
        total > 1
    )


def repair(reading: Reading, kinds: list[Owed], newest: Run) -> Repair | None:
    """One command for all of a job's owed work of these kinds, or failing that for the newest."""
    several = sum(each.slots for each in kinds) > newest.slots
    if several and (entry := reading.entry(newest.job)):
        ended = (each for each in kinds if each.kind != "stalled")
        spans = [span for each in ended if (span := owed_slot_range(reading.db, each))]
        if spans and (first := min(spans)[0]) < (last := max(span[1] for span in spans)):
            return backfill_range(entry, first, last)
    if newest.state == "blocked":
        return repair_chain(reading, link_of(newest), follow(reading, link_of(newest))[-1])
    return repair_run(reading, newest)


def _group(reading: Reading, kinds: list[Owed]) -> FailureGroup:
    job = kinds[0].job
    kinds.sort(key=lambda each: _GRAVITY.index(each.kind))
    runs = [newest_owed(reading.db, each, _SHOWN) for each in kinds]
    newest = sorted((run for each in runs for run in each), key=lambda run: -run.logical_time)
    slots = {each.kind: each.slots for each in kinds}
    parts = (describe(reading, each, of_kind[0]) for each, of_kind in zip(kinds, runs, strict=True))
    ended = next((run for run in newest if not run.is_open), newest[0])
    return {
        "job": job,
        "failed": slots.get("failed", 0),
        "missed": slots.get("missed", 0),
        "owed": slots,
        "first": reading.stamp(min(each.first for each in kinds), job),
        "last": reading.stamp(max(each.last for each in kinds), job),
        "summary": "; also ".join(parts),
        "repair": command_of(repair(reading, kinds, ended)),
        "ack": f"cronlite ack {job}",
        "runs": reading.briefs(run.id for run in newest[:_SHOWN]),
    }
