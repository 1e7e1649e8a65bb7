"""What is open now."""

from sqlite3 import Connection

from cronlite.runs.states import OPEN_STATES
from cronlite.store.schema import OPEN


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


def oldest_in_state(db: Connection, state: str, limit: int) -> list[tuple[int, str]]:
    """Each run's id and job. Runs of groups' members do not count towards the limit."""
    query = """SELECT * FROM (
        SELECT logical_time, id, job FROM runs INDEXED BY runs_by_state WHERE state = ?1
        AND {} EXISTS (SELECT 1 FROM members WHERE members.job = runs.job)
        ORDER BY logical_time LIMIT {}
    )"""
    both = f"{query.format('NOT', '?2')} UNION ALL {query.format('', -1)} ORDER BY 1, 2"
    return [(run_id, job) for _, run_id, job in db.execute(both, (state, limit))]


def waits(db: Connection) -> list[tuple[str, int, float]]:
    """Each cause for which runs wait, how many slots do, and since when the first has."""
    return db.execute(
        """SELECT cause, sum(slots), min(changed_at) FROM runs INDEXED BY runs_by_state
        WHERE state IN ('waiting', 'retrying') AND cause IS NOT NULL GROUP BY cause"""
    ).fetchall()


def awaiting_jitter(db: Connection, tag: str | None = None) -> list[tuple[float, str, int]]:
    """The start, job and slot of each run that only waits for its jitter to pass."""
    return db.execute(
        """SELECT json_extract(cause_data, '$.until'), job, logical_time
        FROM runs INDEXED BY runs_by_state WHERE state = 'waiting' AND cause = 'jitter'
        AND (?1 IS NULL OR EXISTS (SELECT 1 FROM tags WHERE tags.job = runs.job AND tag = ?1))""",
        (tag,),
    ).fetchall()
