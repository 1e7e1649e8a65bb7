"""Reads a file of dates: one on each line, with an optional name beside it, or iCalendar events."""

import os
import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from cronlite.control_codes import blanked
from cronlite.problems import ScheduleError

MAX_BYTES = 4 << 20

# Not `calendar.month_name`, which follows the process's locale.
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for spelling in (name, name[:3])
} | {"sept": 9}
_PADDING = " \t\u00a0\ufeff,;|\"'“”"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? +)?"
_MIDNIGHT = r"(?:[ T](?:0?0:00(?::00(?:\.0+)?)?(?:Z|[-+]\d\d:?\d\d)?|12:00(?::00)? AM))?"
_FORMS = [
    re.compile(
        rf"(?<![^{_PADDING}]){_WEEKDAY}(?:{form}){_MIDNIGHT}(?=:?(?:[{_PADDING}]|$))",
        re.ASCII | re.IGNORECASE,
    )
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_DAY}[- /]?(?:of )?{_MONTH},?[- /]?(?P<year>\d{{4}}|(?<=[-/])\d\d)",
        rf"{_MONTH}[- ]{_DAY},?[- ](?P<year>\d{{4}})",
        # Day and month in either order. 27-12-24 is left out, as its year could be first.
        r"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)(?P=mark) ?(?P<year>\d{4}|(?<!-)\d\d)",
    )
]
_YEARS = re.compile(r"([1-9]\d{3})(?:\s*-\s*([1-9]\d{3}))?", re.ASCII)
_HEADING = re.compile(r"(?:\D|\b20\d\d(?:/\d\d)?\b)*")
_ROW = re.compile(r'(?:(?<![^,;\t\n])"(?:[^"]|""){0,999}+"(?![^,;\t\n])|.)*+\n?')
_COMMENT = re.compile(r"(?:^|\s)#.*")


class _DatedLine(NamedTuple):
    place: str
    date: re.Match[str]
    name: str


class _ContentError(Exception):
    """Its arguments are the place, the cause and the advice. Only the cause quotes the file."""


def read_dates(path: str, name: str, *, may_quote: bool) -> tuple[dict[date, str], set[int]]:
    """The holidays with their names, and the years that the file covers. Errors call it `name`."""
    if not os.path.isfile(path) or os.path.getsize(path) > MAX_BYTES:
        raise _bad_file(f"{name} is not a file of at most 4 MiB", "give a file of dates")
    # Only a holiday's name can hold a byte outside ASCII, so a bad one changes no date.
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        text = file.read(MAX_BYTES)
    try:
        return _parse(text, name)
    except _ContentError as error:
        place, cause, advice = error.args
        cause = cause if may_quote else "it gives no clear date"
        raise _bad_file(f"{place}: {cause}", advice) from None


def _parse(text: str, path: str) -> tuple[dict[date, str], set[int]]:
    if text.lstrip()[:15].upper() == "BEGIN:VCALENDAR":
        return _read_icalendar(text, path)
    lines: list[_DatedLine] = []
    years: set[int] = set()
    for number, raw in _rows(text):
        line = _COMMENT.sub("", raw).replace("\u00a0", " ").strip(_PADDING)
        if span := _YEARS.fullmatch(line):
            years.update(int(year) for year in span.groups() if year)
        elif line and (lines or not _HEADING.fullmatch(line)):
            lines.append(_split_line(line, f"{path}, line {number}"))
    day_first = _day_comes_first(lines)
    names: dict[date, str] = {}
    for dated in lines:
        day = _date_of(dated, day_first)
        names[day] = names.get(day) or dated.name
    return names, years | {day.year for day in names}


def _rows(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its number. A spreadsheet's quoted cell may span several."""
    number = 1
    for row in _ROW.findall(text):
        yield number, row.replace("\n", " ")
        number += row.count("\n")


def _read_icalendar(text: str, path: str) -> tuple[dict[date, str], set[int]]:
    from cronlite.calendar_events import event_days

    try:
        names = event_days(text)
    except (ValueError, OverflowError) as error:
        cause = blanked(str(error))[:200]
        raise _ContentError(path, cause, "export it again, or give a file of dates") from None
    return names, {day.year for day in names}


def _find_date(text: str) -> re.Match[str] | None:
    return next(filter(None, (form.search(text) for form in _FORMS)), None)


def _split_line(line: str, place: str) -> _DatedLine:
    found = _find_date(line)
    if found is None:
        cause = f"{line[:40]!r} holds no date"
        raise _ContentError(place, cause, "write it as in 2027-12-25, and save the file as UTF-8")
    name = " ".join(blanked(line[: found.start()] + line[found.end() :].lstrip(":")).split())
    if _find_date(name):
        raise _ContentError(place, "there is a second date", "give each day a line of its own")
    return _DatedLine(place, found, name.strip(_PADDING))


def _day_comes_first(lines: list[_DatedLine]) -> bool:
    """The order in dates such as 03/04/2027. One number above 12 settles it for the whole file."""
    unordered = [line for line in lines if "first" in line.date.re.groupindex]
    day_first = next((line for line in unordered if int(line.date["first"]) > 12), None)
    month_first = next((line for line in unordered if int(line.date["second"]) > 12), None)
    advice = "write the year first, as in 2027-12-25, or the month's name"
    if day_first and month_first and day_first is not month_first:
        cause = f"{month_first.date[0]} has the month first, but {day_first.date[0]} the day"
        raise _ContentError(month_first.place, cause, advice)
    if not (day_first or month_first):
        for place, found, _ in unordered:
            # Those who write dots put the day first.
            if found["mark"] != "." and int(found["first"]) != int(found["second"]):
                raise _ContentError(
                    place, f"{found[0]} could have the day or the month first", advice
                )
    return not month_first


def _date_of(line: _DatedLine, day_first: bool) -> date:
    parts = line.date.groupdict()
    if "first" in parts:
        order = ("day", "month") if day_first else ("month", "day")
        parts.update(zip(order, (parts["first"], parts["second"]), strict=True))
    year = int(parts["year"]) + (2000 if len(parts["year"]) == 2 else 0)
    month = _MONTHS.get(parts["month"].lower()) or int(parts["month"])
    try:
        return date(year, month, int(parts["day"]))
    except ValueError:
        cause = f"there is no such day as {line.date[0]}"
        raise _ContentError(line.place, cause, "write it as year, month and day") from None


def _bad_file(cause: str, advice: str) -> ScheduleError:
    message = f"cannot read the calendar: {cause}; {advice}"
    return ScheduleError(message, "bad_calendar_file", suggestion=advice)
