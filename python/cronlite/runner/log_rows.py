"""A log as rows, which can be walked in either direction from any offset.

A row is a line. So that none is too long to show, a line also breaks at each block of the log that
has nothing in it to end or rewrite a line. That depends on the block alone, so a log has the same
rows from wherever it is read. The cut in a capped log is a row of its own.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise

from cronlite import terminal
from cronlite.runner.logs import cut_mark, log_cut, log_end, read_log

BLOCK = 4096
PIECE = 64 * BLOCK
"""Read at once. Counting or searching one holds the GIL for a fraction of a millisecond."""
LONGEST_DRAWN = 4 * BLOCK
TAIL_BYTES = 4096
CONTINUATION_BYTES = bytes(range(0x80, 0xC0))

_MOST_DRAWN_FOR_A_TAIL = 512 * 1024
_NEWLINE = re.compile(b"\n")
_GOES_BACK = re.compile(rb"\r(?!\n)|\x08+|\x1b\[\d{0,3}[GD]")


class KeptOutput:
    """What there is of an attempt's output at this moment: its log, or else only a `tail`."""

    def __init__(self, path: str, tail: bytes | None = None) -> None:
        self._path = path
        self.tail = tail
        self.size = log_end(path) if tail is None else len(tail)
        cut = log_cut(path) if tail is None else range(0)
        self.cut = range(min(cut.start, self.size), min(cut.stop, self.size))

    def read(self, start: int, end: int) -> bytes:
        """Exactly these bytes. NULs stand for any that were cut or pruned since."""
        if self.tail is not None:
            return self.tail[start:end]
        data = b""
        while (position := start + len(data)) < end:
            more, after = read_log(self._path, position, end - position)
            if not more or position in log_cut(self._path):
                more = bytes((min(after, end) if more else end) - position)
            data += more
        return data

    def pieces(self, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        """All that is kept between two offsets, each piece with its own offset."""
        for first, last in self._spans(start, end):
            yield first, self.read(first, last)

    def line_breaks(self, start: int, end: int) -> int:
        """How many lines end between two offsets. The cut ends one, and is no line itself."""
        at_cut = bool(self.cut) and start < self.cut.stop <= end
        return at_cut + sum(data.count(b"\n") for _, data in self.pieces(start, end))

    def rows_after(self, start: int) -> Iterator[range]:
        """The row that begins at `start`, and those that follow."""
        spans = self._spans(start - start % BLOCK, self.size)
        edges = (edge for span in spans for edge in self._edges(*span) if edge > start)
        return (
            range(*row) for row in pairwise(chain([start], edges, [self.size])) if row[0] < row[1]
        )

    def rows_before(self, end: int) -> Iterator[range]:
        """The rows that begin before `end`, the last first. That one is cut off at `end`."""
        spans = reversed(self._spans(0, min(end + -end % BLOCK, self.size)))
        edges = (
            edge for span in spans for edge in self._edges(*span, backwards=True) if edge < end
        )
        return (range(*row[::-1]) for row in pairwise(chain([end], edges, [0])) if row[0] > row[1])

    def text(self, row: range) -> str:
        """With its line end. Of a row that was rewritten very often, only the two ends."""
        if row == self.cut:
            return cut_mark(len(row)).decode().lstrip()
        if len(row) <= LONGEST_DRAWN:
            return self.read(row.start, row.stop).decode(errors="replace")
        head = self.read(row.start, row.start + 2 * BLOCK)
        rest = self.read(row.stop - 3 * BLOCK, row.stop)
        # Joined where the cursor goes back in both, so that it is in the same column.
        last = max((found.start() for found in _GOES_BACK.finditer(head)), default=len(head))
        first = next(islice(_GOES_BACK.finditer(rest), 1, None), None)
        return (head[:last] + rest[first.start() if first else 0 :]).decode(errors="replace")

    def _spans(self, start: int, end: int) -> list[tuple[int, int]]:
        kept = [(start, min(end, self.cut.start)), (max(start, self.cut.stop), end)]
        return [
            (max(first, aligned), min(last, aligned + PIECE))
            for first, last in kept
            if first < last
            for aligned in range(first - first % PIECE, last, PIECE)
        ]

    def _edges(self, start: int, end: int, *, backwards: bool = False) -> Iterator[int]:
        """The offsets at which rows begin, some of them twice."""
        data = self.read(start, end)
        firsts = range(start - start % BLOCK, end, BLOCK)
        for first in reversed(firsts) if backwards else firsts:
            at = max(first, start)
            block = data[at - start : first + BLOCK - start]
            edges = [at] if self.cut and at == self.cut.stop else []
            if b"\n" in block:
                edges += [at + found.end() for found in _NEWLINE.finditer(block)]
            elif len(block) == BLOCK and not is_rewritten(block):
                edges.append(at + 3 - len(block[:3].lstrip(CONTINUATION_BYTES)))
            if self.cut and at + len(block) == self.cut.start:
                edges.append(self.cut.start)
            yield from reversed(edges) if backwards else edges


def log_tail(path: str) -> str:
    """The end of a log. A progress bar takes only the room of its last form in it."""
    output = KeptOutput(path)
    data = output.read(max(output.size - TAIL_BYTES, output.cut.stop), output.size)
    if is_rewritten(data) and len(data) < output.size:
        data, drawn = b"", 0
        for row in output.rows_before(output.size):
            data = terminal.plain(output.text(row)).encode() + data
            drawn += min(len(row), LONGEST_DRAWN)
            if len(data) >= TAIL_BYTES or drawn >= _MOST_DRAWN_FOR_A_TAIL:
                break
    return tail_text(data)


def is_rewritten(data: bytes) -> bool:
    return _GOES_BACK.search(data) is not None


def tail_text(data: bytes) -> str:
    return data[-TAIL_BYTES:].lstrip(CONTINUATION_BYTES).decode(errors="replace")
