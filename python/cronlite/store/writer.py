"""The scheduler's side of the store: its writes, grouped into durable commits, and its snapshot."""

from array import array
from sqlite3 import Connection
from typing import NamedTuple

import msgspec
from msgspec.structs import astuple

from cronlite.runs.records import (
    Backfill,
    Cause,
    Lane,
    PoolUse,
    Progress,
    Run,
    Snapshot,
    State,
    Writes,
    encode,
)
from cronlite.store.facts import read_fact, write_fact
from cronlite.store.history import StoredHistory
from cronlite.store.jobs import write_revision
from cronlite.store.rows import SELECT_BACKFILLS, SELECT_PROGRESS, run_row, select_runs, upsert

_PUT_RUN = upsert(Run, "runs", ("id", "job", "logical_time", "manual", "created_at"))
_PUT_PROGRESS = upsert(Progress, "progress", ("job",))
_PUT_BACKFILL = upsert(Backfill, "backfills", ("id",))
_ADD_CHANGE = """INSERT INTO changes VALUES (
    ?1, coalesce((SELECT max(number) FROM changes WHERE run_id = ?1), 0) + 1, ?2, ?3, ?4, ?5, ?6
)"""
_START_ATTEMPT = """INSERT INTO attempts (run_id, number, started_at, command)
    VALUES (?, ?, ?, CAST(? AS TEXT))"""
_END_ATTEMPT = """UPDATE attempts SET
    finished_at = ?3, started_at = coalesce(?4, started_at), exit_code = ?5, signal = ?6,
    failure = ?7, stopped_by = ?8, detail = ?9, cpu_time = ?10, peak_memory = ?11,
    output_bytes = ?12, log_bytes = ?13, left_running = ?14, tail = ?15
    WHERE run_id = ?1 AND number = ?2"""
_MAKE_UP_FOR = """UPDATE runs INDEXED BY runs_needing_attention SET attention = 0
    WHERE attention = 1 AND job = ? AND logical_time <= ?"""


class Event(NamedTuple):
    """A change of state that is worth a line in the journal."""

    job: str
    run_id: int
    attempt: int
    logical_time: int
    state: State
    cause: Cause | None
    reason: str | None


