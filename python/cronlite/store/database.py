"""Opening the store: one writer, any number of readers, and no touching what we don't know."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from urllib.parse import quote

from cronlite.errors import UnavailableError
from cronlite.store.schema import (
    APPLICATION_ID,
    SCHEMA_VERSION,
    schema_statements,
)

MEMORY = ":memory:"
_CHECKED_WHOLE_UP_TO = 64 * 1024 * 1024


class UnusableStoreError(UnavailableError):
    """The file is damaged, foreign or too new. Trying again cannot help."""


def damaged(path: str, error: Exception | str) -> UnusableStoreError:
    return UnusableStoreError(
        f"the database {path} is damaged ({error}) and was left untouched; restore a copy made "
        "by `cronlite backup`, or move it aside to start afresh"
    )


def is_damage(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def open_writer(
    path: str, on_progress: Callable[[str], None] = lambda _: None
) -> sqlite3.Connection:
    """The connection for whoever holds the store's lock. Makes or migrates the store first."""
    if path != MEMORY:
        # SQLite gives its -wal and -shm files the database's mode.
        if not os.path.exists(path):
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        # A read-only look first, as closing a writer would checkpoint into a damaged file.
        with closing(open_reader(path)) as reader:
            _check_pages(reader, path)
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA journal_size_limit = 8388608")
    if _is_blank(connection):
        connection.executescript(";\n".join(["BEGIN", *schema_statements(), "COMMIT"]))
    elif is_outdated(connection):
        from cronlite.store.migration import migrate

        migrate(connection, on_progress)
    connection.execute("PRAGMA foreign_keys = ON")
    return connection


def open_reader(path: str) -> sqlite3.Connection:
    """A read-only connection. Where no store has been made yet, it reads as an empty one."""
    if os.path.exists(path):
        try:
            connection = sqlite3.connect(
                f"file:{quote(path)}?mode=ro",
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
            if not _is_blank(connection):
                _check_identity(connection, path)
                return connection
            connection.close()
        except sqlite3.Error as error:
            if is_damage(error):
                raise damaged(path, error) from error
            raise UnavailableError(f"cannot open the database {path}: {error}") from error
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
            connection.execute("BEGIN")
            yield connection
        except sqlite3.Error as error:
            if is_damage(error):
                raise damaged(self._path, error) from error
            raise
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


def is_outdated(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA user_version").fetchone()[0] < SCHEMA_VERSION)


def _is_blank(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_schema").fetchone() is None


def _check_identity(connection: sqlite3.Connection, path: str) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise UnusableStoreError(f"{path} is not a cronlite database; it was left untouched")
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise UnusableStoreError(
            f"the database {path} is from a newer cronlite (format {version}; this one reads "
            f"up to {SCHEMA_VERSION}) and was left untouched; upgrade cronlite"
        )


def _check_pages(connection: sqlite3.Connection, path: str) -> None:
    # Reading all of a large store would delay every start; there, damage is found when it is met.
    if os.path.getsize(path) > _CHECKED_WHOLE_UP_TO:
        return
    try:
        finding = connection.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        raise damaged(path, error) from error
    if finding != "ok":
        raise damaged(path, finding.splitlines()[-1])
