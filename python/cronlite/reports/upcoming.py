"""What fires next over the whole host. Jobs with one schedule are worked out once."""

import heapq
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, tzinfo
from itertools import islice, pairwise
from typing import NamedTuple

import msgspec

from cronlite import zones
from cronlite._core import Schedule
from cronlite.errors import InvalidError
from cronlite.jobs.schedule.timetable import TIMETABLE_ERRORS
from cronlite.jobs.schedule.timing import Timing
from cronlite.reports.arguments import Time
from cronlite.reports.reading import Reading
from cronlite.reports.views.diagnosis import ClockEffect, Firing, PileUp, Upcoming
from cronlite.store.queries import MAX_TIME
from cronlite.store.queries.jobs import by_timing
from cronlite.times import stamp
from cronlite.units import parse_duration

LONGEST_WINDOW = 31 * 86_400
CLOCK_CHANGE_NOTICE = 14 * 86_400
_PILE, _PILE_UPS, _PILE_NAMES = 3, 5, 10
_GRAVITY = ("moved", "not_repeated", "dropped", "repeated")

_decode_timing = msgspec.json.Decoder(Timing).decode


class _Group(NamedTuple):
    """Jobs that fire together from `start` until just before `end`."""

    names: list[str]
    schedule: Schedule
    start: int
    end: int
    follows: bool

    def count_in(self, start: int, end: int) -> int:
        start, end = max(start, self.start), min(end, self.end)
        return self.schedule.count_timestamps(start, end) if start < end else 0


def upcoming(
    reading: Reading,
    *,
    since: Time | None = None,
    within: str = "24h",
    tz: str | None = None,
    tag: str | None = None,
    limit: int = 50,
) -> Upcoming:
    """What fires over the whole host `within` a duration of up to 31 days.

    The window begins now, or `since` a later time. `tz` is the zone whose hours are counted.
    """
    zone = tz or reading.host_zone
    shown_in = zones.tzinfo(zone)
    start = int(reading.now) + 1
    asked = start if since is None else int(reading.parse(since)[0])
    start, end = max(start, asked), max(start, asked + _length(within))
    edges = _hour_edges(start, end, shown_in)
    groups = list(_groups(reading, tag, start, end))
    hours, minutes = _load(groups, edges, start, end)
    effects = _clock_effects(groups, max(end, start + CLOCK_CHANGE_NOTICE), shown_in)
    return {
        "since": stamp(start, shown_in),
        "until": stamp(end, shown_in),
        "zone": zone,
        "total": sum(hours),
        "firings": _first_firings(reading, groups, end, limit),
        "pile_ups": _pile_ups(groups, minutes, shown_in),
        "clock_changes": effects[:limit],
        "clock_changes_total": len(effects),
        "hours": [
            {"start": stamp(edge, shown_in), "count": count}
            for edge, count in zip(edges, hours, strict=False)
        ],
    }


def _length(within: str) -> int:
    try:
        seconds = parse_duration(within)
    except ValueError as error:
        raise InvalidError(f"within: {error}") from None
    if not 1 <= seconds <= LONGEST_WINDOW:
        raise InvalidError("within must be from 1s to 31d")
    return int(seconds)


def _hour_edges(start: int, end: int, zone: tzinfo) -> list[int]:
    """Each full hour on the zone's clock, from the last by `start` to the first from `end`."""
    moment = datetime.fromtimestamp(start, zone)
    edges = [start - moment.minute * 60 - moment.second]
    while edges[-1] < end:
        following = edges[-1] + 3600
        edges.append(following - datetime.fromtimestamp(following, zone).minute * 60)
    return edges


