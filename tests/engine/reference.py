"""A slow and obvious cron, which shares no code and no method with the engine.

It tests one date and one tick of the clock at a time, as a cron daemon does.
"""

import calendar
from datetime import date, datetime, timedelta

MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
DAY = timedelta(days=1)
THREE_HOURS = timedelta(hours=3)


def number(word, low=0, names=()):
    return int(word) if word.isdigit() else low + names.index(word)


def values(item, low, high, names=()):
    span, _, step = item.partition("/")
    if span in ("*", "?"):
        first, last = low, high
    elif "-" in span:
        first, last = (number(word, low, names) for word in span.split("-"))
        if names is WEEKDAYS and last == 0 < first:
            last = 7
    else:
        first = number(span, low, names)
        last = high if step else first
    return set(range(first, last + 1, int(step or 1)))


def all_values(field, low, high, names=()):
    return set().union(*(values(item, low, high, names) for item in field.split(",")))


class Reference:
    def __init__(self, text, holidays=frozenset(), on_holiday="skip"):
        fields = text.upper().split()
        second, minute, hour, self.day, month, self.weekday = ["0", *fields][-6:]
        self.seconds, self.minutes = all_values(second, 0, 59), all_values(minute, 0, 59)
        self.hours, self.months = all_values(hour, 0, 23), all_values(month, 1, 12, MONTHS)
        self.fixed = not any(field.startswith("*") for field in (second, minute, hour))
        self.holidays, self.on_holiday = holidays, on_holiday
        self.known_days = {}

    def is_business_day(self, day):
        return day.weekday() < 5 and day not in self.holidays

    def date_matches(self, item, day):
        length = calendar.monthrange(day.year, day.month)[1]
        if "L" not in item and "W" not in item:
            return day.day in values(item, 1, 31)
        name = item.removesuffix("W")
        target = length - int(name[2:] or 0) if name.startswith("L") else int(name)
        if not item.endswith("W"):
            return day.day == target
        open_days = [n for n in range(1, length + 1) if self.is_business_day(day.replace(day=n))]
        nearest = min(open_days, key=lambda n: abs(n - target), default=None)
        return 1 <= target <= length and day.day == nearest

    def weekday_matches(self, item, day):
        weekday = day.isoweekday() % 7
        if "#" in item:
            name, nth = item.split("#")
            return number(name, 0, WEEKDAYS) % 7 == weekday and (day.day + 6) // 7 == int(nth)
        if item.endswith("L"):
            is_last = day.day + 7 > calendar.monthrange(day.year, day.month)[1]
            return number(item[:-1], 0, WEEKDAYS) % 7 == weekday and is_last
        return weekday in {value % 7 for value in values(item, 0, 7, WEEKDAYS)}

    def is_scheduled(self, day):
        if day.month not in self.months:
            return False
        by_date = any(self.date_matches(item, day) for item in self.day.split(","))
        by_weekday = any(self.weekday_matches(item, day) for item in self.weekday.split(","))
        both_needed = self.day[0] in "*?" or self.weekday[0] in "*?"
        return by_date and by_weekday if both_needed else by_date or by_weekday

    def closed_days_beside(self, day, step):
        while not self.is_business_day(day := day + step):
            yield day

    def fires_on(self, day: date):
        scheduled, holiday = self.is_scheduled(day), day in self.holidays
        if self.on_holiday == "only":
            return scheduled and holiday
        if self.on_holiday == "day_after":
            for earlier in self.closed_days_beside(day, -DAY):
                if earlier in self.holidays or self.is_scheduled(earlier):
                    return scheduled and not holiday and earlier in self.holidays
            return False
        if self.on_holiday in ("next", "previous") and self.is_business_day(day):
            closed = self.closed_days_beside(day, -DAY if self.on_holiday == "next" else DAY)
            return scheduled or any(d in self.holidays and self.is_scheduled(d) for d in closed)
        return scheduled and not holiday

    def matches(self, wall: datetime):
        if wall.minute not in self.minutes or wall.hour not in self.hours:
            return False
        if wall.date() not in self.known_days:
            self.known_days[wall.date()] = self.fires_on(wall.date())
        return wall.second in self.seconds and self.known_days[wall.date()]

    def firings(self, ticks, tick):
        """The instants that fire, out of (instant, wall time) pairs that are `tick` apart."""
        fired, before, already_seen = [], ticks[0][1], None
        for instant, wall in ticks[1:]:
            jump = wall - before - tick
            if -THREE_HOURS <= jump < timedelta(0):
                already_seen = before
            fires = self.matches(wall)
            if self.fixed and already_seen and wall <= already_seen:
                fires = False
            if self.fixed and timedelta(0) < jump < THREE_HOURS:
                fires = fires or any(
                    self.matches(before + n * tick) for n in range(1, jump // tick + 1)
                )
            if fires:
                fired.append(instant)
            before = wall
        return fired
