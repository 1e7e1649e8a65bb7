"""Business calendars, from the `holidays` package or a file."""

import re
from datetime import UTC, date, datetime, timedelta
from itertools import islice

import holidays
import pytest

from cronlite import Calendar, Schedule, ScheduleError
from cronlite.calendars import forget_calendars, is_file, load_calendar


def days(schedule, after, count=3):
    return " ".join(f"{run:%m-%d}" for run in islice(schedule.iter(after), count))


@pytest.mark.parametrize(
    ("text", "policy", "expected"),
    [
        ("0 9 * * 1-5", "skip", "03-25 03-30 03-31"),
        ("0 9 * * 5", "next", "03-30 04-02 04-09"),
        ("0 9 * * 1", "previous", "03-25 04-05 04-12"),
        ("0 9 * * *", "only", "03-26 03-29 05-01"),
        ("0 9 * * 1-5", "day_after", "03-30 05-03 05-07"),
        ("0 9 * * *", "day_after", "03-27 03-30 05-02"),
        ("0 9 * * 1-5", "run", "03-25 03-26 03-29"),
        ("0 9 26W * *", "skip", "03-25 04-26 05-26"),
        ("@every 1d", "skip", "03-27 03-28 03-30"),
    ],
)
def test_each_policy_handles_easter(text, policy, expected):
    schedule = Schedule(text, calendar="DE-BY", on_holiday=policy)
    assert days(schedule, datetime(2027, 3, 25)) == expected
    start, end = datetime(2027, 1, 1), datetime(2028, 1, 1)
    runs = schedule.between(start, end)
    assert len(runs) == len(set(runs)) == schedule.count(start, end)
    assert [schedule.previous_run(run) for run in runs[1:]] == runs[:-1]


def test_the_quarter_s_last_business_day_avoids_good_friday():
    schedule = Schedule("0 18 LW 3,6,9,12 *", "America/New_York", calendar="NYSE")
    assert days(schedule, datetime(2029, 1, 1), 4) == "03-29 06-29 09-28 12-31"


@pytest.mark.parametrize("code", ["US", "IL", "SA", "AE", "CN", "RU"])
def test_business_days_are_those_of_the_holidays_package(code):
    """These have other weekends, weekends that moved, or weekend days that are worked."""
    source, start, end = holidays.country_holidays(code), datetime(2010, 1, 1), datetime(2026, 1, 1)
    every_day = [start + timedelta(n) for n in range((end - start).days)]
    list(map(source.get, every_day))
    each_business_day = ",".join(f"{day}W" for day in range(1, 32))
    found = Schedule(f"0 0 {each_business_day} * *", calendar=code).between(start, end)
    assert found == [day for day in every_day if source.is_working_day(day) and day not in source]


def test_a_skipped_slot_can_be_found_and_named():
    schedule = Schedule("0 23 * * *", "America/New_York", calendar="US")
    start = int(datetime(2026, 12, 25, 12, tzinfo=UTC).timestamp())
    slots = schedule.with_skipped_holidays().timestamps(start, start + 10**6, 2)
    assert [schedule.holiday_at(slot) for slot in slots] == ["Christmas Day", None]
    assert schedule.next_timestamp(start) == slots[1]
    moving = Schedule("@daily", calendar="US", on_holiday="next")
    assert moving.with_skipped_holidays() is moving


def test_a_calendar_says_when_it_has_run_out_and_not_before():
    schedule = Schedule("0 9 * * *", "UTC", calendar=[date(2027, 12, 25)])
    start, end = datetime(2026, 12, 31, 12), datetime(2028, 1, 1, 8)
    assert len(schedule.between(start, end)) == 364
    assert (schedule.next_run(start).year, schedule.previous_run(end).year) == (2027, 2027)
    assert (
        len(schedule.timestamps(1_830_000_000, int(end.replace(tzinfo=UTC).timestamp()), 99)) == 3
    )
    for call in (lambda: schedule.next_run(end), lambda: schedule.previous_run(start)):
        with pytest.raises(ScheduleError, match="knows only the year 2027") as refusal:
            call()
        assert refusal.value.code == "calendar_exhausted"
    assert Schedule("0 0 30 2 *", calendar=[date(2027, 1, 1)]).next_run(start) is None


