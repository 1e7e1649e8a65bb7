"""What is open now, and what has gone wrong."""

from sqlite3 import Connection
from typing import NamedTuple

from cronlite.runs.run import Run
from cronlite.runs.states import OPEN_STATES
from cronlite.store.rows import select_runs
from cronlite.store.schema import OPEN, UNSUCCESSFUL

_DEAD_LETTERS = "runs INDEXED BY runs_needing_attention WHERE attention = 1"


class DeadLetters(NamedTuple):
    """One job's failed runs and missed slots that nobody has dealt with."""

    job: str
    failed: int
    missed: int
    first: int
    last: int


def needing_attention(db: Connection, job: str) -> list[Run]:
    return select_runs(db, "INDEXED BY runs_needing_attention WHERE attention = 1 AND job = ?", job)


def dead_letters(
    db: Connection, *, job: str | None = None, after: str = "", limit: int = -1
) -> list[DeadLetters]:
    rows = db.execute(
        f"""SELECT job, sum(iif(state = 'missed', 0, slots)), sum(iif(state = 'missed', slots, 0)),
        min(logical_time), max(last_slot)
        FROM {_DEAD_LETTERS} AND {"job > :after" if job is None else "job = :job AND job > :after"}
        GROUP BY job ORDER BY job LIMIT :limit""",
        {"job": job, "after": after, "limit": limit},
    )
    return [DeadLetters(*row) for row in rows]


def newest_dead_letters(db: Connection, job: str, state: str | None, limit: int) -> list[int]:
    rows = db.execute(
        f"""SELECT id FROM {_DEAD_LETTERS} AND job = ?1 AND (?2 IS NULL OR state = ?2)
        ORDER BY logical_time DESC LIMIT ?3""",
        (job, state, limit),
    )
    return [run_id for (run_id,) in rows]


def dead_slot_range(db: Connection, job: str, state: str | None) -> tuple[int | None, int | None]:
    """The first and last of them that fills a slot, which a triggered run does not."""
    one = f"FROM {_DEAD_LETTERS} AND job = ?1 AND (?2 IS NULL OR state = ?2) AND manual = 0"
    first, last = db.execute(
        f"""SELECT (SELECT logical_time {one} ORDER BY logical_time LIMIT 1),
        (SELECT last_slot {one} ORDER BY logical_time DESC LIMIT 1)""",
        (job, state),
    ).fetchone()
    return first, last


def blocked_lately(db: Connection, since: float) -> list[tuple[str, int, int, str | None]]:
    """Each job blocked at its latest slot or `since`, its newest such run, a count, the repair.

    It hops from job to job in the index, so old blocked runs cost nothing.
    """
    blocked = f"runs INDEXED BY runs_unsuccessful WHERE {UNSUCCESSFUL} AND state = 'blocked'"
    return db.execute(
        f"""WITH RECURSIVE hop (name) AS (
            SELECT (SELECT job FROM {blocked} ORDER BY job LIMIT 1)
            UNION ALL
            SELECT (SELECT job FROM {blocked} AND job > name ORDER BY job LIMIT 1)
            FROM hop WHERE name IS NOT NULL
        )
        SELECT newest.job, newest.id, max(1, (
            SELECT count(*) FROM {blocked} AND job = newest.job AND logical_time >= ?1
        )), newest.repair
        FROM hop CROSS JOIN runs AS newest ON newest.id = (
            SELECT id FROM {blocked} AND job = hop.name ORDER BY logical_time DESC LIMIT 1
        ) CROSS JOIN jobs ON jobs.name = hop.name
        WHERE newest.logical_time >= ?1 OR NOT EXISTS (
            SELECT 1 FROM runs WHERE job = newest.job AND logical_time > newest.logical_time
            AND (manual = 0 OR newest.manual > 0)
        )
        ORDER BY newest.logical_time DESC, jobs.depth, jobs.name""",
        (since,),
    ).fetchall()


def overdue_and_open(db: Connection) -> list[tuple[str, int, int]]:
    """Each job with open runs past their deadline, how many, and the newest."""
    return db.execute(
        f"""SELECT job, count(*), max(id) FROM runs INDEXED BY runs_by_state
        WHERE {OPEN} AND overdue = 1 GROUP BY job"""
    ).fetchall()


def running_since_before(db: Connection, time: float) -> list[tuple[int, str, float]]:
    """The id, job and start of each attempt that has been alive since before `time`."""
    return db.execute(
        """SELECT id, job, started_at FROM runs INDEXED BY runs_by_state
        CROSS JOIN attempts ON run_id = id AND number = runs.attempts
        WHERE state = 'running' AND started_at < ? ORDER BY started_at""",
        (time,),
    ).fetchall()


def open_counts(db: Connection) -> dict[str, int]:
    counts = dict.fromkeys(sorted(OPEN_STATES), 0)
    query = f"SELECT state, count(*) FROM runs INDEXED BY runs_by_state WHERE {OPEN} GROUP BY state"
    return counts | dict(db.execute(query))


def oldest_in_state(db: Connection, state: str, limit: int) -> list[int]:
    rows = db.execute(
        """SELECT id FROM runs INDEXED BY runs_by_state WHERE state = ?
        ORDER BY logical_time LIMIT ?""",
        (state, limit),
    )
    return [run_id for (run_id,) in rows]


def waits(db: Connection) -> list[tuple[str, int, float]]:
    """Each cause for which runs wait, how many slots do, and since when the first has."""
    return db.execute(
        """SELECT cause, sum(slots), min(changed_at) FROM runs INDEXED BY runs_by_state
        WHERE state IN ('waiting', 'retrying') AND cause IS NOT NULL GROUP BY cause"""
    ).fetchall()
