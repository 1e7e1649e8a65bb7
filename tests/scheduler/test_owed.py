"""Work that is due and not done is never "All clear", and each cause of it is told once."""

import pytest

from cronlite.errors import InvalidError

DAY = 86_400


def owed(rig):
    return {each["job"]: each["owed"] for each in rig.reports.failures()["failures"]}


def summaries(rig):
    return [summary for (summary,) in rig.query("SELECT summary FROM alerts ORDER BY id")]


def waiting(rig, job):
    return [run for run in rig.runs(job) if run.state == "waiting"]


# Where every slot matters


def test_a_load_that_retries_through_four_intervals_loses_none(rig):
    retries = {"max_retries": 1, "retry_delay": "270s", "retry_jitter": 0}
    rig.add("load", expression="* * * * *", catch_up="all", **retries)
    rig.go("00:01")
    rig.finish("load", 1)
    rig.go("00:05:10")
    assert (owed(rig), rig.alerts()) == ({"load": {"stalled": 3}}, [("overrun", "load")])
    rig.go("00:06:10", finishing=True)
    assert [time[11:16] for time in rig.slots_launched("load")] == [
        f"00:0{minute}" for minute in (1, 1, 2, 3, 4, 5, 6)
    ]
    assert owed(rig) == {}


def test_a_queue_of_any_length_has_few_records_and_runs_oldest_first(rig):
    rig.add("load", expression="* * * * * *", catch_up="all")
    rig.go(200)
    rig.restart()
    rig.go(200)
    assert len(waiting(rig, "load")) == 100
    assert owed(rig)["load"]["stalled"] > 390
    rig.finish_all()
    launched = rig.slots_launched("load")
    assert (len(launched), launched, owed(rig)) == (400, sorted(set(launched)), {})


def test_a_live_slot_does_not_overtake_a_catch_up(rig):
    rig.add("load", expression="0 * * * *", catch_up="all")
    rig.restart("03:59:59")
    rig.go(5)
    rig.restart()
    rig.finish_all()
    assert [time[11:13] for time in rig.slots_launched("load")] == ["01", "02", "03", "04"]


@pytest.mark.parametrize(
    "keys",
    [
        {"command": "./load $CRONLITE_PREVIOUS_DATE"},
        {"command": ["python", "-c", "print(os.environ['CRONLITE_LOGICAL_TIME'])"]},
        {"wait_for": {"path": "/in/${CRONLITE_LOGICAL_DATE}.csv"}},
        {"check": "test -s $CRONLITE_LOGICAL_DATE"},
    ],
)
def test_a_job_that_uses_its_slot_catches_up_all_unless_it_says_otherwise(rig, keys):
    rig.add("load", expression="@daily", **keys)
    rig.add("chosen", expression="@daily", catch_up="latest", **keys)
    load, chosen = rig.reports.job("load"), rig.reports.job("chosen")
    assert (load["catch_up_in_force"], chosen["catch_up_in_force"]) == ("all", "latest")
    assert load["catch_up_reason"].startswith("it uses $CRONLITE_")
    assert not any("catch_up" in text for text in load["warnings"] + chosen["warnings"])


def test_a_child_that_needs_every_slot_makes_them_matter_for_as_long_as_it_exists(rig):
    rig.add("hourly", expression="@hourly")
    rig.add("follower", depends_on=["hourly"])
    rig.add("daily", expression="@daily", depends_on=[{"job": "hourly", "window": "all"}])
    rig.restart()
    assert rig.reports.job("hourly")["catch_up_reason"] == "daily needs all its slots"
    assert rig.reports.job("follower")["catch_up_in_force"] == "all"
    rig.service.remove_job("daily", "tester")
    assert {entry.catch_up for entry in rig.coordinator.catalog.entries.values()} == {"latest"}


def test_runs_that_a_late_upstream_frees_together_all_run(rig):
    rig.add("daily", expression="0 1 * * *")
    rig.add("often", expression="*/10 1 * * *", depends_on=["daily"], catch_up="all")
    rig.go("01:35")
    rig.finish_all()
    assert (rig.states("often"), rig.alerts()) == (["success"] * 4, [])


def test_a_month_of_minutes_is_pulled_in_as_one_record(rig):
    rig.add("minutely", expression="* * * * *", catch_up="latest")
    rig.add("monthly", expression="0 0 1 * *", depends_on=[{"job": "minutely", "window": "all"}])
    rig.restart(65 * DAY)
    assert len(rig.runs("minutely")) < 10
    assert sum(run.slots for run in rig.runs("minutely") if run.is_open) == 30 * 1440 + 1


