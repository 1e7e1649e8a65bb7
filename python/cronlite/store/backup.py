"""Copying a live store."""

import os
import sqlite3
import tempfile
from contextlib import closing

from cronlite.errors import ConflictError, NotFoundError, UnavailableError
from cronlite.store.database import UnusableStoreError, explain, open_reader


def backup(database: str, destination: str) -> None:
    """Write one moment of the store to a new file, which appears only when it is whole."""
    if not os.path.exists(database):
        raise NotFoundError(f"there is no database at {database} to back up")
    if os.path.lexists(destination):
        raise ConflictError(f"{destination} exists already; give the backup a new name")
    folder = os.path.dirname(os.path.abspath(destination))
    try:
        with (
            closing(open_reader(database)) as source,
            tempfile.TemporaryDirectory(prefix=".cronlite-backup-", dir=folder) as scratch,
        ):
            partial = f"{scratch}/copy"
            with open(os.open(partial, os.O_CREAT | os.O_WRONLY, 0o600), "wb") as file:
                source.execute("VACUUM INTO ?", (partial,))
                os.fsync(file.fileno())  # VACUUM INTO leaves that to us.
            os.rename(partial, destination)
    except (OSError, sqlite3.Error) as error:
        if isinstance(error, sqlite3.Error) and isinstance(
            damage := explain(error, database, "read"), UnusableStoreError
        ):
            raise damage from error
        cause = error.strerror if isinstance(error, OSError) else error
        raise UnavailableError(f"cannot write the backup {destination}: {cause}") from error
