"""The commands that put things right."""

from cronlite.reports.reading import Reading
from cronlite.runs.records import Backfill, Run
from cronlite.runs.repairs import backfill_range, rerun_run, rerun_slot
from cronlite.scheduler.verdict import Standing, standing_of


def went_wrong(run: Run) -> bool:
    """Whether it ended without doing work that was due."""
    return standing_of(run) in (Standing.FAILED, Standing.UNFILLED)


def repair_run(reading: Reading, run: Run) -> str | None:
    if not went_wrong(run) or (entry := reading.entry(run.job)) is None:
        return None
    if run.state == "blocked":
        return run.repair
    if run.slots > 1:
        return backfill_range(entry, run.logical_time, run.last_slot)
    return rerun_run(run.id)


def repair_slot(reading: Reading, job: str, slot: int) -> str:
    return rerun_slot(job, reading.stamp(slot, job))


def repair_backfill(reading: Reading, backfill: Backfill) -> str | None:
    if backfill.state != "failed" or (entry := reading.entry(backfill.job)) is None:
        return None
    up, down = bool(backfill.upstream), bool(backfill.downstream)
    return backfill_range(entry, backfill.first, backfill.last, upstream=up, downstream=down)
