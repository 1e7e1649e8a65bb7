"""The agent's own messages: to the journal with fields, or else one line each to standard error.

A thread does the writing, so a stalled journald or a full pipe never holds up the scheduler.
"""

import atexit
import ctypes
import functools
import logging
import os
import queue
import threading
import time
import traceback
from collections.abc import Callable
from syslog import LOG_CRIT, LOG_DEBUG, LOG_ERR, LOG_INFO, LOG_NOTICE, LOG_WARNING
from typing import NamedTuple

from cronlite.control_codes import spelled_out
from cronlite.host import systemd

BACKLOG_LIMIT = 250_000
EXIT_PATIENCE = 2.0

_LEVELS = {
    LOG_CRIT: logging.CRITICAL,
    LOG_ERR: logging.ERROR,
    LOG_WARNING: logging.WARNING,
    LOG_NOTICE: logging.INFO,
    LOG_INFO: logging.INFO,
    LOG_DEBUG: logging.DEBUG,
}
_LABELS = {LOG_CRIT: "error: ", LOG_ERR: "error: ", LOG_WARNING: "warning: "}

_logger = logging.getLogger("cronlite")


class LogEntry(NamedTuple):
    at: float
    priority: int
    message: str
    run: tuple[str, int, str, int] | None = None
    trace: str = ""


class Spool(logging.Handler):
    """Takes entries at once, and writes them in order. Past its limit it counts what it drops."""

    def __init__(self, write: Callable[[LogEntry], None]) -> None:
        super().__init__()
        self._write = write
        self._waiting: queue.SimpleQueue[LogEntry | threading.Event] = queue.SimpleQueue()
        self._dropped = 0
        threading.Thread(target=self._deliver, name="journal", daemon=True).start()

    def put(self, entry: LogEntry) -> None:
        if self._waiting.qsize() < BACKLOG_LIMIT:
            self._waiting.put(entry)
        else:
            self._dropped += 1

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        trace = "".join(traceback.format_exception(error)) if error else ""
        reached = (priority for priority, level in _LEVELS.items() if level <= record.levelno)
        self.put(
            LogEntry(record.created, next(reached, LOG_DEBUG), record.getMessage(), None, trace)
        )

    def drain(self) -> None:
        """Wait, but not for long, until all that was put has been written."""
        written = threading.Event()
        self._waiting.put(written)
        written.wait(EXIT_PATIENCE)

    def _deliver(self) -> None:
        while True:
            entry = self._waiting.get()
            if isinstance(entry, threading.Event):
                entry.set()
                continue
            try:
                self._write(entry)
                if self._dropped and self._waiting.qsize() < BACKLOG_LIMIT // 2:
                    count, self._dropped = self._dropped, 0
                    gap = f"{count} messages could not be logged; `cronlite history` has every run"
                    self._write(LogEntry(time.time(), LOG_WARNING, gap))
            except OSError:
                self._dropped += 1


_spool: Spool | None = None


def journal_available() -> bool:
    """Whether standard error leads to the journal, and fields can be sent there too."""
    try:
        stderr = os.fstat(2)
    except OSError:
        return False
    if os.environ.get("JOURNAL_STREAM") != f"{stderr.st_dev}:{stderr.st_ino}":
        return False
    return systemd.extra() is not None


def setup_logging() -> None:
    """Take over the logger "cronlite". A program that embeds the agent keeps its own set-up."""
    global _spool
    if _spool is not None:
        return
    _spool = Spool(_write_to_journal if journal_available() else _write_to_stderr)
    _logger.addHandler(_spool)
    _logger.setLevel(logging.INFO)
    _logger.propagate = False
    atexit.register(_spool.drain)


def log_run_event(
    priority: int, message: str, job: str, run_id: int, state: str, attempt: int
) -> None:
    """Log what happened to a run, at a syslog priority. `attempt` is 0 if there is none yet."""
    if _spool is None:
        _logger.log(_LEVELS.get(priority, logging.CRITICAL), "%s", spelled_out(message))
    else:
        _spool.put(LogEntry(time.time(), priority, message, (job, run_id, state, attempt)))


def _write_to_journal(entry: LogEntry) -> None:
    fields = [
        f"MESSAGE={_text(entry)}",
        f"PRIORITY={entry.priority}",
        "SYSLOG_IDENTIFIER=cronlite",
    ]
    if entry.run:
        job, run_id, state, attempt = entry.run
        fields += (
            f"CRONLITE_JOB={spelled_out(job)}",
            f"CRONLITE_RUN_ID={run_id}",
            f"CRONLITE_STATE={state}",
        )
        if attempt:
            fields.append(f"CRONLITE_ATTEMPT={attempt}")
    arguments = (part for field in fields for part in (b"%s", field.encode()))
    if (status := _libsystemd().sd_journal_send(*arguments, None)) < 0:
        raise OSError(-status, os.strerror(-status))


@functools.cache
def _libsystemd() -> ctypes.CDLL:
    """Called directly: systemd-python's sendv holds the GIL for as long as journald is stalled."""
    return ctypes.CDLL("libsystemd.so.0")


def _write_to_stderr(entry: LogEntry) -> None:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry.at))
    line = f"{when} {_LABELS.get(entry.priority, '')}{_text(entry)}\n".encode()
    # Not through sys.stderr: Python aborts at exit if a stalled thread holds that object's lock.
    while line:
        line = line[os.write(2, line) :]


def _text(entry: LogEntry) -> str:
    """The message on one line. A traceback is indented, so none of it can pass for a message."""
    return "\n    ".join(map(spelled_out, (entry.message, *entry.trace.splitlines())))
