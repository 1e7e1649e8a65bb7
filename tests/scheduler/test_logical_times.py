"""Which slot a run stands for, and what it is told, however it came about."""

import pytest


def test_a_triggered_run_is_for_now_and_is_told_the_slot_before(rig):
    rig.add("orders", expression="0 2 * * *")
    rig.go("01:30")
    rig.service.trigger("orders", "tester")
    env = rig.launched[0].env
    assert env["CRONLITE_LOGICAL_TIME"] == "2027-03-01T01:30:00+00:00"
    assert env["CRONLITE_PREVIOUS_TIME"] == "2027-02-28T02:00:00+00:00"


def test_a_trigger_at_the_very_time_of_a_slot_does_not_take_its_place(rig):
    rig.add("orders", expression="0 2 * * *")
    rig.go("02:00", finishing=True)
    rig.service.trigger("orders", "tester")
    rig.finish_all()
    assert [bool(run.manual) for run in rig.runs("orders")] == [False, True]
    assert rig.states("orders") == ["success", "success"]


def test_a_triggers_variables_last_through_a_restart_a_retry_and_a_rerun(rig):
    rig.add("load", max_retries=1, env={"MODE": "daily"})
    run_id = rig.service.trigger("load", "tester", env={"MODE": "full"})["id"]
    rig.finish("load", 1)
    rig.restart()
    rig.go(60)
    rig.finish("load", 1)
    rig.service.rerun(run_id, "tester")
    rig.finish_all()
    rig.service.trigger("load", "tester")
    assert [launch.env["MODE"] for launch in rig.launched] == ["full", "full", "full", "daily"]


def test_a_rerun_keeps_its_logical_time_and_takes_todays_definition(rig):
    rig.add("orders", "broken", expression="0 2 * * *")
    rig.go("02:00")
    rig.finish("orders", 1)
    rig.go("09:00")
    rig.service.edit_job("orders", {"command": "mended"}, "tester")
    rig.service.rerun_job("orders", "tester")
    assert [launch.command for launch in rig.launched] == ["broken", "mended"]
    assert rig.slots_launched("orders") == ["2027-03-01T02:00:00+00:00"] * 2


def test_a_backfills_date_is_that_whole_day_in_the_jobs_zone(rig):
    rig.add("orders", expression="0 0,23 * * *", timezone="Asia/Kolkata")
    rig.backfill("orders", "2027-02-10", "2027-02-10")
    rig.finish_all()
    assert rig.slots_launched("orders") == [
        "2027-02-10T00:00:00+05:30",
        "2027-02-10T23:00:00+05:30",
    ]


def test_a_follower_takes_its_upstreams_zone(rig):
    rig.add("orders", expression="0 2 * * *", timezone="Asia/Kolkata")
    rig.add("report", depends_on=["orders"])
    rig.go("21:00", finishing=True)
    assert rig.slots_launched("report") == ["2027-03-02T02:00:00+05:30"]


@pytest.mark.parametrize("fate", ["cancelled", "missed", "skipped"])
def test_an_upstream_slot_that_was_lost_blocks_and_names_its_repair(rig, fate):
    rig.add("orders", expression="0 1,2 * * *", catch_up="none", overlap="skip")
    rig.add("report", expression="0 3 * * *", depends_on=["orders"])
    rig.go("01:00", finishing=fate != "skipped")
    if fate == "missed":
        rig.restart("02:30")
    else:
        rig.go("02:00")
    if fate == "cancelled":
        rig.service.cancel_job("orders", "tester")
        rig.finish("orders", 1, stopped_by="cancel")
    rig.go("03:00", finishing=True)

    assert rig.states("orders") + rig.states("report") == ["success", fate, "blocked"]
    assert (
        rig.last("report").repair["command"]
        == "cronlite rerun orders --at 2027-03-01T02:00:00+00:00"
    )
    rig.service.rerun_job("orders", "tester", at="2027-03-01T02:00:00+00:00")
    rig.finish_all()
    assert rig.states("report") == ["success"]
