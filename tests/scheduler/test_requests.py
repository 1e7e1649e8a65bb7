"""A rerun or a backfill that starts no attempt leaves a slot's record as it was."""

import pytest

from cronlite.errors import ConflictError
from cronlite.runs.result_file import Report

DAY = "2027-02-10"


def records(rig, job):
    """All that is shown of a job's runs, apart from their lists of changes."""
    views = [rig.reports.run(run.id) for run in rig.runs(job)]
    return [{**view, "changes": None, "downstream": None} for view in views]


@pytest.fixture
def busy(make_rig):
    """One night of a parent and its child has succeeded, and the only worker is now taken."""
    rig = make_rig(workers=1)
    rig.add("parent", expression="0 2 * * *")
    rig.add("child", depends_on=["parent"])
    rig.add("hog")
    rig.go("03:00", finishing=True)
    rig.service.trigger("hog", "tester")
    return rig


def test_a_rerun_that_would_be_blocked_is_refused_with_its_cure(rig):
    rig.add("m", expression="0 2 * * *")
    rig.backfill("m", DAY, DAY)
    rig.finish("m")
    rig.add("up", expression="0 1 * * *")
    rig.service.edit_job("m", {"depends_on": ["up"]}, "tester")
    with pytest.raises(ConflictError, match=r"would be blocked: up for .* --upstream --force"):
        rig.service.rerun_job("m", "tester", at=DAY)
    assert rig.states("m") == ["success"]


def test_a_forced_backfill_that_is_blocked_keeps_the_success_and_says_why(rig):
    rig.add("m", expression="0 2 * * *")
    rig.backfill("m", DAY, DAY)
    rig.finish("m")
    rig.add("up", expression="0 1 * * *")
    rig.service.edit_job("m", {"depends_on": ["up"]}, "tester")
    rig.go(1)
    before = records(rig, "m")
    second = rig.reports.backfill(rig.backfill("m", DAY, DAY, force=True)["id"])
    assert records(rig, "m") == before
    assert (second["state"], second["failed"]) == ("failed", 1)
    assert "did not start: up for 2027-02-10 01:00 UTC is from before" in second["reason"]
    assert second["repair"].endswith("--upstream --force")


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("job", ["parent", "child"])
@pytest.mark.parametrize("how", ["rerun", "backfill", "run of a backfill"])
def test_a_repeat_that_is_cancelled_before_it_starts_changes_nothing(busy, how, job, restart):
    before = records(busy, "parent"), records(busy, "child"), busy.reports.stats(job=job)
    if how == "rerun":
        busy.service.rerun_job(job, "tester", at="02:00")
    else:
        backfill = busy.backfill(job, "02:00", "02:00", force=True)
    assert busy.states(job) == ["waiting"]
    if restart:
        busy.restart()
    if how == "backfill":
        busy.service.cancel_backfill(backfill["id"], "tester")
        assert busy.reports.runs(backfill=backfill["id"])["runs"] == []
    else:
        busy.service.cancel(busy.last(job).id, "tester")
    busy.finish_all()
    assert (records(busy, "parent"), records(busy, "child"), busy.reports.stats(job=job)) == before
    last = busy.reports.run(busy.last(job).id)["changes"][-1]
    assert (last["event"], last["actor"]) == ("call_off", "tester")


def test_cancelling_a_rerun_calls_off_the_downstream_that_it_asked_for(busy):
    before = records(busy, "child")
    busy.service.rerun_job("parent", "tester", at="02:00", downstream=True)
    busy.service.cancel_job("parent", "tester")
    busy.finish_all()
    assert records(busy, "child") == before


def test_a_cancelled_rerun_of_a_slot_with_no_record_leaves_none(busy):
    started = busy.service.rerun_job("parent", "tester", at=DAY)
    assert busy.service.cancel(started["id"], "tester")["state"] == "cancelled"
    assert busy.states("parent") == ["success"]


def test_a_first_backfill_cancelled_halfway_counts_the_killed_run_and_records_no_others(rig):
    rig.add("parent", expression="0 2 * * *")
    rig.add("child", depends_on=["parent"])
    backfill = rig.backfill("parent", DAY, "2027-02-14", downstream=True)
    rig.finish("parent")
    rig.finish("child")
    rig.service.cancel_backfill(backfill["id"], "tester")
    rig.restart()
    rig.finish("parent", 1, stopped_by="cancel")
    assert (rig.states("parent"), rig.states("child")) == (["success", "cancelled"], ["success"])
    view = rig.reports.backfill(backfill["id"])
    assert (view["state"], view["done"], view["failed"]) == ("cancelled", 3, 1)


def test_what_a_failure_of_the_same_request_blocks_goes_on_after_its_repair(busy):
    busy.finish_all()
    busy.service.rerun_job("parent", "tester", at="02:00", downstream=True)
    busy.finish("parent", 1)
    assert busy.states("child") == ["blocked"]
    busy.service.rerun_job("parent", "tester")
    busy.finish_all()
    assert (busy.states("child"), busy.last("child").attempts) == (["success"], 2)


def test_each_attempt_keeps_who_asked_so_backfills_and_stats_stay_true(rig):
    rig.add("job", expression="0 2 * * *", max_retries=1, retry_delay=1)
    rig.go("03:00", finishing=True)
    first = rig.backfill("job", "2027-02-28", "2027-03-01", force=True)
    rig.finish_all()
    second = rig.backfill("job", "02:00", "02:00", force=True)
    rig.finish_all()
    figures = rig.reports.stats(job="job")["jobs"][0]
    assert (figures["retried"], figures["lateness"]["max"]) == (0, 0)
    rig.service.rerun_job("job", "ana", at="02:00")
    rig.finish("job", 1)
    rig.go(5, finishing=True)
    attempts = rig.reports.run(rig.last("job").id)["attempts"]
    assert [(a["origin"], a["actor"], a["backfill"], a["retry"]) for a in attempts] == [
        ("schedule", None, None, False),
        ("backfill", "tester", first["id"], False),
        ("backfill", "tester", second["id"], False),
        ("rerun", "ana", None, False),
        ("rerun", "ana", None, True),
    ]
    assert [len(rig.reports.runs(backfill=each["id"])["runs"]) for each in (first, second)] == [
        2,
        1,
    ]
    assert rig.reports.stats(job="job")["jobs"][0]["retried"] == 1


@pytest.mark.parametrize(
    ("keys", "report"),
    [
        (
            {"retry_rules": {"not_ready": {"retry_for": "10m", "retry_delay": 60}}},
            {"failure": "not_ready"},
        ),
        ({"retry_for": "10m", "retry_delay": 60, "retry_strategy": "fixed"}, {}),
    ],
)
def test_a_limit_of_time_on_attempts_holds_when_the_clock_steps_back(rig, keys, report):
    rig.add("job", **keys)
    rig.service.trigger("job", "tester")
    while rig.states("job") != ["failed"] and len(rig.launched) < 30:
        if rig.running:
            key = next(iter(rig.running))
            del rig.running[key]
            with rig.coordinator.step() as scheduler:
                scheduler.attempt_ended(rig.outcome(key, 1, report=Report(**report)))
            if len(rig.launched) == 3:
                rig.jump(-86_400)
        rig.go(30)
    assert 8 <= len(rig.launched) <= 12
