"""The commands that put things right."""

from cronlite.reports.reading import Reading
from cronlite.runs.repairs import Repair, backfill_range, rerun_run, rerun_slot
from cronlite.runs.run import Run


def repair_run(reading: Reading, run: Run) -> Repair | None:
    if not run.went_wrong or (entry := reading.entry(run.job)) is None:
        return None
    if run.state == "blocked":
        return run.repair
    if run.slots > 1:
        return backfill_range(entry, run.logical_time, run.last_slot)
    return rerun_run(run.job, run.id)


def repair_slot(reading: Reading, job: str, slot: int) -> Repair:
    return rerun_slot(job, reading.stamp(slot, job))
