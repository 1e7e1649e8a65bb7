"""A pipeline's jobs and edges, with the upstream slot that each job will use."""

from collections.abc import Collection

from cronlite.errors import InvalidError, NotFoundError
from cronlite.jobs.entry import Entry
from cronlite.jobs.job import Dependency
from cronlite.jobs.schedule.needs import needed_range
from cronlite.jobs.schedule.timetable import TIMETABLE_ERRORS
from cronlite.reports.alignment import Members
from cronlite.reports.arguments import Time
from cronlite.reports.grid import Column, column_of, fill, verdict
from cronlite.reports.jobs import explanation, next_run
from cronlite.reports.reading import Reading
from cronlite.reports.views.pipelines import Edge, Graph
from cronlite.store.queries import jobs as queries
from cronlite.wording import expression_line

_SHORTEST_PERIOD_WARNED_OF = 3600
_HOLDING_UP = ("failed", "missed", "cancelled", "retrying", "running")
_FRESH = 6 * 3600
"""A job at 01:00 that uses the run of 23:00 was surely meant to."""


def graph(
    reading: Reading,
    job: str | None = None,
    *,
    at: Time | None = None,
    run: int | None = None,
    limit: int = 500,
) -> Graph:
    """The pipeline that `job` is in, or all of them.

    Nodes carry the runs that go with the job's slot `at` a time, or with one `run`.
    """
    if at is not None and job is None:
        raise InvalidError("a time means one job's slot; name a job of the pipeline too")
    if run is not None:
        return of_run(reading, run, limit)
    return of_all(reading, limit) if job is None else of_job(reading, job, at, limit)


def of_job(reading: Reading, job: str, at: Time | None, limit: int) -> Graph:
    reading.require_entry(job)
    members = Members(reading, queries.connected(reading.db, job))
    if at is None:
        return _graph(reading, members.lead.job.name, members.nearest_first, limit)
    slot = members.entries[job].timetable.latest(int(reading.parse(at, job)[1]))
    if slot is None:
        raise NotFoundError(f"{job} has no slot or run at or before {at}")
    [column] = fill(reading, members, job, [slot], {})
    return _graph(
        reading,
        members.lead.job.name,
        members.nearest_first,
        limit,
        column,
        reading.stamp(slot, job),
    )


def of_run(reading: Reading, run_id: int, limit: int) -> Graph:
    run = reading.require_run(run_id)
    reading.require_entry(run.job)
    members = Members(reading, queries.connected(reading.db, run.job))
    column, time = column_of(reading, members, run), reading.stamp(run.logical_time, run.job)
    return _graph(reading, members.lead.job.name, members.nearest_first, limit, column, time)


def of_all(reading: Reading, limit: int) -> Graph:
    names: dict[str, None] = {}
    for name in queries.upstream_names(reading.db, ""):
        if len(names) >= limit:
            break
        if name not in names:
            names |= dict.fromkeys(queries.connected(reading.db, name))
    graph = _graph(reading, None, list(names), limit)
    graph["total"] = queries.count_in_pipelines(reading.db)
    return graph


def _graph(
    reading: Reading,
    name: str | None,
    jobs: Collection[str],
    limit: int,
    column: Column | None = None,
    logical_time: str | None = None,
) -> Graph:
    found = queries.listed(reading.db, _most_telling(list(jobs), column, limit))
    shown = {listed.entry.job.name: listed.entry for listed in found}
    reading.remember(shown.values())
    if column is None:
        run_ids = [listed.last_run_id for listed in found if listed.last_run_id]
    else:
        run_ids = [run_id for job, run_id in column.run_ids.items() if job in shown]
    runs = {brief["job"]: brief for brief in reading.briefs(run_ids)}
    return {
        "name": name,
        "logical_time": logical_time,
        "state": None if column is None else verdict(column),
        "nodes": [
            {
                "job": job,
                "depth": entry.depth,
                "expression": expression_line(entry.job.expression) or None,
                "explanation": explanation(entry),
                "paused": entry.job.paused,
                "next_run": next_run(reading, listed),
                "run": runs.get(job),
            }
            for listed, (job, entry) in zip(found, shown.items(), strict=True)
        ],
        "edges": [
            edge(reading, entry, dependency, shown[dependency.job])
            for entry in shown.values()
            for dependency in entry.job.depends_on
            if dependency.job in shown
        ],
        "total": len(jobs),
    }


def _most_telling(nearest_first: list[str], column: Column | None, limit: int) -> list[str]:
    """The jobs to show: the one asked for, those that hold the others up, and the nearest."""
    parts = column.parts if column else {}
    holding_up = [
        job for job, part in parts.items() if part.worst and part.worst.state in _HOLDING_UP
    ]
    return list(dict.fromkeys([*nearest_first[:1], *holding_up[: limit // 2], *nearest_first]))[
        :limit
    ]


def edge(reading: Reading, child: Entry, dependency: Dependency, upstream: Entry) -> Edge:
    job, parent = child.job.name, dependency.job
    view: Edge = {
        "upstream": parent,
        "job": job,
        "on": dependency.on,
        "window": dependency.window,
        "slot": None,
        "uses_first": None,
        "uses_last": None,
        "uses_count": 0,
        "warning": None,
    }
    try:
        slot = child.timetable.next_after(int(reading.now))
        view["slot"] = reading.maybe_stamp(slot, job)
        span = None if slot is None else needed_range(child, dependency, upstream, slot)
        if slot is not None and span is not None:
            view["uses_first"], view["uses_last"] = (reading.stamp(end, parent) for end in span)
            view["uses_count"] = upstream.timetable.count(*span)
            view["warning"] = _due_too_early(reading, child, upstream, slot, span[1])
    except TIMETABLE_ERRORS as error:
        view["warning"] = f"the slots of {job} or {parent} cannot be worked out: {error}"
    return view


def _due_too_early(
    reading: Reading, child: Entry, upstream: Entry, slot: int, used: int
) -> str | None:
    """A warning for a job that looks meant for its upstream's next slot, but comes before it."""
    job, parent = child.job.name, upstream.job.name
    following, own_next = upstream.timetable.next_after(used), child.timetable.next_after(slot)
    if following is None or (own_next is not None and own_next <= following):
        return None
    stale, early = slot - used, following - slot
    day = child.local(slot).date()
    days = (day - child.local(used).date()).days
    before_its_hour = days > 0 and child.local(following).date() == day and stale > _FRESH
    just_misses_it = following - used >= _SHORTEST_PERIOD_WARNED_OF and early * 10 < stale
    if not before_its_hour and not just_misses_it:
        return None
    which = "the previous day's run" if days == 1 and before_its_hour else "an earlier run"
    return (
        f"{job} is due at {reading.time_text(slot, job)}, before {parent} at "
        f"{reading.time_text(following, job)}, so it uses {which} of {parent} "
        f"({reading.time_text(used, job)}); if that is not meant, make it due later"
    )