# Slots that are lost


@pytest.mark.parametrize(
    ("catch_up", "left"), [("none", {}), ("latest", {}), ("all", {"job": {"skipped": 2}})]
)
def test_a_slot_lost_to_overlap_is_owed_until_a_later_success_may_settle_it(rig, catch_up, left):
    rig.add("job", expression="* * * * *", overlap="skip", catch_up=catch_up)
    rig.go("00:03:30")
    rig.finish_all()
    [group] = rig.reports.failures()["failures"]
    assert group["owed"] == {"skipped": 2}
    assert group["repair"].startswith("cronlite backfill job --from 2027-03-01T00:02:00")
    rig.go("00:04:30", finishing=True)
    assert owed(rig) == left


@pytest.mark.parametrize("overlap", ["skip", "queue", "allow"])
def test_a_hung_job_in_a_pool_costs_others_their_slots_and_is_named(make_rig, overlap):
    rig = make_rig(pools={"db": {"slots": 1}})
    rig.add("nightly", pool="db")
    rig.add("tick", expression="* * * * *", pool="db", overlap=overlap)
    rig.service.trigger("nightly", "tester")
    rig.go("00:10:30")
    assert (len(waiting(rig, "tick")), owed(rig)) == (1, {"tick": {"skipped": 9}})
    [summary] = summaries(rig)
    assert "still waiting for pool db, in use by nightly" in summary
    rig.finish_all()
    assert len(rig.slots_launched("tick")) == 1


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(("settings", "place"), [({"workers": 1}, "a worker"), ({}, "pool db")])
def test_a_wait_of_an_hour_is_owed_though_it_costs_no_slot(make_rig, settings, place, restart):
    rig = make_rig(pools={"db": {"slots": 1}}, **settings)
    rig.add("hog", pool="db" if not settings else None)
    rig.add("daily", expression="0 1 * * *", pool="db")
    rig.service.trigger("hog", "tester")
    rig.go("01:59")
    if restart:
        rig.restart()
    assert owed(rig) == {}
    rig.go("05:00")
    assert owed(rig) == {"daily": {"stalled": 1}}
    assert summaries(rig) == [
        f"daily for 2027-03-01 01:00 UTC has waited an hour for {place}, in use by hog"
    ]
    rig.finish_all()
    assert owed(rig) == {}


def test_hung_jobs_that_allow_overlap_leave_half_the_workers(rig):
    for number in range(4):
        rig.add(f"line{number}", expression="* * * * *", overlap="allow", catch_up="none")
    rig.add("backup", expression="30 0 * * *")
    rig.go("00:30")
    assert (len(rig.busy()), rig.busy()[-1]) == (4 + 32 + 1, "backup")
    assert set(owed(rig)) == {f"line{number}" for number in range(4)}
    rig.finish_all()
    assert not rig.coordinator.scheduler.tracker.open


# Sensors


def test_one_jobs_hung_sensor_leaves_places_for_others_and_is_told(rig):
    rig.add("poller", expression="* * * * * *", wait_for={"command": "sleep 600"})
    rig.add("innocent", wait_for={"path": "/there"})
    rig.go(40)
    rig.service.trigger("innocent", "tester")
    assert rig.busy() == ["poller", "poller", "innocent"]
    assert len(waiting(rig, "poller")) == 3
    [summary] = summaries(rig)
    assert "waiting for a place to look, in use by poller" in summary


def test_a_sensor_that_gets_no_place_still_times_out(make_rig):
    rig = make_rig(workers=4)
    rig.add("hog", wait_for={"command": "sleep 600"})
    rig.add("job", wait_for={"path": "/there", "timeout": "20s"})
    for name in ("hog", "job"):
        rig.service.trigger(name, "tester")
    rig.go(21)
    assert rig.states("job") == ["failed"]
    assert rig.last("job").reason.endswith("a place to look, in use by hog")


def test_a_sensors_last_output_and_its_real_path_are_shown(rig):
    rig.add("broken", wait_for={"command": "./look", "timeout": "1m", "every": "1m"})
    rig.add("late", wait_for={"path": "/in/$CRONLITE_LOGICAL_DATE.csv"})
    for name in ("broken", "late"):
        rig.service.trigger(name, "tester")
    rig.finish("late", 1)
    assert rig.last("late").reason == "waiting for sensor path /in/2027-03-01.csv"
    for state in ("waiting", "failed"):
        rig.finish("broken", 1, tail="Traceback:\nKeyError: 'TOKEN'\n")
        why = rig.reports.why("broken")
        assert (why["state"], why["output"]) == (state, "Traceback:\nKeyError: 'TOKEN'")
        assert "(last look: exit 1: KeyError: 'TOKEN')" in why["summary"]
        rig.go(60)


