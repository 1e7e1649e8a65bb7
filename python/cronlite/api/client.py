"""The Python face of the API."""

# The agent is trusted to answer with the views that its routes declare.
# mypy: disable-error-code="no-any-return"

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from cronlite.api.calls import job_route
from cronlite.api.watching import Watcher

if TYPE_CHECKING:
    from datetime import date

    from cronlite.alerts.test_alert import Trial
    from cronlite.jobs.job import Job, Pool
    from cronlite.reports import views

    Definition = Job | Mapping[str, Any]
    Time = str | date


class Client(Watcher):
    """All that the command line can do to jobs and runs. It works while no agent runs, too.

    Answers are the API's JSON as plain dicts, and refusals are those of `cronlite.errors`. A time
    is a date, a datetime, or text such as "yesterday 02:14". One client serves any number of
    threads, and holds nothing that needs closing.

        client = Client()
        client.add_job({"name": "backup", "expression": "0 2 * * *", "command": "./backup"})
        run = client.wait(client.trigger("backup")["id"])
    """

    def add_job(self, job: Definition) -> views.JobView:
        """Add a `Job`, or a dict of the same keys."""
        return self._command("POST", "jobs", job)

    def edit_job(self, name: str, changes: Mapping[str, Any]) -> views.JobView:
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

    def add_jobs(self, jobs: Iterable[Definition], *, dry_run: bool = False) -> views.Plan:
        """Add all or none. A job that is already there, and the same, is no change."""
        return self._post("import", jobs=list(jobs), dry_run=dry_run)

    def apply(
        self,
        source: str | os.PathLike[str],
        jobs: Iterable[Definition] | None = None,
        pools: Mapping[str, Pool | Mapping[str, Any]] | None = None,
        *,
        dry_run: bool = False,
    ) -> views.Plan:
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

    def reload(self) -> views.Plan:
        """Read the settings and jobs.d again."""
        return self._post("reload")

    def trigger(
        self, name: str, *, env: Mapping[str, str] | None = None, downstream: bool = False
    ) -> views.Started:
        """Run a job now. This returns at once; `wait` gives the result."""
        return self._post(f"{job_route(name)}/trigger", env=env, downstream=downstream)

    def rerun(self, run_id: int, *, downstream: bool = False) -> views.Started:
        """Add an attempt to a run. What it blocked goes on if that succeeds."""
        return self._post(f"runs/{run_id:d}/rerun", downstream=downstream)

    def rerun_job(
        self, name: str, *, at: Time | None = None, downstream: bool = False
    ) -> views.Started:
        """Rerun a job's slot `at` a time, or else its latest unsuccessful one."""
        return self._post(f"{job_route(name)}/rerun", at=at, downstream=downstream)

    def cancel(self, run_id: int) -> views.RunView:
        """Cancel a run. If it is running, it ends once its processes have."""
        return self._post(f"runs/{run_id:d}/cancel")

    def cancel_job(self, name: str) -> list[int]:
        """Cancel all of a job's open runs, and give their ids."""
        return self._post(f"{job_route(name)}/cancel")["cancelled"]

    def ack(self, run_id: int) -> views.RunView:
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
    ) -> views.BackfillView:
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
    ) -> views.BackfillPlan:
        """What `start_backfill` would run."""
        return self._ask(
            f"{job_route(name)}/backfill",
            **{"from": first, "to": last},
            upstream=upstream,
            downstream=downstream,
            force=force,
            dry_run=True,
        )

    def cancel_backfill(self, backfill_id: int) -> views.BackfillView:
        """Stop a backfill, and cancel its open runs."""
        return self._post(f"backfills/{backfill_id:d}/cancel")

    def test_alert(self, target: str | None = None) -> list[Trial]:
        """Send a test to a target or a mail address; by default, to wherever alerts go."""
        return self._post("alerts/test", target=target)["trials"]

    def jobs(
        self,
        *,
        tag: str | None = None,
        text: str | None = None,
        paused: bool | None = None,
        recent: int = 0,
        limit: int = 100,
        cursor: str | None = None,
    ) -> views.JobPage:
        """A page of jobs, parents first. Pass its `next` as `cursor` for the following one."""
        return self._get(
            "jobs", tag=tag, text=text, paused=paused, recent=recent, limit=limit, cursor=cursor
        )

    def job(self, name: str) -> views.JobView:
        """One job, with its warnings, next runs and latest changes."""
        return self._get(job_route(name))

    def job_names(self, prefix: str = "", *, limit: int = 1000) -> list[str]:
        """The names that begin with `prefix`, sorted."""
        return self._get("names", prefix=prefix, limit=limit)["names"]

    def export(self, names: Sequence[str] = (), *, tag: str | None = None) -> views.Export:
        """The definitions of all jobs, or of some."""
        return self._get("export", names=list(names), tag=tag)

    def runs(
        self,
        *,
        job: str | None = None,
        tag: str | None = None,
        state: str | Sequence[str] | None = None,
        since: Time | None = None,
        until: Time | None = None,
        backfill: int | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> views.RunPage:
        """A page of runs, newest first."""
        return self._get(
            "runs",
            job=job,
            tag=tag,
            state=state,
            since=since,
            until=until,
            backfill=backfill,
            limit=limit,
            cursor=cursor,
        )

    def run(self, run_id: int) -> views.RunView:
        """One run, with its output's tails, every change of state, and its lineage."""
        return self._get(f"runs/{run_id:d}")

    def find_run(self, target: str, *, at: Time | None = None, started: bool = False) -> int:
        """The id that a run's number or a job's name means. `started` prefers a run that ran."""
        return self._get("runs/find", target=target, at=at, started=started)["id"]

    def failures(
        self, *, job: str | None = None, limit: int = 100, cursor: str | None = None
    ) -> views.FailurePage:
        """Dead letters and missed slots that are not yet rerun or acknowledged, by job."""
        return self._get("failures", job=job, limit=limit, cursor=cursor)

    def backfill(self, backfill_id: int) -> views.BackfillView:
        """One backfill and how far it has come."""
        return self._get(f"backfills/{backfill_id:d}")

    def backfills(
        self, *, job: str | None = None, limit: int = 50, cursor: str | None = None
    ) -> views.BackfillPage:
        """A page of backfills, newest first."""
        return self._get("backfills", job=job, limit=limit, cursor=cursor)

    def status(self, *, limit: int = 20) -> views.Status:
        """What needs attention, then what runs, waits and is next."""
        return self._get("status", limit=limit)

    def status_at(
        self, at: Time, *, tag: str | None = None, limit: int = 1000, cursor: str | None = None
    ) -> views.Moment:
        """Every job as it stood at a past time."""
        return self._get("status/at", at=at, tag=tag, limit=limit, cursor=cursor)

    def why(self, job: str, *, at: Time | None = None) -> views.Why:
        """What became of a job's latest slot, or its slot `at` a time, down to the root cause."""
        return self._get(f"{job_route(job)}/why", at=at)

    def why_run(self, run_id: int) -> views.Why:
        """What became of one run, down to the root cause."""
        return self._get(f"runs/{run_id:d}/why")

    def stats(
        self,
        *,
        job: str | None = None,
        tag: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> views.Stats:
        """Figures for each job, over the last 30 days by default."""
        return self._get(
            "stats", job=job, tag=tag, since=since, until=until, limit=limit, cursor=cursor
        )

    def upcoming(
        self,
        *,
        since: Time | None = None,
        within: str = "24h",
        tz: str | None = None,
        tag: str | None = None,
        limit: int = 50,
    ) -> views.Upcoming:
        """What fires over the whole host `within` a duration."""
        return self._get("upcoming", since=since, within=within, tz=tz, tag=tag, limit=limit)

    def graph(
        self,
        job: str | None = None,
        *,
        at: Time | None = None,
        run: int | None = None,
        limit: int = 500,
    ) -> views.Graph:
        """The pipeline that `job` is in, or all of them."""
        return self._get("graph", job=job, at=at, run=run, limit=limit)

    def pipelines(self, *, limit: int = 50, cursor: str | None = None) -> views.PipelinePage:
        """The connected groups of two or more jobs."""
        return self._get("pipelines", limit=limit, cursor=cursor)

    def grid(
        self,
        job: str,
        *,
        until: Time | None = None,
        columns: int = 30,
        offset: int = 0,
        limit: int = 100,
        cursor: str | None = None,
    ) -> views.Grid:
        """The pipeline that `job` is in, by logical time."""
        return self._get(
            f"{job_route(job)}/grid",
            until=until,
            columns=columns,
            offset=offset,
            limit=limit,
            cursor=cursor,
        )

    def timeline(
        self,
        *,
        since: Time | None = None,
        until: Time | None = None,
        job: str | None = None,
        pipeline: str | None = None,
        run: int | None = None,
        tag: str | None = None,
        limit: int = 500,
    ) -> views.Timeline:
        """Attempts and waits in a window, by default the last six hours."""
        return self._get(
            "timeline",
            since=since,
            until=until,
            job=job,
            pipeline=pipeline,
            run=run,
            tag=tag,
            limit=limit,
        )

    def health(self) -> views.Health:
        """Whether schedules are being fired and recorded."""
        return self._get("health")

    def metrics(self) -> str:
        """Prometheus's text format."""
        return self._fetch("/metrics").body.decode()
