"""The routes that change things.

Each function checks its request, which takes a while for a large one and so may run on any thread.
It returns the command itself, to be done where the store is written.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypedDict, TypeVar

from msgspec import Meta, Raw, ValidationError

from cronlite.agent.backfill_request import BackfillRequest
from cronlite.agent.configuration import read_configuration
from cronlite.agent.service import Service
from cronlite.api.route import decode
from cronlite.errors import InvalidError, TooLargeError
from cronlite.jobs.catalog import MAX_JOBS
from cronlite.jobs.job import Job, Pool
from cronlite.jobs.keys.kinds import shown
from cronlite.jobs.parsing import parse_job, parse_jobs
from cronlite.places import Places
from cronlite.reports.views.jobs import JobView, Plan
from cronlite.reports.views.runs import BackfillPlan, BackfillView, RunView, Started

Result = TypeVar("Result")
Command = Callable[[Service, str], Result]
"""Takes the service, and who is asking."""


def _described_as(component: str) -> Meta:
    return Meta(extra_json_schema={"$ref": f"#/components/schemas/{component}"})


JobKeys = Annotated[dict[str, Any], _described_as("Job")]
JobPatch = Annotated[dict[str, Any], _described_as("JobPatch")]
PoolKeys = Annotated[dict[str, Any], _described_as("Pool")]
# Left undecoded, because decoding them all in one call would keep every other thread waiting.
Jobs = list[Annotated[Raw, _described_as("Job")]]
Source = Annotated[
    str, Meta(pattern=r"^/[^\x00]*$", max_length=4096, description="The file's absolute path.")
]


class Cancelled(TypedDict):
    cancelled: list[int]


class Acknowledged(TypedDict):
    acknowledged: int


def add_job(body: JobKeys) -> Command[JobView]:
    """Add a job."""
    job = parse_job(body)
    return lambda service, actor: service.add_job(job, actor)


def edit_job(name: str, body: JobPatch) -> Command[JobView]:
    """Change a job by a JSON merge patch: null resets a key."""
    return lambda service, actor: service.edit_job(name, body, actor)


def remove_job(name: str) -> Command[None]:
    """Remove a job. Its history stays."""
    return lambda service, actor: service.remove_job(name, actor)


def remove_jobs(jobs: list[str]) -> Command[None]:
    """Remove several jobs, all or none."""
    return lambda service, actor: service.remove_jobs(jobs, actor)


def pause_job(name: str) -> Command[JobView]:
    """Let a job's slots pass without a run."""
    return _then_show(pause([name]), name)


def resume_job(name: str) -> Command[JobView]:
    """Let a paused job run again, from its next slot."""
    return _then_show(resume([name]), name)


def pause(jobs: list[str]) -> Command[None]:
    """Pause several jobs, all or none."""
    return lambda service, actor: service.pause(jobs, actor)


def resume(jobs: list[str]) -> Command[None]:
    """Resume several jobs, all or none."""
    return lambda service, actor: service.resume(jobs, actor)


def add_jobs(jobs: Jobs, dry_run: bool = False) -> Command[Plan]:
    """Add several jobs, all or none. One that is already there, and the same, is no change."""
    checked = _parse_jobs(jobs)
    return lambda service, actor: service.add_jobs(checked, actor, dry_run=dry_run)


def apply(
    source: Source, jobs: Jobs, pools: dict[str, PoolKeys] | None = None, dry_run: bool = False
) -> Command[Plan]:
    """Make the jobs and pools that came from a file match these, all or nothing."""
    checked = _parse_jobs(jobs)
    limits = {name: Pool.parse(keys, f"pool {shown(name)}") for name, keys in (pools or {}).items()}
    return lambda service, actor: service.apply(source, checked, limits, actor, dry_run=dry_run)


def reload(places: Places) -> Command[Plan]:
    """Read the settings and jobs.d again."""
    read = read_configuration(places)
    return lambda service, actor: service.reload(actor, read)


def trigger(
    name: str, env: dict[str, str] | None = None, downstream: bool = False
) -> Command[Started]:
    """Run a job now, ignoring its upstreams. Answers at once."""
    return lambda service, actor: service.trigger(name, actor, env=env, downstream=downstream)


def rerun(run_id: int, downstream: bool = False) -> Command[Started]:
    """Add an attempt to a run, under the job's current definition. Answers at once."""
    return lambda service, actor: service.rerun(run_id, actor, downstream=downstream)


def rerun_job(name: str, at: str | None = None, downstream: bool = False) -> Command[Started]:
    """Rerun a job's slot `at` a time, or else its latest unsuccessful one. Answers at once."""
    return lambda service, actor: service.rerun_job(name, actor, at=at, downstream=downstream)


def cancel(run_id: int) -> Command[RunView]:
    """Cancel a run. If it is running, it ends once its processes have."""
    return lambda service, actor: service.cancel(run_id, actor)


def cancel_job(name: str) -> Command[Cancelled]:
    """Cancel all of a job's open runs."""
    return lambda service, actor: Cancelled(cancelled=service.cancel_job(name, actor))


def ack(run_id: int) -> Command[RunView]:
    """Take a failed or missed run off the list of failures."""
    return lambda service, actor: service.ack(run_id, actor)


def ack_job(name: str) -> Command[Acknowledged]:
    """Take all of a job's runs off the list of failures."""
    return lambda service, actor: Acknowledged(acknowledged=service.ack_job(name, actor))


def start_backfill(name: str, body: BackfillRequest) -> Command[BackfillView | BackfillPlan]:
    """Run a job's slots in a range, both ends included, or with `dry_run` show the plan."""
    return lambda service, actor: service.backfill(name, body, actor)


def cancel_backfill(backfill_id: int) -> Command[BackfillView]:
    """Stop a backfill, and cancel its open runs."""
    return lambda service, actor: service.cancel_backfill(backfill_id, actor)


def _then_show(command: Command[None], name: str) -> Command[JobView]:
    def do(service: Service, actor: str) -> JobView:
        command(service, actor)
        return service.reports.job(name)

    return do


def _parse_jobs(jobs: list[Raw]) -> list[Job]:
    if len(jobs) > MAX_JOBS:
        raise TooLargeError(
            f"an agent holds at most {MAX_JOBS:,} jobs, and these are {len(jobs):,}"
        )
    try:
        return parse_jobs(map(decode, jobs))
    except ValidationError as error:
        raise InvalidError(f"jobs: {error}") from None
