"""Acknowledging dead letters and missed slots."""

from sqlite3 import Connection

from cronlite.jobs.records import Run
from cronlite.store.rows import select_runs


def needing_attention(db: Connection, job: str) -> list[Run]:
    return select_runs(db, "INDEXED BY runs_needing_attention WHERE attention = 1 AND job = ?", job)
