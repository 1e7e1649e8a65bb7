"""Overlap, workers, priorities, pools and retries."""

import pytest


@pytest.mark.parametrize(
    ("overlap", "states"),
    [
        ("queue", ["running", "waiting", "skipped", "skipped"]),
        ("skip", ["running", "skipped", "skipped", "skipped"]),
        ("allow", ["running", "running", "running", "running"]),
    ],
)
def test_overlap_policies(rig, overlap, states):
    rig.add("slow", expression="* * * * *", overlap=overlap)
    rig.go("00:04")
    assert rig.states("slow") == states
    assert rig.alerts() == ([] if overlap == "allow" else [("overrun", "slow")])


def test_allow_acts_as_queue_beyond_a_quarter_of_the_workers(make_rig):
    rig = make_rig(workers=8)
    rig.add("slow", expression="* * * * *", overlap="allow")
    rig.go("00:04")
    assert rig.states("slow") == ["running", "running", "waiting", "skipped"]


def test_overlap_counts_a_retrying_run_and_never_drops_a_trigger(rig):
    rig.add("slow", expression="* * * * *", overlap="skip", max_retries=1, retry_delay="5m")
    rig.go("00:01")
    rig.finish("slow", 1)
    rig.go("00:02:30")
    rig.service.trigger("slow", "tester")
    assert rig.states("slow") == ["retrying", "skipped", "waiting"]


def test_load_makes_every_run_late_and_skips_none_where_slots_matter(make_rig):
    rig = make_rig(workers=1)
    rig.add("hog")
    rig.service.trigger("hog", "tester")
    rig.add("tick", expression="* * * * *", catch_up="all")
    rig.go("00:03")
    assert {run.cause.kind for run in rig.runs("tick")} == {"worker"}
    rig.finish_all()
    assert rig.states("tick") == ["success"] * 3


def test_higher_priority_goes_first_but_starves_no_one(make_rig):
    rig = make_rig(workers=1)
    rig.add("low", expression="1 0 * * *")
    for name in ("high1", "high2"):
        rig.add(name, expression="* * * * *", priority=1)
    rig.go("00:01")
    assert rig.busy() == ["high1"]
    for _ in range(20):
        rig.go(60)
        rig.end(next(iter(rig.running)))
    assert rig.states("low") == ["success"]


@pytest.mark.parametrize(
    ("strategy", "delays"),
    [("fixed", [10, 10, 10]), ("linear", [10, 20, 30]), ("exponential", [10, 20, 40])],
)
def test_retries_wait_without_a_worker_and_across_restarts(make_rig, strategy, delays):
    rig = make_rig(workers=1)
    rig.add("flaky", max_retries=3, retry_strategy=strategy, retry_jitter=0)
    rig.add("other")
    rig.service.trigger("flaky", "tester")
    for delay in delays:
        rig.finish("flaky", 1)
        rig.service.trigger("other", "tester")
        rig.finish("other")
        rig.restart()
        rig.go(delay - 0.5)
        assert rig.busy() == []
        rig.go(0.5)
    assert rig.launched[-1].env["CRONLITE_LAST_FAILURE"] == "exit"
    rig.finish("flaky", 1)
    run = rig.last("flaky")
    assert (run.state, run.attempts, run.owed) == ("failed", 4, 1)


def test_a_rerun_keeps_the_id_and_renews_the_budget(rig):
    rig.add("flaky", max_retries=1, retry_delay=1)
    run_id = rig.service.trigger("flaky", "tester")["id"]
    for _ in range(2):
        rig.finish("flaky", 1)
        rig.go(2)
    rig.service.rerun(run_id, "tester")
    rig.finish("flaky", 1)
    assert [(run.id, run.state, run.attempts) for run in rig.runs("flaky")] == [
        (run_id, "retrying", 3)
    ]


def test_what_a_job_reports_outranks_a_zero_exit(rig):
    rig.add("job")
    for report in ({"http_status": 401}, {"skip": "no new rows"}, {"http_status": 200}):
        rig.service.trigger("job", "tester")
        rig.finish("job", **report)
    assert rig.states("job") == ["failed", "skipped", "success"]
    assert "HTTP 401" in rig.runs("job")[0].reason


def test_a_job_that_exits_cleanly_at_shutdown_has_not_succeeded(rig):
    rig.add("job")
    rig.service.trigger("job", "tester")
    rig.finish("job", stopped_by="shutdown")
    assert rig.states("job") == ["failed"]


def test_not_ready_waits_and_spends_no_retry(rig):
    rig.add("job")
    rig.service.trigger("job", "tester")
    for _ in range(3):
        rig.finish("job", 1, failure="not_ready")
        assert (rig.last("job").state, rig.last("job").cause.kind) == ("waiting", "not_ready")
        rig.go(40)
    rig.finish("job")
    assert rig.states("job") == ["success"]


def pooled(make_rig, jobs, **pool):
    rig = make_rig(pools={"api": pool})
    for number in range(jobs):
        retries = {"max_retries": 5, "retry_strategy": "fixed", "retry_delay": 1}
        rig.add(f"job{number}", expression="1 0 * * *", pool="api", **retries)
    rig.go("00:01")
    return rig


def test_a_pool_bounds_its_jobs_together(make_rig):
    rig = pooled(make_rig, 5, slots=2)
    rig.restart()
    assert (len(rig.busy()), rig.last("job4").cause.kind) == (2, "pool")
    rig.service.cancel_job("job2", "tester")
    rig.finish("job0")
    assert rig.busy() == ["job1", "job3"]


