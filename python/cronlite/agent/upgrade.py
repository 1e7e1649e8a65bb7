"""Opening a store that may have to be migrated first, which can take a minute."""

import logging
import time
from sqlite3 import Connection

from cronlite.host import systemd
from cronlite.store.database import open_writer

log = logging.getLogger("cronlite")

_REPORT_EVERY = 2.0
_TIME_ASKED_OF_SYSTEMD = 300


def open_store(path: str) -> Connection:
    """The writing connection, for the holder of the store's lock."""
    reported_at = time.monotonic() - _REPORT_EVERY

    def report(doing: str) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at >= _REPORT_EVERY:
            reported_at = time.monotonic()
            log.warning("upgrading the database: %s", doing)
            systemd.notify_busy(f"upgrading the database: {doing}", _TIME_ASKED_OF_SYSTEMD)

    return open_writer(path, report)
