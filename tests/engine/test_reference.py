"""The engine agrees with the slow reference, and its calls agree with one another.

Set CRONLITE_TEST_DEPTH to a larger number for a longer run with more cases.
"""

import os
import random
import zoneinfo
from bisect import bisect_left, bisect_right
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise

import pytest

from cronlite import Calendar, Schedule, ScheduleSet, next_runs
from tests.engine import random_expressions as draw
from tests.engine.reference import DAY, Reference

DEPTH = int(os.environ.get("CRONLITE_TEST_DEPTH", "1"))
HOUR = 3600


def offset(zone, instant):
    return int(datetime.fromtimestamp(instant, zone).utcoffset().total_seconds())


def transitions(zone, first_year, last_year):
    """Each change as (instant, jump), found by asking `zoneinfo` every three weeks."""
    start, end = (int(datetime(y, 1, 1, tzinfo=UTC).timestamp()) for y in (first_year, last_year))
    stride, known = 21 * 24 * HOUR, offset(zone, start)
    for low in range(start, end, stride):
        if (latest := offset(zone, low + stride)) != known:
            at = low + bisect_left(
                range(low, low + stride), True, key=lambda t, k=known: offset(zone, t) != k
            )
            yield at, offset(zone, at) - known
            known = latest


def check_window(text, name, ticks, tick, rng):
    """Compares every call with the reference, over the instants of `ticks`."""
    zone, schedule = zoneinfo.ZoneInfo(name), Schedule(text, name)
    expected = Reference(text).firings(ticks, timedelta(seconds=tick))
    start, end, middle = ticks[1][0], ticks[-1][0] + 1, ticks[len(ticks) // 2][0]
    case = (text, name, middle)

    def local(instant):
        return datetime.fromtimestamp(instant, zone)

    assert schedule.timestamps(start, end, 10**6) == expected, case
    shown = [repr(run) for run in schedule.between(local(start), local(end))]
    assert shown == [repr(local(instant)) for instant in expected], case
    many = ScheduleSet([text], [name])
    assert [t.timestamp() for t in many.due(local(start), local(end)).times] == expected, case
    probes = [middle - 1, middle, middle + 1, *rng.sample(range(start, end), 4)]
    for probe in probes + rng.sample(expected, min(2, len(expected))):
        at, before, after = (
            local(probe),
            bisect_left(expected, probe),
            bisect_right(expected, probe),
        )
        assert schedule.matches(at) == (before != after), (case, probe)
        assert schedule.count(local(start), at) == before, (case, probe)
        assert many.count(at, local(end))[0] == len(expected) - before, (case, probe)
        for found in (schedule.next_run(at), many.next_runs(at)[0], next_runs([text], at)[0]):
            found = [found.timestamp()] if found and found.timestamp() < end else []
            assert found == expected[after : after + 1], (case, probe)
        for found in (schedule.previous_run(at), many.previous_runs(at)[0]):
            found = [found.timestamp()] if found and found.timestamp() >= start else []
            assert found == expected[:before][-1:], (case, probe)
    # A search that starts months away must land on the same firings.
    if expected:
        rare = Schedule(" ".join([*text.split()[:-3], f"{local(expected[0]):%d %m} *"]), name)
        near = rare.timestamps(middle - 50 * HOUR, middle + 50 * HOUR, 10**6)
        assert not near or rare.next_timestamp(middle - 3000 * HOUR) == near[0], case
        assert not near or rare.previous_timestamp(middle + 3000 * HOUR) == near[-1], case


def check_transition(name, at, jump, rng, count):
    zone = zoneinfo.ZoneInfo(name)
    # Local mean time ends at odd seconds, and only a clock that ticks every second can see that.
    tick = 60 if at % 60 == jump % 60 == offset(zone, at) % 60 == 0 else 1
    reach = min(abs(jump), 4 * HOUR) + (HOUR if tick == 60 else 120)
    instants = range(at - reach, at + reach, tick)
    ticks = [(t, datetime.fromtimestamp(t, zone).replace(tzinfo=None, fold=0)) for t in instants]
    before = ticks[len(ticks) // 2 - 1][1]
    hours = sorted({wall.hour for _, wall in ticks[::30]} | {(before.hour + 1) % 24})
    for _ in range(count):
        days = rng.choice(["* * *"] * 3 + [f"{before.day} * *", f"* * {(before + DAY):%w}"])
        seconds = draw.field(rng, 0, lambda: draw.item(rng, 0, 59)) + " " if tick == 1 else ""
        check_window(f"{seconds}{draw.times(rng, hours)} {days}", name, ticks, tick, rng)


def distinct_zones():
    by_rules = {}
    for name in sorted(zoneinfo.available_timezones() - {"localtime"}):
        changes = tuple(transitions(zoneinfo.ZoneInfo(name), 1900, 2040))
        by_rules.setdefault(changes, name)
    return by_rules


def test_every_zone_agrees_at_each_size_of_clock_change_that_it_has_had():
    rng, checked = random.Random(1), 0
    for changes, name in distinct_zones().items():
        by_size = {}
        for at, jump in changes:
            by_size.setdefault(jump, []).append(at)
        for jump, instants in by_size.items():
            if jump % 60 and rng.random() > 0.05 * DEPTH:
                continue
            for at in rng.sample(instants, min(DEPTH, len(instants))):
                check_transition(name, at, jump, rng, 4)
                checked += 1
    assert checked > 500


@pytest.mark.parametrize("year", [2099, 2100, 2101, 2500, 2501, 2502, 2901, 6000, 9997])
@pytest.mark.parametrize("name", ["Europe/Dublin", "America/Santiago", "Australia/Lord_Howe"])
def test_zone_rules_hold_in_any_future_year(name, year):
    changes = list(transitions(zoneinfo.ZoneInfo(name), year, year + 1))
    assert len(changes) == 2
    for at, jump in changes:
        check_transition(name, at, jump, random.Random(year), 4 * DEPTH)


def check_days(schedule, reference, first, length, rng):
    days = [first + n * DAY for n in range(length)]
    expected = [datetime.combine(day, time(6)) for day in days if reference.fires_on(day)]
    start, end = (datetime.combine(day, time()) for day in (first, days[-1] + DAY))
    assert schedule.between(start, end) == expected, schedule
    for probe in rng.sample(days, 8):
        at = datetime.combine(probe, time(rng.choice([0, 6, 23])))
        earlier, later = [t for t in expected if t < at], [t for t in expected if t > at]
        assert schedule.count(start, at) == len(earlier), (schedule, at)
        assert not earlier or schedule.previous_run(at) == earlier[-1], (schedule, at)
        assert not later or schedule.next_run(at) == later[0], (schedule, at)
    return expected


def test_day_fields_agree_in_any_year():
    rng = random.Random(2)
    for _ in range(400 * DEPTH):
        text = f"0 6 {draw.days(rng)}"
        first = date(rng.choice([1, 1899, 2027, 2099, 2399, rng.randint(1, 9990), 9997]), 1, 1)
        check_days(Schedule(text), Reference(text), first, 800, rng)


@pytest.mark.parametrize("policy", ["skip", "next", "previous", "only", "day_after"])
def test_holiday_policies_agree_even_across_long_closures(policy):
    rng = random.Random(policy)
    for _ in range(60 * DEPTH):
        first = date(2027, 1, 1)
        holidays = {first + rng.randrange(-20, 420) * DAY for _ in range(rng.choice([10, 120]))}
        closed = rng.randrange(300)
        holidays |= {first + n * DAY for n in range(closed, closed + rng.choice([0, 10, 70]))}
        text = f"0 6 {draw.days(rng)}"
        calendar = Calendar(holidays, years=range(2020, 2035))
        schedule = Schedule(text, calendar=calendar, on_holiday=policy)
        check_days(schedule, Reference(text, holidays, policy), first, 400, rng)


def test_fields_of_seconds_agree():
    rng = random.Random(3)
    start = int(datetime(2027, 12, 31, 22, 30, tzinfo=UTC).timestamp())
    ticks = [
        (t, datetime.fromtimestamp(t, UTC).replace(tzinfo=None))
        for t in range(start, start + 3 * HOUR)
    ]
    for _ in range(60 * DEPTH):
        seconds = draw.field(rng, 0.05, lambda: draw.item(rng, 0, 59))
        text = f"{seconds} {draw.times(rng, [0, 1, 22, 23])} * * *"
        check_window(text, "Etc/UTC", ticks, 1, rng)


def test_min_interval_is_the_shortest_gap_of_a_listing():
    rng = random.Random(4)
    for _ in range(60 * DEPTH):
        sparse = f"{rng.randrange(60)} {rng.randrange(24)},{rng.randrange(24)} {draw.days(rng)}"
        dense = f"{rng.randrange(60)},{rng.randrange(60)} {draw.times(rng)} * * *"
        for text, end in [(sparse, datetime(2130, 1, 1)), (dense, datetime(2070, 1, 3))]:
            runs = Schedule(text).between(datetime(2070, 1, 1), end)
            gaps = [later - earlier for earlier, later in pairwise(runs)]
            assert Schedule(text).min_interval == min(gaps, default=None), text
