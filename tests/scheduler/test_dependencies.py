"""Success counts only for the right logical time, and one repair frees all behind it."""

import shlex

import pytest

from cronlite import CyclicDependencyError
from cronlite.errors import ConflictError, InvalidError
from cronlite.jobs.job import Job
from cronlite.runs.states import OPEN_STATES
from cronlite.scheduler.scheduler import Mode
from cronlite.scheduler.verdict import Judge


@pytest.fixture
def night(rig):
    rig.add("orders", expression="0 2 * * *")
    rig.add("payments", expression="15 2 * * *")
    rig.add("join", expression="30 2 * * *", depends_on=["orders", "payments"])
    rig.add("report", depends_on=["join"])
    return rig


def repair(rig, run):
    _, verb, job, _, at = shlex.split(run.repair["command"])
    assert verb == "rerun"
    return rig.service.rerun_job(job, "tester", at=at)


def test_a_child_waits_for_a_slow_parent_and_records_what_it_used(night):
    night.go("02:45")
    night.finish("payments")
    night.restart()
    assert (night.last("join").cause.kind, night.last("join").cause.job) == ("upstream", "orders")
    night.finish_all()
    assert night.states("report") == ["success"]
    used = night.query("SELECT upstream_id FROM inputs WHERE run_id = ?", night.last("join").id)
    assert used == [(night.last("orders").id,), (night.last("payments").id,)]


def test_yesterdays_success_does_not_release_today_and_one_rerun_mends_the_night(night):
    night.go("2027-03-02T02:10:00", finishing=True)
    night.go("02:45")
    night.finish("payments", 1)
    assert night.states("report") == ["success", "blocked"]
    assert night.alerts() == [("failure", "payments")]
    night.restart()
    started = repair(night, night.last("report"))
    assert started["behind"] == [night.last("join").id, night.last("report").id]
    night.finish_all()
    assert night.states("report") == ["success", "success"]
    assert night.alerts() == [("failure", "payments"), ("recovery", "payments")]


def test_a_trigger_runs_alone_fills_no_slot_and_names_the_real_repair(night):
    night.go("02:10", finishing=True)
    night.go("02:45")
    night.finish("payments", 1)
    started = night.service.trigger("payments", "tester", env={"FULL": "1"})
    night.finish_all()
    assert started["hint"] == "cronlite rerun payments --at 2027-03-01T02:15:00+00:00"
    assert night.launched[-1].env["FULL"] == "1"
    assert night.states("join") == ["blocked"]


def test_trigger_downstream_counts_an_outside_parent_by_its_latest_run(night):
    night.service.trigger("orders", "tester", downstream=True)
    night.finish_all()
    assert "payments has never run" in night.last("join").reason
    night.service.trigger("payments", "tester")
    night.finish_all()
    assert night.states("join") == night.states("report") == ["success"]


def test_rerun_downstream_repeats_successes_in_order(night):
    night.go("03:00", finishing=True)
    night.launched.clear()
    night.service.rerun(night.last("orders").id, "tester", downstream=True)
    assert night.busy() == ["orders"]
    night.finish_all()
    assert [launch.job for launch in night.launched] == ["orders", "join", "report"]


def test_rerun_downstream_is_refused_while_a_descendant_uses_the_old_result(night):
    night.go("02:20", finishing=True)
    night.go("02:30")
    with pytest.raises(ConflictError, match="join is running"):
        night.service.rerun(night.last("orders").id, "tester", downstream=True)
    assert night.states("orders") == ["success"]


def test_followers_of_a_triggered_job_follow_each_run(rig):
    rig.add("root")
    rig.add("left", depends_on=["root"])
    rig.add("right", depends_on=["root"])
    rig.add("end", depends_on=["left", "right"])
    for exit_code in (1, 0):
        rig.service.trigger("root", "tester")
        rig.finish("root", exit_code)
        rig.finish_all()
    assert rig.states("end") == ["blocked", "success"]


