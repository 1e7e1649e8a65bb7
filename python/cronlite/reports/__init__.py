"""Every question that can be asked of the store. Safe in any thread; it never writes."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from sqlite3 import Connection

from cronlite.errors import InvalidError
from cronlite.jobs.catalog import MAX_JOBS
from cronlite.jobs.settings import Settings
from cronlite.places import Places
from cronlite.reports import failures, graph, grid, jobs, runs, stats, status, timeline, views, why
from cronlite.reports.agent_state import AgentState
from cronlite.reports.arguments import (
    check_count,
    check_id,
    check_text,
    job_cursor,
    name_cursor,
    number_cursor,
    parse_states,
    run_cursor,
)
from cronlite.reports.metrics import text as metrics_text
from cronlite.reports.reading import Reading
from cronlite.reports.upcoming import ahead
from cronlite.store.queries.jobs import names_from
from cronlite.store.queries.search import RunFilter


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
        recent: int = 0,
        limit: int = 100,
        cursor: str | None = None,
    ) -> views.JobPage:
        """Jobs, parents first. `text` is part of a name, description or command.

        `recent` adds that many of each job's latest runs.
        """
        check_text(tag=tag, text=text)
        check_count("limit", limit)
        check_count("recent", recent, 0, 100)
        after = job_cursor(cursor)
        with self._reading() as reading:
            return jobs.page(
                reading, tag=tag, text=text, paused=paused, recent=recent, after=after, limit=limit
            )

    def job(self, name: str) -> views.JobView:
        """One job, with its warnings, next runs and latest changes."""
        check_text(job=name)
        with self._reading() as reading:
            return jobs.one(reading, name)

    def job_names(self, prefix: str = "", *, limit: int = 1000) -> list[str]:
        """The names that begin with `prefix`, sorted."""
        check_text(prefix=prefix)
        check_count("limit", limit)
        with self._snapshot() as db:
            return names_from(db, prefix, limit)

    def export(self, names: Sequence[str] = (), *, tag: str | None = None) -> views.Export:
        """The definitions of all jobs, or of some, with the pools that job files define."""
        check_text(tag=tag)
        for name in names:
            check_text(job=name)
        with self._reading() as reading:
            return jobs.export(reading, names, tag)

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
        check_text(tag=tag)
        check_count("limit", limit)
        check_id("backfill", backfill or 0)
        states, before = parse_states(state), run_cursor(cursor)
        with self._reading(job) as reading:
            first, last = runs.window(reading, since, until, job)
            wanted = RunFilter(job, tag, states, first, last, backfill)
            return runs.page(reading, wanted, before, limit)

    def run(self, run_id: int) -> views.RunView:
        """One run, with its output's tails, every change of state, and its lineage."""
        with self._reading() as reading:
            return runs.one(reading, run_id)

    def find_run(self, target: str, *, at: str | None = None, started: bool = False) -> int:
        """The id that `target` means: a run's own, or a job's latest run or its run `at` a time.

        `started` prefers the job's latest run that has an attempt, as for showing output.
        """
        check_text(job=target)
        with self._reading() as reading:
            return runs.find(reading, target, at, started=started)

    def log_source(self, run_id: int, attempt: int | None = None) -> views.LogSource:
        """Where an attempt's output is; the latest's by default. Not found if none started."""
        with self._reading() as reading:
            return runs.log_source(reading, run_id, attempt)

    def failures(
        self, *, job: str | None = None, limit: int = 100, cursor: str | None = None
    ) -> views.FailurePage:
        """Dead letters and missed slots that are not yet rerun or acknowledged, by job."""
        check_count("limit", limit)
        with self._reading(job) as reading:
            return failures.page(reading, job, name_cursor(cursor), limit)

    def backfill(self, backfill_id: int) -> views.BackfillView:
        """One backfill and how far it has come."""
        with self._reading() as reading:
            return runs.backfill(reading, backfill_id)

    def backfills(
        self, *, job: str | None = None, limit: int = 50, cursor: str | None = None
    ) -> views.BackfillPage:
        """Backfills, newest first."""
        check_count("limit", limit)
        with self._reading(job) as reading:
            return runs.backfills(reading, job, number_cursor(cursor), limit)

    def status(self, *, limit: int = 20) -> views.Status:
        """What needs attention, then what runs, waits and is next."""
        check_count("limit", limit)
        with self._reading() as reading:
            return status.now(reading, limit)

    def status_at(
        self, at: str, *, tag: str | None = None, limit: int = 1000, cursor: str | None = None
    ) -> views.Moment:
        """Every job as it stood at a past time."""
        check_text(tag=tag)
        check_count("limit", limit)
        with self._reading() as reading:
            return status.then(reading, at, tag, name_cursor(cursor), limit)

    def why(self, job: str, *, at: str | None = None) -> views.Why:
        """What became of the job's latest slot, or its slot `at` a time, down to the root cause."""
        with self._reading(job) as reading:
            return why.of_job(reading, job, at)

    def why_run(self, run_id: int) -> views.Why:
        """What became of one run, down to the root cause."""
        with self._reading() as reading:
            return why.of_run(reading, run_id)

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
        check_text(tag=tag)
        check_count("limit", limit)
        after = name_cursor(cursor)
        with self._reading(job) as reading:
            return stats.page(
                reading, job=job, tag=tag, since=since, until=until, after=after, limit=limit
            )

    def upcoming(
        self,
        *,
        since: str | None = None,
        within: str = "24h",
        tz: str | None = None,
        tag: str | None = None,
        limit: int = 50,
    ) -> views.Upcoming:
        """What fires over the whole host `within` a duration of up to 31 days.

        The window begins now, or `since` a later time. `tz` is the zone whose hours are counted.
        """
        check_text(tag=tag, tz=tz)
        check_count("limit", limit)
        with self._reading() as reading:
            return ahead(reading, since=since, within=within, tz=tz, tag=tag, limit=limit)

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
        check_count("limit", limit)
        if at is not None and job is None:
            raise InvalidError("a time means one job's slot; name a job of the pipeline too")
        with self._reading(job) as reading:
            if run is not None:
                return graph.of_run(reading, run, limit)
            if job is None:
                return graph.of_all(reading, limit)
            return graph.of_job(reading, job, at, limit)

    def pipelines(self, *, limit: int = 50, cursor: str | None = None) -> views.PipelinePage:
        """The connected groups of two or more jobs."""
        check_count("limit", limit)
        with self._reading() as reading:
            return grid.pipelines(reading, name_cursor(cursor), limit)

    def grid(
        self,
        job: str,
        *,
        until: str | None = None,
        columns: int = 30,
        offset: int = 0,
        limit: int = 100,
        cursor: str | None = None,
    ) -> views.Grid:
        """The pipeline that `job` is in, by logical time. A lone job is a grid of one row.

        `offset` and `limit` choose the rows; the cursor leads to earlier columns.
        """
        check_count("limit", limit)
        check_count("columns", columns)
        check_count("offset", offset, 0, MAX_JOBS)
        last = number_cursor(cursor)
        with self._reading(job) as reading:
            if last is None and until is not None:
                last = int(reading.parse(until, job)[1])
            return grid.grid(reading, job, last, columns, offset, limit)

    def timeline(
        self,
        *,
        since: str | None = None,
        until: str | None = None,
        job: str | None = None,
        pipeline: str | None = None,
        run: int | None = None,
        tag: str | None = None,
        limit: int = 500,
    ) -> views.Timeline:
        """Attempts and waits in a window, by default the last six hours. `limit` counts runs.

        With `run`, it shows instead the runs of its pipeline that go with it.
        """
        check_text(pipeline=pipeline, tag=tag)
        check_count("limit", limit)
        with self._reading(job) as reading:
            if run is not None:
                return timeline.of_run(reading, run, limit)
            return timeline.of_window(
                reading, since=since, until=until, job=job, pipeline=pipeline, tag=tag, limit=limit
            )

    def metrics(self) -> str:
        """Prometheus's text format, version 0.0.4."""
        with self._reading() as reading:
            return metrics_text(reading)

    def health(self) -> views.Health:
        """Whether schedules are being fired and recorded. Failing jobs don't count."""
        with self._reading() as reading:
            return status.health(reading)

    @contextmanager
    def _reading(self, job: str | None = None) -> Iterator[Reading]:
        """A look at the store, in which `job`, if one is named, is known."""
        check_text(job=job)
        with self._snapshot() as db:
            reading = Reading(db, self._clock(), self._places, self._agent(), self._settings())
            if job is not None:
                reading.require_known(job)
            yield reading
