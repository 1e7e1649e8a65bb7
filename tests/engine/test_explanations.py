"""Explanations read as a person would write them, and are true.

To show that they are true, each is read back, by its words alone, into the times and days it names.
"""

import random
import re
from datetime import date, datetime, timedelta

import pytest

from cronlite import explain
from tests.engine import random_expressions as draw
from tests.engine.reference import MONTHS, WEEKDAYS, Reference


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("*/15 9-17 * * MON-FRI", "Every 15 minutes, between 09:00 and 17:59, on weekdays"),
        ("30 2 * * *", "At 02:30"),
        ("*/45 * * * *", "Every hour, at :00 and :45"),
        ("*/90 * * * *", "Every hour, on the hour"),
        ("0 9-17 * * *", "Every hour from 09:00 to 17:00"),
        ("*/5 * * * * *", "Every 5 seconds"),
        ("@yearly", "At 00:00, on the 1st of January"),
        ("0 0 1,15 * 5", "At 00:00, on the 1st and 15th of the month or on Fridays"),
        ("0 0 */2 * 1", "At 00:00, on odd days of the month, but only on Mondays"),
        ("0 9 * * 2#3", "At 09:00, on the third Tuesday of the month"),
        ("0 0 30 2 *", "At 00:00, on the 30th of February, which never comes"),
        ("@every 90m", "Every 90 minutes"),
        ("@at 2027-03-01T09:00", "Once, at 09:00 on Monday 1 March 2027"),
        ("@after 36h", "36 hours after the last successful run began"),
        ("@reboot", "Once each time the host boots"),
    ],
)
def test_common_expressions_read_well(text, words):
    assert explain(text) == words


def test_dialect_anchor_and_calendar_are_part_of_the_words():
    assert (
        explain("0 0 9 ? * 2 2030-2032", dialect="quartz")
        == "At 09:00, on Mondays, in 2030 to 2032"
    )
    assert (
        explain("@every 1h", anchor=datetime(2027, 3, 1, 3, 5))
        == "Every hour, counted from 03:05 on Monday 1 March 2027"
    )
    assert (
        explain("0 18 LW 3,6 *", calendar="NYSE")
        == "At 18:00, on the last business day of March and June, except on holidays (NYSE)"
    )


def numbers(words):
    spans = re.findall(r"(\d+)(?: to :?(\d+))?", words)
    return {n for first, last in spans for n in range(int(first), int(last or first) + 1)}


def product(hours, minutes, seconds):
    return {h * 3600 + m * 60 + s for h in hours for m in minutes for s in seconds}


def read_times(words):
    if re.fullmatch(r"At \d.*", words):
        clocks = re.findall(r"(\d\d):(\d\d)(?::(\d\d))?", words)
        return {int(h) * 3600 + int(m) * 60 + int(s or 0) for h, m, s in clocks}
    if m := re.fullmatch(r"Every (\d+ )?hours? from (\d\d):(\d\d)(?::(\d\d))? to (\d\d):.*", words):
        return product(
            range(int(m[2]), int(m[5]) + 1, int(m[1] or 1)), [int(m[3])], [int(m[4] or 0)]
        )
    hours, minutes, seconds = range(24), range(60), [0]
    if m := re.search(r", in every (\d+).. hour from (\d\d):00 to (\d\d):59$", words):
        hours, words = range(int(m[2]), int(m[3]) + 1, int(m[1])), words[: m.start()]
    elif m := re.search(r", between .*", words):
        windows = re.findall(r"between (\d\d):00 and (\d\d):59", m[0])
        hours = [h for first, last in windows for h in range(int(first), int(last) + 1)]
        words = words[: m.start()]
    if m := re.search(r"(?:, during| of) every (\d+).. minute from :(\d\d)$", words):
        minutes, words = range(int(m[2]), 60, int(m[1])), words[: m.start()]
    elif m := re.search(r"(?:, during| of) minutes? (.*) of each hour$", words):
        minutes, words = numbers(m[1]), words[: m.start()]
    if m := re.fullmatch(r"Every (\d+ )?seconds?", words):
        seconds = range(0, 60, int(m[1] or 1))
    elif m := re.fullmatch(r"At seconds? (.*?)(?: of every minute)?", words):
        seconds = numbers(m[1])
    elif m := re.fullmatch(
        r"Every (\d+ )?minutes?(?: from :(\d\d) to :(\d\d) of each hour)?", words
    ):
        minutes = range(int(m[2] or 0), int(m[3] or 59) + 1, int(m[1] or 1))
    elif words == "Every hour, on the hour":
        minutes = [0]
    else:
        minutes = numbers(re.fullmatch(r"Every hour, at (.*)", words)[1])
    return product(hours, minutes, seconds)