def test_a_pool_spaces_out_retries_also_across_a_restart(make_rig):
    rig = pooled(make_rig, 10, retries_per_minute=6)
    for key in list(rig.running):
        rig.end(key, 1)
    rig.go(15)
    rig.restart()
    rig.go(30)
    assert len(rig.busy()) == 5


def test_retry_slots_leave_room_for_first_tries(make_rig):
    rig = pooled(make_rig, 3, retry_slots=1)
    for key in list(rig.running):
        rig.end(key, 1)
    rig.go(5)
    assert len(rig.busy()) == 1


def test_one_retry_after_holds_the_whole_pool(make_rig):
    rig = pooled(make_rig, 2, slots=5)
    rig.finish("job0", 1, http_status=429, retry_after=120)
    rig.finish("job1", 1)
    rig.go(119)
    assert rig.busy() == []
    rig.go(1)
    assert len(rig.busy()) == 2


def test_a_spent_retry_budget_fails_the_run_and_says_so(make_rig):
    rig = pooled(make_rig, 2, retry_budget=1)
    rig.finish("job0", 1)
    rig.restart()
    rig.finish("job1", 1)
    assert rig.states("job0") + rig.states("job1") == ["retrying", "failed"]
    assert "retry budget" in rig.last("job1").reason


def test_a_cancel_outlives_the_agent_and_is_not_retried(rig):
    rig.add("job", max_retries=3)
    run_id = rig.service.trigger("job", "tester")["id"]
    rig.service.cancel(run_id, "operator")
    rig.killed.clear()
    rig.restart()
    assert rig.killed == [(run_id, 1)]
    rig.finish("job", None, failure="signal", stopped_by="cancel")
    assert (rig.last("job").state, rig.last("job").reason) == ("cancelled", "cancelled by operator")


def test_removing_a_job_lets_its_attempt_end_and_keeps_its_history(rig):
    rig.add("job", expression="* * * * *", max_retries=3)
    rig.go("00:02")
    rig.service.remove_job("job", "tester")
    rig.restart()
    rig.finish("job", 1)
    assert rig.states("job") == ["failed", "cancelled"]


def test_a_sensor_holds_no_worker_between_looks_and_times_out(rig):
    sensor = {"path": "in/$CRONLITE_LOGICAL_DATE.csv", "every": "1m", "timeout": "3m"}
    rig.add("load", expression="0 1 * * *", wait_for=sensor, working_dir="/tmp")
    rig.go("01:00")
    probe = rig.launched[0]
    assert (probe.command, probe.working_dir) == (["test", "-e", "in/2027-03-01.csv"], "/tmp")
    for _ in range(3):
        rig.finish("load", 1)
        assert (rig.busy(), rig.last("load").cause.kind) == ([], "sensor")
        rig.restart()
        rig.go(60)
    rig.finish("load", 1)
    assert (rig.last("load").state, rig.last("load").attempts) == ("failed", 0)
    rig.service.rerun_job("load", "tester")
    rig.finish_all()
    assert (rig.last("load").state, rig.last("load").attempts) == ("success", 1)


def test_a_look_from_before_a_restart_cannot_end_a_run_that_has_begun(rig):
    rig.add("job", expression="0 1 * * *", wait_for={"command": "true", "timeout": 60})
    rig.go("01:00")
    ((key, probe),) = rig.running.items()
    rig.restart()
    rig.finish("job")
    rig.go(120)
    rig.running[key] = probe
    rig.end(key, 1)
    assert (rig.last("job").state, rig.last("job").cause.kind) == ("running", None)


@pytest.mark.parametrize(("overlap", "waiting"), [("skip", 0), ("queue", 1)])
def test_slots_bunched_by_a_restart_obey_overlap_with_the_run_that_outlived_it(
    rig, overlap, waiting
):
    rig.add("job", expression="* * * * * *", overlap=overlap)
    rig.go(1)
    rig.restart(30)
    assert rig.states("job") == ["running"] + ["skipped"] * (30 - waiting) + ["waiting"] * waiting


def test_a_probe_keeps_its_worker_when_a_step_is_dropped(make_rig):
    rig = make_rig(workers=1)
    rig.add("load", wait_for={"command": "false"})
    rig.service.trigger("load", "tester")
    with pytest.raises(RuntimeError), rig.coordinator.step():
        raise RuntimeError
    rig.tick()
    assert len(rig.launched) == 1
    rig.finish_all()
    assert rig.states("load") == ["success"]


def test_a_pools_jobs_share_a_retry_budget_for_each_slot(make_rig):
    rig = make_rig(pools={"api": {"retry_budget_per_slot": 3}})
    for name, pool in (("a", "api"), ("b", "api"), ("other", None)):
        rig.add(name, expression="0 * * * *", pool=pool, max_retries=5, retry_delay=1)
    for hour in ("01:00", "02:00"):
        rig.go(hour)
        while rig.running:
            rig.end(next(iter(rig.running)), 1)
            rig.go(60)
            if hour == "02:00":
                rig.restart()
        assert rig.last("a").attempts + rig.last("b").attempts == 2 + 3
        assert rig.last("a").reason == "exit 1; its pool has spent its retry budget for this slot"
        assert rig.last("other").attempts == 6
