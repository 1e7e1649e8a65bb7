"""What each form of expression means, and how a bad one is refused."""

import contextlib
import pickle
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cronlite import Schedule, ScheduleError, explain, next_run
from cronlite._core import job_trigger, parse_duration

START = datetime(2027, 5, 1, 0, 30)  # A Saturday.


def runs(text, count=3, after=START, **options):
    found = islice(Schedule(text, **options).iter(after), count)
    return " ".join(f"{run:%m-%d}" for run in found)


@pytest.mark.parametrize(
    ("text", "dialect", "days"),
    [
        ("0 6 */2 * 1", "cron", "05-03 05-17 05-31"),
        ("0 6 1-31 * 1", "cron", "05-01 05-02 05-03"),
        ("0 6 4 * MON", "cron", "05-03 05-04 05-10"),
        ("0 6 * * fri-SUN", "cron", "05-01 05-02 05-07"),
        ("0 6 ? * 7", "cron", "05-02 05-09 05-16"),
        ("0 6 1W * *", "cron", "05-03 06-01 07-01"),
        ("0 6 31W * *", "cron", "05-31 07-30 08-31"),
        ("0 6 L-1,LW 7 *", "cron", "07-30 07-30 07-31"),
        ("0 6 * * 2#3,5L", "cron", "05-18 05-28 06-15"),
        (" 0\t6  20/5 * *\n", "cron", "05-20 05-25 05-30"),
        ("0 0 6 ? * 2", "quartz", "05-03 05-10 05-17"),
        ("0 0 6 ? * L", "quartz", "05-01 05-08 05-15"),
        ("0 0 6 ? * SAT-MON", "quartz", "05-01 05-02 05-03"),
        ("0 0 6 1 NOV-FEB/2 ?", "quartz", "11-01 01-01 11-01"),
        ("0 0 6 /15 6 ? 2027", "quartz", "06-01 06-16"),
        ("0 6 ? * 6L *", "aws", "05-28 06-25 07-30"),
        ("cron(0 6 9 9 ? 2020-2028)", "aws", "09-09 09-09"),
        ("rate(2 days)", "aws", "05-02 05-04 05-06"),
        ("at(2027-06-09T13:00:00)", "aws", "06-09"),
        ("0 0 6 LW-2 * ?", "quartz", "05-29 06-28 07-28"),
        ("0 0 6 LW-30 * ?", "quartz", "05-01 06-01 07-01"),
        ("0 6 * * L5", "croniter", "05-28 06-25 07-30"),
        ("0 6 */15 * MON 30", "croniter", "05-01 05-03 05-10"),
        ("Mon..Tue 06:00", "systemd", "05-03 05-04 05-10"),
        ("Fri *-*~7/1", "systemd", "05-28 06-25 07-30"),
        ("quarterly", "systemd", "07-01 10-01 01-01"),
        ("@weekly", "cron", "05-02 05-09 05-16"),
    ],
)
def test_each_form_fires_on_the_right_days(text, dialect, days):
    assert runs(text, dialect=dialect) == days


def test_a_year_field_bounds_the_search_both_ways():
    schedule = Schedule("0 0 0 1 7 ? 1999,2150", dialect="quartz")
    assert schedule.next_run(datetime.min) == datetime(1999, 7, 1)
    assert schedule.next_run(START) == datetime(2150, 7, 1)
    assert schedule.previous_run(datetime.max) == datetime(2150, 7, 1)
    assert schedule.previous_run(datetime(1999, 7, 1)) is None
    assert schedule.count(datetime.min, datetime.max) == 2


