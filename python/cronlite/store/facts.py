"""Single values that must outlive the agent."""

from sqlite3 import Connection
from typing import Any


def read_fact(db: Connection, name: str, default: Any = None) -> Any:
    row = db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return default if row is None else row[0]


def write_fact(db: Connection, name: str, value: float | str | bytes | None) -> None:
    db.execute(
        """INSERT INTO facts VALUES (?1, ?2)
        ON CONFLICT (name) DO UPDATE SET value = ?2 WHERE value IS NOT ?2""",
        (name, value),
    )


def read_last_run_id(db: Connection) -> int:
    """The highest id that has been used, also by a run that is gone."""
    newest = db.execute("SELECT max(id) FROM runs").fetchone()[0] or 0
    return int(max(newest, read_fact(db, "last_run_id", 0)))