def _groups(reading: Reading, tag: str | None, start: int, end: int) -> Iterator[_Group]:
    for stored, due, follows, joined in by_timing(reading.db, tag):
        if stored is None:
            # Under `@after` only the next run is known.
            due = max(due or 0, int(reading.now) + 1)
            timing = Timing("@every 1d", "UTC", anchor=due, starts_at=due, ends_at=due)
        else:
            timing = _decode_timing(stored)
        last = MAX_TIME if timing.ends_at is None else timing.ends_at + 1
        try:
            group = _Group(
                sorted(joined.split()),
                timing.schedule(),
                max(start, timing.starts_at or start),
                last,
                bool(follows),
            )
            if timing.calendar:
                group.count_in(start, end)
        except TIMETABLE_ERRORS:
            continue  # Its calendar runs out in the window; `status` will name the job.
        yield group


def _load(
    groups: list[_Group], edges: list[int], start: int, end: int
) -> tuple[list[int], Counter[int]]:
    """Firings in each hour, and starts in each minute but for jobs that start more often."""
    hours = [0] * (len(edges) - 1)
    most = (end - start) // 60 + 1
    by_kind: defaultdict[tuple[int, bool], Counter[int]] = defaultdict(Counter)
    for group in groups:
        count = group.count_in(start, end)
        if count > most:
            for index, (first, last) in enumerate(pairwise(edges)):
                hours[index] += len(group.names) * group.count_in(first, min(last, end))
        elif count:
            by_kind[len(group.names), group.follows].update(
                group.schedule.timestamps(group.start, min(end, group.end), most)
            )
    minutes: Counter[int] = Counter()
    for (size, follows), seconds in by_kind.items():
        for second, count in seconds.items():
            hours[bisect(edges, second) - 1] += size * count
            if not follows:
                minutes[second - second % 60] += size * count
    return hours, minutes


def _first_firings(reading: Reading, groups: list[_Group], end: int, limit: int) -> list[Firing]:
    def firings(group: _Group) -> Iterator[tuple[int, str]]:
        times = group.schedule.timestamps(group.start, min(end, group.end), limit)
        return ((time, name) for time in times for name in group.names)

    firsts = (
        (times[0], group.names[0], index)
        for index, group in enumerate(groups)
        if group.start < min(end, group.end)
        and (times := group.schedule.timestamps(group.start, min(end, group.end), 1))
    )
    soonest = [firings(groups[index]) for *_, index in heapq.nsmallest(limit, firsts)]
    found = list(islice(heapq.merge(*soonest), limit))
    reading.learn_zones(name for _, name in found)
    return [{"job": name, "time": reading.stamp(time, name)} for time, name in found]


def _pile_ups(groups: list[_Group], minutes: Counter[int], zone: tzinfo) -> list[PileUp]:
    by_load: defaultdict[int, list[int]] = defaultdict(list)
    for minute, count in minutes.items():
        if count >= _PILE:
            by_load[count].append(minute)
    pile_ups: list[PileUp] = []
    for count in heapq.nlargest(_PILE_UPS, by_load):
        minute = min(by_load[count])
        names = (
            name
            for group in groups
            if not group.follows and group.count_in(minute, minute + 60) == 1
            for name in group.names
        )
        pile_ups.append(
            {
                "time": stamp(minute, zone),
                "count": count,
                "jobs": sorted(islice(names, _PILE_NAMES)),
                "repeats": len(by_load[count]),
            }
        )
    return pile_ups


def _clock_effects(groups: list[_Group], end: int, zone: tzinfo) -> list[ClockEffect]:
    found = []
    for group in groups:
        last = min(end, group.end)
        if group.start >= last:
            continue
        try:
            changes = group.schedule.clock_changes(
                datetime.fromtimestamp(group.start, zone), datetime.fromtimestamp(last, zone)
            )
        except TIMETABLE_ERRORS:
            continue
        for change in changes:
            order, at = (change.at.timestamp(), _GRAVITY.index(change.kind)), change.at.isoformat()
            found += [(order, name, at, change.message) for name in group.names]
    return [{"job": name, "at": at, "text": text} for _, name, at, text in sorted(found)]
