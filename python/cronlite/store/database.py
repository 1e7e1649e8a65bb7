"""Opening the store: one writer, any number of readers, and no touching what we don't know."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any
from urllib.parse import quote

from cronlite.errors import UnavailableError
from cronlite.store.schema import APPLICATION_ID, SCHEMA_VERSION, schema_statements

MEMORY = ":memory:"
_CHECKED_WHOLE_UP_TO = 64 * 1024 * 1024


class UnusableStoreError(UnavailableError):
    """The file is damaged, foreign or too new. Trying again cannot help."""


def explain(error: sqlite3.Error, path: str, doing: str) -> UnavailableError:
    """What to tell people about an error of SQLite's. `doing` is a verb, such as "read"."""
    if not _reads_as_damage(error):
        cause = str(error)
    elif _is_damaged(path):
        return UnusableStoreError(
            f"the database {path} is damaged ({error}) and was left untouched; restore a copy "
            "made by `cronlite backup`, or move it aside to start afresh"
        )
    else:
        cause = "disk I/O error"
    return UnavailableError(f"cannot {doing} the database {path}: {cause}")


def open_writer(
    path: str, on_progress: Callable[[str], None] = lambda _: None
) -> sqlite3.Connection:
    """The connection for whoever holds the store's lock. Makes or migrates the store first."""
    if path != MEMORY:
        # SQLite gives its -wal and -shm files the database's mode.
        if not os.path.exists(path):
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        # A read-only look first, as closing a writer would checkpoint into a damaged file.
        with closing(open_reader(path)) as reader, _explained(path, "read"):
            # Reading all of a large store would delay every start; its damage is found when met.
            if os.path.getsize(path) <= _CHECKED_WHOLE_UP_TO:
                _check_pages(reader, "quick_check")
    with _explained(path, "write"), ExitStack() as on_error:
        db = on_error.enter_context(closing(_connect(path, "rw")))
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA journal_size_limit = 8388608")
        if _is_blank(db):
            db.executescript(";\n".join(["BEGIN", *schema_statements(), "COMMIT"]))
        elif is_outdated(db):
            from cronlite.store.migration import migrate

            with _explained(path, "upgrade"):
                migrate(db, on_progress)
        db.execute("PRAGMA foreign_keys = ON")
        on_error.pop_all()
    return db


def open_reader(path: str) -> sqlite3.Connection:
    """A read-only connection. Where no store has been made yet, it reads as an empty one.

    Of a store that is outdated, only the jobs, the pools and the outbox can be read.
    """
    if os.path.exists(path):
        with _explained(path, "open"), ExitStack() as on_error:
            db = on_error.enter_context(closing(_connect(path, "ro")))
            if not _is_blank(db):
                _check_identity(db, path)
                if sqlite3.sqlite_version_info < (3, 37) and is_outdated(db):
                    _drop_strict(path)
                _pragma(db, "journal_mode")  # Reads the schema.
                on_error.pop_all()
                return db
    return open_writer(MEMORY)


class Readers:
    """Read-only connections, lent to one thread at a time."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._idle: list[sqlite3.Connection] = []
        self._lock = threading.Lock()

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """A connection that sees one moment of the store throughout."""
        with self._lock:
            connection = self._idle.pop() if self._idle else open_reader(self._path)
        try:
            with _explained(self._path, "read"):
                connection.execute("BEGIN")
                yield connection
        finally:
            connection.rollback()
            # The next commit would void its cache anyway.
            connection.execute("PRAGMA shrink_memory")
            with self._lock:
                self._idle.append(connection)

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()


def is_outdated(db: sqlite3.Connection) -> bool:
    return bool(_pragma(db, "user_version") < SCHEMA_VERSION)


def _connect(path: str, mode: str) -> sqlite3.Connection:
    address = f"file:{quote(path)}?mode={mode}" if path != MEMORY else path
    return sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)


@contextmanager
def _explained(path: str, doing: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise explain(error, path, doing) from error


def _pragma(db: sqlite3.Connection, name: str) -> Any:
    return db.execute(f"PRAGMA {name}").fetchone()[0]


def _is_blank(db: sqlite3.Connection) -> bool:
    return not _pragma(db, "schema_version")


def _check_identity(db: sqlite3.Connection, path: str) -> None:
    if _pragma(db, "application_id") != APPLICATION_ID:
        raise UnusableStoreError(f"{path} is not a cronlite database; it was left untouched")
    if (version := _pragma(db, "user_version")) > SCHEMA_VERSION:
        raise UnusableStoreError(
            f"the database {path} is from a newer cronlite (format {version}; this one reads "
            f"up to {SCHEMA_VERSION}) and was left untouched; upgrade cronlite"
        )


def _drop_strict(path: str) -> None:
    """Format 1's tables are STRICT, which SQLite cannot parse before 3.37. No row depends on it."""
    with closing(_connect(path, "rw")) as db:
        db.execute("PRAGMA writable_schema = ON")
        db.execute(
            """UPDATE sqlite_schema SET sql = replace(replace(sql, 'STRICT,', ''), 'STRICT', '')
            WHERE sql GLOB '*) STRICT*'"""
        )


def _check_pages(db: sqlite3.Connection, check: str) -> None:
    if (finding := _pragma(db, f"{check}(1)")) != "ok":
        error = sqlite3.DatabaseError(finding.splitlines()[-1])
        error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise error


def _is_damaged(path: str) -> bool:
    """SQLite reports a failed read as damage too. True damage reads well, and is found again."""
    import subprocess

    # In another process, because closing the file in this one would drop SQLite's locks on it.
    files = filter(os.path.exists, (path, f"{path}-wal"))
    try:
        quiet = subprocess.DEVNULL
        subprocess.run(["/bin/cat", "--", *files], stdout=quiet, stderr=quiet, check=True)
        with closing(_connect(path, "ro")) as db:
            _check_pages(db, "integrity_check")
    except sqlite3.Error as error:
        return _reads_as_damage(error)
    except (OSError, subprocess.CalledProcessError):
        pass
    return False


def _reads_as_damage(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
