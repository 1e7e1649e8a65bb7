"""What a runner is told in order to start an attempt."""

from contextlib import suppress
from string import Template

from cronlite.jobs.checks.host import resolve, resource_limits
from cronlite.jobs.entry import Entry
from cronlite.jobs.schedule.timetable import TIMETABLE_ERRORS
from cronlite.places import Places
from cronlite.runner.messages import Launch
from cronlite.runs.run import Run
from cronlite.scheduler.lifecycle import PROBE, Start

_SHORTEST_PROBE_TIMEOUT = 60


def time_variables(entry: Entry, logical_time: int) -> dict[str, str]:
    """What a job is told about its slot. The previous slot is empty where there is none."""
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


def launch_for(start: Start, places: Places, log_max: int, journal: bool) -> Launch:
    entry, run, attempt = start
    job, env = entry.job, _environment(entry, run, attempt or run.attempts + 1, places)
    launch = Launch(
        run_id=run.id,
        attempt=attempt,
        job=job.name,
        command=job.command,
        shell=job.shell,
        env=env,
        path=job.path,
        env_file=job.env_file,
        overrides=tuple(run.env or ()),
        user=job.user,
        working_dir=job.working_dir,
        nice=job.nice,
        umask=int(job.umask, 8),
        limits=resource_limits(job),
        kill_after=job.stop_timeout,
    )
    if attempt == PROBE and (sensor := job.wait_for):
        # A path is looked for by a process of the job's user, so a hung mount stalls no one else.
        path = Template(sensor.path or "").safe_substitute(env)
        path = resolve(job, path) if path.startswith("~") else path
        launch.command = sensor.command or ["test", "-e", path]
        launch.timeout = min(sensor.timeout, max(sensor.every, _SHORTEST_PROBE_TIMEOUT))
        return launch
    launch.stdin = job.stdin
    launch.timeout = job.timeout
    launch.memory_max = job.memory_max
    launch.check = job.check
    launch.success_codes = job.success_codes
    launch.log_path = places.log(run.id, attempt)
    launch.log_max = log_max
    launch.journal = journal and job.journal_output
    return launch


def _environment(entry: Entry, run: Run, attempt: int, places: Places) -> dict[str, str]:
    env = {
        **entry.job.env,
        **(run.env or {}),
        **time_variables(entry, run.logical_time),
        "CRONLITE_JOB": run.job,
        "CRONLITE_RUN_ID": str(run.id),
        "CRONLITE_ATTEMPT": str(attempt),
        "CRONLITE_LAST_FAILURE": run.last_failure or "",
    }
    if places.scope == "home":
        env["CRONLITE_HOME"] = places.state_dir
    return env