def test_a_slot_from_before_the_parent_existed_blocks_until_it_is_filled(rig):
    rig.go("03:00")
    rig.add("parent", expression="0 2 * * *")
    rig.add("child", expression="0 4 * * *", depends_on=["parent"])
    rig.go("04:00")
    assert "before that job existed" in rig.last("child").reason
    repair(rig, rig.last("child"))
    rig.finish_all()
    assert rig.states("child") == ["success"]


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ({}, ["success", "skipped", "success"]),
        ({"exit_code": 1}, ["blocked", "success", "success"]),
        ({"skip": "no new rows"}, ["skipped", "skipped", "success"]),
    ],
)
def test_handlers_and_clean_up(rig, ending, expected):
    rig.add("work", expression="0 1 * * *")
    rig.add("next", depends_on=["work"])
    rig.add("handler", depends_on=[{"job": "work", "on": "failure"}])
    rig.add("clean", depends_on=[{"job": "next", "on": "done"}])
    rig.go("01:00")
    rig.finish("work", **ending)
    rig.finish_all()
    assert [rig.last(job).state for job in ("next", "handler", "clean")] == expected


def test_an_ended_schedule_is_passed_on_as_a_skip_but_a_pause_blocks(rig):
    rig.add("ended", expression="0 1 * * *", ends_at="2027-02-28")
    rig.add("paused", expression="0 1 * * *", paused=True)
    for parent in ("ended", "paused"):
        rig.add(f"after-{parent}", expression="0 2 * * *", depends_on=[parent])
    rig.go("02:00")
    assert rig.states("after-ended") + rig.states("after-paused") == ["skipped", "blocked"]


@pytest.mark.parametrize(
    ("start", "hours"), [("2027-03-28T00:00:01+01:00", 23), ("2027-10-31T00:00:01+02:00", 25)]
)
def test_a_roll_up_needs_every_hour_of_a_short_or_long_day(make_rig, start, hours):
    rig = make_rig(start)
    zone = {"timezone": "Europe/Berlin"}
    rig.add("hourly", expression="0 * * * *", **zone)
    rig.add("daily", expression="@daily", depends_on=[{"job": "hourly", "window": "all"}], **zone)
    for hour in range(hours):
        rig.go(3600)
        rig.finish("hourly", int(hour == 2), skip="empty" if hour == 5 else None)
    assert rig.states("daily") == ["blocked"]
    repair(rig, rig.last("daily"))
    rig.finish_all()
    assert rig.states("daily") == ["success"]
    assert rig.query("SELECT count(*) FROM inputs") == [(hours,)]


@pytest.mark.parametrize(("policy", "state"), [("latest", "success"), ("none", "blocked")])
def test_catch_up_runs_the_missed_upstream_slots_that_it_needs(rig, policy, state):
    rig.add("often", expression="*/5 * * * *", catch_up=policy)
    rig.add("daily", expression="0 12 * * *", depends_on=[{"job": "often", "window": "all"}])
    rig.backfill("often", "2027-02-28T12:01", "2027-03-01T00:00")
    rig.finish_all()
    rig.restart("13:02")
    rig.finish_all()
    assert rig.states("daily") == [state]
    assert sum(run.slots for run in rig.runs("often")) == 25 * 12


def test_slots_freed_by_a_rerun_queue_and_none_is_lost_to_overlap(rig):
    rig.add("daily", expression="0 1 * * *")
    rig.add("often", expression="*/10 1 * * *", depends_on=["daily"], overlap="skip")
    rig.go("01:00")
    rig.finish("daily", 1)
    rig.go("02:00")
    rig.service.rerun_job("daily", "tester")
    rig.finish_all()
    assert rig.states("often") == ["success"] * 6
    assert rig.slots_launched("often") == sorted(rig.slots_launched("often"))


def test_live_slots_that_one_slow_parent_frees_together_obey_overlap(rig):
    rig.add("daily", expression="0 1 * * *")
    rig.add("often", expression="*/10 1 * * *", depends_on=["daily"])
    rig.go("01:35")
    rig.finish("daily")
    assert rig.states("often") == ["running", "skipped", "skipped", "waiting"]


def test_a_cycle_is_refused_with_its_path_and_nothing_changes(night):
    with pytest.raises(CyclicDependencyError, match=r"orders.*report.*join.*orders"):
        night.service.edit_job("orders", {"depends_on": ["report"]}, "tester")
    assert night.query("SELECT count(*) FROM dependencies") == [(3,)]


def test_a_follower_of_differing_schedules_is_refused_but_spelling_does_not_count(night):
    with pytest.raises(InvalidError, match="Give 'both' an expression"):
        night.add("both", depends_on=["orders", "payments"])
    night.add("refunds", expression="00 02 * * *")
    night.add("both", depends_on=["orders", "refunds"])
    with pytest.raises(InvalidError, match="cronlite apply"):
        night.service.edit_job("orders", {"expression": "0 3 * * *"}, "tester")


