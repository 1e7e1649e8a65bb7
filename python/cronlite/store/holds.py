"""Stored holds. Ended ones stay, to explain the slots that they covered."""

from collections.abc import Iterable
from sqlite3 import Connection

from msgspec.structs import astuple

from cronlite.runs.holds import Hold


def write_holds(db: Connection, holds: Iterable[Hold]) -> None:
    db.executemany("INSERT OR REPLACE INTO holds VALUES (?, ?, ?, ?, ?, ?, ?)", map(astuple, holds))


def holds_since(db: Connection, time: float) -> list[Hold]:
    """Those that had not ended by a time, and the newest in any case, as ids go on from it."""
    rows = db.execute(
        "SELECT * FROM holds WHERE until IS NULL OR until > ? OR id = (SELECT max(id) FROM holds)",
        (time,),
    )
    return [Hold(*row) for row in rows]
