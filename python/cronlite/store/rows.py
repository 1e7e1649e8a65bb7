"""Records to rows and back."""

from sqlite3 import Connection
from typing import Any

import msgspec
from msgspec.structs import astuple

from cronlite.runs.causes import Cause
from cronlite.runs.origins import Request
from cronlite.runs.records import Backfill, Progress
from cronlite.runs.repairs import command_of
from cronlite.runs.run import Run, Work

_encode = msgspec.json.Encoder().encode
decode_cause = msgspec.json.Decoder(Cause).decode
_decode_work = msgspec.json.Decoder(Work).decode
_decode_texts = msgspec.json.Decoder(dict[str, str]).decode

# A run's first fields are columns as they are. The rest are spread out, or stored as JSON.
_PLAIN = Run.__struct_fields__.index("request")
_READ = (
    *Run.__struct_fields__[:_PLAIN],
    *Request.__struct_fields__,
    *("cause_data", "env", "request_env", "pins", "work"),
)
RUN_COLUMNS = (*_READ, "cause", "blocker_job", "blocker_time", "repair")
"""The last four repeat parts of `cause_data`, for queries and indexes."""


def as_json(value: object) -> str:
    return _encode(value).decode()


def texts(stored: str | None) -> dict[str, str]:
    """A column that holds a JSON object of texts, or nothing."""
    return _decode_texts(stored) if stored else {}


def upsert(table: str, columns: tuple[str, ...], fixed: tuple[str, ...]) -> str:
    """The statement that stores a row whose `fixed` columns, key first, never change."""
    updates = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in fixed)
    return (
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))}) "
        f"ON CONFLICT ({fixed[0]}) DO UPDATE SET {updates}"
    )


def _select(table: str, columns: tuple[str, ...]) -> str:
    return f"SELECT {', '.join(f'{table}.{name}' for name in columns)} FROM {table}"


SELECT_RUNS = _select("runs", _READ)
SELECT_PROGRESS = _select("progress", Progress.__struct_fields__)
SELECT_BACKFILLS = _select("backfills", Backfill.__struct_fields__)


def run_row(run: Run) -> tuple[Any, ...]:
    """The values for `RUN_COLUMNS`."""
    return (
        *astuple(run)[:_PLAIN],
        *astuple(run.request),
        as_json(run.cause),
        None if run.env is None else as_json(run.env),
        None if run.request_env is None else as_json(run.request_env),
        None if run.pins is None else as_json(run.pins),
        as_json(run.work) if run.is_open else None,
        run.cause.kind,
        *run.blocker,
        command_of(run.repair),
    )


def _run(row: tuple[Any, ...]) -> Run:
    *plain, origin, actor, backfill_id, cause, env, request_env, pins, work = row
    return Run(  # type: ignore[misc]
        *plain,
        request=Request(origin, actor, backfill_id),
        cause=decode_cause(cause),
        env=env and msgspec.json.decode(env),
        request_env=request_env and msgspec.json.decode(request_env),
        pins=pins and msgspec.json.decode(pins),
        work=_decode_work(work) if work else Work(),
    )


def select_runs(db: Connection, clauses: str, *parameters: object) -> list[Run]:
    """The runs chosen by what follows `FROM runs`."""
    return [_run(row) for row in db.execute(f"{SELECT_RUNS} {clauses}", parameters)]


def select_run(db: Connection, clauses: str, *parameters: object) -> Run | None:
    found = select_runs(db, f"{clauses} LIMIT 1", *parameters)
    return found[0] if found else None
