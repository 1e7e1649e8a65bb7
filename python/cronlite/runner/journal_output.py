"""Forwards job output to the journal, within bounds.

journald drops everything from a unit that passes its rate limit (by default 10,000 messages in
30 s), and a user's runner shares that limit with the agent. Output gets well under half of that
limit, so a flood of it never crowds out the agent's run events.
"""

import re
import time
from collections.abc import Mapping
from syslog import LOG_INFO, LOG_NOTICE

from cronlite.host import journal
from cronlite.runner.messages import Launch

WINDOW_SECONDS = 30
RUNNER_LINES_PER_WINDOW = 2000
RUNNER_NOTES_PER_WINDOW = 200
ATTEMPT_LINES_PER_WINDOW = 1000
ATTEMPT_LINES = 10_000
LINE_BYTES = 2048

_FLUSH_SECONDS = 0.1
# journalctl shows a message with a control character as "[blob data]".
_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0a-\x1f\x7f-\x9f]")


class _RateLimit:
    def __init__(self, per_window: int) -> None:
        self._per_window = per_window
        self._left = 0
        self._renewal = 0.0

    def take(self) -> bool:
        if (now := time.monotonic()) >= self._renewal:
            self._left, self._renewal = self._per_window, now + WINDOW_SECONDS
        self._left -= 1
        return self._left >= 0


class RunnerJournal:
    """The spool and the rate limits that all attempts share."""

    def __init__(self, unit_fields: list[str]) -> None:
        self.unit_fields = dict(field.split("=", 1) for field in unit_fields)
        self.lines = _RateLimit(RUNNER_LINES_PER_WINDOW)
        self.notes = _RateLimit(RUNNER_NOTES_PER_WINDOW)
        self.spool = journal.Spool(journal.send, 2 * RUNNER_LINES_PER_WINDOW, self._gap)

    def _gap(self, count: int) -> Mapping[str, object]:
        message = f"{count} lines of output could not be forwarded; `cronlite logs` has them"
        return {"MESSAGE": message, "PRIORITY": LOG_NOTICE, **self.unit_fields}


class JournalOutput:
    """One attempt's output, a message for each line."""

    def __init__(self, shared: RunnerJournal, launch: Launch) -> None:
        self._journal = shared
        self._run_id = launch.run_id
        self._fields = {
            "SYSLOG_IDENTIFIER": launch.job,
            "CRONLITE_JOB": launch.job,
            "CRONLITE_RUN_ID": launch.run_id,
            "CRONLITE_ATTEMPT": launch.attempt,
            **shared.unit_fields,
        }
        self._rate_limit = _RateLimit(ATTEMPT_LINES_PER_WINDOW)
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
        # Wait briefly, so that the output comes before the event that ends the attempt.
        if self._used and not self._journal.spool.full:
            self._journal.spool.flush(_FLUSH_SECONDS)

    def _forward(self, line: bytes) -> bool:
        if not line:
            return True
        if not (self._left and self._rate_limit.take() and self._journal.lines.take()):
            if not self._skipping and self._journal.notes.take():
                self._send(
                    LOG_NOTICE, f"Too much output for the journal. {self._where_the_rest_is}"
                )
            self._skipping = True
            return False
        self._left -= 1
        self._skipping = False
        text = _CONTROL.sub("", line[:LINE_BYTES].decode(errors="replace"))
        if len(line) > LINE_BYTES:
            text += f" [Line cut. {self._where_the_rest_is}]"
        self._send(LOG_INFO, text)
        return True

    @property
    def _where_the_rest_is(self) -> str:
        return f"The rest is in `cronlite logs {self._run_id}`."

    def _send(self, priority: int, text: str) -> None:
        self._used = True
        self._journal.spool.put({"MESSAGE": text, "PRIORITY": priority, **self._fields})
