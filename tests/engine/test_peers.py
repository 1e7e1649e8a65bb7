"""Differential runs against cronsim and systemd, wherever they mean the same as the engine."""

import os
import random
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim, CronSimError

from cronlite import Schedule
from tests.engine import random_expressions as draw
from tests.engine.reference import WEEKDAYS, Reference
from tests.engine.test_reference import DEPTH, transitions

ZONES = ["Europe/Berlin", "America/New_York", "America/Santiago", "Asia/Kathmandu", "Etc/UTC"]


def shown(runs, count=6):
    return [run.isoformat() for run in islice(runs, count)]


def test_cronsim_agrees_from_any_start():
    rng, compared = random.Random(5), 0
    for _ in range(1500 * DEPTH):
        text = draw.expression(rng, extensions=False)
        after = datetime.fromtimestamp(rng.randrange(10**9, 2 * 10**9), ZoneInfo(rng.choice(ZONES)))
        try:
            theirs = shown(CronSim(text, after))
        except CronSimError:  # It refuses a date that never comes.
            continue
        assert shown(Schedule(text).iter(after)) == theirs, (text, after)
        compared += 1
    assert compared > 1000


def test_cronsim_agrees_across_clock_changes():
    rng = random.Random(6)
    for name in ZONES:
        for at, _ in transitions(ZoneInfo(name), 2020, 2030):
            for _ in range(10 * DEPTH):
                text = f"{draw.times(rng, [23, 0, 1, 2, 3])} * * *"
                after = datetime.fromtimestamp(at - rng.randrange(3601, 9000), ZoneInfo(name))
                ours = shown(Schedule(text).iter(after), 30)
                assert ours == shown(CronSim(text, after), 30), (text, after)


def test_cronsim_differs_inside_a_repeated_hour_by_going_back_in_time():
    after = datetime(2023, 11, 5, 1, 5, fold=1, tzinfo=ZoneInfo("America/New_York"))
    assert next(CronSim("30 1 * * *", after)).timestamp() < after.timestamp()
    assert Schedule("30 1 * * *").next_run(after).isoformat() == "2023-11-06T01:30:00-05:00"


def systemd_runs(events, after, count):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    command = [
        "systemd-analyze",
        "calendar",
        f"--iterations={count}",
        f"--base-time=@{after.timestamp():.0f}",
    ]
    environment = os.environ | {"TZ": "UTC", "LC_ALL": "C"}
    output = subprocess.run(
        [*command, *events], capture_output=True, text=True, check=True, env=environment
    ).stdout
    blocks = output.split("Normalized form:")[1:]
    stamps = [re.findall(r"(?:elapse|#\d+): \w+ (\S+ \S+) UTC", block) for block in blocks]
    return [
        [datetime.fromisoformat(stamp).replace(tzinfo=UTC) for stamp in block] for block in stamps
    ]


def as_calendar_event(text, zone):
    """systemd always needs both day fields to match, so `text` must too."""
    fields = Reference(text)

    def listed(values):
        return ",".join(map(str, sorted(values)))

    week = [datetime(2023, 1, day) for day in range(1, 8)]
    weekdays = [
        WEEKDAYS[d.day - 1]
        for d in week
        if any(fields.weekday_matches(item, d) for item in fields.weekday.split(","))
    ]
    if fields.day.startswith("L"):
        days = f"~{int(fields.day[2:] or 0) + 1}"
    else:
        january = [datetime(2023, 1, day) for day in range(1, 32)]
        days = "-" + listed(
            d.day
            for d in january
            if any(fields.date_matches(item, d) for item in fields.day.split(","))
        )
    time = f"{listed(fields.hours)}:{listed(fields.minutes)}:{listed(fields.seconds)}"
    return f"{','.join(weekdays)} *-{listed(fields.months)}{days} {time} {zone}"


@pytest.mark.parametrize("zone", ZONES)
def test_systemd_agrees_where_no_clock_change_touches_a_run(zone):
    rng, texts = random.Random(zone), []
    while len(texts) < 100 * DEPTH:
        day, month, weekday = draw.days(rng, extensions=False).split()
        day = f"L-{rng.randrange(25)}" if rng.random() < 0.1 else day
        if day.startswith("*") or weekday.startswith("*"):
            texts.append(f"{draw.item(rng, 0, 59)} {draw.times(rng)} {day} {month} {weekday}")
    after = datetime.fromtimestamp(rng.randrange(17 * 10**8, 19 * 10**8), UTC)
    events, compared = [as_calendar_event(text, zone) for text in texts], 0
    for text, theirs in zip(texts, systemd_runs(events, after, 5), strict=True):
        schedule = Schedule(text, zone)
        ours = [run.astimezone(UTC) for run in islice(schedule.iter(after), 5)]
        if not ours or not schedule.clock_changes(after, ours[-1] + timedelta(hours=2)):
            assert ours == theirs, text
            compared += 1
    assert compared > 80


def test_systemd_differs_by_dropping_a_fixed_time_in_a_gap():
    after = datetime(2027, 3, 27, 12, tzinfo=UTC)
    [[theirs]] = systemd_runs(["02:30 Europe/Berlin"], after, 1)
    assert theirs == datetime(2027, 3, 29, 0, 30, tzinfo=UTC)
    assert (
        Schedule("30 2 * * *", "Europe/Berlin").next_run(after).isoformat()
        == "2027-03-28T03:00:00+02:00"
    )
