"""What went on at a time, by the clock rather than by logical time."""

from collections.abc import Collection, Iterable
from sqlite3 import Connection
from typing import Any, NamedTuple

from cronlite.runs.states import OWING_EVENTS
from cronlite.store.rows import as_json
from cronlite.store.schema import LATEST_RUN, OPEN, one_of

PROMPT = 600
"""Most runs see their last change within this long of their logical time, and are found by it.

The others are in the index `runs_changed_late`, whose condition has the same number.
"""

_OF_JOBS = "AND job IN (SELECT value FROM json_each(:jobs))"
_STATE_THEN = f"""changes ON changes.run_id = runs.id AND changes.number = (
    SELECT max(number) FROM changes WHERE run_id = runs.id AND at <= :at
    AND NOT {one_of("event", OWING_EVENTS)}
)"""


class Uptime(NamedTuple):
    boot_id: str
    started_at: float
    seen_at: float
    stopped_at: float | None


def uptimes_around(db: Connection, time: float) -> tuple[Uptime | None, Uptime | None]:
    """The last agent that started by `time`, and the one after it."""
    columns = ", ".join(Uptime._fields)
    before = db.execute(
        f"SELECT id, {columns} FROM uptimes WHERE started_at <= ? ORDER BY id DESC LIMIT 1", (time,)
    ).fetchone()
    after = db.execute(
        f"SELECT {columns} FROM uptimes WHERE id > ? ORDER BY id LIMIT 1",
        (before[0] if before else 0,),
    ).fetchone()
    return before and Uptime(*before[1:]), after and Uptime(*after)


def active_ids(
    db: Connection, since: float, until: float, jobs: Collection[str] | None, limit: int
) -> list[int]:
    """The runs that may have been open in a window, those active latest in it first."""
    values = {"since": since, "until": until, "limit": limit, "jobs": as_json(list(jobs or ()))}
    wanted = f"""created_at <= :until {"" if jobs is None else _OF_JOBS}
        AND (attempts > 0 OR state NOT IN ('missed', 'skipped'))"""
    select = "SELECT min(changed_at, :until), id FROM runs INDEXED BY"
    found = db.execute(
        f"""{select} {"runs_by_time" if jobs is None else "runs_by_job"}
        WHERE logical_time BETWEEN :since - {PROMPT} AND :until AND changed_at >= :since
        AND {wanted} ORDER BY logical_time DESC LIMIT :limit""",
        values,
    ).fetchall()
    found += db.execute(
        f"""{select} runs_changed_late WHERE changed_at > logical_time + {PROMPT}
        AND changed_at >= :since AND {wanted} AND EXISTS (
            SELECT 1 FROM changes WHERE run_id = runs.id AND at <= :until AND (
                at >= :since OR ({OPEN} AND number = (
                    SELECT max(number) FROM changes WHERE run_id = runs.id AND at <= :until
                ))
            )
        ) ORDER BY changed_at DESC LIMIT :limit""",
        values,
    )
    for states in ("'running', 'retrying'", "'waiting'"):
        found += db.execute(
            f"""SELECT iif(state = 'waiting', changed_at, :until), id
            FROM runs INDEXED BY runs_by_state WHERE state IN ({states}) AND {wanted}
            ORDER BY logical_time LIMIT :limit""",
            values,
        )
    ids = list(dict.fromkeys(run_id for _, run_id in sorted(found, reverse=True)))
    return ids if limit < 0 else ids[:limit]


def jobs_then(
    db: Connection, at: float, after: str, tag: str | None, limit: int
) -> list[tuple[str, int, int | None]]:
    """The jobs that existed `at` a time, by name: each with its being paused and its latest run."""
    present = """SELECT name FROM jobs WHERE name > :after AND created_at <= :at ORDER BY name"""
    removed = """UNION SELECT job FROM job_changes AS gone INDEXED BY job_removals
        WHERE action = 'removed' AND at > :at AND job > :after AND (
            SELECT action FROM job_changes WHERE job = gone.job AND at <= :at
            ORDER BY at DESC, rowid DESC LIMIT 1
        ) != 'removed'"""
    if tag is not None:
        removed = ""
        present = """SELECT name FROM tags CROSS JOIN jobs ON name = job
            WHERE tag = :tag AND job > :after AND created_at <= :at ORDER BY job"""
    toggles = "FROM job_changes WHERE job = wanted.name AND action IN ('paused', 'resumed')"
    # The next toggle tells the state before it, even of a job that was added paused.
    return db.execute(
        f"""SELECT name, coalesce(
            (SELECT action = 'resumed' {toggles} AND at > :at ORDER BY at, rowid LIMIT 1),
            (SELECT paused FROM jobs WHERE name = wanted.name AND created_at <= :at),
            (SELECT action = 'paused' {toggles} ORDER BY at DESC, rowid DESC LIMIT 1),
            0
        ), (
            SELECT id FROM runs WHERE job = wanted.name AND logical_time <= :at
            AND created_at <= :at ORDER BY logical_time DESC, manual DESC LIMIT 1
        )
        FROM (SELECT name FROM ({present} LIMIT :limit) {removed} ORDER BY 1 LIMIT :limit) AS wanted
        ORDER BY name""",
        {"at": at, "after": after, "tag": tag, "limit": limit},
    ).fetchall()


def runs_then(db: Connection, ids: Iterable[int], at: float) -> list[tuple[Any, ...]]:
    """Rows as of `at`, like those of `brief_rows`, and three more columns.

    Those are when that state began, today's state, and the number of the attempt then.
    """
    return db.execute(
        f"""SELECT runs.id, job, logical_time, coalesce(changes.state, 'waiting'), changes.reason,
        NULL, slots, started_at, iif(finished_at <= :at, finished_at, NULL),
        iif(changes.event = 'succeed', outputs, NULL), changes.cause,
        coalesce(changes.at, created_at), runs.state, attempts.number
        FROM json_each(:ids) CROSS JOIN runs ON runs.id = value LEFT JOIN {_STATE_THEN}
        LEFT JOIN attempts ON attempts.run_id = runs.id AND attempts.number = (
            SELECT max(number) FROM attempts WHERE run_id = runs.id AND started_at <= :at
        )""",
        {"ids": as_json(list(ids)), "at": at},
    ).fetchall()


def jobs_now(db: Connection, names: Iterable[str]) -> dict[str, tuple[bool, int | None]]:
    """Those of these jobs that still exist: each with its being paused and its latest run."""
    rows = db.execute(
        f"SELECT name, paused, {LATEST_RUN} FROM json_each(?) CROSS JOIN jobs ON name = value",
        (as_json(list(names)),),
    )
    return {name: (bool(paused), run_id) for name, paused, run_id in rows}


def open_runs(db: Connection, jobs: Iterable[str]) -> list[tuple[int, str, int, str]]:
    """The id, job, logical time and state of each."""
    return db.execute(
        f"""SELECT id, job, logical_time, state FROM runs INDEXED BY runs_by_state
        WHERE {OPEN} {_OF_JOBS}""",
        {"jobs": as_json(list(jobs))},
    ).fetchall()