# Edits


@pytest.fixture
def afternoon(rig):
    rig.add("orders", expression="0 18 * * *")
    rig.add("report", expression="0 20 * * *", depends_on=["orders"])
    rig.go("2027-03-02T12:00:00", finishing=True)
    return rig


def test_a_slot_moved_to_earlier_today_is_missed_and_its_child_catches_it_up(afternoon):
    [notice] = afternoon.service.edit_job("orders", {"expression": "0 6 * * *"}, "tester")
    assert "is recorded as missed; `cronlite rerun orders --at 2027-03-02T06" in notice
    assert owed(afternoon) == {"orders": {"missed": 1}}
    assert "had already passed" in afternoon.reports.why("orders")["summary"]
    afternoon.restart()
    afternoon.go("21:00", finishing=True)
    assert afternoon.slots_launched("orders")[-1] == "2027-03-02T06:00:00+00:00"
    assert (afternoon.states("report"), owed(afternoon)) == (["success"] * 2, {})


def test_where_slots_matter_it_runs_at_once(afternoon):
    afternoon.service.edit_job("orders", {"expression": "0 6 * * *", "catch_up": "all"}, "tester")
    assert afternoon.slots_launched("orders")[-1] == "2027-03-02T06:00:00+00:00"


@pytest.mark.parametrize(
    ("at", "expression"),
    [("19:00", "0 6 * * *"), ("12:00", "0 6,22 * * *"), ("12:00", "0 6 1 * *")],
)
def test_no_past_slot_is_made_for_a_day_that_has_one_or_is_to_have_none(afternoon, at, expression):
    afternoon.go(at, finishing=True)
    before = afternoon.states("orders")
    afternoon.service.edit_job("orders", {"expression": expression}, "tester")
    assert afternoon.states("orders") == before


@pytest.mark.parametrize("how", ["pause", "cancel", "rename"])
def test_a_block_that_no_failure_explains_is_alerted_once_and_can_be_acknowledged(rig, how):
    rig.add("up", expression="0 0 * * *" if how == "rename" else "1 0 * * *")
    rig.add("child", expression="5 * * * *", depends_on=["up"])
    rig.add("grandchild", depends_on=["child"])
    if how == "pause":
        rig.service.pause(["up"], "tester")
    rig.go("00:02")
    if how == "cancel":
        rig.service.cancel_job("up", "tester")
        rig.finish("up", 1, stopped_by="cancel")
    rig.go("02:30")
    assert rig.alerts() == [("blocked", "child")]
    assert owed(rig)["grandchild"] == {"blocked": 3}
    rig.service.ack_job("up" if how == "cancel" else "child", "tester")
    assert owed(rig) == {}


def test_a_block_behind_a_failure_is_alerted_only_if_the_failure_was_not(rig):
    rig.add("loud", expression="0 1 * * *")
    rig.add("quiet", expression="0 1 * * *", notify={"after": 3})
    for name in ("loud", "quiet"):
        rig.add(f"{name}-child", depends_on=[name])
    rig.go("01:01")
    rig.finish("loud", 1)
    rig.finish("quiet", 1)
    assert rig.alerts() == [("failure", "loud"), ("blocked", "quiet-child")]


def test_trouble_that_lasts_is_told_again_each_day_until_it_is_settled(rig):
    rig.add("job", expression="0 1 1 * *")
    rig.add("child", depends_on=["job"])
    rig.go("01:01")
    rig.finish("job", 1)
    rig.go(DAY + 1)
    rig.restart()
    rig.go(DAY)
    rig.service.ack_job("job", "tester")
    rig.go(3 * DAY)
    assert rig.alerts() == [("failure", "job"), *[("reminder", "child"), ("reminder", "job")] * 2]


def test_a_run_that_fails_after_its_job_was_removed_is_alerted_as_that_job_asked(rig):
    rig.add("old", notify={"to": ["ops@example.org"]}, max_retries=2)
    rig.service.trigger("old", "tester")
    rig.service.remove_job("old", "tester")
    rig.restart()
    rig.finish("old", 4)
    [(event, job)] = rig.query("SELECT event, removed_job FROM alerts")
    assert (event, "ops@example.org" in job) == ("failure", True)
    assert owed(rig) == {"old": {"failed": 1}}


# Requests


