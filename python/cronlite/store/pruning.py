"""Finding and deleting what retention no longer keeps."""

from sqlite3 import Connection
from typing import NamedTuple

from cronlite.store.schema import OPEN
from cronlite.store.writer import keep_ids_unique

_BLOCK = 4096
# A small file takes a whole block of the disk.
_ON_DISK = f"(log_bytes + {_BLOCK - 1}) / {_BLOCK} * {_BLOCK}"
_NTH_NEWEST = """SELECT logical_time, manual FROM runs WHERE job = ?
    ORDER BY logical_time DESC, manual DESC LIMIT 1 OFFSET ?"""
_ENDED = f"NOT {OPEN} AND deadline_at IS NULL"
# A run that is kept can be rerun, and then needs the outputs that it used.
_UNNEEDED = "NOT (outputs_from AND EXISTS (SELECT 1 FROM inputs WHERE upstream_id = runs.id))"


class Keep(NamedTuple):
    newest: int
    at_most: int
    ended_since: float


class Prunable(NamedTuple):
    id: int
    changed_at: float
    attempts: int
    logical_time: int


def jobs_with_more_runs_than(db: Connection, count: int) -> list[str]:
    rows = db.execute("SELECT job FROM runs GROUP BY job HAVING count(*) > ?", (count,))
    return [job for (job,) in rows]


def prunable_runs(db: Connection, job: str, keep: Keep, limit: int) -> list[Prunable]:
    """Some of a job's runs that are too old or too many, oldest first."""
    unprotected = db.execute(_NTH_NEWEST, (job, keep.newest)).fetchone()
    if unprotected is None:
        return []
    surplus = db.execute(_NTH_NEWEST, (job, keep.at_most)).fetchone() or (-(2**62), 0)
    # A run ends after its logical time, so the index bounds the search by age too.
    last = min(unprotected[0], max(surplus[0], keep.ended_since))
    rows = db.execute(
        f"""SELECT id, changed_at, attempts, logical_time FROM runs INDEXED BY runs_by_job
        WHERE job = ? AND logical_time <= ? AND (logical_time, manual) <= (?, ?) AND {_ENDED}
        AND ((changed_at < ? AND NOT owed) OR (logical_time, manual) <= (?, ?)) AND {_UNNEEDED}
        ORDER BY logical_time, manual LIMIT ?""",
        (job, last, *unprotected, keep.ended_since, *surplus, limit),
    )
    return [Prunable(*row) for row in rows]


def delete_runs(db: Connection, job: str, runs: list[Prunable]) -> list[Prunable]:
    """Delete those of the runs that have not changed since they were found, and return them."""
    keep_ids_unique(db)
    deleted, slots = [], []
    for run in runs:
        query = f"""SELECT last_slot, manual FROM runs
            WHERE id = ? AND changed_at = ? AND work IS NULL AND {_UNNEEDED}"""
        for last_slot, manual in db.execute(query, (run.id, run.changed_at)).fetchall():
            db.execute("DELETE FROM runs WHERE id = ?", (run.id,))
            deleted.append(run)
            slots += [] if manual else [last_slot]
    if slots:
        db.execute(
            """INSERT INTO pruned VALUES (?, ?)
            ON CONFLICT (job) DO UPDATE SET until = max(until, excluded.until)""",
            (job, max(slots)),
        )
    return deleted


def logs_size(db: Connection) -> int:
    return int(
        db.execute(f"SELECT total({_ON_DISK}) FROM attempts WHERE log_bytes > 0").fetchone()[0]
    )


def logs_to_go_first(db: Connection, limit: int) -> list[tuple[int, int, int]]:
    """Run, attempt and size of the oldest logs, those of successes before those of failures."""
    return db.execute(
        f"""SELECT run_id, number, {_ON_DISK} FROM attempts WHERE log_bytes > 0
        ORDER BY failure IS NOT NULL, finished_at LIMIT ?""",
        (limit,),
    ).fetchall()


def forget_logs(db: Connection, attempts: list[tuple[int, int]]) -> None:
    db.executemany("UPDATE attempts SET log_bytes = 0 WHERE run_id = ? AND number = ?", attempts)
