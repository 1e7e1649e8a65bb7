"""Every slot leaves one record, whatever happens to the clock and the agent."""

import pytest

from cronlite.agent.host_zones import follow_calendars, follow_zones
from cronlite.scheduler.scheduler import Mode


def slots_recorded(rig, job):
    return sum(run.slots for run in rig.runs(job))


def test_a_job_is_told_its_slot_and_the_one_before_in_its_own_zone(rig):
    rig.add("orders", expression="0 2 * * *", timezone="Asia/Kolkata", env={"MODE": "fast"})
    rig.go("20:30")
    assert rig.launched[0].env == {
        "MODE": "fast",
        "CRONLITE_JOB": "orders",
        "CRONLITE_RUN_ID": "1",
        "CRONLITE_ATTEMPT": "1",
        "CRONLITE_LOGICAL_TIME": "2027-03-02T02:00:00+05:30",
        "CRONLITE_LOGICAL_DATE": "2027-03-02",
        "CRONLITE_PREVIOUS_TIME": "2027-03-01T02:00:00+05:30",
        "CRONLITE_PREVIOUS_DATE": "2027-03-01",
        "CRONLITE_LAST_FAILURE": "",
        "CRONLITE_HOME": rig.places.state_dir,
    }


@pytest.mark.parametrize(
    ("policy", "states"),
    [
        ("none", ["missed", "missed", "missed"]),
        ("latest", ["missed", "missed", "success"]),
        ("all", ["success", "success", "success"]),
    ],
)
@pytest.mark.parametrize("absence", ["restart", "jump"])
def test_downtime_and_suspend_go_through_one_policy(rig, policy, states, absence):
    rig.add("hourly", expression="0 * * * *", catch_up=policy)
    getattr(rig, absence)("03:30")
    rig.finish_all()
    assert rig.states("hourly") == states
    assert rig.slots_launched("hourly") == sorted(rig.slots_launched("hourly"))
    assert rig.alerts() == ([] if policy == "all" else [("missed", "hourly")])


def test_a_restart_under_a_minute_misses_nothing(rig):
    rig.add("tick", expression="*/10 * * * * *", catch_up="none", overlap="skip")
    rig.restart(59)
    rig.finish_all()
    assert rig.states("tick") == ["success"] * 5


def test_a_year_away_costs_two_records(rig):
    rig.add("tick", expression="* * * * * *")
    rig.restart("2028-03-01T00:00:00")
    missed, caught_up = rig.runs("tick")
    assert (missed.state, missed.slots) == ("missed", 366 * 86400 - 1)
    assert caught_up.state == "running"


def test_a_long_catch_up_keeps_to_its_window_goes_oldest_first_and_survives_restarts(rig):
    rig.add("minutely", expression="* * * * *", catch_up="all", catch_up_window="3h")
    rig.restart("06:00:30")
    assert len(rig.runs("minutely")) == 3
    for _ in range(5):
        rig.finish("minutely")
        rig.restart()
    rig.finish_all()
    launched = rig.slots_launched("minutely")
    assert (launched[0], len(launched)) == ("2027-03-01T03:01:00+00:00", 180)
    assert launched == sorted(set(launched))
    assert slots_recorded(rig, "minutely") == 360


def test_catch_up_leaves_workers_for_live_slots(make_rig):
    rig = make_rig(workers=4)
    for number in range(8):
        rig.add(f"old{number}", expression="0 1 * * *")
    rig.add("live", expression="31 5 * * *")
    rig.restart("05:30")
    assert len(rig.busy()) == 2
    rig.go("05:31")
    assert rig.busy()[-1] == "live"


def test_a_clock_stepped_back_repeats_nothing_that_ran(rig):
    rig.add("hourly", expression="0 * * * *")
    rig.go("03:30", finishing=True)
    rig.jump("00:30")
    rig.go("04:30", finishing=True)
    assert rig.states("hourly") == ["success"] * 4
    assert len(rig.launched) == 4


