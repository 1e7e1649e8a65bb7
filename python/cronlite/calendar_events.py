"""The days that the events of an iCalendar (.ics) file cover."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import takewhile
from typing import Any

import icalendar
from dateutil.rrule import rrulestr

from cronlite.control_codes import blanked

_LAST_YEAR = 2099
_MOST_DAYS = 200_000
_FINER_THAN_A_DAY = ("BYHOUR", "BYMINUTE", "BYSECOND")


def event_days(text: str) -> dict[date, str]:
    """Each day with its event's summary. Raises ValueError for a file that cannot be read."""
    text = re.sub(r"(?<![ \t])[ \t]++\n(?![ \t])", "\n", text)  # Trailing blanks, except at a fold.
    calendars = icalendar.Calendar.from_ical(text.strip().encode(), multiple=True)
    if not calendars:
        raise ValueError("it ends before END:VCALENDAR")
    events: list[Any] = [event for calendar in calendars for event in calendar.walk("VEVENT")]
    for event in events:
        for key, problem in event.errors:
            if key in (None, "DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE"):
                raise ValueError(f"the event {_summary(event)!r}: {problem}")
    moved = {(e.get("UID"), _day(e["RECURRENCE-ID"].dt)) for e in events if "RECURRENCE-ID" in e}
    events = [event for event in events if event.get("STATUS", "").upper() != "CANCELLED"]
    last_year = _last_year(events)
    names: dict[date, str] = {}
    count = 0
    for event in events:
        length, name = _length_in_days(event), _summary(event)
        for start in _starts(event, last_year):
            if "RECURRENCE-ID" in event or (event.get("UID"), start) not in moved:
                if (count := count + length) > _MOST_DAYS:
                    raise ValueError(f"its events cover more than {_MOST_DAYS:,} days")
                for offset in range(length):
                    names.setdefault(start + timedelta(offset), name)
    return names


def _last_year(events: list[Any]) -> int:
    """Where endless repeats stop: with the other events, since later years would lack those."""
    ending = [event for event in events if "RECURRENCE-ID" not in event and not _is_endless(event)]
    years = [start.year for event in ending for start in _starts(event, _LAST_YEAR)]
    return max(*years, *(event.start.year for event in events)) if years else _LAST_YEAR


def _is_endless(event: Any) -> bool:
    return any("COUNT" not in rule and "UNTIL" not in rule for rule in _values(event, "RRULE"))


def _starts(event: Any, last_year: int) -> list[date]:
    first = _day(event.start)
    starts = {first, *_listed_days(event, "RDATE")}
    for rule in _values(event, "RRULE"):
        starts.update(_repeats(rule, first, last_year))
    return sorted(starts - {*_listed_days(event, "EXDATE")})


def _repeats(rule: Any, first: date, last_year: int) -> Iterator[date]:
    if rule.get("FREQ") not in (["DAILY"], ["WEEKLY"], ["MONTHLY"], ["YEARLY"]):
        raise ValueError("an event must repeat daily, weekly, monthly or yearly")
    if int(rule.get("INTERVAL", [1])[0]) < 1:
        raise ValueError("an event's INTERVAL must be 1 or more")
    # Only days count here, and dateutil refuses an UNTIL whose zone differs from the start's.
    last = min([date(last_year, 12, 31), *map(_day, rule.get("UNTIL", []))])
    parts = rule.to_ical().decode().split(";")
    text = ";".join(part for part in parts if not part.startswith(("UNTIL", *_FINER_THAN_A_DAY)))
    days = map(_day, rrulestr(text, dtstart=datetime.combine(first, time.min)))
    return takewhile(lambda day: day <= last, days)


def _length_in_days(event: Any) -> int:
    """An event's end is the first moment that it does not cover."""
    end = event.end
    ends_within_a_day = isinstance(end, datetime) and end.time() != time.min
    return max((_day(end) - _day(event.start)).days + ends_within_a_day, 1)


def _listed_days(event: Any, key: str) -> list[date]:
    return [_day(value.dt) for line in _values(event, key) for value in line.dts]


def _values(event: Any, key: str) -> list[Any]:
    found = event.get(key, [])
    return found if isinstance(found, list) else [found]


def _day(moment: date | tuple[date, object]) -> date:
    start = moment[0] if isinstance(moment, tuple) else moment  # A period.
    return date(start.year, start.month, start.day)


def _summary(event: Any) -> str:
    return " ".join(blanked(str(event.get("SUMMARY", ""))).split())
