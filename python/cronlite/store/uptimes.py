"""When an agent was firing schedules, which tells a host that was off from an agent that was."""

import json
from sqlite3 import Connection

from cronlite.store.facts import read_fact, write_fact


def begin_uptime(db: Connection, boot_id: str, now: float) -> int:
    row = db.execute("INSERT INTO uptimes VALUES (NULL, ?, ?, ?, NULL)", (boot_id, now, now))
    return row.lastrowid or 0


def extend_uptime(db: Connection, uptime: int, now: float, *, stopped: bool = False) -> None:
    db.execute(
        "UPDATE uptimes SET seen_at = ?, stopped_at = ? WHERE id = ?",
        (now, now if stopped else None, uptime),
    )


def note_restore(db: Connection) -> None:
    """A backup does not know how the last agent in it ended, or what came after."""
    (started_at,) = db.execute(
        "SELECT (SELECT started_at FROM uptimes ORDER BY id DESC LIMIT 1)"
    ).fetchone()
    write_fact(db, "uptimes_before_restores", json.dumps([*last_before_restores(db), started_at]))


def last_before_restores(db: Connection) -> list[float | None]:
    """For each backup that was restored, when the last agent in it started."""
    return list(json.loads(read_fact(db, "uptimes_before_restores", "[]")))
