"""Forwards job output to the journal, within bounds.

journald drops everything from a unit that passes its rate limit (by default 10,000 messages in
30 s), and a user's runner shares that limit with the agent. Output takes well under half of it,
so a flood never costs a run event.
"""

import queue
import re
import socket
import threading
import time
from contextlib import suppress

from cronlite.runner.messages import Launch

WINDOW_SECONDS = 30
RUNNER_LINES_PER_WINDOW = 2000
RUNNER_NOTES_PER_WINDOW = 200
ATTEMPT_LINES_PER_WINDOW = 1000
ATTEMPT_LINES = 10_000
LINE_BYTES = 2048

_JOURNALD = "/run/systemd/journal/socket"
_INFO, _NOTICE = 6, 5
_FLUSH_SECONDS = 0.1
# journalctl shows a message with a control character as "[blob data]".
_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0a-\x1f\x7f-\x9f]")


class _Allowance:
    def __init__(self, per_window: int) -> None:
        self._per_window = per_window
        self._left = 0
        self._renewal = 0.0

    def take(self) -> bool:
        if (now := time.monotonic()) >= self._renewal:
            self._left, self._renewal = self._per_window, now + WINDOW_SECONDS
        self._left -= 1
        return self._left >= 0


class Journal:
    """Sends from a thread of its own: a stuck journald must not hold up a job or its timeout."""

    def __init__(self, unit_fields: list[str]) -> None:
        self.unit_fields = unit_fields
        self.lines = _Allowance(RUNNER_LINES_PER_WINDOW)
        self.notes = _Allowance(RUNNER_NOTES_PER_WINDOW)
        self._queue: queue.SimpleQueue[list[str] | threading.Event] = queue.SimpleQueue()
        threading.Thread(target=self._deliver, name="journal", daemon=True).start()

    @property
    def stuck(self) -> bool:
        return self._queue.qsize() > 2 * RUNNER_LINES_PER_WINDOW

    def send(self, fields: list[str]) -> None:
        if not self.stuck:
            self._queue.put(fields)

    def flush(self) -> None:
        """Wait briefly, so that an attempt's output stands before the event that ends it."""
        if not self.stuck:
            self._queue.put(delivered := threading.Event())
            delivered.wait(_FLUSH_SECONDS)

    def _deliver(self) -> None:
        # systemd-python's sendv keeps the GIL while it waits, which would freeze every worker.
        # No value holds a line end, so journald's native format is just lines.
        journald = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        while True:
            entry = self._queue.get()
            if isinstance(entry, threading.Event):
                entry.set()
            else:
                with suppress(OSError, ValueError):
                    journald.sendto("\n".join([*entry, ""]).encode(), _JOURNALD)


class JournalWriter:
    """One attempt's output, a message for each line."""

    def __init__(self, journal: Journal, launch: Launch) -> None:
        self._journal = journal
        self._run_id = launch.run_id
        self._fields = [
            f"SYSLOG_IDENTIFIER={launch.job}",
            f"CRONLITE_JOB={launch.job}",
            f"CRONLITE_RUN_ID={launch.run_id}",
            f"CRONLITE_ATTEMPT={launch.attempt}",
            *journal.unit_fields,
        ]
        self._allowance = _Allowance(ATTEMPT_LINES_PER_WINDOW)
        self._left = ATTEMPT_LINES
        self._line = b""
        self._skipping = False
        self._used = False

    def write(self, data: bytes) -> None:
        start = 0
        while (end := data.find(b"\n", start)) >= 0:
            line, self._line = self._line + data[start:end], b""
            if not self._forward(line):
                start = data.rfind(b"\n") + 1
                break
            start = end + 1
        # One byte over, to show that the line was longer.
        self._line = (self._line + data[start : start + LINE_BYTES + 1])[: LINE_BYTES + 1]

    def close(self) -> None:
        self._forward(self._line)
        if self._used:
            self._journal.flush()

    def _forward(self, line: bytes) -> bool:
        if not line:
            return True
        if not (self._left and self._allowance.take() and self._journal.lines.take()):
            if not self._skipping and self._journal.notes.take():
                self._send(_NOTICE, f"Too much output for the journal. {self._where_the_rest_is}")
            self._skipping = True
            return False
        self._left -= 1
        self._skipping = False
        text = _CONTROL.sub("", line[:LINE_BYTES].decode(errors="replace"))
        if len(line) > LINE_BYTES:
            text += f" [Line cut. {self._where_the_rest_is}]"
        self._send(_INFO, text)
        return True

    @property
    def _where_the_rest_is(self) -> str:
        return f"The rest is in `cronlite logs {self._run_id}`."

    def _send(self, priority: int, text: str) -> None:
        self._used = True
        self._journal.send([f"MESSAGE={text}", f"PRIORITY={priority}", *self._fields])
