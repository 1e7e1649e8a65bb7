import pytest

from cronlite.agent.backfill_request import BackfillRequest
from cronlite.errors import ConflictError, InvalidError, TooLargeError
from cronlite.scheduler.scheduler import Mode


@pytest.fixture
def diamond(rig):
    rig.add("top", expression="0 2 * * *")
    rig.add("left", depends_on=["top"])
    rig.add("right", depends_on=["top"])
    rig.add("bottom", depends_on=["left", "right"])
    return rig


def state_of(rig, backfill):
    return rig.reports.backfill(backfill["id"])["state"]


def test_each_slot_runs_once_in_dependency_order_across_restarts(diamond):
    backfill = diamond.backfill("top", "2027-02-01", "2027-02-10", downstream=True)
    while diamond.running:
        assert len(diamond.busy()) == len(set(diamond.busy()))
        diamond.end(next(iter(diamond.running)))
        diamond.restart()
    order = [(each.job, each.env["CRONLITE_LOGICAL_DATE"]) for each in diamond.launched]
    assert len(order) == len(set(order)) == 40
    for job, day in order:
        assert order.index(("top", day)) <= order.index((job, day)) <= order.index(("bottom", day))
    assert state_of(diamond, backfill) == "success"


def test_repeating_a_backfill_even_while_it_runs_makes_no_duplicates(diamond):
    backfills = [
        diamond.backfill("bottom", "2027-02-01", "2027-02-05", upstream=True) for _ in "ab"
    ]
    diamond.finish_all()
    backfills.append(diamond.backfill("bottom", "2027-02-01", "2027-02-05", upstream=True))
    assert len(diamond.launched) == 20
    assert [state_of(diamond, each) for each in backfills] == ["success"] * 3


def test_force_repeats_successes_and_children_wait_for_the_new_result(diamond):
    for force in (False, True):
        diamond.backfill("top", "2027-02-01", "2027-02-03", downstream=True, force=force)
        assert diamond.busy() == ["top"]
        diamond.finish_all()
    assert [run.attempts for run in diamond.runs("bottom")] == [2, 2, 2]


def test_upstream_fills_only_the_slots_that_are_needed(rig):
    rig.add("hourly", expression="0 * * * *")
    rig.add("daily", expression="30 6 * * *", depends_on=["hourly"])
    plan = rig.backfill("daily", "2027-02-01", "2027-02-02", upstream=True, dry_run=True)
    assert [(run["job"], run["logical_time"][8:16]) for run in plan["runs"]] == [
        ("hourly", "01T06:00"),
        ("daily", "01T06:30"),
        ("hourly", "02T06:00"),
        ("daily", "02T06:30"),
    ]
    assert plan["runs"][1]["previous_date"] == "2027-01-31"
    assert rig.runs("hourly") == []


@pytest.mark.parametrize(("keep_going", "runs"), [(False, 3), (True, 10)])
def test_three_failures_in_a_row_stop_it_with_one_alert(diamond, keep_going, runs):
    backfill = diamond.backfill(
        "top", "2027-02-01", "2027-02-10", downstream=True, keep_going=keep_going
    )
    while diamond.running:
        diamond.finish("top", 1)
    assert (len(diamond.launched), state_of(diamond, backfill)) == (runs, "failed")
    assert diamond.alerts() == [("backfill", "top")]
    assert diamond.coordinator.scheduler.tracker.open == {}


def test_cancelling_stops_what_runs_and_leaves_the_rest_as_it_was(diamond):
    diamond.backfill("top", "2027-02-01", "2027-02-03", downstream=True)
    diamond.finish_all()
    backfill = diamond.backfill("top", "2027-02-01", "2027-02-03", downstream=True, force=True)
    diamond.service.cancel_backfill(backfill["id"], "tester")
    assert diamond.killed == list(diamond.running)
    diamond.finish("top", None, failure="signal", stopped_by="cancel")
    assert diamond.states("top") == ["cancelled", "success", "success"]
    assert diamond.states("bottom") == ["success"] * 3


def test_a_live_slot_goes_ahead_of_its_jobs_backfill(diamond):
    diamond.backfill("top", "2027-02-01", "2027-02-10", parallel=3)
    assert len(diamond.busy()) == 3
    diamond.go("02:00")
    for _ in range(3):
        diamond.finish("top")
    assert diamond.slots_launched("top")[3] == "2027-03-01T02:00:00+00:00"


