"""What puts a run right: a command line for people, and its parts for programs."""

from typing import Literal, NotRequired, TypedDict

from cronlite.jobs.entry import Entry
from cronlite.selection import as_arguments


class Repair(TypedDict):
    kind: Literal["rerun", "backfill", "other"]
    command: str
    job: NotRequired[str]
    run_id: NotRequired[int]
    """A rerun names a run, or else the slot `at` a time."""
    at: NotRequired[str]
    first: NotRequired[str]
    """A backfill's range, to `last`."""
    last: NotRequired[str]
    upstream: NotRequired[bool]
    downstream: NotRequired[bool]
    pipeline: NotRequired[bool]
    force: NotRequired[bool]


def rerun_run(job: str, run_id: int) -> Repair:
    return Repair(kind="rerun", command=f"cronlite rerun {run_id}", job=job, run_id=run_id)


def rerun_slot(job: str, at: str) -> Repair:
    return Repair(kind="rerun", command=f"cronlite rerun {job} --at {at}", job=job, at=at)


def rerun_owed(jobs: str) -> Repair:
    """For a group or a tag: the latest slot that each of its jobs owes."""
    return Repair(kind="rerun", command=f"cronlite rerun {as_arguments(jobs)}", job=jobs)


def backfill_range(
    entry: Entry,
    first: int,
    last: int,
    *,
    upstream: bool = False,
    downstream: bool = False,
    pipeline: bool = False,
    force: bool = False,
    jobs: str | None = None,
) -> Repair:
    """A job that has upstreams always takes them in, or its runs could be blocked again.

    `jobs` is a group or a tag that is to be run in place of the job alone.
    """
    job, start, end = jobs or entry.job.name, entry.stamp(first), entry.stamp(last)
    upstream = upstream or bool(entry.job.depends_on)
    reach = " --pipeline" if pipeline else " --upstream" * upstream + " --downstream" * downstream
    return Repair(
        kind="backfill",
        command=f"cronlite backfill {as_arguments(job)} --from {start} --to {end}{reach}"
        + " --force" * force,
        job=job,
        first=start,
        last=end,
        upstream=upstream,
        downstream=downstream,
        pipeline=pipeline,
        force=force,
    )


def other_command(command: str) -> Repair:
    return Repair(kind="other", command=command)


def command_of(repair: Repair | None) -> str | None:
    return repair["command"] if repair else None