def test_a_job_that_others_depend_on_cannot_be_removed(night):
    with pytest.raises(ConflictError, match="'join' depends on it"):
        night.service.remove_job("orders", "tester")


def test_a_long_chain_is_blocked_and_freed_whole(rig):
    chain = [Job(name="n0", command="true", expression="0 1 * * *", timezone="UTC")]
    chain += [Job(name=f"n{n}", command="true", depends_on=[f"n{n - 1}"]) for n in range(1, 1500)]
    rig.service.add_jobs(chain[::-1], "tester")
    rig.go("01:00")
    rig.finish("n0", 1)
    assert rig.last("n1499").repair["command"] == "cronlite rerun n0 --at 2027-03-01T01:00:00+00:00"
    repair(rig, rig.last("n1499"))
    rig.finish_all()
    assert rig.states("n1499") == ["success"]


def test_a_long_pause_does_not_go_over_the_runs_that_it_has_blocked_again(rig):
    rig.add("parent", expression="* * * * *", paused=True)
    rig.add("child", depends_on=["parent"])
    rig.go("02:30")
    assert rig.states("child") == ["blocked"] * 150
    assert rig.query("SELECT count(*) FROM changes WHERE state = 'blocked'") == [(150,)]


@pytest.mark.parametrize(("window", "days"), [("2d", 2), ("20d", 10)])
def test_followers_catch_up_as_far_back_as_their_upstream(rig, window, days):
    rig.add("parent", expression="0 1 * * *", catch_up="all", catch_up_window=window)
    rig.add("child", depends_on=["parent"])
    rig.add("grandchild", depends_on=["child"])
    rig.restart("2027-03-10T12:00")
    rig.finish_all()
    expected = ["missed"] * (10 - days) + ["success"] * days
    assert rig.states("parent") == rig.states("grandchild") == expected


def test_rerun_of_a_job_mends_its_slot_before_a_trigger_that_failed_later(night):
    night.go("02:10", finishing=True)
    night.go("02:45")
    night.finish("payments", 1)
    night.service.trigger("payments", "tester")
    night.finish("payments", 1)
    night.service.rerun_job("payments", "tester")
    night.finish_all()
    assert night.states("report") == ["success"]


def test_a_rerun_with_no_agent_frees_runs_that_were_blocked_while_catching_up(night):
    night.restart("03:00")
    night.finish("orders", 1)
    night.finish_all()
    night.restart(mode=Mode.ON_DEMAND)
    night.service.rerun_job("orders", "tester")
    night.finish_all()
    assert night.states("report") == ["success"]


@pytest.mark.parametrize("on", ["success", "failure", "done"])
@pytest.mark.parametrize("away", [0, 1800])
def test_a_wide_fan_in_is_not_judged_again_for_each_upstream(rig, monkeypatch, on, away):
    names = [f"n{n}" for n in range(40)]
    for name in names:
        rig.add(name, expression="0,20 1 * * *")
    rig.add("all", expression="0 1 * * *", depends_on=[{"job": name, "on": on} for name in names])
    verdict, judged = Judge.verdict, []
    monkeypatch.setattr(Judge, "verdict", lambda *given: judged.append(1) or verdict(*given))
    rig.restart(3600 + away)
    while rig.running:
        rig.end(next(iter(rig.running)), int(on == "failure"))
    assert rig.runs("all")[0].state not in OPEN_STATES
    assert len(judged) <= 5


def test_a_follower_keeps_to_a_calendar_of_its_own_unless_its_upstream_has_one(rig, tmp_path):
    calendar = tmp_path / "closed.txt"
    calendar.write_text("2027-03-01\n")
    rig.add("parent", expression="0 1 * * *")
    rig.add("child", depends_on=["parent"], calendar=str(calendar))
    rig.go("2027-03-02T02:00", finishing=True)
    assert rig.states("child") == ["skipped", "success"]
    with pytest.raises(InvalidError, match="has a calendar already"):
        rig.add("grandchild", depends_on=["child"], calendar=str(calendar), on_holiday="only")


def test_runs_of_one_instant_are_numbered_parents_first(rig):
    rig.add("z", expression="0 1 * * *")
    rig.add("m", depends_on=["z"])
    rig.add("a", depends_on=["m"])
    rig.go("01:00")
    assert rig.query("SELECT job FROM runs ORDER BY id") == [("z",), ("m",), ("a",)]
