"""Every question that can be asked of the store. Safe in any thread; it never writes."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from sqlite3 import Connection

from cronlite.agent.state import AgentState

from cronlite.agent import views
from cronlite.jobs.settings import Settings
from cronlite.places import Places


class Reports:
    """Each call sees one moment of the store.

    Times are text for `parse_time`, read in the job's zone if one job is named, else in the
    host's. A bad time, state, limit or cursor raises `InvalidError`; an unknown job, run or
    backfill `NotFoundError`. A limit is from 1 to 1,000.
    """

    def __init__(
        self,
        snapshot: Callable[[], AbstractContextManager[Connection]],
        places: Places,
        agent: Callable[[], AgentState | None],
        settings: Callable[[], Settings],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._snapshot = snapshot
        self._places = places
        self._agent = agent
        self._settings = settings
        self._clock = clock

    def jobs(
        self,
        *,
        tag: str | None = None,
        text: str | None = None,
        paused: bool | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> views.JobPage:
        """Jobs, parents first. `text` is part of a name, description or command."""
        raise NotImplementedError

    def job(self, name: str) -> views.JobView:
        """One job, with its warnings, next runs and latest changes."""
        raise NotImplementedError

    def job_names(self, prefix: str = "", *, limit: int = 1000) -> list[str]:
        """The names that begin with `prefix`, sorted."""
        raise NotImplementedError

    def export(self, names: Sequence[str] = (), *, tag: str | None = None) -> views.Export:
        """The definitions of all jobs, or of some, with the pools that job files define."""
        raise NotImplementedError

    def runs(
        self,
        *,
        job: str | None = None,
        tag: str | None = None,
        state: str | Sequence[str] | None = None,
        since: str | None = None,
        until: str | None = None,
        backfill: int | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> views.RunPage:
        """Runs by logical time, newest first. `state` may be several, also joined by commas."""
        raise NotImplementedError

    def run(self, run_id: int) -> views.RunView:
        """One run, with its output's tails, every change of state, and its lineage."""
        raise NotImplementedError

    def find_run(self, target: str, *, at: str | None = None, started: bool = False) -> int:
        """The id that `target` means: a run's own, or a job's latest run or its run `at` a time.

        `started` prefers the job's latest run that has an attempt, as for showing output.
        """
        raise NotImplementedError

    def log_source(self, run_id: int, attempt: int | None = None) -> views.LogSource:
        """Where an attempt's output is; the latest's by default. Not found if none started."""
        raise NotImplementedError

    def failures(
        self, *, job: str | None = None, limit: int = 100, cursor: str | None = None
    ) -> views.FailurePage:
        """Dead letters and missed slots that are not yet rerun or acknowledged, by job."""
        raise NotImplementedError

    def backfill(self, backfill_id: int) -> views.BackfillView:
        """One backfill and how far it has come."""
        raise NotImplementedError

    def backfills(
        self, *, job: str | None = None, limit: int = 50, cursor: str | None = None
    ) -> views.BackfillPage:
        """Backfills, newest first."""
        raise NotImplementedError

    def status(self, *, limit: int = 20) -> views.Status:
        """What needs attention, then what runs, waits and is next."""
        raise NotImplementedError

    def status_at(
        self, at: str, *, tag: str | None = None, limit: int = 1000, cursor: str | None = None
    ) -> views.Moment:
        """Every job as it stood at a past time."""
        raise NotImplementedError

    def why(self, job: str, *, at: str | None = None) -> views.Why:
        """What became of the job's latest slot, or its slot `at` a time, down to the root cause."""
        raise NotImplementedError

    def why_run(self, run_id: int) -> views.Why:
        """What became of one run, down to the root cause."""
        raise NotImplementedError

    def stats(
        self,
        *,
        job: str | None = None,
        tag: str | None = None,
        since: str | None = None,
        until: str | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> views.Stats:
        """Figures for each job, over the last 30 days by default. One job comes with its series."""
        raise NotImplementedError

    def upcoming(
        self, *, within: str = "24h", tag: str | None = None, limit: int = 50
    ) -> views.Upcoming:
        """What fires over the whole host `within` a duration of up to 31 days."""
        raise NotImplementedError

    def graph(
        self,
        job: str | None = None,
        *,
        at: str | None = None,
        run: int | None = None,
        limit: int = 500,
    ) -> views.Graph:
        """The pipeline that `job` is in, or all of them.

        Nodes carry the runs that go with the job's slot `at` a time, or with one `run`.
        """
        raise NotImplementedError

    def pipelines(self, *, limit: int = 50, cursor: str | None = None) -> views.PipelinePage:
        """The connected groups of two or more jobs."""
        raise NotImplementedError

    def grid(
        self,
        job: str,
        *,
        until: str | None = None,
        columns: int = 30,
        limit: int = 100,
        cursor: str | None = None,
    ) -> views.Grid:
        """The pipeline that `job` is in, by logical time. A lone job is a grid of one row."""
        raise NotImplementedError

    def timeline(
        self,
        *,
        since: str | None = None,
        until: str | None = None,
        job: str | None = None,
        pipeline: str | None = None,
        tag: str | None = None,
        limit: int = 500,
    ) -> views.Timeline:
        """Attempts and waits in a window, by default the last six hours. `limit` counts runs."""
        raise NotImplementedError

    def metrics(self) -> str:
        """Prometheus's text format, version 0.0.4."""
        raise NotImplementedError

    def health(self) -> views.Health:
        """Whether schedules are being fired and recorded. Failing jobs don't count."""
        raise NotImplementedError
