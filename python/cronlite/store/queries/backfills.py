"""Backfills, and the runs and slots of each."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable
from sqlite3 import Connection

from cronlite.runs.records import Backfill
from cronlite.store.queries import MAX_TIME
from cronlite.store.rows import SELECT_BACKFILLS, as_json
from cronlite.store.schema import LOST


def backfills_before(
    db: Connection, before: int | None, job: str | None, limit: int
) -> list[Backfill]:
    rows = db.execute(
        f"{SELECT_BACKFILLS} WHERE id < ?1 AND (?2 IS NULL OR ?2 IN (job, selection)) "
        "ORDER BY id DESC LIMIT ?3",
        (MAX_TIME if before is None else before, job, limit),
    )
    return [Backfill(*row) for row in rows]


def count_listed(db: Connection, backfill_id: int) -> int:
    query = "SELECT count(*) FROM backfill_runs WHERE backfill_id = ?"
    return int(db.execute(query, (backfill_id,)).fetchone()[0])


def count_listed_in(db: Connection, backfill_id: int, states: Iterable[str]) -> int:
    """A backfill's runs that are now in these states, which should be rare ones."""
    listed = "FROM backfill_runs WHERE backfill_id = ?1"
    query = f"""SELECT count(*) FROM runs INDEXED BY runs_by_state
        WHERE state IN (SELECT value FROM json_each(?2)) AND logical_time
        BETWEEN (SELECT min(logical_time) {listed}) AND (SELECT max(logical_time) {listed})
        AND EXISTS (SELECT 1 {listed} AND logical_time = runs.logical_time AND run_id = runs.id)"""
    return int(db.execute(query, (backfill_id, as_json(list(states)))).fetchone()[0])


def filled_slots(db: Connection, job: str, first: int, last: int, since: float) -> set[int]:
    """The slots of a range that have succeeded, or been skipped on purpose, `since` a time."""
    rows = db.execute(
        f"""SELECT logical_time FROM runs WHERE job = ? AND logical_time BETWEEN ? AND ?
        AND manual = 0 AND changed_at >= ? AND (
            state = 'success' OR (state = 'skipped' AND NOT {LOST})
        )""",
        (job, first, last, since),
    )
    return {slot for (slot,) in rows}


def running_backfills(db: Connection, limit: int) -> list[Backfill]:
    # Only a running backfill has lanes.
    rows = db.execute(
        f"{SELECT_BACKFILLS} WHERE id IN (SELECT backfill_id FROM lanes) ORDER BY id LIMIT ?",
        (limit,),
    )
    return [Backfill(*row) for row in rows]


def backfill_ahead(db: Connection, job: str, slot: int) -> tuple[int, int] | None:
    """The backfill that has yet to reach a slot, and how many of the job's slots come first."""
    rows = db.execute(
        """SELECT backfill_id, position, slots FROM lanes JOIN lane_slots USING (backfill_id, job)
        WHERE job = ?""",
        (job,),
    )
    for backfill_id, position, packed in rows:
        slots = array("q", packed)
        index = bisect_left(slots, slot)
        if position <= index < len(slots) and slots[index] == slot:
            return backfill_id, index - position
    return None


def stopped_backfills(db: Connection, since: float, limit: int) -> list[Backfill]:
    """Those that failed before they had begun all of their runs, newest first."""
    rows = db.execute(
        f"""{SELECT_BACKFILLS} WHERE state = 'failed' AND ended_at >= ?
        AND succeeded + failed + skipped < total ORDER BY id DESC LIMIT ?""",
        (since, limit),
    )
    return [Backfill(*row) for row in rows]
