"""Which alerts are raised, and which runs stay dead letters."""

import pytest


def run_with(rig, job, *exit_codes, **report):
    for exit_code in exit_codes:
        rig.go(3600)
        rig.finish(job, exit_code, **report)


@pytest.mark.parametrize(
    ("notify", "events"),
    [
        (None, ["failure", "recovery", "failure"]),
        ({"on": ["every_failure"]}, ["failure"] * 4),
        ({"on": ["recovery"]}, ["recovery"]),
        ({"after": 3}, ["failure", "recovery"]),
        ({"after": 4}, []),
    ],
)
def test_streaks(rig, notify, events):
    rig.add("job", expression="0 * * * *", notify=notify)
    run_with(rig, "job", 1, 1)
    rig.restart()
    run_with(rig, "job", 1, 0, 1)
    assert [event for event, _ in rig.alerts()] == events


def test_output_alerts_only_when_there_is_some(rig):
    rig.add("job", expression="0 * * * *", notify={"on": ["output"]})
    run_with(rig, "job", 0)
    run_with(rig, "job", 0, tail="hello\n")
    assert rig.alerts() == [("output", "job")]


def test_a_deadline_counts_also_when_the_run_never_began(rig):
    rig.add("parent", expression="0 1 * * *")
    rig.add("child", depends_on=["parent"], deadline="2h")
    rig.add("punctual", expression="0 1 * * *", deadline="2h")
    rig.go("01:00")
    rig.finish("parent", 1)
    rig.finish("punctual")
    rig.restart("02:59")
    assert rig.alerts() == [("failure", "parent")]
    rig.go("05:00")
    assert rig.alerts()[1:] == [("deadline", "child")]
    assert rig.last("child").overdue


def test_a_backfill_ignores_deadlines(rig):
    rig.add("job", expression="0 1 * * *", deadline="1h")
    rig.backfill("job", "2027-02-01", "2027-02-02")
    rig.go("00:30")
    assert rig.alerts() == []


@pytest.mark.parametrize(("catch_up", "left"), [("latest", 1), ("none", 0)])
def test_a_success_clears_dead_letters_only_where_it_makes_up_for_them(rig, catch_up, left):
    rig.add("job", expression="0 * * * *", catch_up=catch_up)
    run_with(rig, "job", 1, 0)
    assert rig.service.ack_job("job", "operator") == left
    assert not any(run.owed for run in rig.runs("job"))
    assert len(rig.query("SELECT 1 FROM changes WHERE actor = 'operator'")) == left
