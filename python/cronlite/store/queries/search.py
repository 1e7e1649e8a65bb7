"""A page of runs by any mix of filters, at a cost that does not grow with the history."""

from collections.abc import Collection, Iterator, Sequence
from sqlite3 import Connection
from typing import Any, NamedTuple

from cronlite.store.queries import MAX_TIME, MIN_TIME
from cronlite.store.queries.jobs import FEW_JOBS, tagged
from cronlite.store.queries.past import PROMPT
from cronlite.store.rows import as_json
from cronlite.store.schema import OPEN, UNSUCCESSFUL

_NEWEST_FIRST = "ORDER BY logical_time DESC, id DESC LIMIT :limit"
_OF_JOBS = "job IN (SELECT value FROM json_each(:jobs))"
_OF_TAG = "EXISTS (SELECT 1 FROM tags WHERE tags.job = runs.job AND tag = :tag)"
_IN_BACKFILL = """(
    SELECT listed.logical_time, run_id AS id, job, state, owed FROM backfill_runs AS listed
    CROSS JOIN runs ON runs.id = run_id WHERE listed.backfill_id = :backfill
) AS runs WHERE true"""
_IN_STATES = "state IN (SELECT value FROM json_each(:states))"
_CHANGED_THEN = f"""changed_at >= :since AND EXISTS (
    SELECT 1 FROM changes WHERE run_id = runs.id
    AND (at >= :since AND at < :until + 1 OR {OPEN} AND number = (
        SELECT max(number) FROM changes WHERE run_id = runs.id AND at < :since
    ))
)"""
_ACTIVE = (
    f"runs_by_time WHERE logical_time >= :since - {PROMPT} AND {_CHANGED_THEN}",
    f"runs_changed_late WHERE changed_at > logical_time + {PROMPT} AND {_CHANGED_THEN}",
    f"runs_by_state WHERE {OPEN} AND changed_at < :since",
)
"""Where to find the runs that changed in a window or were open in it."""


class RunFilter(NamedTuple):
    jobs: Sequence[str] | None = None
    tag: str | None = None
    states: Collection[str] = ()
    since: int = MIN_TIME
    until: int = MAX_TIME
    backfill: int | None = None
    active: bool = False
    owed: bool = False


def search_runs(
    db: Connection, wanted: RunFilter, before: tuple[int, int] | None, limit: int
) -> list[tuple[int, int]]:
    """The logical time and id of the newest runs that sort `before` that pair."""
    time, run_id = min(before or (MAX_TIME, 0), (wanted.until + 1, 0))
    allowed = _allowed_jobs(db, wanted)
    jobs = allowed if allowed is not None and len(allowed) <= FEW_JOBS else None
    values: dict[str, Any] = wanted._asdict() | {"time": time, "id": run_id, "limit": limit}
    values |= {"jobs": as_json(list(allowed or ())), "states": as_json(list(wanted.states))}
    filters = " AND ".join(
        condition
        for condition, applies in (
            ("logical_time <= :time AND (logical_time < :time OR id < :id)", True),
            (_OF_JOBS, allowed is not None),
            (_OF_TAG, allowed is None and wanted.tag is not None),
            ("owed = 1", wanted.owed),
        )
        if applies
    )
    in_states = f"AND {_IN_STATES}" if wanted.states else ""
    found: list[tuple[int, int]] = []
    for source, state, by_job in _sources(wanted, jobs):
        floor = _floor(db, source, values | {"state": state}) if by_job else wanted.since
        found += db.execute(
            f"""SELECT logical_time, id FROM {source} AND {filters}
            AND logical_time >= :floor {in_states if state is None else ""} {_NEWEST_FIRST}""",
            values | {"state": state, "floor": floor},
        )
    if wanted.since > MIN_TIME and wanted.backfill is None:
        # A stretch that begins before the window may reach into it.
        found += db.execute(
            f"""SELECT logical_time, id FROM runs INDEXED BY runs_stretched WHERE slots > 1
            AND last_slot >= :since AND logical_time < :since AND {filters} {in_states}
            {_NEWEST_FIRST}""",
            values,
        )
        # These sort after every run of the window itself, so a full page has no room for them.
        values["time"], values["id"] = min((time, run_id), (wanted.since, 0))
        for source in _ACTIVE if wanted.active and len(found) < limit else ():
            found += db.execute(
                f"""SELECT logical_time, id FROM runs INDEXED BY {source} AND last_slot < :since
                AND created_at < :until + 1 AND {filters} {in_states} {_NEWEST_FIRST}""",
                values,
            )
    return sorted(set(found), reverse=True)[:limit]


def _allowed_jobs(db: Connection, wanted: RunFilter) -> list[str] | None:
    """The jobs that the filter allows, unless it allows all, or very many by their tag."""
    if wanted.jobs is not None and wanted.tag is None:
        return list(wanted.jobs)
    if wanted.jobs is not None:
        query = "SELECT job FROM json_each(?) CROSS JOIN tags ON job = value AND tag = ?"
        return [job for (job,) in db.execute(query, (as_json(wanted.jobs), wanted.tag))]
    if wanted.tag is None:
        return None
    names = tagged(db, wanted.tag, FEW_JOBS + 1)
    return names if len(names) <= FEW_JOBS else None


def _sources(wanted: RunFilter, jobs: list[str] | None) -> Iterator[tuple[str, str | None, bool]]:
    """Each index to walk: its clause, the state that it is walked for, and if job by job."""
    if wanted.backfill is not None:
        yield _IN_BACKFILL, None, False
    elif wanted.owed:
        yield "runs INDEXED BY runs_owed WHERE owed = 1", None, False
    elif not wanted.states:
        index = "runs_by_time" if jobs is None else "runs_by_job"
        yield f"runs INDEXED BY {index} WHERE true", None, jobs is not None
    else:
        for state in set(wanted.states):
            if jobs is None or state in ("waiting", "running"):
                yield "runs INDEXED BY runs_by_state WHERE state = :state", state, False
            elif state == "success":
                yield "runs INDEXED BY runs_by_job WHERE state = :state", state, True
            else:
                clause = (
                    f"runs INDEXED BY runs_unsuccessful WHERE {UNSUCCESSFUL} AND state = :state"
                )
                yield clause, state, True


def _floor(db: Connection, source: str, values: dict[str, Any]) -> int:
    """A logical time that a page of some jobs' runs does not reach below.

    Sorted by nothing but the index's column, SQLite leaves each job at its first run too old.
    """
    times = db.execute(
        f"""SELECT logical_time FROM {source} AND {_OF_JOBS}
        AND logical_time >= :since AND logical_time < :time
        ORDER BY logical_time DESC LIMIT :limit""",
        values,
    ).fetchall()
    floor: int = times[-1][0] if len(times) == values["limit"] else values["since"]
    return floor
