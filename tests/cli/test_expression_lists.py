"""A job whose expression is a list, or is in the systemd or croniter dialect."""

from datetime import UTC, datetime, timedelta

import pytest

from cronlite import Job
from cronlite.errors import InvalidError
from tests.harness import wait_for

FILE = """
[jobs.shop]
expression = ["Mon..Fri 09:00", "Sat 11:00 Asia/Tokyo", 2027-03-07T08:00:00]
dialect = "systemd"
timezone = "UTC"
command = "true"

[jobs.after]
depends_on = ["shop"]
command = "true"
"""


def soon(**delay):
    return datetime.now(UTC).replace(microsecond=0) + timedelta(**delay)


def test_a_list_in_a_file_is_stored_shown_and_exported(cronlite, home):
    (home.path / "jobs.toml").write_text(FILE)
    cronlite("apply", "jobs.toml")
    job = cronlite("show", "shop", "--json").json
    assert job["expression"] == [
        "Mon..Fri 09:00",
        "Sat 11:00 Asia/Tokyo",
        "@at 2027-03-07T08:00:00",
    ]
    assert job["explanation"].startswith("At 09:00, on weekdays; and at 11:00, on Saturdays")
    assert cronlite("show", "after", "--json").json["next_runs"] == job["next_runs"] != []
    assert "Mon..Fri 09:00; Sat" in cronlite("list").out
    assert cronlite("graph", "--json").json["nodes"]
    (home.path / "jobs.toml").write_text(cronlite("export").out)
    cronlite("apply", "jobs.toml")
    assert cronlite("show", "shop", "--json").json["expression"] == job["expression"]


def test_the_flag_repeats_and_a_systemd_keyword_is_an_expression(cronlite):
    cronlite("add", "a", "true", "--expression", "0 9,17 * * *", "--expression", "@weekly")
    assert cronlite("show", "a", "--json").json["expression"] == ["0 9,17 * * *", "@weekly"]
    cronlite("edit", "a", "--expression", "0 9,17 * * *")
    assert cronlite("show", "a", "--json").json["expression"] == "0 9,17 * * *"
    cronlite("add", "b", "weekly", "true", "--dialect", "systemd")
    assert cronlite("show", "b", "--json").json["explanation"] == "At 00:00, on Mondays"
    assert "systemd" in cronlite("add", "c", "Mon..Fri 09:00", "true", status=2).err


def test_explain_takes_a_list_and_agrees_with_a_job_about_croniter_s_presets(cronlite):
    assert cronlite("explain", "0 9 * * *", "@weekly").out.startswith("At 09:00; and at 00:00")
    cronlite("add", "a", "@daily", "true", "--dialect", "croniter")
    assert cronlite("show", "a", "--json").json["explanation"] == "At 00:00"
    assert cronlite("explain", "@daily", "--dialect", "croniter").out.startswith("At 00:00\n")


def test_each_time_in_a_list_runs_once(agent):
    times = [soon(seconds=2)]
    times += [times[0] + timedelta(seconds=1), times[0]]
    agent.client.add_job(Job(name="a", expression=times, command="true", timezone="UTC"))
    wait_for(
        lambda: [run["state"] for run in agent.client.runs(job="a")["runs"]] == ["success"] * 2
    )
    slots = sorted(
        datetime.fromisoformat(run["logical_time"]) for run in agent.client.runs(job="a")["runs"]
    )
    assert slots == times[:2]


def test_a_list_that_is_about_to_run_out_is_reported(agent, cronlite):
    def warnings(expression, **keys):
        agent.client.edit_job("a", {"expression": expression, **keys})
        found = [each for each in agent.client.job("a")["warnings"] if "runs out" in each]
        assert bool(found) == ("runs out" in cronlite("status").out)
        return found

    agent.client.add_job(Job(name="a", expression=[soon(days=2), soon(days=3)], command="true"))
    assert "the list runs out after" in "".join(cronlite("show", "a"))
    assert "The list of times of a runs out after" in cronlite("status").out
    agent.client.edit_job("a", {"expression": [f"@at {soon(days=-2)}"]})
    assert "The list of times of a ran out after" in cronlite("status").out
    assert not warnings([f"@at {soon(days=2)}", f"@at {soon(days=9)}"])
    assert not warnings([f"@at {soon(days=2)}", "@yearly"])
    assert not warnings([f"@at {soon(days=2)}"], ends_at=soon(days=3).isoformat())


def test_ten_thousand_times_fit_in_a_job(agent):
    first = soon(days=1)
    times = [first + timedelta(hours=hours) for hours in range(10_000)]
    added = agent.client.add_job(Job(name="a", expression=times, command="true"))
    assert datetime.fromisoformat(added["next_run"]) == first


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        (["@daily", "61 * * * *"], r"expression\[1\]: the minute '61'"),
        (["@daily", "@reboot"], r"expression\[1\]: '@reboot' cannot be in a list"),
        ([5], r"expression\[0\]: expected text, or a date with a time"),
        ([datetime(2027, 1, 1, microsecond=5)], "fraction of a second"),
        ([], "is empty"),
        (["@daily"] * 10_001, "the limit is 10,000"),
    ],
)
def test_a_bad_list_is_refused_with_its_entry(expression, words):
    with pytest.raises(InvalidError, match=words):
        Job(name="a", expression=expression, command="true")