@pytest.mark.parametrize(
    ("text", "code", "field", "position", "replacement"),
    [
        ("0 22-2 * * *", "reversed_range", "hour", 2, "0 22-23,0-2 * * *"),
        ("0 21-6/2 * * *", "reversed_range", "hour", 2, "0 21-23/2,1-6/2 * * *"),
        ("0 0 * * SAT-TUE", "reversed_range", "day_of_week", 8, "0 0 * * SAT,SUN-TUE"),
        ("0 9-24 * * *", "out_of_range", "hour", 4, "0 9-23 * * *"),
        ("0 0 * 13 *", "out_of_range", "month", 6, None),
        ("*/0 * * * *", "bad_step", "minute", 1, None),
        ("0 9 * * 1\u20135", "bad_character", "day_of_week", 9, "0 9 * * 1-5"),
        ("0\u00a09 * * *", "bad_character", None, 1, "0 9 * * *"),
        ("\ufeff0 9 * * *", "bad_character", "minute", 0, "0 9 * * *"),
        ("0 \u0669 * * *", "bad_character", "hour", 2, None),
        ("0 9 * * *\0", "bad_character", "day_of_week", 9, None),
        ("0 9 * * Monday", "unknown_name", "day_of_week", 8, "0 9 * * MON"),
        ("0 9 * * L5", "bad_extension", "day_of_week", 8, "0 9 * * 5L"),
        ("0 9 * * 1#6", "bad_extension", "day_of_week", 8, None),
        ("0 9,,10 * * *", "missing_value", "hour", 4, "0 9,10 * * *"),
        ("0 9 * *", "field_count", None, 7, None),
        ("0 9 * * * /bin/backup --all", "field_count", None, 22, "0 9 * * *"),
        ("TZ=UTC 0 9 * * *", "zone_in_expression", None, 0, None),
        ("hourly", "field_count", None, 6, "@hourly"),
        ("@dayly", "unknown_preset", None, 0, "@daily"),
        ("@DAILY", "unknown_preset", None, 0, "@daily"),
        ("@every 1H", "bad_duration", None, 8, "@every 1h"),
        ("@every 90", "bad_duration", None, 7, None),
        ("@every 0s", "bad_duration", None, 7, None),
        ("@every 1500ms", "bad_duration", None, 7, None),
        ("@at 2027-02-30T09:00", "bad_time", None, 4, None),
        ("@at 2027-03-01T09:00:00.25Z", "bad_time", None, 4, "@at 2027-03-01T09:00:00Z"),
        ("*-5 * * * *", "unexpected_character", "minute", 1, None),
        ("@reboot", "job_only", None, 0, None),
        ("@after 1h", "job_only", None, 0, None),
        ("1," * 2048 + "1 * * * *", "too_long", None, 0, None),
    ],
)
def test_a_refusal_gives_the_cause_the_place_and_the_fix(text, code, field, position, replacement):
    with pytest.raises(ScheduleError) as refusal:
        Schedule(text)
    error = pickle.loads(pickle.dumps(refusal.value))
    assert isinstance(error, ValueError)
    assert (error.code, error.field, error.position) == (code, field, position)
    assert error.replacement == replacement
    assert error.suggestion in str(error)
    assert error.pointer().splitlines()[1].index("^") == position


@pytest.mark.parametrize(
    ("text", "given", "meant"),
    [
        ("0 12 ? * MON *", "cron", "aws"),
        ("0 12 * * * 2030", "cron", "aws"),
        ("at(2027-03-01T09:00:00)", "cron", "aws"),
        ("0 0 12 * * ? 2030", "cron", "quartz"),
        ("0 0 12 LW-2 * ?", "cron", "quartz"),
        ("0 9 * * 1-5 30", "cron", "croniter"),
        ("0 9 * * L5", "cron", "croniter"),
        ("Mon..Fri 09:00", "cron", "systemd"),
        ("*-*-* 02:00:00 Europe/Berlin", "quartz", "systemd"),
        ("*:0/15", "croniter", "systemd"),
        ("weekly", "cron", "systemd"),
        ("0 2 * * *", "systemd", "cron"),
        ("*/5 * * * MON", "systemd", "cron"),
        ("0 2 * * *", "quartz", "cron"),
        ("0 9 * * 5L", "croniter", "cron"),
        ("cron(0 6 ? * 2 *)", "systemd", "aws"),
    ],
)
def test_another_dialect_is_named_and_never_guessed(text, given, meant):
    with pytest.raises(ScheduleError, match=f"dialect to '{meant}'"):
        Schedule(text, dialect=given)


