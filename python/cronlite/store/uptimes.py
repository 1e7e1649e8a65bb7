"""When an agent was firing schedules, which tells a host that was off from an agent that was."""

from sqlite3 import Connection


def begin_uptime(db: Connection, boot_id: str, now: float) -> int:
    row = db.execute("INSERT INTO uptimes VALUES (NULL, ?, ?, ?, NULL)", (boot_id, now, now))
    return row.lastrowid or 0


def extend_uptime(db: Connection, uptime: int, now: float, *, stopped: bool = False) -> None:
    db.execute(
        "UPDATE uptimes SET seen_at = ?, stopped_at = ? WHERE id = ?",
        (now, now if stopped else None, uptime),
    )
