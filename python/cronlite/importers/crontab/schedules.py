"""When cron really ran a line whose ranges or `CRON_TZ` cronlite would read otherwise."""

import io
import re
import time
import zoneinfo
from datetime import datetime, timedelta, tzinfo
from functools import cache
from itertools import pairwise

from cronlite import zones
from cronlite.problems import ScheduleError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_FIELDS = ((0, 59, ()), (0, 23, ()), (1, 31, ()), (1, 12, _MONTHS), (0, 7, _WEEKDAYS))
_DAY, _WEEKDAY = 2, 4
_RANGE = re.compile(r"([0-9]{1,4}|[a-z]{3})-([0-9]{1,4}|[a-z]{3})(?:/[1-9][0-9]*)?", re.IGNORECASE)
_SECONDS_A_DAY = 86400


def backward_ranges(expression: str) -> list[tuple[int, str]]:
    """Ranges such as `22-5` and `sat-sun`, which match nothing in cron, each with its field."""
    ends = _RANGE.findall(expression)
    if all((first + last).isdigit() and int(first) <= int(last) for first, last in ends):
        return []  # The usual case, told quickly.
    return [
        (index, part)
        for index, field in enumerate(expression.split())
        if "-" in field
        for part in field.split(",")
        if _runs_backwards(index, part)
    ]


def as_cron_ran_it(expression: str, backward: list[tuple[int, str]]) -> str | None:
    """The expression without its backward ranges; None if it then matches no time."""
    fields = expression.split()
    either_day = not (fields[_DAY].startswith("*") or fields[_WEEKDAY].startswith("*"))
    for index, field in enumerate(fields):
        kept = ",".join(part for part in field.split(",") if (index, part) not in backward)
        if kept.startswith("*") and not field.startswith("*"):  # A leading `*` has a meaning.
            kept = "{}-{}".format(*_FIELDS[index]) + kept[1:]
        fields[index] = kept
    if either_day and (fields[_DAY] or fields[_WEEKDAY]):
        fields[_DAY], fields[_WEEKDAY] = fields[_DAY] or "*", fields[_WEEKDAY] or "*"
    return " ".join(fields) if all(fields) else None


def _runs_backwards(index: int, part: str) -> bool:
    if not (found := _RANGE.fullmatch(part)):
        return False
    low, high, names = _FIELDS[index]
    first, last = (
        int(end) if end.isdigit() else low + names.index(end) if end in names else -1
        for end in map(str.lower, found.groups())
    )
    return low <= last < first <= high


@cache
def zone_named_by(setting: str) -> str:
    """The zone that the C library makes of `setting`. Raises ScheduleError if it has no name."""
    name = setting.removeprefix(":").rpartition("/zoneinfo/")[2]
    try:
        zones.tzinfo(name)
    except ScheduleError:
        rule = zones.posix_rule_as_tzif(name)
        if rule and (same := _zone_like(zoneinfo.ZoneInfo.from_file(io.BytesIO(rule)))):
            return same
        raise
    return name


def _zone_like(rule: tzinfo) -> str | None:
    """A zone whose clocks show the same as under `rule` for the next two years."""

    def offset(zone: tzinfo, moment: int) -> timedelta | None:
        return datetime.fromtimestamp(moment, zone).utcoffset()

    today = int(time.time()) // _SECONDS_A_DAY * _SECONDS_A_DAY
    moments = list(range(today, today + 731 * _SECONDS_A_DAY, _SECONDS_A_DAY))
    for start, end in list(pairwise(moments)):
        if offset(rule, start) != offset(rule, end):
            moments += range(start, end, 1800)
    # No government changes the zones under Etc/, so they come first.
    for name in sorted(zoneinfo.available_timezones(), key=lambda name: (name[:4] != "Etc/", name)):
        zone = zoneinfo.ZoneInfo(name)
        if "/" in name and all(offset(zone, each) == offset(rule, each) for each in moments):
            return name
    return None
