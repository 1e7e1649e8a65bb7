"""The commands that put things right."""

from cronlite.agent.reports.reading import Reading
from cronlite.jobs.records import DELIBERATE_SKIPS, Run


def went_wrong(run: Run) -> bool:
    """Whether it ended without doing work that was due."""
    if run.state == "skipped":
        return run.cause not in DELIBERATE_SKIPS
    return run.state in ("failed", "blocked", "missed", "cancelled")


def repair_run(reading: Reading, run: Run) -> str | None:
    if not went_wrong(run) or reading.entry(run.job) is None:
        return None
    if run.state == "blocked":
        return run.repair
    if run.slots > 1:
        return repair_range(reading, run.job, run.logical_time, run.last_slot)
    return f"cronlite rerun {run.id}"


def repair_slot(reading: Reading, job: str, slot: int) -> str:
    return f"cronlite rerun {job} --at {reading.stamp(slot, job)}"


def repair_range(reading: Reading, job: str, first: int, last: int) -> str:
    entry = reading.entry(job)
    upstream = " --upstream" if entry and entry.job.depends_on else ""
    bounds = f"--from {reading.stamp(first, job)} --to {reading.stamp(last, job)}"
    return f"cronlite backfill {job} {bounds}{upstream}"
