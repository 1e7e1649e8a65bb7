"""Bringing a store of format 1 to the present format, in one transaction.

Each table is copied into one that is made from the present schema, so the result has exactly the
schema of a new store. Reasons keep their words. Causes are rebuilt from the other columns, and get
blanks for the facts that format 1 kept only in words.
"""

from collections.abc import Callable, Iterator
from sqlite3 import Connection, Row
from typing import Any

import msgspec
from msgspec.structs import replace

from cronlite.runs import causes
from cronlite.runs.attempts import Outcome
from cronlite.runs.origins import ON_SCHEDULE, Request
from cronlite.runs.repairs import other_command
from cronlite.runs.run import Run, Undo, Work
from cronlite.store.rows import RUN_COLUMNS, as_json, run_row, upsert
from cronlite.store.schema import schema_statements

_STEPS_BETWEEN_REPORTS = 1_000_000

# Most runs are like this, and SQL alone copies them.
_PLAIN_SUCCESS = """state = 'success' AND manual = 0 AND backfill_id IS NULL
    AND origin IN ('schedule', 'catch_up')"""

# What a new column is filled with, in terms of the old row. Others keep their values.
_FILLED_WITH = {
    "runs": {
        **dict.fromkeys(("last_failure", "actor", "env", "pins", "work"), "NULL"),
        "cause_data": f"'{as_json(causes.Succeeded())}'",
    },
    "attempts": {
        "origin": "(SELECT origin FROM runs WHERE id = run_id)",
        **dict.fromkeys(("actor", "backfill_id"), "NULL"),
        "retry": "number > 1",
    },
    "changes": {
        "event": """CASE state
            WHEN 'success' THEN 'succeed' WHEN 'skipped' THEN 'skip' WHEN 'blocked' THEN 'block'
            WHEN 'cancelled' THEN 'cancel' WHEN 'running' THEN iif(cause IS NULL, 'start', 'stop')
            WHEN 'retrying' THEN iif(cause = 'attempt', 'retry', 'wait')
            WHEN 'waiting' THEN CASE cause
                WHEN 'person' THEN 'open' WHEN 'not_ready' THEN cause ELSE 'wait' END
            ELSE iif(cause = 'person', 'acknowledge', iif(state = 'failed', 'fail', 'miss'))
        END"""
    },
}

# By state and cause, or else by cause alone.
_BLANK_CAUSES: dict[object, causes.Cause] = {
    ("failed", "sensor"): causes.SensorTimedOut(causes.AwaitingSensor(), 0),
    ("failed", "upstream"): causes.SlotsUnknown(""),
    ("skipped", "upstream"): causes.UpstreamEnded(""),
    ("cancelled", "person"): causes.Cancelled(""),
    None: causes.Due(),
    "person": causes.Requested(Request("rerun")),
    "sensor": causes.AwaitingSensor(),
    "not_ready": causes.NotReady(0),
    "jitter": causes.AwaitingJitter(0),
    "backlog": causes.InBacklog(),
    "previous_run": causes.AwaitingPreviousRun(),
    "pool": causes.AwaitingPool(""),
    "worker": causes.AwaitingWorker(),
    "paused": causes.Paused(),
    "holiday": causes.Holiday(""),
    "reported": causes.SkipReported(""),
    "not_needed": causes.NotNeeded(""),
    "away": causes.Missed("latest"),
    "removed": causes.JobRemoved(),
}


def migrate(db: Connection, on_progress: Callable[[str], None]) -> None:
    """`on_progress` is told what is being done, many times a second."""

    def announce(doing: str) -> None:
        on_progress(doing)
        db.set_progress_handler(lambda: on_progress(doing), _STEPS_BETWEEN_REPORTS)

    statements = schema_statements()
    indexes = [each for each in statements if "INDEX" in each]
    with db:
        db.execute("BEGIN IMMEDIATE")
        tables = _set_old_tables_aside(db)
        for statement in statements:
            if statement not in indexes:
                db.execute(statement)
        tables.sort(key=lambda table: table != "runs")
        for number, table in enumerate(tables, 1):
            announce(f"copying {table} (table {number} of {len(tables)})")
            _copy(db, table)
        announce("finding who asked for each attempt")
        _note_requests(db)
        for table in tables:
            db.execute(f"DROP TABLE old_{table}")
        for number, statement in enumerate(indexes, 1):
            announce(f"building index {number} of {len(indexes)}")
            db.execute(statement)
    db.set_progress_handler(None, 0)


def _set_old_tables_aside(db: Connection) -> list[str]:
    parts = db.execute("SELECT type, name FROM sqlite_schema WHERE sql IS NOT NULL").fetchall()
    tables = [name for kind, name in parts if kind == "table"]
    for kind, name in parts:
        if kind != "table":
            db.execute(f"DROP {kind} {name}")
    for table in tables:
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    return tables


