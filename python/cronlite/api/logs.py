"""An attempt's output: as bytes, as lines, or searched. Offsets count the bytes that were cut."""

from typing import Annotated, NamedTuple

import msgspec

from cronlite.api.long_polls import Polled, Wait
from cronlite.reports import Reports
from cronlite.reports.log_lines import kept_output, lines_around
from cronlite.reports.log_patterns import pattern_for
from cronlite.reports.views.logs import LogLines, LogMatches
from cronlite.reports.views.runs import LogSource
from cronlite.runner.logs import log_end, read_log

TEXT = "text/plain; charset=utf-8"
PIECE = 256 * 1024
LOG_HEADERS = {
    "Cronlite-Attempt": "Which attempt this is.",
    "Cronlite-Attempts": "How many the run has had.",
    "Cronlite-Offset": "Where in the output the body begins.",
    "Cronlite-Size": "The output's length so far.",
    "Cronlite-Live": "Whether the attempt is still running: `true` or `false`.",
    "Cronlite-Run-Open": "Whether the run may yet start another attempt.",
    "Cronlite-Pruned": "Whether the log is gone, and this is only the tail that was kept.",
    "Cronlite-Next": "With `limit`: the offset to ask for next.",
}

Offset = Annotated[
    int, msgspec.Meta(ge=-(2**62), le=2**62, description="In bytes; from the end if negative.")
]
Limit = Annotated[
    int, msgspec.Meta(ge=0, le=8 * 1024 * 1024, description="Send one piece of about this size.")
]
Follow = Annotated[
    bool, msgspec.Meta(description="Without `limit`: go on sending until the attempt ends.")
]
Place = Annotated[int, msgspec.Meta(ge=0, le=2**62, description="In bytes.")]
LineCount = Annotated[int, msgspec.Meta(ge=0, le=1000, description="The most lines.")]
LineNumber = Annotated[
    int,
    msgspec.Meta(ge=1, le=2**62, description="Of the line at `offset`. It saves counting lines."),
]
MatchCount = Annotated[int, msgspec.Meta(ge=1, le=1000, description="The most lines.")]
Grep = Annotated[
    str, msgspec.Meta(min_length=1, max_length=1000, description="A pattern as for `grep -E`.")
]


class LogPiece(NamedTuple):
    source: LogSource
    start: int
    data: bytes
    next: int
    size: int

    @property
    def headers(self) -> dict[str, str]:
        source = self.source
        flags = (source["live"], source["run_open"], source["pruned"])
        facts = (source["attempt"], source["attempts"], self.start, self.size, *flags, self.next)
        values = (str(value).lower() for value in facts)
        return {"Content-Type": TEXT, **dict(zip(LOG_HEADERS, values, strict=True))}

    def has_more(self) -> bool:
        return log_end(self.source["path"]) > self.next


def log(
    reports: Reports,
    run_id: int,
    *,
    attempt: int | None = None,
    offset: Offset = 0,
    limit: Limit | None = None,
    wait: Wait = 0,
    follow: Follow = False,
) -> Polled[LogPiece]:
    """An attempt's output as the job wrote it; the latest attempt's by default."""
    # Read the attempt's record before the log's size: if it had ended by then, the size is final.
    source = reports.log_source(run_id, attempt)
    piece = read_piece(source, offset, PIECE if limit is None else limit)
    return Polled(piece, piece.size > piece.start or not source["live"])


def log_lines(
    reports: Reports,
    run_id: int,
    *,
    attempt: int | None = None,
    offset: Place | None = None,
    before: LineCount = 100,
    after: LineCount = 100,
    number: LineNumber | None = None,
) -> LogLines:
    """Lines as a terminal shows them: `before` the one at `offset` or the end, and from it on."""
    return lines_around(reports.log_source(run_id, attempt), offset, before, after, number)


def search_log(
    reports: Reports,
    run_id: int,
    *,
    grep: Grep,
    attempt: int | None = None,
    fixed: bool = False,
    ignore_case: bool | None = None,
    offset: Place = 0,
    limit: MatchCount = 100,
) -> LogMatches:
    """The lines of an attempt's output that match a pattern, or hold a `fixed` text.

    Case is ignored by default unless the pattern has a capital letter.
    """
    from cronlite.reports.log_search import search

    pattern = pattern_for(grep, fixed=fixed, ignore_case=ignore_case)
    return search(reports.log_source(run_id, attempt), pattern, offset, limit)


def read_piece(source: LogSource, offset: int, limit: int) -> LogPiece:
    with kept_output(source) as output:
        size = output.size
        start = position = min(offset, size) if offset >= 0 else max(size + offset, 0)
        if output.tail is not None:
            data = output.tail[start : start + limit]
            return LogPiece(source, start, data, start + len(data), size)
        data = b""
        while len(data) < limit and position < size:
            more, position = read_log(source["path"], position, limit - len(data))
            if not more:  # Pruned meanwhile, or damaged: a reader must not wait for the rest.
                size = position
            data += more
    return LogPiece(source, start, data, position, max(size, position))
