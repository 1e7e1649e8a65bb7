"""The agent's own messages: to the journal with fields, or else one line each to standard error."""

import atexit
import logging
import os
import time
import traceback
from syslog import LOG_CRIT, LOG_DEBUG, LOG_ERR, LOG_INFO, LOG_NOTICE, LOG_WARNING
from typing import NamedTuple

from cronlite.control_codes import spelled_out
from cronlite.host import journal

BACKLOG_LIMIT = 250_000
EXIT_WAIT_SECONDS = 2.0

_LONGEST_MESSAGE = 32_000  # characters; a journal entry must fit one datagram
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


class _SpoolHandler(logging.Handler):
    def __init__(self, spool: journal.Spool[LogEntry]) -> None:
        super().__init__()
        self._spool = spool

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        trace = "".join(traceback.format_exception(error)) if error else ""
        reached = (priority for priority, level in _LEVELS.items() if level <= record.levelno)
        self._spool.put(
            LogEntry(record.created, next(reached, LOG_DEBUG), record.getMessage(), None, trace)
        )


_spool: journal.Spool[LogEntry] | None = None


def setup_logging() -> None:
    """Take over the logger "cronlite". A program that embeds the agent keeps its own set-up."""
    global _spool
    if _spool is not None:
        return
    write = _write_to_journal if journal.journal_available() else _write_to_stderr
    _spool = journal.Spool(write, BACKLOG_LIMIT, _gap)
    _logger.addHandler(_SpoolHandler(_spool))
    _logger.setLevel(logging.INFO)
    _logger.propagate = False
    atexit.register(_spool.flush, EXIT_WAIT_SECONDS)


def log_run_event(
    priority: int, message: str, job: str, run_id: int, state: str, attempt: int
) -> None:
    """Log what happened to a run, at a syslog priority. `attempt` is 0 if there is none yet."""
    if _spool is None:
        _logger.log(_LEVELS.get(priority, logging.CRITICAL), "%s", spelled_out(message))
    else:
        _spool.put(LogEntry(time.time(), priority, message, (job, run_id, state, attempt)))


def _gap(count: int) -> LogEntry:
    message = f"{count} messages could not be logged; `cronlite history` has every run"
    return LogEntry(time.time(), LOG_WARNING, message)


def _write_to_journal(entry: LogEntry) -> None:
    fields = {
        "MESSAGE": _text(entry)[:_LONGEST_MESSAGE],
        "PRIORITY": entry.priority,
        "SYSLOG_IDENTIFIER": "cronlite",
    }
    if entry.run:
        job, run_id, state, attempt = entry.run
        fields.update(CRONLITE_JOB=spelled_out(job), CRONLITE_RUN_ID=run_id, CRONLITE_STATE=state)
        if attempt:
            fields["CRONLITE_ATTEMPT"] = attempt
    journal.send(fields)


def _write_to_stderr(entry: LogEntry) -> None:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry.at))
    line = f"{when} {_LABELS.get(entry.priority, '')}{_text(entry)}\n".encode()
    # Not through sys.stderr: Python aborts at exit if a stalled thread holds that object's lock.
    while line:
        line = line[os.write(2, line) :]


def _text(entry: LogEntry) -> str:
    """The message on one line. A traceback is indented, so none of it can pass for a message."""
    return "\n    ".join(map(spelled_out, (entry.message, *entry.trace.splitlines())))