def test_at_says_why_it_refuses_microseconds():
    with pytest.raises(ScheduleError, match="fraction of a second"):
        Schedule(f"@at {datetime(2027, 3, 1, 9, microsecond=5).isoformat()}")


@pytest.mark.parametrize("blanks", range(70))
def test_fields_are_found_wherever_they_lie_in_a_long_text(blanks):
    text = "1,2,3,10-20/5" + " \t"[blanks % 2] * blanks + " * 007,15 * MON-FRI,sun"
    assert Schedule(text) == Schedule("1-3,10,15,20 * 7,15 * 0-5")
    with pytest.raises(ScheduleError, match="value is missing"):
        Schedule(text + ",")


@pytest.mark.parametrize("text", ["0 0 12 * * *", "0 0 12 ? * ?", "0 0 12 1 * 2"])
def test_quartz_needs_exactly_one_question_mark(text):
    with pytest.raises(ScheduleError, match="exactly one"):
        Schedule(text, dialect="quartz")


@pytest.mark.parametrize(
    ("text", "code", "replacement"),
    [
        ("*/90 * * * *", "step_too_large", "@every 90m"),
        ("*/90 9 * * *", "step_too_large", None),
        ("*/45 * * * *", "uneven_step", "@every 45m"),
        ("0 0 30 2 *", "never_fires", "0 0 L 2 *"),
        ("0 0 31 * *", "skips_short_months", "0 0 L * *"),
        ("0 0 1-7 * 1", "day_union", None),
        ("0 0 13 * */5", "day_intersection", None),
        ("* 2 * * *", "fires_sixty_times", "0 2 * * *"),
        ("0 0 12 ? * 2", "looks_like_quartz", None),
        ("0 9 * * 1-5 *", "looks_like_aws", "0 9 * * 1-5"),
        ("*/5 * * * * 0", "looks_like_croniter", None),
        ("0 9 * * * 0", "looks_like_croniter", None),
        ("H * * * *", "no_seed", None),
    ],
)
def test_each_trap_gets_its_warning(text, code, replacement):
    [warning] = Schedule(text).warnings
    assert (warning.code, warning.replacement) == (code, replacement)
    assert warning.field
    assert warning.suggestion in warning.message


@pytest.mark.parametrize(
    "text",
    [
        "*/15 9-17 * * MON-FRI",
        "0 0 29 2 *",
        "@daily",
        "* 9-17 * * *",
        "*/5 * * * * *",
        "0 0 9 * * 0",
        "0 */5 * * * 1-5",
    ],
)
def test_an_ordinary_expression_gets_no_warning(text):
    assert Schedule(text).warnings == []


def test_seconds_can_be_forbidden():
    for text, dialect in [
        ("0 * * * * *", "cron"),
        ("@every 5s", "cron"),
        ("5 * * * * ?", "quartz"),
        ("* * * * * 5", "croniter"),
        ("*:*:0/5", "systemd"),
    ]:
        with pytest.raises(ScheduleError) as refusal:
            Schedule(text, dialect=dialect, seconds=False)
        assert refusal.value.code == "seconds_not_allowed"
    assert Schedule("0 * * * * ?", dialect="quartz", seconds=False).min_interval.seconds == 60


def test_a_seed_always_picks_the_same_values():
    assert explain("H H * * H", seed="backup") == "At 14:27, on Sundays"


