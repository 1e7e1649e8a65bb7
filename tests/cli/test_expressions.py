import os

import pytest


def test_explain_gives_the_meaning_and_the_next_runs_in_the_zone(cronlite):
    options = ["--tz", "Europe/Berlin", "--after", "2027-01-01T17:40", "-n", 2]
    lines = cronlite("explain", "*/15 9-17 * * MON-FRI", *options).out.splitlines()
    assert lines[0] == "Every 15 minutes, between 09:00 and 17:59, on weekdays"
    assert lines[3].startswith("  Fri 2027-01-01 17:45 CET")
    assert lines[4].startswith("  Mon 2027-01-04 09:00 CET")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["30 2 * * *", "--tz", "Europe/Berlin"], "moves to 03:00"),
        (["*/90 * * * *"], "@every 90m"),
        (["0 0 30 2 *"], "never fires"),
        (["@reboot"], "boots"),
        (["0 0 9 ? * 2", "--dialect", "quartz"], "Mon "),
    ],
)
def test_explain_tells_of_traps_and_clock_changes(arguments, said, cronlite):
    assert said in cronlite("explain", *arguments).out


def test_a_parse_error_points_at_the_place_and_offers_the_fix(cronlite):
    message, expression, carets = cronlite("explain", "0 22-2 * * *", status=2).err.splitlines()
    assert "0 22-23,0-2 * * *" in message
    assert expression[carets.index("^") : len(carets)] == "22-2"


def test_an_unquoted_expression_is_named_as_such(cronlite):
    assert "quotes" in cronlite("next", "0", "2", "notes.txt", status=2).err


def test_next_prints_bare_times_and_makes_no_store(cronlite, home):
    options = ["--tz", "America/New_York", "--after", "2027-07-02", "--calendar", "NYSE", "-n", 2]
    times = ["2027-07-02T09:00:00-04:00", "2027-07-06T09:00:00-04:00"]
    assert cronlite("next", "0 9 * * 1-5", *options).out.split() == times
    assert cronlite("next", "0 9 * * 1-5", *options, "--json").json["next"] == times
    assert os.listdir(home.path) == []
