"""An attempt's output as lines. Offsets are in bytes, and count those cut from a capped log too."""

from typing import Literal, NotRequired, TypedDict


class LogPart(TypedDict):
    """Text in one style. A colour is one of a terminal's first 16, by number, or "#rrggbb"."""

    text: str
    color: NotRequired[int | str]
    background: NotRequired[int | str]
    bold: NotRequired[bool]
    dim: NotRequired[bool]
    italic: NotRequired[bool]
    underline: NotRequired[bool]
    inverse: NotRequired[bool]


class LogLine(TypedDict):
    offset: int
    number: int
    """Among the lines that are kept, from 1."""
    kind: Literal["line", "continued", "cut"]
    """A very long line comes in several pieces. "cut" marks the gap in a capped log."""
    parts: list[LogPart]


class LogLines(TypedDict):
    attempt: int
    live: bool
    """Whether the attempt is still running."""
    pruned: bool
    """Whether the log is gone, and these are from the tail that was kept."""
    size: int
    start: int
    """With `end`, the part of the output that these lines are."""
    end: int
    lines: list[LogLine]


class LogMatch(TypedDict):
    offset: int
    """In the line that matched, for asking for the lines around it."""
    number: int
    text: str
    """Without colours. Of a very long line, only a part."""


class LogMatches(TypedDict):
    attempt: int
    pruned: bool
    """Whether the log is gone, and only the tail that was kept was searched."""
    matches: list[LogMatch]
    next: int | None
    """The `offset` from which to search on, if the end was not reached."""
