"""Where an attempt's output goes: masked once, then to its tail, its log and the journal."""

from collections.abc import Mapping
from contextlib import suppress

from cronlite.runner.journal_output import JournalOutput, RunnerJournal
from cronlite.runner.log_rows import TAIL_BYTES, is_rewritten, log_tail, tail_text
from cronlite.runner.logs import LogWriter
from cronlite.runner.masking import Masker
from cronlite.runner.messages import Launch
from cronlite.runs.attempts import Outcome


class Output:
    def __init__(
        self, launch: Launch, secrets: Mapping[str, str], journal: RunnerJournal | None
    ) -> None:
        self.masker = Masker(secrets)
        self._launch = launch
        self._journal = journal
        self._log: LogWriter | None = None
        self._forwarded: JournalOutput | None = None
        self._tail = b""
        self._count = 0

    def write(self, data: bytes) -> None:
        launch = self._launch
        if not self._count and launch.attempt:
            if launch.log_path:
                self._log = LogWriter(launch.log_path, launch.log_max)
            if launch.journal and self._journal:
                self._forwarded = JournalOutput(self._journal, launch)
        self._count += len(data)
        self._keep(self.masker.feed(data))

    def close(self, outcome: Outcome) -> str | None:
        """Put the output's part into `outcome`. Returns what went wrong with the log."""
        if not self._count:
            return None
        self._keep(self.masker.feed(b"", last=True))
        outcome.output_bytes = self._count
        outcome.tail = tail_text(self._tail)
        if self._forwarded:
            self._forwarded.close()
        if self._log is None:
            return None
        outcome.log_bytes = self._log.close()
        if is_rewritten(self._tail) and self._launch.log_path and not self._log.problem:
            with suppress(OSError):
                outcome.tail = log_tail(self._launch.log_path)
        return self._log.problem

    def _keep(self, data: bytes) -> None:
        self._tail = (self._tail + data[-TAIL_BYTES:])[-TAIL_BYTES:]
        if self._log:
            self._log.write(data)
        if self._forwarded:
            self._forwarded.write(data)
