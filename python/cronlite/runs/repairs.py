"""The command lines that are offered to put things right."""

from cronlite.jobs.entry import Entry


def rerun_run(run_id: int) -> str:
    return f"cronlite rerun {run_id}"


def rerun_slot(job: str, stamp: str) -> str:
    return f"cronlite rerun {job} --at {stamp}"


def backfill_range(
    entry: Entry, first: int, last: int, *, upstream: bool = False, downstream: bool = False
) -> str:
    """A job that has upstreams always takes them in, or its runs could be blocked again."""
    bounds = f"--from {entry.stamp(first)} --to {entry.stamp(last)}"
    reach = " --upstream" * bool(upstream or entry.job.depends_on) + " --downstream" * downstream
    return f"cronlite backfill {entry.job.name} {bounds}{reach}"