def test_years_that_the_package_only_partly_knows_count_as_unknown():
    assert load_calendar("IN").years[-1] < holidays.country_holidays("IN").end_year


def test_a_calendar_can_be_an_object_of_the_holidays_package_or_one_s_own():
    after = datetime(2027, 7, 2)
    assert days(Schedule("0 9 * * 1-5", calendar=holidays.US()), after, 2) == "07-02 07-06"
    own = Calendar({date(2027, 7, 29): "Stocktaking"}, weekend=[4, 5])
    assert days(Schedule("0 9 LW * *", calendar=own), after, 1) == "07-28"
    assert own.holiday(datetime(2027, 7, 29, 9)) == "Stocktaking"


def ics(*events):
    body = "".join(f"BEGIN:VEVENT\n{event}\nEND:VEVENT\n" for event in events)
    return f"BEGIN:VCALENDAR\nVERSION:2.0\n{body}END:VCALENDAR\n".replace("\n", "\r\n")


CLEAN = "# Closures\n2027-12-24 Christmas Eve\n2027-12-31\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").strip().encode(),
        CLEAN.replace("Closures", "Schlie\u00dftage").encode("cp1252"),
        b"Our closures\nname,date\nChristmas Eve,2027-12-24\n,2027-12-31\n",
        b'"Date","Name"\n"2027-12-24","Christmas Eve"\n\n"2027-12-31",""\n',
        b"date;name\n2027-12-24 00:00:00;Christmas Eve  # half day\n 2027/12/31\t\n2027-12-24\n",
        b"Closures 2027/28;\n;\n24.12.2027;Christmas Eve\n31.12.27;\n",
        b'2027-12-24,"Christmas\r\nEve"\r\n2027-12-31,a 5" cake\r\n',
        ics("DTSTART:20271224 \nSUMMARY:Christmas \n Eve ", "DTSTART:20271231").encode(),
        b"24 Dec 2027 Christmas Eve\n31-Dec-27\n",
        b'"Friday, December 24, 2027",Christmas Eve\nDec 31st 2027\n',
        b"12/24/2027 0:00,Christmas Eve\n12/31/27 12:00:00 AM\n",
        b"24/12/2027: Christmas Eve\n20271231\n",
        b"Christmas Eve\t2027-12-24T00:00:00.000Z\n31st of December, 2027\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    (tmp_path / "days.csv").write_bytes(content)
    calendar = load_calendar(tmp_path / "days.csv")
    assert calendar == Calendar([date(2027, 12, 24), date(2027, 12, 31)])
    assert calendar.holiday(date(2027, 12, 24)) == "Christmas Eve"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("2027-01-01\n03/04/2027\n", "line 2: 03/04/2027 could have the day or the month"),
        ("24/12/2027\n12/31/2027\n", "line 2: 12/31/2027 has the month first"),
        ("24 Dezember 2027\n2027-12-31\n", "line 1"),
        ("BEGIN:VCALENDAR\nBEGIN:VEVENT\n", "ends before"),
        (ics("DTSTART:soon"), "soon"),
        (ics("SUMMARY:No start"), "DTSTART"),
        (ics("DTSTART:20270101\nRRULE:FREQ=SECONDLY"), "must repeat daily"),
        (ics("DTSTART:20270101\nDTEND:99990101"), "more than 200,000 days"),
        ("2027-01-01\nEaster\n", "line 2"),
        ("\0".join("2027-12-24\n"), "UTF-8"),
        ("2027-02-30\n", "no such day"),
        ("2027-12-24 - 2027-12-31\n", "second date"),
        ("2027-12-245\n", "line 1"),
        ("# nothing yet\n", "has no dates"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_line(tmp_path, content, words):
    (tmp_path / "days").write_text(content)
    with pytest.raises(ScheduleError, match=re.escape(words)):
        load_calendar(str(tmp_path / "days"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("03/04/2027\n24/12/2027\n", "2027-04-03 2027-12-24"),
        ("03/04/2027\n12/24/2027\n", "2027-03-04 2027-12-24"),
        ("03.04.2027\n", "2027-04-03"),
        ("1/1/2027\n", "2027-01-01"),
        (
            ics("DTSTART;VALUE=DATE:20271224\nDTEND;VALUE=DATE:20271226"),
            "2027-12-24 2027-12-25",
        ),
        (
            ics(
                "DTSTART;TZID=Europe/Berlin:20270501T000000\nDURATION:P1D",
                "DTSTART:20270601T120000Z\nDTEND:20270602T010000Z",
                "DTSTART;VALUE=DATE:20270701\nSTATUS:CANCELLED",
            ),
            "2027-05-01 2027-06-01 2027-06-02",
        ),
        (
            ics(
                "UID:a\nDTSTART;VALUE=DATE:20271125\nEXDATE;VALUE=DATE:20281123\n"
                "RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH;UNTIL=20301231T000000Z",
                "UID:a\nRECURRENCE-ID;VALUE=DATE:20291122\nDTSTART;VALUE=DATE:20291123",
            ),
            "2027-11-25 2029-11-23 2030-11-28",
        ),
        (
            ics("DTSTART;VALUE=DATE:20271225\nRRULE:FREQ=YEARLY", "DTSTART;VALUE=DATE:20280417"),
            "2027-12-25 2028-04-17 2028-12-25",
        ),
    ],
)
def test_the_days_that_a_file_means(tmp_path, content, expected):
    (tmp_path / "days").write_text(content)
    assert load_calendar(tmp_path / "days") == Calendar(map(date.fromisoformat, expected.split()))


def test_an_event_that_repeats_for_ever_names_its_days_in_later_years(tmp_path):
    event = "DTSTART;VALUE=DATE:20201225\nRRULE:FREQ=YEARLY\nSUMMARY:Christmas\\, firs\n t day"
    (tmp_path / "days.ics").write_text(ics(event), "utf-8-sig")
    assert (
        load_calendar(tmp_path / "days.ics").holiday(date(2050, 12, 25)) == "Christmas, first day"
    )


def test_a_file_can_state_its_years_and_is_read_again_when_it_changes(tmp_path):
    (path := tmp_path / "days").write_text("2026-2030\n2027-12-24\n")
    first = load_calendar(path)
    assert first.years == range(2026, 2031)
    assert load_calendar(path) is first
    path.write_text("2027-12-24\n")
    assert load_calendar(path).years == range(2027, 2028)


def test_named_calendars_are_shared_until_forgotten():
    first = load_calendar("DE")
    assert Schedule("@daily", calendar="DE").calendar is first
    forget_calendars()
    assert load_calendar("DE") is not first
    assert [is_file(spec) for spec in ("DE-BY", "nyse", "days", "./US")] == [
        False,
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("@daily", {"calendar": "Germany"}, "did you mean 'DE'"),
        ("@daily", {"calendar": "DE-XX"}, "no region 'XX'"),
        ("@daily", {"calendar": "no\0such"}, "no known country"),
        ("@daily", {"calendar": "/"}, "not a file"),
        ("@daily", {"on_holiday": "next"}, "there is no calendar"),
        ("@daily", {"calendar": "DE", "on_holiday": "later"}, "'day_after'"),
        ("@every 1d", {"calendar": "DE", "on_holiday": "next"}, "cannot be moved"),
    ],
)
def test_a_bad_calendar_or_policy_is_refused(text, options, words):
    with pytest.raises(ScheduleError, match=words):
        Schedule(text, **options)