def test_it_cuts_its_slots_out_of_a_missed_stretch(rig):
    rig.add("minutely", expression="* * * * *", catch_up="none")
    rig.restart("10:00:30")
    rig.backfill("minutely", "05:00", "05:01")
    rig.finish_all()
    assert [(run.state, run.slots) for run in rig.runs("minutely")] == [
        ("missed", 299),
        ("success", 1),
        ("success", 1),
        ("missed", 299),
    ]


def test_slots_filled_while_no_schedule_fired_are_not_caught_up_again(rig):
    rig.add("hourly", expression="0 * * * *", catch_up="all")
    rig.restart("03:30", Mode.ON_DEMAND)
    rig.backfill("hourly", "02:00", "02:00")
    rig.finish_all()
    assert not rig.coordinator.scheduler.has_work
    rig.restart()
    rig.finish_all()
    assert [slot[11:13] for slot in rig.slots_launched("hourly")] == ["02", "01", "03"]


def test_past_slots_come_from_the_schedule_then_in_force(rig):
    rig.add("job", expression="0 2 * * *")
    rig.go("2027-03-02T12:00:00", finishing=True)
    rig.service.edit_job("job", {"expression": "0 5 * * *"}, "tester")
    rig.go("2027-03-03T12:00:00", finishing=True)
    plan = rig.backfill("job", "2027-02-28", "2027-03-03", force=True, dry_run=True)
    assert [run["logical_time"][8:13] for run in plan["runs"]] == [
        "28T02",
        "01T02",
        "02T02",
        "03T05",
    ]


def test_bad_ranges_are_refused(rig):
    rig.add("tick", expression="* * * * * *", paused=True)
    with pytest.raises(TooLargeError, match="100,000"):
        rig.backfill("tick", "2020-01-01", "2027-01-01")
    with pytest.raises(InvalidError, match="is after to"):
        rig.backfill("tick", "2027-02-02", "2027-02-01")
    with pytest.raises(InvalidError, match="no past slot"):
        rig.backfill("tick", "2028-02-02", "2028-02-02")


def test_pruned_time_needs_force(diamond):
    with diamond.coordinator.transaction() as db:
        db.execute("INSERT INTO pruned VALUES ('top', ?)", (int(diamond.time("2027-02-05T02:00")),))
    with pytest.raises(ConflictError, match="--force"):
        diamond.backfill("top", "2027-02-05", "2027-02-06")
    assert diamond.backfill("top", "2027-02-05", "2027-02-06", force=True)["total"] == 2


def test_the_upstream_runs_that_it_has_yet_to_use_are_not_for_pruning(rig):
    rig.add("parent", expression="0 2 * * *")
    rig.add("child", depends_on=["parent"])
    rig.backfill("parent", "2027-02-01", "2027-02-03")
    rig.finish_all()
    request = BackfillRequest(from_="2027-02-01", to="2027-02-03")
    with rig.coordinator.holding_back():
        rig.service.backfill("child", request, "tester")
    assert rig.coordinator.scheduler.oldest_needed("parent") == rig.runs("parent")[0].logical_time


def test_with_no_agent_it_does_not_wait_for_a_catch_up_that_nobody_will_do(rig):
    rig.add("job", expression="0 * * * *", catch_up="all")
    rig.restart("03:30")
    rig.restart(mode=Mode.ON_DEMAND)
    backfill = rig.backfill("job", "01:00", "03:00")
    rig.finish_all()
    assert state_of(rig, backfill) == "success"


def test_a_run_that_it_left_blocked_alerts_for_itself_when_it_later_fails(diamond):
    diamond.backfill("left", "2027-02-01", "2027-02-01")
    diamond.service.rerun_job("top", "tester", at="2027-02-01")
    diamond.finish("top")
    diamond.finish("left", 1)
    assert diamond.alerts() == [("backfill", "left"), ("failure", "left")]


def test_it_ends_when_a_clock_stepped_back_withdraws_a_run_that_it_was_watching(rig):
    rig.add("hourly", expression="0 * * * *", catch_up="all")
    rig.restart("02:30")
    backfill = rig.backfill("hourly", "02:00", "02:00")
    rig.jump("01:30")
    assert state_of(rig, backfill) == "success"
    assert rig.reports.backfill(backfill["id"])["skipped"] == 1
