"""Rows to records and back. A record's fields are its table's columns, in order."""

from sqlite3 import Connection
from typing import Any

import msgspec

from cronlite.runs.records import Backfill, Notes, Progress, Run, encode

_decode_notes = msgspec.json.Decoder(Notes).decode


def columns(record: type[msgspec.Struct], table: str) -> str:
    return ", ".join(f"{table}.{name}" for name in record.__struct_fields__)


def upsert(record: type[msgspec.Struct], table: str, fixed: tuple[str, ...]) -> str:
    """The statement that stores a record whose `fixed` fields, key first, never change."""
    names = record.__struct_fields__
    updates = ", ".join(f"{name} = excluded.{name}" for name in names if name not in fixed)
    return (
        f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))}) "
        f"ON CONFLICT ({fixed[0]}) DO UPDATE SET {updates}"
    )


SELECT_RUNS = f"SELECT {columns(Run, 'runs')} FROM runs"
SELECT_PROGRESS = f"SELECT {columns(Progress, 'progress')} FROM progress"
SELECT_BACKFILLS = f"SELECT {columns(Backfill, 'backfills')} FROM backfills"


def run_row(run: Run) -> tuple[Any, ...]:
    return (*msgspec.structs.astuple(run)[:-1], encode(run.notes))


def select_runs(db: Connection, clauses: str, *parameters: object) -> list[Run]:
    """The runs chosen by what follows `FROM runs`."""
    rows = db.execute(f"{SELECT_RUNS} {clauses}", parameters)
    return [Run(*row[:-1], notes=_decode_notes(row[-1])) for row in rows]  # type: ignore[misc]


def select_run(db: Connection, clauses: str, *parameters: object) -> Run | None:
    found = select_runs(db, f"{clauses} LIMIT 1", *parameters)
    return found[0] if found else None