def test_the_words_for_times_name_exactly_the_times_that_fire():
    rng = random.Random(7)
    for _ in range(2500):
        seconds = rng.choice(["0", "0", "0", "7", "*/20", draw.item(rng, 0, 59)])
        text = f"{seconds} {draw.times(rng)} * * *"
        meant = Reference(text)
        assert read_times(explain(text)) == product(meant.hours, meant.minutes, meant.seconds), text


def items(words):
    return re.split(r", | and ", words)


def read_dates(words):
    """The day-of-month field that the words spell."""

    def spell(item):
        item = re.sub(r"(\d)(st|nd|rd|th)", r"\1", item).removeprefix("the ")
        if item.startswith("weekday nearest "):
            return spell(item.removeprefix("weekday nearest ")) + "W"
        if m := re.fullmatch(r"(\d+)-to-last day", item):
            return f"L-{int(m[1]) - 1}"
        if m := re.fullmatch(r"every (\d+) day from the (\d+) to the (\d+)", item):
            return f"{m[2]}-{m[3]}/{m[1]}"
        fixed = {"odd days": "1/2", "even days": "2/2", "last day": "L", "last weekday": "LW"}
        return fixed.get(item) or item.replace(" to ", "-")

    return ",".join(map(spell, items(words)))


def read_names(item, names):
    spelt = [word[:3].upper() for word in item.split(" to ")]
    assert set(spelt) <= set(names), item
    return "-".join(spelt)


def read_weekdays(words):
    places = {
        "first": "#1",
        "second": "#2",
        "third": "#3",
        "fourth": "#4",
        "fifth": "#5",
        "last": "L",
    }
    spelt, waiting = [], []
    for item in items(words.removesuffix(" of the month")):
        place, _, day = item.removeprefix("the ").partition(" ")
        if place not in places:
            spelt.append("1-5" if item == "weekdays" else read_names(item, WEEKDAYS))
            continue
        waiting.append(places[place])
        while day and waiting:
            spelt.append(read_names(day, WEEKDAYS) + waiting.pop())
    return ",".join(spelt)


def read_days(words):
    """The three fields that the words spell, and whether one day field is enough."""
    words, _, months = words.partition(", in ")
    words, dates, weekdays, either = words.removeprefix(", on "), "*", "*", " or on " in words
    if m := re.fullmatch(r"(.*) of the month(?: or|, but only) on (.*)", words):
        dates, weekdays = read_dates(m[1]), read_weekdays(m[2])
    elif re.search(r"(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|weekdays", words):
        weekdays = read_weekdays(words)
    elif words:
        words, months = words.split(" of ")
        dates, months = read_dates(words), months.removeprefix("the month")
    months = ",".join(read_names(item, MONTHS) for item in items(months)) if months else "*"
    return dates, months, weekdays, either


def test_the_words_for_days_name_exactly_the_days_that_fire():
    rng = random.Random(8)
    days = [date(2028, 1, 1) + timedelta(n) for n in range(366)]
    for _ in range(300):
        text = f"0 6 {draw.days(rng)}"
        words = explain(text).removeprefix("At 06:00").removesuffix(", which never comes")
        dates, months, weekdays, either = read_days(words)
        halves = Reference(f"0 6 {dates} {months} *"), Reference(f"0 6 * {months} {weekdays}")
        said = [day for day in days if (any if either else all)(h.fires_on(day) for h in halves)]
        assert said == list(filter(Reference(text).fires_on, days)), (text, words)