def _copy(db: Connection, table: str) -> None:
    names = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(_FILLED_WITH.get(table, {}).get(name, name) for name in names)
    chosen = _PLAIN_SUCCESS if table == "runs" else "true"
    db.execute(f"INSERT INTO {table} SELECT {values} FROM old_{table} WHERE {chosen}")
    if table == "runs":
        db.executemany(upsert("runs", RUN_COLUMNS, ("id",)), map(run_row, _other_runs(db)))


def _other_runs(db: Connection) -> Iterator[Run]:
    rows = db.cursor()
    rows.row_factory = Row
    for row in rows.execute(f"SELECT * FROM old_runs WHERE NOT ({_PLAIN_SUCCESS})"):
        old = dict(row) | msgspec.json.decode(row["notes"])
        run = Run(**{name: old[name] for name in Run.__struct_fields__ if name in old})
        run.request = Request(old["origin"], None, old["backfill_id"])
        run.cause = _cause(old)
        if run.state == "blocked" and old["repair"]:
            run.reason = old["reason"].removesuffix(f"; to repair: {old['repair']}")
        if run.is_open:
            run.work = _work(db, run, old)
        yield run


def _cause(old: dict[str, Any]) -> causes.Cause:
    upstream = old["blocker_job"] or "", old["blocker_time"]
    outcome = Outcome(run_id=old["id"], attempt=old["attempts"], finished_at=old["changed_at"])
    repair = other_command(old["repair"]) if old["repair"] else None
    match old["state"], old["cause"]:
        case "success", _:
            return causes.Succeeded()
        case "running", _:
            actor = old.get("cancelled_by")
            return causes.Stopping(actor) if actor else causes.Started()
        case "blocked", _:
            return causes.Blocked(*upstream, "failed", repair)
        case "waiting" | "retrying", "upstream":
            return causes.AwaitingUpstream(*upstream)
        case "retrying", "attempt":
            return causes.WillRetry(outcome, old["wake_at"] or 0)
        case "failed", "attempt":
            return causes.AttemptFailed(outcome)
        case "skipped", "overlap":
            return causes.Overlapped(*upstream, run_id=0)
    return _BLANK_CAUSES.get((old["state"], old["cause"])) or _BLANK_CAUSES[old["cause"]]


def _work(db: Connection, run: Run, old: dict[str, Any]) -> Work:
    stage = old.get("stage", 0)
    kept = {name: old[name] for name in Work.__struct_fields__ if name in old}
    work = msgspec.convert(kept, Work)
    work.upstreams_met = stage >= 1 and not old.get("doubted")
    work.sensor_met, work.overlap_met = stage >= 2, stage >= 3
    if "before" in old:
        state, kind, reason, attention = old["before"]
        cause = _cause(old | {"state": state, "cause": kind})
        record = replace(run, state=state, cause=cause, reason=reason, attention=attention)
        record.request = ON_SCHEDULE
        used = db.execute("SELECT upstream_id FROM old_inputs WHERE run_id = ?", (run.id,))
        work.undo = Undo(run.changed_at, record, [upstream for (upstream,) in used])
    return work


def _note_requests(db: Connection) -> None:
    """Format 1 kept only a run's last request. Its history has the time and actor of each."""
    db.execute(
        """INSERT INTO backfill_runs
        SELECT backfill_id, logical_time, id FROM runs WHERE backfill_id IS NOT NULL"""
    )
    asked = db.execute(
        """SELECT runs.id, logical_time, runs.created_at, asked.actor,
        manual AND asked.number = 1, (
            SELECT max(id) FROM backfills WHERE id <= runs.backfill_id AND actor = asked.actor
            AND asked.at BETWEEN backfills.created_at AND coalesce(ended_at, asked.at)
        ), 1 + (
            SELECT count(*) FROM changes
            WHERE run_id = runs.id AND number < asked.number AND event = 'start'
        )
        FROM runs CROSS JOIN changes AS asked ON run_id = runs.id AND event = 'open'
        WHERE runs.origin IN ('trigger', 'rerun', 'backfill') ORDER BY runs.id, asked.number"""
    )
    for run_id, time, created_at, actor, triggered, backfill_id, first in asked.fetchall():
        origin = "trigger" if triggered else "backfill" if backfill_id else "rerun"
        db.execute(
            """UPDATE attempts SET origin = ?1, actor = ?2, backfill_id = ?3, retry = number > ?5
            WHERE run_id = ?4 AND number >= ?5""",
            (origin, actor, backfill_id, run_id, first),
        )
        db.execute(
            "UPDATE attempts SET origin = ? WHERE run_id = ? AND number < ? AND actor IS NULL",
            ("schedule" if created_at - time <= 60 else "catch_up", run_id, first),
        )
        db.execute("UPDATE runs SET actor = ? WHERE id = ?", (actor, run_id))
        if backfill_id:
            row = backfill_id, time, run_id
            db.execute("INSERT OR IGNORE INTO backfill_runs VALUES (?, ?, ?)", row)
    db.execute("UPDATE runs SET backfill_id = NULL WHERE backfill_id AND origin != 'backfill'")