@pytest.mark.parametrize("mend", ["jump", "restart"])
def test_missed_records_are_withdrawn_when_a_wrong_clock_is_put_right(rig, mend):
    rig.add("hourly", expression="0 * * * *", catch_up="none")
    rig.jump("2030-01-01T00:30:00")
    getattr(rig, mend)("2027-03-01T02:30:00")
    rig.go("04:30", finishing=True)
    assert [(run.state, run.slots) for run in rig.runs("hourly")] == [
        ("missed", 2),
        ("success", 1),
        ("success", 1),
    ]


def test_a_retry_keeps_its_delay_across_a_step_back(rig):
    rig.add("flaky", expression="0 5 * * *", max_retries=1, retry_jitter=0)
    rig.go("05:00")
    rig.finish("flaky", 1)
    rig.jump("01:00")
    rig.go(10)
    assert rig.busy() == ["flaky"]


@pytest.mark.parametrize(
    ("start", "expression", "expected"),
    [
        ("2027-03-28T00:00:00+01:00", "30 2 * * *", ["03:00:00+02:00"]),
        ("2027-10-31T00:00:00+02:00", "30 2 * * *", ["02:30:00+02:00"]),
        ("2027-10-31T00:00:00+02:00", "*/60 2 * * *", ["02:00:00+02:00", "02:00:00+01:00"]),
    ],
)
def test_both_clock_change_nights(make_rig, start, expression, expected):
    rig = make_rig(start)
    rig.add("nightly", expression=expression, timezone="Europe/Berlin")
    rig.go(6 * 3600, finishing=True)
    assert [slot[11:] for slot in rig.slots_launched("nightly")] == expected


