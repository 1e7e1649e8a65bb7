"""The Python face of the API."""

# The agent is trusted to answer with the views that its routes declare.
# mypy: disable-error-code="no-any-return"

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from cronlite.api.calls import job_route
from cronlite.api.reads import Read
from cronlite.api.watching import Watcher

if TYPE_CHECKING:
    from cronlite.alerts.test_alert import Trial
    from cronlite.jobs.job import Job, Pool
    from cronlite.reports.arguments import Time
    from cronlite.reports.views.jobs import JobView, Plan
    from cronlite.reports.views.runs import BackfillPlan, BackfillView, RunView, Started

    Definition = Job | Mapping[str, Any]


class Client(Watcher):
    """All that the command line can do to jobs and runs. It works while no agent runs, too.

    Answers are the API's JSON as plain dicts, and refusals are those of `cronlite.errors`. A time
    is a date, a datetime, or text such as "yesterday 02:14". One client serves any number of
    threads, and holds nothing that needs closing.

        client = Client()
        client.add_job({"name": "backup", "expression": "0 2 * * *", "command": "./backup"})
        run = client.wait(client.trigger("backup")["id"])
    """

    def add_job(self, job: Definition) -> JobView:
        """Add a `Job`, or a dict of the same keys."""
        return self._command("POST", "jobs", job)

    def edit_job(self, name: str, changes: Mapping[str, Any]) -> JobView:
        """Change some keys of a job. None resets one, and tables are merged."""
        return self._command("PATCH", job_route(name), changes)

    def remove_job(self, name: str) -> None:
        """Remove a job. Its history stays."""
        self._command("DELETE", job_route(name))

    def remove_jobs(self, *names: str) -> None:
        """Remove all or none."""
        self._post("remove", jobs=names)

    def pause(self, *names: str) -> None:
        """Let these jobs' slots pass without a run."""
        self._post("pause", jobs=names)

    def resume(self, *names: str) -> None:
        """Let these jobs run again, from their next slots."""
        self._post("resume", jobs=names)

    def add_jobs(self, jobs: Iterable[Definition], *, dry_run: bool = False) -> Plan:
        """Add all or none. A job that is already there, and the same, is no change."""
        return self._post("import", jobs=list(jobs), dry_run=dry_run)

    def apply(
        self,
        source: str | os.PathLike[str],
        jobs: Iterable[Definition] | None = None,
        pools: Mapping[str, Pool | Mapping[str, Any]] | None = None,
        *,
        dry_run: bool = False,
    ) -> Plan:
        """Make the jobs and pools that came from the file `source` match it, all or nothing.

        Given `jobs`, they and `pools` stand for its content, and the file is not read.
        """
        if jobs is None:
            from cronlite.jobs.files.job_file import read_job_file

            found = read_job_file(source)
            jobs, pools = found.jobs, found.pools
        return self._post(
            "apply", source=os.path.abspath(source), jobs=list(jobs), pools=pools, dry_run=dry_run
        )

    def reload(self) -> Plan:
        """Read the settings and jobs.d again."""
        return self._post("reload")

    def trigger(
        self, name: str, *, env: Mapping[str, str] | None = None, downstream: bool = False
    ) -> Started:
        """Run a job now. This returns at once; `wait` gives the result."""
        return self._post(f"{job_route(name)}/trigger", env=env, downstream=downstream)

    def rerun(self, run_id: int, *, downstream: bool = False) -> Started:
        """Add an attempt to a run. What it blocked goes on if that succeeds."""
        return self._post(f"runs/{run_id:d}/rerun", downstream=downstream)

    def rerun_job(self, name: str, *, at: Time | None = None, downstream: bool = False) -> Started:
        """Rerun a job's slot `at` a time, or else its latest unsuccessful one."""
        return self._post(f"{job_route(name)}/rerun", at=at, downstream=downstream)

    def cancel(self, run_id: int) -> RunView:
        """Cancel a run. If it is running, it ends once its processes have."""
        return self._post(f"runs/{run_id:d}/cancel")

    def cancel_job(self, name: str) -> list[int]:
        """Cancel all of a job's open runs, and give their ids."""
        return self._post(f"{job_route(name)}/cancel")["cancelled"]

    def ack(self, run_id: int) -> RunView:
        """Take a failed or missed run off the list of failures."""
        return self._post(f"runs/{run_id:d}/ack")

    def ack_job(self, name: str) -> int:
        """Take all of a job's runs off the list of failures, and count them."""
        return self._post(f"{job_route(name)}/ack")["acknowledged"]

    def start_backfill(
        self,
        name: str,
        first: Time,
        last: Time,
        *,
        upstream: bool = False,
        downstream: bool = False,
        force: bool = False,
        keep_going: bool = False,
        parallel: int = 1,
    ) -> BackfillView:
        """Run a job's slots from `first` to `last`, both included. This returns at once."""
        return self._post(
            f"{job_route(name)}/backfill",
            **{"from": first, "to": last},
            upstream=upstream,
            downstream=downstream,
            force=force,
            keep_going=keep_going,
            parallel=parallel,
        )

    def plan_backfill(
        self,
        name: str,
        first: Time,
        last: Time,
        *,
        upstream: bool = False,
        downstream: bool = False,
        force: bool = False,
    ) -> BackfillPlan:
        """What `start_backfill` would run."""
        return self._ask(
            f"{job_route(name)}/backfill",
            **{"from": first, "to": last},
            upstream=upstream,
            downstream=downstream,
            force=force,
            dry_run=True,
        )

    def cancel_backfill(self, backfill_id: int) -> BackfillView:
        """Stop a backfill, and cancel its open runs."""
        return self._post(f"backfills/{backfill_id:d}/cancel")

    def test_alert(self, target: str | None = None) -> list[Trial]:
        """Send a test to a target or a mail address; by default, to wherever alerts go."""
        return self._post("alerts/test", target=target)["trials"]

    jobs = Read("jobs", lambda reports: reports.jobs)
    job = Read("jobs/{name}", lambda reports: reports.job)
    job_names = Read("names?{prefix}", lambda reports: reports.job_names, key="names")
    export = Read("export?{names}", lambda reports: reports.export)
    runs = Read("runs", lambda reports: reports.runs)
    run = Read("runs/{run_id}", lambda reports: reports.run)
    find_run = Read("runs/find?{target}", lambda reports: reports.find_run, key="id")
    failures = Read("failures", lambda reports: reports.failures)
    backfill = Read("backfills/{backfill_id}", lambda reports: reports.backfill)
    backfills = Read("backfills", lambda reports: reports.backfills)
    status = Read("status", lambda reports: reports.status)
    status_at = Read("status/at?{at}", lambda reports: reports.status_at)
    why = Read("jobs/{job}/why", lambda reports: reports.why)
    why_run = Read("runs/{run_id}/why", lambda reports: reports.why_run)
    stats = Read("stats", lambda reports: reports.stats)
    upcoming = Read("upcoming", lambda reports: reports.upcoming)
    graph = Read("graph?{job}", lambda reports: reports.graph)
    pipelines = Read("pipelines", lambda reports: reports.pipelines)
    grid = Read("jobs/{job}/grid", lambda reports: reports.grid)
    timeline = Read("timeline", lambda reports: reports.timeline)
    health = Read("health", lambda reports: reports.health)

    def metrics(self) -> str:
        """Prometheus's text format."""
        return self._fetch("/metrics").body.decode()