class StoreWriter:
    """Holds the one writing connection. Nothing is durable, or visible, before `commit`."""

    def __init__(self, connection: Connection) -> None:
        self._db = connection
        self._events: list[Event] = []
        self.writes = Writes()
        self.alerts_written = 0
        self.history = StoredHistory(self.connection)

    def connection(self) -> Connection:
        """The connection, inside a transaction that holds all writes so far."""
        if not self._db.in_transaction:
            self._db.execute("BEGIN IMMEDIATE")
        for revision in self.writes.revisions:
            write_revision(self._db, revision)
        self.writes.revisions.clear()
        self._write_runs()
        self._write_backfills()
        self._write_rest()
        return self._db

    @property
    def has_changes(self) -> bool:
        return self._db.in_transaction or any(vars(self.writes).values())

    def commit(self) -> list[Event]:
        self.connection().commit()
        events, self._events = self._events, []
        return events

    def discard(self) -> None:
        """Forget all since the last commit."""
        for pending in vars(self.writes).values():
            pending.clear()
        self._events.clear()
        self._db.rollback()

    def close(self) -> None:
        self._db.close()

    def snapshot(self) -> Snapshot:
        db = self.connection()

        def value(query: str) -> int:
            return db.execute(query).fetchone()[0] or 0

        return Snapshot(
            open_runs=select_runs(
                db, "WHERE state IN ('waiting', 'running', 'retrying') ORDER BY logical_time, id"
            ),
            progress=[Progress(*row) for row in db.execute(SELECT_PROGRESS)],
            pools={
                name: msgspec.json.decode(use, type=PoolUse)
                for name, use in db.execute("SELECT name, use FROM pool_use")
            },
            backfills=[
                Backfill(*row) for row in db.execute(f"{SELECT_BACKFILLS} WHERE state = 'running'")
            ],
            lanes=read_lanes(db),
            deadlines=db.execute(
                "SELECT id, deadline_at FROM runs WHERE deadline_at IS NOT NULL"
            ).fetchall(),
            blockers={
                job
                for (job,) in db.execute(
                    "SELECT DISTINCT blocker_job FROM runs INDEXED BY runs_by_blocker "
                    "WHERE state = 'blocked'"
                )
            },
            last_run_id=max(value("SELECT max(id) FROM runs"), read_fact(db, "last_run_id", 0)),
            last_backfill_id=value("SELECT max(id) FROM backfills"),
            horizon=value("SELECT max(logical_time) FROM runs"),
            clock=read_fact(db, "clock", 0),
        )

    def _write_runs(self) -> None:
        db, writes = self._db, self.writes
        if writes.withdrawn:
            self._withdraw()
        self._events += [
            Event(run.job, run.id, run.attempts, run.last_slot, state, cause, reason)
            for run_id, _, state, cause, reason, _ in writes.changes
            if state != "waiting" and (run := writes.runs[run_id])
        ]
        if writes.runs:
            db.executemany(_PUT_RUN, map(run_row, writes.runs.values()))
            writes.runs.clear()
        if writes.changes:
            db.executemany(_ADD_CHANGE, writes.changes)
            writes.changes.clear()
        if writes.starts:
            db.executemany(_START_ATTEMPT, writes.starts)
            writes.starts.clear()
        if writes.endings:
            db.executemany(_END_ATTEMPT, map(astuple, writes.endings))
            writes.endings.clear()
        if writes.inputs:
            db.executemany("DELETE FROM inputs WHERE run_id = ?", [(id,) for id in writes.inputs])
            db.executemany(
                "INSERT OR IGNORE INTO inputs VALUES (?, ?)",
                [(id, used) for id, inputs in writes.inputs.items() for used in inputs],
            )
            writes.inputs.clear()
        if writes.made_up_for:
            db.executemany(_MAKE_UP_FOR, writes.made_up_for)
            writes.made_up_for.clear()

    def _withdraw(self) -> None:
        writes, gone = self.writes, set(self.writes.withdrawn)
        keep_ids_unique(self._db)
        self._db.executemany("DELETE FROM runs WHERE id = ?", [(id,) for id in gone])
        writes.changes[:] = [change for change in writes.changes if change[0] not in gone]
        for run_id in gone:
            writes.runs.pop(run_id, None)
            writes.inputs.pop(run_id, None)
        writes.withdrawn.clear()

    def _write_backfills(self) -> None:
        db, writes = self._db, self.writes
        if not writes.backfills and not writes.lanes:
            return
        db.executemany(
            "INSERT INTO lane_slots VALUES (?, ?, ?)",
            [(lane.backfill_id, lane.job, lane.slots.tobytes()) for lane in writes.new_lanes],
        )
        db.executemany(
            "INSERT OR REPLACE INTO lanes VALUES (?, ?, ?, ?, ?)",
            [
                (*key, lane.position, encode(lane.open), lane.failures_in_a_row)
                for key, lane in writes.lanes.items()
            ],
        )
        db.executemany(_PUT_BACKFILL, map(astuple, writes.backfills.values()))
        ended = [(id,) for id, backfill in writes.backfills.items() if backfill.state != "running"]
        db.executemany("DELETE FROM lanes WHERE backfill_id = ?", ended)
        db.executemany("DELETE FROM lane_slots WHERE backfill_id = ?", ended)
        for pending in (writes.new_lanes, writes.lanes, writes.backfills):
            pending.clear()

    def _write_rest(self) -> None:
        db, writes = self._db, self.writes
        if writes.progress:
            db.executemany(_PUT_PROGRESS, map(astuple, writes.progress.values()))
            writes.progress.clear()
        if writes.pools:
            db.executemany(
                "INSERT OR REPLACE INTO pool_use VALUES (?, CAST(? AS TEXT))",
                [(name, encode(use)) for name, use in writes.pools.items()],
            )
            writes.pools.clear()
        if writes.alerts:
            db.executemany(
                "INSERT INTO alerts VALUES (NULL, ?, ?, ?, ?, ?, ?)", map(astuple, writes.alerts)
            )
            self.alerts_written += len(writes.alerts)
            writes.alerts.clear()


def read_lanes(db: Connection) -> list[Lane]:
    rows = db.execute(
        """SELECT backfill_id, job, slots, position, open, failures_in_a_row
        FROM lanes JOIN lane_slots USING (backfill_id, job)"""
    )
    return [
        Lane(id, job, array("q", slots), position, msgspec.json.decode(opened), failures)
        for id, job, slots, position, opened, failures in rows
    ]


def keep_ids_unique(db: Connection) -> None:
    """Call before deleting runs: an id names log files and journal entries, so is never reused."""
    newest = db.execute("SELECT max(id) FROM runs").fetchone()[0] or 0
    write_fact(db, "last_run_id", max(newest, read_fact(db, "last_run_id", 0)))
