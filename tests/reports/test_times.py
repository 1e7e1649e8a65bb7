from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cronlite import ScheduleError
from cronlite.errors import InvalidError
from cronlite.reports import expressions
from cronlite.times import parse_range, parse_time, stamp

BERLIN = "Europe/Berlin"
NOW = datetime.fromisoformat("2027-03-03T10:00:00+01:00").timestamp()  # A Wednesday.


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-03-02T02:14:00Z", "2027-03-02T03:14:00+01:00"),
        ("2027-03-02T02:14:00.5-05:00", "2027-03-02T08:14:00.500000+01:00"),
        ("2027-03-02T02:14:00 05:30", "2027-03-01T21:44:00+01:00"),
        ("2027-03-02 02:14", "2027-03-02T02:14:00+01:00"),
        ("2027-03-02 02:14 UTC", "2027-03-02T03:14:00+01:00"),
        ("2027-03-02 02:14 CET", "2027-03-02T02:14:00+01:00"),
        ("2027-10-31 02:30 CET", "2027-10-31T02:30:00+01:00"),
        (" Yesterday  2:14 ", "2027-03-02T02:14:00+01:00"),
        ("02:14", "2027-03-03T02:14:00+01:00"),
        ("23:00", "2027-03-02T23:00:00+01:00"),
        ("today 23:00", "2027-03-03T23:00:00+01:00"),
        ("monday at 09:00", "2027-03-01T09:00:00+01:00"),
        ("wednesday 11:00", "2027-02-24T11:00:00+01:00"),
        ("Tue 2 Mar 02:14 UTC+1", "2027-03-02T02:14:00+01:00"),
        ("Wed 28 Feb 2024 02:00:07 UTC+5:30", "2024-02-27T21:30:07+01:00"),
        ("Thu 31 Dec 23:00 UTC-10", "2027-01-01T10:00:00+01:00"),
        ("2 March 02:14", "2027-03-02T02:14:00+01:00"),
        ("Tue 2027-03-02 02:14 CET", "2027-03-02T02:14:00+01:00"),
        ("2h 10m ago", "2027-03-03T07:50:00+01:00"),
        ("now", "2027-03-03T10:00:00+01:00"),
        ("2h ago", "2027-03-03T08:00:00+01:00"),
        ("1 day ago", "2027-03-02T10:00:00+01:00"),
        ("7d", "2027-02-24T10:00:00+01:00"),
        ("in 1h30m", "2027-03-03T11:30:00+01:00"),
        ("2027-03-28 02:30", "2027-03-28T03:00:00+02:00"),
        ("2027-10-31 02:30", "2027-10-31T02:30:00+02:00"),
    ],
)
def test_a_time_is_read_as_people_mean_it(text, expected):
    first, last = parse_time(text, BERLIN, NOW)
    assert first == last
    assert datetime.fromtimestamp(first, ZoneInfo(BERLIN)).isoformat() == expected


@pytest.mark.parametrize(
    ("day", "zone", "hours"),
    [
        ("today", BERLIN, 24),
        ("2027-03-28", BERLIN, 23),
        ("2027-10-31", BERLIN, 25),
        ("2027-09-05", "America/Santiago", 23),
    ],
)
def test_a_date_is_its_whole_day(day, zone, hours):
    first, last = parse_time(day, zone, NOW)
    assert int(last) - first == hours * 3600 - 1


@pytest.mark.parametrize(
    "text",
    [
        *("", "soon", "2027", "03/02/2027", "2027-02-30", "25:00", "funday", "\udcff"),
        *("0001-01-01", "9999-12-31", "9" * 50 + "d", "02:14 PST", "02:14+99:00"),
        *("Mon 2 Mar 02:14", "30 Feb", "2 Marz", "02:14 UTC+99"),
    ],
)
def test_what_is_no_time_is_refused(text):
    with pytest.raises(InvalidError):
        parse_time(text, BERLIN, NOW)


@pytest.mark.parametrize(
    ("since", "until", "whole_days", "expected"),
    [
        ("09:55", "10:30", False, ("03-03T09:55", "03-03T10:30")),
        ("10:10", "10:30", False, ("03-02T10:10", "03-02T10:30")),
        ("22:00", "11:00", False, ("03-02T22:00", "03-03T11:00")),
        ("2d", "1d", False, ("03-01T10:00", "03-02T10:00")),
        ("2d", "2 days ago", True, ("03-01T00:00", "03-01T23:59")),
        ("48h", "1d 1h", True, ("03-01T10:00", "03-02T09:00")),
        ("Mon 1 Mar", "2 Mar", False, ("03-01T00:00", "03-02T23:59")),
    ],
)
def test_a_range_is_read_as_people_mean_it(since, until, whole_days, expected):
    ends = parse_range({"since": since, "until": until}, BERLIN, NOW, whole_days=whole_days)
    assert tuple(stamp(end, ZoneInfo(BERLIN))[5:16] for end in ends) == expected


@pytest.mark.parametrize(
    ("first", "last", "blamed"),
    [("?", "now", "from"), ("1h", "?", "to"), ("9:30", "9:00", "to")],
)
def test_a_refused_range_names_the_end_at_fault(first, last, blamed):
    with pytest.raises(InvalidError) as refusal:
        parse_range({"from": first, "to": last}, BERLIN, NOW)
    assert refusal.value.parameter["name"] == blamed


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from([*"0129:-+. tzd", "2027-03-28", "02:30", "today", " ago", "9999"])))
def test_any_text_gives_a_time_or_a_refusal(pieces):
    try:
        first, last = parse_time("".join(pieces), BERLIN, NOW)
    except InvalidError:
        return
    assert datetime.fromtimestamp(first, ZoneInfo(BERLIN)) and first <= last


@settings(derandomize=True, deadline=None)
@given(
    st.integers(2**27, 2**33),
    st.sampled_from((0, 0.5, 0.0004)),
    st.sampled_from((BERLIN, "UTC", "America/St_Johns")),
)
def test_a_time_is_written_as_datetime_would(second, fraction, name):
    zone, instant = ZoneInfo(name), second + float(fraction)
    assert stamp(second, zone) == datetime.fromtimestamp(second, zone).isoformat()
    assert stamp(instant, zone) == datetime.fromtimestamp(instant, zone).isoformat(
        "T", "milliseconds"
    )


def cron_next(*arguments, **options):
    return expressions.cron_next(expressions.ExpressionQuery(*arguments, **options))


def cron_explain(*arguments, **options):
    return expressions.cron_explain(expressions.ExpressionQuery(*arguments, **options))


def test_an_expression_is_explained_with_its_traps_and_clock_changes():
    view = cron_explain("30 2 * * *", tz=BERLIN, after="2027-03-27 12:00", count=2)
    assert view["explanation"] == "At 02:30"
    assert view["next"] == ["2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"]
    assert view["clock_changes"][0].endswith("the run at 02:30 moves to 03:00.")
    assert "@every 90m" in cron_explain("*/90 * * * *")["warnings"][0]["suggestion"]
    assert cron_explain("@reboot")["next"] == cron_next("0 0 30 2 *")["next"] == []
    assert cron_next("@every 90m", tz="UTC", after="2027-03-01 00:07", count=1)["next"] == [
        "2027-03-01T01:37:00+00:00"
    ]


def test_a_bad_expression_zone_or_count_is_refused():
    for options in ({"expression": "61 * * * *"}, {"expression": "@daily", "tz": "Berlin"}):
        with pytest.raises(ScheduleError):
            cron_explain(**options)
    with pytest.raises(InvalidError, match="count"):
        cron_next("@daily", count=10**30)