@pytest.mark.parametrize(
    ("item", "choices"),
    [("H", range(60)), ("H(10-19)", range(10, 20)), ("50~", range(50, 60)), ("H/15", range(15))],
)
def test_seeds_spread_evenly_over_the_range(item, choices):
    hour = datetime(2027, 1, 1, 4, 59)
    picks = Counter(next_run(f"{item} 5 * * *", hour, seed=f"job-{n}").minute for n in range(6000))
    assert sorted(picks) == list(choices)
    assert max(picks.values()) < 2 * min(picks.values())


def test_a_seeded_day_comes_in_every_month():
    assert max(next_run("0 0 H * *", START, seed=n).day for n in range(500)) == 28


def test_every_counts_elapsed_time_from_its_anchor_across_a_clock_change():
    schedule = Schedule("@every 90m", "Europe/Berlin", anchor=datetime(2027, 3, 22, 3))
    night = schedule.between(datetime(2027, 3, 28), datetime(2027, 3, 28, 6))
    assert [f"{run:%H:%M}" for run in night] == ["00:00", "01:30", "04:00", "05:30"]
    assert schedule.previous_run(night[2]) == night[1]
    assert schedule.count(datetime(2027, 3, 22), datetime(2027, 3, 23)) == 16
    assert schedule.min_interval == timedelta(minutes=90)


def test_every_counts_from_the_epoch_or_from_unix_seconds():
    assert Schedule("@every 7s", "UTC").timestamps(-7, 15, 9) == [-7, 0, 7, 14]
    assert Schedule("@every 1h", "UTC", anchor=100).next_timestamp(100) == 3700


@pytest.mark.parametrize(
    ("moment", "expected"),
    [
        ("2027-06-01T09:00", "2027-06-01T09:00:00+02:00"),
        ("2027-06-01", "2027-06-01T00:00:00+02:00"),
        ("2027-06-01 09:00:30Z", "2027-06-01T11:00:30+02:00"),
        ("2027-03-28T02:30", "2027-03-28T03:00:00+02:00"),
        ("2027-10-31T02:30", "2027-10-31T02:30:00+02:00"),
    ],
)
def test_at_fires_once(moment, expected):
    schedule = Schedule(f"@at {moment}", "Europe/Berlin")
    assert [run.isoformat() for run in schedule.iter(datetime.min)] == [expected]
    assert schedule.previous_run(datetime.max).isoformat() == expected
    assert schedule.min_interval is None


def test_durations_are_read_in_any_unit():
    texts = ["90s", "1h30m", "1h 30m", "500ms", "2d", "1w", "1.1h", "45", "2 minutes", "0s"]
    seconds = [90, 5400, 5400, 0.5, 172_800, 604_800, 3960, 45, 120, 0]
    assert [parse_duration(text) for text in texts] == seconds


@pytest.mark.parametrize("text", ["", "h", "-5s", "1h30", "5M", "1m1h", "1e3", "nan", "9" * 400])
def test_a_doubtful_duration_is_refused(text):
    with pytest.raises(ScheduleError, match="is not a duration"):
        parse_duration(text)


def test_job_triggers_are_told_from_schedules():
    assert job_trigger(" @reboot ") == ("reboot", 0)
    assert job_trigger("@after 24h") == ("after", 86_400)
    assert job_trigger("@daily") is job_trigger("") is None
    with pytest.raises(ScheduleError, match="duration is missing"):
        job_trigger("@after")


FIELD = st.text("0123456789*/-,LWH#?~()", min_size=1, max_size=4) | st.sampled_from("*1L")


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(
    st.lists(FIELD, min_size=5, max_size=7).map(" ".join) | st.text(st.characters(codec=None)),
    st.sampled_from(["cron", "quartz", "aws", "croniter", "systemd"]),
    st.datetimes(timezones=st.none() | st.just(UTC)),
)
def test_any_text_is_refused_or_answered(text, dialect, after):
    with contextlib.suppress(ScheduleError):
        found = next_run(text, after, dialect=dialect)
        assert found is None or found > after