def test_a_triggers_variables_reach_its_whole_downstream_but_cannot_be_cronlites(rig):
    rig.add("parent")
    rig.add("child", depends_on=["parent"])
    rig.service.trigger("parent", "tester", env={"MODE": "full"}, downstream=True)
    rig.finish_all()
    assert [(each.env["MODE"], each.overrides) for each in rig.launched] == [
        ("full", ("MODE",))
    ] * 2
    with pytest.raises(InvalidError, match="CRONLITE_LOGICAL_DATE"):
        rig.service.trigger("parent", "tester", env={"CRONLITE_LOGICAL_DATE": "2020-01-01"})


@pytest.mark.parametrize(
    ("rules", "state"), [({}, "failed"), ({"check": {"max_retries": 1}}, "retrying")]
)
def test_auto_repeats_no_load_for_a_failed_check_unless_a_rule_asks(rig, rules, state):
    rig.add("load", check="false", retry_strategy="auto", retry_rules=rules)
    rig.service.trigger("load", "tester")
    rig.finish("load", failure="check")
    assert rig.states("load") == [state]


def test_a_plan_says_which_runs_would_block_and_they_are_those_that_do(rig):
    rig.add("top", expression="0 2 * * *")
    rig.add("middle", depends_on=["top"])
    rig.add("bottom", depends_on=["middle"])
    rig.backfill("top", "2027-02-02", "2027-02-02")
    rig.finish_all()
    scope = "middle", "2027-02-01", "2027-02-03"
    plan = rig.backfill(*scope, downstream=True, dry_run=True)
    assert plan["warnings"] == [
        "4 runs would be blocked, as slots of top have not succeeded; "
        "add --upstream to run those too"
    ]
    assert rig.backfill(*scope, upstream=True, dry_run=True)["would_block"] == 0
    rig.backfill(*scope, downstream=True)
    rig.finish_all()
    for job in ("middle", "bottom"):
        foreseen = [run["blocked_by"] is not None for run in plan["runs"] if run["job"] == job]
        assert foreseen == [state == "blocked" for state in rig.states(job)] == [True, False, True]
    assert rig.service.rerun_job("middle", "tester")["hint"].endswith("--upstream")


# Trouble that is easy to lose sight of


@pytest.mark.parametrize("away", [0, 80])
def test_restarts_do_not_hide_a_hung_job_whose_slots_queue(rig, away):
    rig.add("load", expression="* * * * *", catch_up="all")
    rig.go("00:01")
    for _ in range(3):
        rig.restart(away)
        rig.go(50)
    assert ("stalled" in owed(rig)["load"], rig.alerts()) == (True, [("overrun", "load")])


def test_a_day_behind_a_hung_upstream_is_stalled(rig):
    rig.add("hang", expression="0 2 * * 1")
    rig.add("kid", expression="0 2 * * *", depends_on=["hang"])
    rig.go("2027-03-02T01:00:00")
    rig.restart()
    assert owed(rig) == {}
    rig.go("03:00")
    assert (owed(rig), rig.alerts()) == ({"kid": {"stalled": 1}}, [("overrun", "kid")])
    assert "hang has been running for 1d 1h" in rig.reports.failures()["failures"][0]["summary"]


@pytest.mark.parametrize(("verb", "kind"), [("pause", "skipped"), ("remove_jobs", "cancelled")])
def test_slots_that_were_queued_before_a_pause_or_a_removal_stay_owed(rig, verb, kind):
    rig.add("load", expression="* * * * *", catch_up="all")
    rig.go("00:04:30")
    getattr(rig.service, verb)(["load"], "tester")
    rig.go("00:07", finishing=True)
    assert owed(rig) == {"load": {kind: 3 if verb == "pause" else 2}}


def test_a_change_of_zone_loses_no_date(afternoon):
    [notice] = afternoon.service.edit_job("orders", {"timezone": "Asia/Tokyo"}, "tester")
    assert "--at 2027-03-02T18:00:00+09:00" in notice


def test_a_failure_after_an_acknowledgement_is_alerted_and_so_is_the_recovery(rig):
    rig.add("job", expression="@hourly")
    for hour in ("01:00", "02:00", "03:00"):
        rig.go(hour)
        rig.finish("job", 1)
        if hour != "02:00":
            rig.service.ack_job("job", "tester")
    rig.go("04:01", finishing=True)
    assert [event for event, _ in rig.alerts()] == ["failure", "failure", "recovery"]


def test_a_block_behind_a_job_that_tells_nobody_is_alerted(rig):
    rig.add("quiet", expression="0 1 * * *", notify={"to": []})
    rig.add("child", depends_on=["quiet"])
    rig.go("01:01")
    rig.finish("quiet", 1)
    assert ("blocked", "child") in rig.alerts()
