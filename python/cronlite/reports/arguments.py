"""What callers hand to reports, checked before it can reach the store."""

import re
from collections.abc import Sequence
from datetime import date

from cronlite.errors import InvalidError
from cronlite.jobs.keys.for_each import MAX_JOBS
from cronlite.runs.states import STATES
from cronlite.spelling import suggestion

Time = str | date
"""Text for `parse_time`. It is read in the job's zone if one job is named, else in the host's."""

RANGES = {"limit": (1, 1000), "columns": (1, 1000), "recent": (0, 100), "offset": (0, MAX_JOBS)}
"""The least and the most for a report's parameter of each name."""

_LONGEST_TEXT = 1000
_NUMBER = "-?[0-9]{1,15}"
_NAME = "[A-Za-z0-9_.-]{1,128}"


def check_argument(name: str, value: object) -> None:
    if isinstance(value, list | tuple):
        for each in value:
            check_argument(name, each)
    elif isinstance(value, str):
        if len(value) > _LONGEST_TEXT:
            problem = f"over {_LONGEST_TEXT:,} characters long"
            raise InvalidError(f"{name} is {problem}").blame(name, problem)
        if re.search("[\0\ud800-\udfff]", value):
            raise InvalidError(f"{name} {value[:80]!r} holds a null or bytes that are not UTF-8")
    elif isinstance(value, int) and name in RANGES:
        least, most = RANGES[name]
        if not least <= value <= most:
            raise InvalidError(f"{name} must be from {least} to {most:,}")


def check_id(what: str, number: int) -> None:
    if not 0 <= number < 2**63:
        raise InvalidError(f"that is not a {what}'s id, which is a whole number such as 42")


def parse_states(state: str | Sequence[str] | None) -> list[str]:
    known = STATES
    joined = state if isinstance(state, str) else ",".join(state or ())
    states = [word for part in joined.lower().split(",") if (word := part.strip())]
    for word in states:
        if word not in known:
            hint = suggestion(word, known, f"the states are {', '.join(known)}")
            raise InvalidError(f"no state is called {word[:80]!r}; {hint}")
    return states


def name_cursor(cursor: str | None) -> str:
    """The name that a page comes after; the empty one for the first."""
    return _parts(cursor, f"({_NAME})")[0] if cursor else ""


def number_cursor(cursor: str | None) -> int | None:
    return int(_parts(cursor, f"({_NUMBER})")[0]) if cursor else None


def job_cursor(cursor: str | None) -> tuple[int, str] | None:
    if not cursor:
        return None
    depth, name = _parts(cursor, f"({_NUMBER})~({_NAME})")
    return int(depth), name


def run_cursor(cursor: str | None) -> tuple[int, int] | None:
    if not cursor:
        return None
    time, run_id = _parts(cursor, f"({_NUMBER})~({_NUMBER})")
    return int(time), int(run_id)


def _parts(cursor: str, pattern: str) -> tuple[str, ...]:
    found = re.fullmatch(pattern, cursor)
    if found is None:
        raise InvalidError(
            f"{cursor[:80]!r} is not a cursor of this list; pass the `next` of the page before"
        )
    return found.groups()
