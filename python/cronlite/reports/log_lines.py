"""A stretch of an attempt's output, drawn as a terminal would show it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import cast

from cronlite import terminal
from cronlite.control_codes import spelled_out
from cronlite.errors import UnavailableError
from cronlite.reports.views.logs import LogLine, LogLines, LogPart
from cronlite.reports.views.runs import LogSource
from cronlite.runner.log_rows import BLOCK, LONGEST_DRAWN, KeptOutput

_MOST_BYTES = 64 * 1024
"""In each direction, so that an answer is quick whatever the lines' length."""
_STYLE_LOOKBACK = 4 * BLOCK
_HARMLESS = "\t\u00a0\u202f\u3000\u200c\u200d"


@contextmanager
def kept_output(source: LogSource) -> Iterator[KeptOutput]:
    path = source["path"]
    tail = None if source["live"] or os.path.exists(path) else source["tail"].encode()
    try:
        yield KeptOutput(path, tail)
    except OSError as error:
        raise UnavailableError(f"cannot read the log {path}: {error.strerror}") from None


def lines_around(
    source: LogSource, offset: int | None, before: int, after: int, number: int | None
) -> LogLines:
    """`after` rows from the one that holds `offset`, and `before` rows ahead of them.

    `number` is that of the line at `offset`, if the caller knows it.
    """
    with kept_output(source) as output:
        anchor = output.size
        if offset is not None and offset < output.size:
            anchor = next(output.rows_before(offset + 1)).start
        earlier = _some(output.rows_before(anchor), before)[::-1]
        rows = earlier + _some(output.rows_after(anchor), after)
        start, end = (rows[0].start, rows[-1].stop) if rows else (anchor, anchor)
        if number is None or anchor != offset:
            number = 1 + output.line_breaks(0, start)
        else:
            number -= output.line_breaks(start, anchor)
        return {
            "attempt": source["attempt"],
            "live": source["live"],
            "pruned": source["pruned"],
            "size": output.size,
            "start": start,
            "end": end,
            "lines": list(_drawn(output, rows, start, number)),
        }


def _some(rows: Iterable[range], most: int) -> list[range]:
    taken, size = [], 0
    for row in islice(rows, most):
        taken.append(row)
        size += min(len(row), LONGEST_DRAWN)
        if size >= _MOST_BYTES:
            break
    return taken


def _drawn(output: KeptOutput, rows: list[range], start: int, number: int) -> Iterator[LogLine]:
    earlier = output.read(max(start - _STYLE_LOOKBACK, 0), start)
    style = terminal.style_after(earlier.decode(errors="replace"))
    begins_line = start in (0, output.cut.stop) or earlier.endswith(b"\n")
    for row in rows:
        text, is_cut = output.text(row), row == output.cut
        parts, style = terminal.draw(text.removesuffix("\n"), terminal.PLAIN if is_cut else style)
        yield {
            "offset": row.start,
            "number": number,
            "kind": "cut" if is_cut else "line" if begins_line else "continued",
            "parts": [_part(*part) for part in parts],
        }
        begins_line = text.endswith("\n")
        number += begins_line


def _part(text: str, style: terminal.Style) -> LogPart:
    looks = {name: value for name, value in style._asdict().items() if value is not None}
    shown = {name: value for name, value in looks.items() if value is not False}
    return cast("LogPart", {"text": spelled_out(text, keep=_HARMLESS), **shown})
