"""Reading what is owed. `runs/owed.py` defines it."""

from sqlite3 import Connection

from cronlite.runs.owed import OWED_KINDS, Owed, OwedKind
from cronlite.runs.run import Run
from cronlite.runs.states import State
from cronlite.store.rows import select_runs

_OWED = "INDEXED BY runs_owed WHERE owed = 1"


def owed_work(db: Connection, job: str | None = None) -> list[Owed]:
    """By job."""
    rows = db.execute(
        f"""SELECT job, state, sum(slots), min(logical_time), max(last_slot)
        FROM runs {_OWED} {"" if job is None else "AND job = :job"} GROUP BY job, state""",
        {"job": job},
    )
    found: dict[tuple[str, OwedKind], Owed] = {}
    for name, state, slots, first, last in rows:
        kind = OWED_KINDS[state]
        if other := found.get((name, kind)):
            slots, first, last = slots + other.slots, min(first, other.first), max(last, other.last)
        found[name, kind] = Owed(name, kind, slots, first, last)
    return list(found.values())


def owed_runs(db: Connection, job: str) -> list[Run]:
    return select_runs(db, f"{_OWED} AND job = ?", job)


def missed_at(db: Connection, job: str, time: float) -> list[Run]:
    """The slots that were recorded as missed at a time and are still owed, oldest first."""
    clauses = f"{_OWED} AND job = ? AND state = 'missed' AND changed_at = ? ORDER BY logical_time"
    return select_runs(db, clauses, job, time)


def newest_owed(db: Connection, owed: Owed, limit: int) -> list[Run]:
    clauses = f"{_OWED} AND job = ? AND state = ? ORDER BY logical_time DESC LIMIT ?"
    runs = [
        run for state in _states(owed) for run in select_runs(db, clauses, owed.job, state, limit)
    ]
    return sorted(runs, key=lambda run: -run.logical_time)[:limit]


def owed_slot_range(db: Connection, owed: Owed) -> tuple[int, int] | None:
    """The first and last of them that fills a slot, which a triggered run does not."""
    one = f"FROM runs {_OWED} AND job = ?1 AND state = ?2 AND manual = 0 ORDER BY logical_time"
    query = f"SELECT (SELECT logical_time {one} LIMIT 1), (SELECT last_slot {one} DESC LIMIT 1)"
    first, last = db.execute(query, (owed.job, _states(owed)[0])).fetchone()
    return None if first is None else (first, last)


def _states(owed: Owed) -> list[State]:
    return [state for state, kind in OWED_KINDS.items() if kind == owed.kind]
