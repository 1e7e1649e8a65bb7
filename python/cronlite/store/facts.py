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
