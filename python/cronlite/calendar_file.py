"""Reads a file of dates: one on each line, as YYYY-MM-DD, with an optional name beside it."""

import os
import re
from datetime import date

from cronlite.control_codes import blanked
from cronlite.problems import ScheduleError

MAX_BYTES = 4 << 20

_DATE = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)(?:[ T]00:00(?::00)?)?", re.ASCII)
_DATE_LIKE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
_YEARS = re.compile(r"([1-9]\d{3})(?:\s*-\s*([1-9]\d{3}))?", re.ASCII)
_COMMENT = re.compile(r"(?:^|\s)#.*")
_PADDING = " \t\u00a0\ufeff,;\"'"


def read_dates(path: str) -> tuple[dict[date, str], set[int]]:
    """The holidays with their names, and the years that the file covers."""
    names: dict[date, str] = {}
    years: set[int] = set()
    for number, raw in enumerate(_read_text(path).splitlines(), start=1):
        line = _COMMENT.sub("", raw).strip(_PADDING)
        if not line:
            continue
        if span := _YEARS.fullmatch(line):
            years.update(int(year) for year in span.groups() if year)
        elif names or any(char.isdigit() for char in line):  # Anything else is a heading.
            day, name = _read_entry(line, f"{path}, line {number}")
            names[day] = names.get(day) or name
            years.add(day.year)
    return names, years


def _read_text(path: str) -> str:
    if not os.path.isfile(path) or os.path.getsize(path) > MAX_BYTES:
        raise _bad_file(f"{path} is not a file of at most 4 MiB", "give a file of dates")
    # Only a holiday's name can hold a byte outside ASCII, so a bad one changes no date.
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


def _read_entry(line: str, place: str) -> tuple[date, str]:
    match = _DATE.search(line)
    before, after = (line[: match.start()], line[match.end() :]) if match else ("", "")
    name = " ".join(blanked(before + after).split())
    if not match or before[-1:] not in _PADDING or after[:1] not in _PADDING:
        cause = f"{place}: {line[:40]!r} holds no date"
        raise _bad_file(cause, "write the year first, as in 2027-12-25, and save the file as UTF-8")
    if _DATE_LIKE.search(name):
        raise _bad_file(f"{place}: there is a second date", "give each day a line of its own")
    try:
        return date(int(match[1]), int(match[3]), int(match[4])), name.strip(_PADDING)
    except ValueError:
        cause = f"{place}: there is no such day as {match[0]}"
        raise _bad_file(cause, "write it as year, month and day") from None


def _bad_file(cause: str, advice: str) -> ScheduleError:
    message = f"cannot read the calendar: {cause}; {advice}"
    return ScheduleError(message, "bad_calendar_file", suggestion=advice)
