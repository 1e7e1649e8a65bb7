"""An attempt's output, by byte offset. Offsets count the bytes cut from a capped log too."""

import os
from typing import Annotated, NamedTuple

import msgspec

from cronlite.api.long_polls import Polled, Wait
from cronlite.errors import UnavailableError
from cronlite.reports import Reports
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


def read_piece(source: LogSource, offset: int, limit: int) -> LogPiece:
    path = source["path"]
    tail = None if source["live"] or os.path.exists(path) else source["tail"].encode()
    try:
        size = log_end(path) if tail is None else len(tail)
        start = position = min(offset, size) if offset >= 0 else max(size + offset, 0)
        if tail is not None:
            data = tail[start : start + limit]
            return LogPiece(source, start, data, start + len(data), size)
        data = b""
        while len(data) < limit and position < size:
            more, position = read_log(path, position, limit - len(data))
            if not more:  # Pruned meanwhile, or damaged: a reader must not wait for the rest.
                size = position
            data += more
    except OSError as error:
        raise UnavailableError(f"cannot read the log {path}: {error.strerror}") from None
    return LogPiece(source, start, data, position, max(size, position))
