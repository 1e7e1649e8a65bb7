"""What a job is told about its run."""

from collections.abc import Mapping
from contextlib import suppress
from string import Template

from cronlite.errors import InvalidError
from cronlite.jobs.entry import Entry
from cronlite.jobs.job import Job
from cronlite.jobs.parsing import edit_job
from cronlite.jobs.schedule.timetable import TIMETABLE_ERRORS
from cronlite.runs.run import Run


def time_variables(entry: Entry, logical_time: int) -> dict[str, str]:
    """The previous slot is empty where there is none."""
    stamp, previous = entry.stamp(logical_time), ""
    with suppress(*TIMETABLE_ERRORS):
        slot = entry.timetable.latest_working(logical_time - 1)
        previous = "" if slot is None else entry.stamp(slot)
    return {
        "CRONLITE_LOGICAL_TIME": stamp,
        "CRONLITE_LOGICAL_DATE": stamp[:10],
        "CRONLITE_PREVIOUS_TIME": previous,
        "CRONLITE_PREVIOUS_DATE": previous[:10],
    }


def check_given_env(job: Job, env: Mapping[str, str] | None) -> dict[str, str] | None:
    """The variables of a request's `--env`, unless the job's own `env` could not hold them."""
    if not env:
        return None
    edit_job(job, {"env": env})
    if taken := [key for key in env if key.startswith("CRONLITE_")]:
        raise InvalidError(f"env: cronlite sets {taken[0]} itself; `rerun` runs a past slot")
    return dict(env)


def run_variables(entry: Entry, run: Run, attempt: int) -> dict[str, str]:
    """The run's own variables, which beat the job's `env` and `env_file`."""
    return {
        **run.given_env,
        **time_variables(entry, run.logical_time),
        "CRONLITE_JOB": run.job,
        "CRONLITE_RUN_ID": str(run.id),
        "CRONLITE_ATTEMPT": str(attempt),
        "CRONLITE_LAST_FAILURE": run.last_failure or "",
    }


def sensor_path(entry: Entry, run: Run) -> str | None:
    """`wait_for.path` with the variables that are known without the host filled in."""
    sensor = entry.job.wait_for
    if sensor is None or sensor.path is None:
        return None
    known = {**entry.job.env, **run_variables(entry, run, run.attempts + 1)}
    return Template(sensor.path).safe_substitute(known)
