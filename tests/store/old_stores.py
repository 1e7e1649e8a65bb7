"""Stores of format 1, made from the one in tests/fixtures."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from cronlite.store.database import open_reader

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1.db"


def as_left_by_an_agent(backup, path):
    """Copy a backup, and set the two bytes of its header that say it has a write-ahead log."""
    shutil.copy(backup, path)
    with open(path, "r+b") as file:
        file.seek(18)
        file.write(b"\2\2")


def with_failed_triggers(path, count):
    """The costliest kind of run to migrate."""
    as_left_by_an_agent(FORMAT_1, path)
    open_reader(str(path)).close()  # An old SQLite can parse it only after this.
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"""
            WITH new(id) AS (SELECT 1001 UNION ALL SELECT id + 1 FROM new LIMIT {count})
            INSERT INTO runs SELECT id, 'fetch', 1.7e9 + id, id, 1.7e9 + id, 1, 'trigger',
                1.7e9 + id, 1.7e9 + id, 'failed', 'attempt', 'exit 1', NULL, NULL, NULL, 1, NULL,
                NULL, 0, 1, NULL,
                CAST('{{"env":{{"FULL":"1"}},"pins":{{}},"last_failure":"exit"}}' AS BLOB)
            FROM new;
            INSERT INTO attempts (run_id, number, started_at, finished_at, exit_code, failure,
                command, tail)
            SELECT id, 1, created_at, changed_at, 1, 'exit', '"./fetch"', 'connection refused'
            FROM runs WHERE id > 1000;
            INSERT INTO changes SELECT id, column1, created_at, column2, column3, column4, column5
            FROM runs CROSS JOIN (VALUES
                (1, 'waiting', 'person', 'triggered by ana', 'ana'),
                (2, 'running', NULL, NULL, NULL),
                (3, 'failed', 'attempt', 'exit 1', NULL)
            ) WHERE id > 1000;
        """)