def test_a_changed_host_zone_moves_only_the_slots_to_come(make_rig, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    rig = make_rig()
    rig.add("local", expression="0 9 * * *", timezone=None)
    rig.add("follower", depends_on=["local"])
    rig.add("fixed", expression="0 9 * * *")
    rig.go("10:00", finishing=True)
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    follow_zones(rig.coordinator)
    rig.go("2027-03-02T10:00:00", finishing=True)
    moved = ["2027-03-01T09:00:00+00:00", "2027-03-02T09:00:00+09:00"]
    assert rig.slots_launched("local") == rig.slots_launched("follower") == moved
    assert rig.slots_launched("fixed")[1] == "2027-03-02T09:00:00+00:00"


def test_jitter_is_the_same_after_a_restart_and_differs_between_jobs(make_rig):
    delays = []
    for _ in range(2):
        rig = make_rig()
        for name in ("one", "two"):
            rig.add(name, expression="0 1 * * *", jitter="10m")
        rig.go("01:00")
        rig.restart()
        delays.append([rig.last(name).work.wake_at - rig.now for name in ("one", "two")])
        rig.go(600)
        assert sorted(rig.busy()) == ["one", "two"]
    assert delays[0] == delays[1]
    assert 0 <= min(delays[0]) < max(delays[0]) < 600


def test_jobs_with_one_jitter_seed_keep_their_distance_every_day(rig):
    for name, minute in (("dump", 0), ("upload", 1)):
        rig.add(name, expression=f"{minute} 1 * * *", jitter="10h", jitter_seed="web1")
    delays = []
    for _ in range(2):
        rig.go("01:01")
        delays += [run.work.wake_at - run.logical_time for run in map(rig.last, ("dump", "upload"))]
        rig.go(23 * 3600, finishing=True)
    assert delays[0] > 60
    assert delays == pytest.approx([delays[0]] * 4)


def test_paused_slots_are_recorded_and_resuming_runs_none_of_them(rig):
    rig.add("minutely", expression="* * * * *", catch_up="all", paused=True)
    rig.go("05:00:30")
    rig.service.resume(["minutely"], "tester")
    assert rig.launched == []
    assert {run.cause.kind for run in rig.runs("minutely")} == {"paused"}
    assert slots_recorded(rig, "minutely") == 300
    assert len(rig.runs("minutely")) <= 101


def test_a_pause_that_ends_while_no_agent_runs_is_not_caught_up(rig):
    rig.add("hourly", expression="0 * * * *", catch_up="all", paused=True)
    rig.restart("02:30", Mode.OFFLINE)
    rig.service.resume(["hourly"], "tester")
    rig.restart("03:30")
    assert rig.states("hourly") == ["skipped", "skipped", "running"]


def test_an_edit_creates_no_past_slots_and_leaves_the_running_attempt_alone(rig):
    rig.add("job", "old", expression="0 1 * * *", catch_up="all")
    rig.go("01:30")
    rig.service.edit_job("job", {"expression": "*/20 * * * *", "command": "new"}, "tester")
    rig.finish("job")
    rig.go("01:45")
    assert [(each.command, each.env["CRONLITE_PREVIOUS_TIME"][11:16]) for each in rig.launched] == [
        ("old", "01:00"),
        ("new", "01:00"),
    ]


def test_every_counts_from_creation_whatever_restarts_come_between(rig):
    rig.go("00:07")
    rig.add("interval", expression="@every 90m")
    rig.restart("01:00")
    rig.go("03:30", finishing=True)
    assert [slot[11:16] for slot in rig.slots_launched("interval")] == ["01:37", "03:07"]


def test_bounds_are_both_included(rig):
    bounds = {"starts_at": "2027-03-01T02:00:00", "ends_at": "2027-03-01T04:00:00"}
    rig.add("bounded", expression="0 * * * *", **bounds)
    rig.go("09:00", finishing=True)
    assert [slot[11:13] for slot in rig.slots_launched("bounded")] == ["02", "03", "04"]


def test_reboot_jobs_run_once_a_boot_and_first_at_the_next(rig):
    rig.add("warm", expression="@reboot")
    rig.restart()
    assert rig.launched == []
    rig.boot_id = "second boot"
    rig.restart(60)
    rig.finish_all()
    rig.restart(60)
    assert rig.states("warm") == ["success"]


def test_after_counts_from_the_last_success_and_a_failure_does_not_spin(rig):
    rig.add("renew", expression="@after 24h")
    assert rig.busy() == ["renew"]
    rig.finish("renew", 1)
    rig.go("00:59")
    assert rig.busy() == []
    rig.go("01:00", finishing=True)
    rig.restart("2027-03-02T00:59:00")
    assert len(rig.launched) == 2
    rig.go("01:00")
    assert len(rig.launched) == 3


def test_a_holiday_leaves_a_record_and_the_next_run_covers_it(make_rig):
    rig = make_rig("2027-07-02T12:00:00+00:00")
    rig.add("books", expression="0 9 * * MON-FRI", calendar="US")
    rig.go("2027-07-06T12:00:00", finishing=True)
    assert [(run.state, run.cause.kind) for run in rig.runs("books")] == [
        ("skipped", "holiday"),
        ("success", None),
    ]
    assert rig.launched[0].env["CRONLITE_PREVIOUS_DATE"] == "2027-07-02"


def test_a_vanished_calendar_stops_only_its_job_and_loses_no_slot(rig, tmp_path):
    calendar = tmp_path / "closed.txt"
    calendar.write_text("2027-12-25\n")
    rig.add("books", expression="0 * * * *", calendar=str(calendar), catch_up="all")
    rig.add("other", expression="0 * * * *")
    calendar.rename(tmp_path / "away")
    follow_calendars(rig.coordinator)
    rig.go("02:30", finishing=True)
    assert (rig.states("books"), rig.states("other")) == ([], ["success"] * 2)
    assert rig.alerts() == [("missed", "books")]
    (tmp_path / "away").rename(calendar)
    follow_calendars(rig.coordinator)
    rig.finish_all()
    assert rig.states("books") == ["success"] * 2


def test_a_run_whose_upstreams_slots_cannot_be_found_fails_and_can_be_rerun(rig, tmp_path):
    calendar = tmp_path / "closed.txt"
    calendar.write_text("2027-12-25\n")
    rig.add("books", expression="0 1 * * *", calendar=str(calendar))
    rig.add("report", expression="0 2 * * *", depends_on=["books"])
    rig.go("01:30", finishing=True)
    calendar.rename(tmp_path / "away")
    follow_calendars(rig.coordinator)
    rig.go("02:00")
    assert (rig.last("report").state, "closed.txt" in rig.last("report").reason) == ("failed", True)
    (tmp_path / "away").rename(calendar)
    rig.service.rerun_job("report", "tester")
    assert rig.busy() == ["report"]


def test_a_job_added_under_another_tz_setting_takes_the_agents_zone(rig, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    follow_zones(rig.coordinator)
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    rig.add("local", expression="0 9 * * *", timezone=None)
    monkeypatch.setenv("TZ", "UTC")
    follow_zones(rig.coordinator)
    assert rig.reports.job("local")["next_run"] == "2027-03-01T09:00:00+00:00"


def test_a_burst_that_takes_minutes_to_work_through_misses_nothing(rig, monkeypatch):
    monkeypatch.setattr("cronlite.scheduler.scheduler.TIMERS_PER_STEP", 1)
    for name in "abcde":
        rig.add(name, expression="0 1 * * *", catch_up="none")
    rig.add("z", expression="* 0-1 1 * * *", catch_up="none")
    rig.now = rig.time("01:00")
    for _ in range(6):
        with rig.coordinator.step():
            pass
        rig.now += 30
    rig.finish_all()
    assert rig.query("SELECT state, count(*) FROM runs GROUP BY state") == [("success", 125)]


def test_after_a_long_gap_live_slots_do_not_wait_for_other_jobs_to_catch_up(rig, monkeypatch):
    monkeypatch.setattr("cronlite.scheduler.scheduler.TIMERS_PER_STEP", 2)
    monkeypatch.setattr("cronlite.scheduler.overdue._ACCOUNTED_PER_STEP", 1)
    daily = [f"daily{number}" for number in range(30)]
    for name in daily:
        rig.add(name, expression="0 1 * * *", tags=[name])
    rig.add("live", expression="10 0 12 * * *", catch_up="none")
    rig.now = rig.time("2027-03-20T12:00:00")
    for second in range(11):
        with rig.coordinator.step():
            pass
        rig.now += second < 10
    assert (rig.last("live").state, rig.last("live").origin) == ("running", "schedule")
    assert not rig.runs("daily8")

    rig.service.remove_job("daily8", "tester")
    with rig.coordinator.step() as scheduler:
        scheduler.holds.begin("daily9", "repairs", "tester", None)
    rig.go(1, finishing=True)
    assert not rig.runs("daily9")
    for name in {*daily} - {"daily8", "daily9"}:
        assert rig.states(name) == ["missed"] * 19 + ["success"]


@pytest.mark.parametrize("expression", ["@reboot", "@after 1d"])
def test_jitter_delays_jobs_that_start_themselves_too(rig, expression):
    rig.add("job", expression=expression, jitter="1h")
    rig.boot_id = "second boot"
    rig.restart()
    assert (rig.busy(), rig.last("job").cause.kind) == ([], "jitter")
    rig.go(3600)
    assert rig.busy() == ["job"]


def test_dropping_a_schedule_whose_calendar_has_gone_records_the_slots_held_up(rig, tmp_path):
    calendar = tmp_path / "closed.txt"
    calendar.write_text("2027-12-25\n")
    rig.add("books", expression="0 * * * *", calendar=str(calendar), catch_up="none")
    calendar.unlink()
    follow_calendars(rig.coordinator)
    rig.go("02:30")
    rig.service.edit_job("books", {"expression": None, "calendar": None}, "tester")
    assert rig.states("books") == ["missed", "missed"]
