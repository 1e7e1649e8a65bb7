"""Searching an attempt's output, with `grep` in a process of its own.

Python's `re` would hold the GIL, and with it every start, for as long as a pattern takes, and could
not be stopped. A thread feeds grep the log, with each rewrite of a line as a line of its own.
"""

import os
import resource
import subprocess
import threading
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from cronlite import terminal
from cronlite.errors import InvalidError, UnavailableError
from cronlite.reports.log_lines import kept_output
from cronlite.reports.log_patterns import Pattern
from cronlite.reports.views.logs import LogMatch, LogMatches
from cronlite.reports.views.runs import LogSource
from cronlite.runner.log_rows import CONTINUATION_BYTES, KeptOutput

MOST_SECONDS = 10
MOST_SEARCHED = 256 * 1024 * 1024
"""In one request. The answer says where to go on."""
_MOST_MEMORY = 1024 * 1024 * 1024
_LONGEST_LINE = 16 * 1024
_MOST_TEXT = 1024 * 1024
_LEAD_IN = 200
_NICENESS = 5


class _Feeder(threading.Thread):
    def __init__(self, output: KeptOutput, start: int, pipe: IO[bytes]) -> None:
        super().__init__(name="log search")
        self._output, self._start, self._pipe = output, start, pipe
        self._marks: list[tuple[int, int]] = []
        """Where each piece is in what grep reads, and in the log."""
        self.stopped_at: int | None = None
        self.error: OSError | None = None

    def run(self) -> None:
        try:
            with suppress(BrokenPipeError), self._pipe:
                self._feed()
        except OSError as error:
            self.error = error

    def offset_of(self, position: int) -> int:
        fed, offset = self._marks[bisect_right(self._marks, position, key=lambda m: m[0]) - 1]
        return offset + position - fed

    def _feed(self) -> None:
        fed = 0
        for offset, data in self._output.pieces(self._start, self._output.size):
            if fed and offset == self._output.cut.stop:
                fed += self._pipe.write(b"\n")
            self._marks.append((fed, offset))
            data = data.replace(b"\r", b"\n")
            if fed >= MOST_SEARCHED:
                self.stopped_at = offset + self._pipe.write(data[: data.rfind(b"\n") + 1] or data)
                return
            fed += self._pipe.write(data)


def search(source: LogSource, pattern: Pattern, offset: int, limit: int) -> LogMatches:
    """The first `limit` lines from `offset` on that match."""
    matches: list[LogMatch] = []
    with kept_output(source) as output, _grep(pattern, output, offset) as (found, feeder):
        counted, number, room, more = 0, 1, _MOST_TEXT, None
        for position, skipped, data in _matches(found, pattern.hint):
            start = feeder.offset_of(position)
            number += output.line_breaks(counted, start)
            counted = start
            if not data and start and output.read(start - 1, start + 1) == b"\r\n":
                continue
            text = terminal.plain(data.lstrip(CONTINUATION_BYTES).decode(errors="replace"))
            if matches and matches[-1]["number"] == number:
                matches.pop()  # The line was rewritten, and its later form says more.
            elif len(matches) == limit or room < 0:
                more = start
                break
            matches.append({"offset": start + skipped, "number": number, "text": text})
            room -= len(text)
    more = feeder.stopped_at if more is None else more
    return {
        "attempt": source["attempt"],
        "pruned": source["pruned"],
        "matches": matches,
        "next": more,
    }


@contextmanager
def _grep(pattern: Pattern, output: KeptOutput, start: int) -> Iterator[tuple[IO[bytes], _Feeder]]:
    try:
        grep = subprocess.Popen(
            ["grep", "-abE" + "i" * pattern.ignore_case, "-e", pattern.expression],
            env={"LC_ALL": "C", "PATH": os.environ.get("PATH", os.defpath)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except OSError as error:
        raise UnavailableError(f"cannot start grep for the search: {error.strerror}") from None
    assert grep.stdin and grep.stdout and grep.stderr
    with suppress(OSError, ValueError):  # It has ended already, or has lower limits.
        os.setpriority(os.PRIO_PROCESS, grep.pid, _NICENESS)
        resource.prlimit(grep.pid, resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    feeder, timer = _Feeder(output, start, grep.stdin), threading.Timer(MOST_SECONDS, grep.kill)
    with grep:
        try:
            timer.start()
            feeder.start()
            yield grep.stdout, feeder
            is_whole = not grep.stdout.read(1)
            complaint = grep.stderr.read(1000).decode(errors="replace") if is_whole else ""
            status = grep.wait() if is_whole else 0
        finally:
            timer.cancel()
            grep.kill()
            if feeder.is_alive():
                feeder.join()
    if feeder.error:
        raise feeder.error
    if status < 0:
        raise InvalidError(f"grep: the search took over {MOST_SECONDS} s; try a simpler pattern")
    if status > 1:
        raise InvalidError(complaint.strip().split("\n")[-1])


def _matches(found: IO[bytes], hint: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Each line's position, how much of it is left out ahead of the match, and what is shown."""
    while line := found.readline(_LONGEST_LINE):
        position, _, shown = line.partition(b":")
        skipped = 0
        if not line.endswith(b"\n"):
            skipped, shown = _part_with(hint, shown, found)
        yield int(position), skipped, shown.removesuffix(b"\n")


def _part_with(hint: bytes, beginning: bytes, found: IO[bytes]) -> tuple[int, bytes]:
    """Read to the end of a very long line, and keep the part where `hint` first is."""
    skipped, window, part = 0, beginning, None
    while True:
        more = b"" if window.endswith(b"\n") else found.readline(_LONGEST_LINE)
        window += more
        if part is None and (place := window.lower().find(hint)) >= 0:
            first = max(place - _LEAD_IN, 0)
            part = skipped + place, window[first : first + _LONGEST_LINE]
        if not more:
            return part or (0, beginning)
        skipped += max(len(window) - _LONGEST_LINE, 0)
        window = window[-_LONGEST_LINE:]
