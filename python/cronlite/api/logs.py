"""An attempt's output, by byte offset."""

import io
import os
from typing import Annotated, BinaryIO, NamedTuple

import msgspec

from cronlite.agent.reports import Reports
from cronlite.agent.views import LogSource
from cronlite.api.replies import Reply
from cronlite.api.watches import Wait, Watched
from cronlite.errors import UnavailableError

TEXT = "text/plain; charset=utf-8"
LOG_HEADERS = {
    "Cronlite-Attempt": "Which attempt this is.",
    "Cronlite-Attempts": "How many the run has had.",
    "Cronlite-Offset": "Where in the log the body begins.",
    "Cronlite-Size": "The log's length so far.",
    "Cronlite-Live": "Whether the attempt is still running: `true` or `false`.",
    "Cronlite-Run-Open": "Whether the run may yet start another attempt.",
    "Cronlite-Pruned": "Whether the log is gone, and this is only the tail that was kept.",
}

Offset = Annotated[
    int, msgspec.Meta(ge=-(2**62), le=2**62, description="In bytes; from the end if negative.")
]
Limit = Annotated[int, msgspec.Meta(ge=0, le=2**62, description="The most bytes to send.")]
Follow = Annotated[bool, msgspec.Meta(description="Go on sending until the attempt ends.")]


class Span(NamedTuple):
    """A part of a log that has been measured but not yet read, as it may be large."""

    source: LogSource
    start: int
    stop: int
    size: int

    @property
    def headers(self) -> dict[str, str]:
        source = self.source
        facts = (source["attempt"], source["attempts"], self.start, self.size)
        flags = (source["live"], source["run_open"], source["pruned"])
        values = (str(value).lower() for value in (*facts, *flags))
        return {"Content-Type": TEXT, **dict(zip(LOG_HEADERS, values, strict=True))}

    def read(self, start: int, most: int) -> bytes:
        with _open(self.source) as file:
            file.seek(start)
            return file.read(min(most, self.stop - start))

    def has_grown(self) -> bool:
        return _measure(self.source) != self.size

    def whole(self) -> Reply:
        return Reply(200, self.headers, self.read(self.start, self.size))


def log(
    reports: Reports,
    run_id: int,
    *,
    attempt: int | None = None,
    offset: Offset = 0,
    limit: Limit | None = None,
    wait: Wait = 0,
    follow: Follow = False,
) -> Watched[Span]:
    """An attempt's output as the job wrote it; the latest attempt's by default."""
    # The record first: a log measured after its attempt was seen to have ended is complete.
    source = reports.log_source(run_id, attempt)
    size = _measure(source)
    start = min(offset, size) if offset >= 0 else max(size + offset, 0)
    stop = size if limit is None else min(size, start + limit)
    return Watched(Span(source, start, stop, size), size > start or not source["live"])


def _measure(source: LogSource) -> int:
    with _open(source) as file:
        return file.seek(0, os.SEEK_END)


def _open(source: LogSource) -> BinaryIO:
    try:
        return open(source["path"], "rb")
    except FileNotFoundError:
        return io.BytesIO(source["tail"].encode())
    except OSError as error:
        raise UnavailableError(f"cannot read the log {source['path']}: {error.strerror}") from None
