"""A change takes effect at once on runs that wait, and strands none of them."""

from cronlite.jobs.job import Job


def test_a_changed_deadline_holds_for_runs_that_are_under_way(rig):
    for name, deadline in (("longer", "1h"), ("shorter", "9h"), ("new", None), ("failed", "1h")):
        rig.add(name, expression="0 1 * * *", deadline=deadline, notify={"on": ["deadline"]})
    rig.go("01:00")
    rig.finish("failed", 1)
    for name in rig.coordinator.catalog.entries:
        rig.service.edit_job(name, {"deadline": "3h"}, "tester")
    rig.go("03:59")
    assert rig.alerts() == []
    rig.go("04:00")
    assert len(rig.alerts()) == 4


def test_a_run_stops_waiting_for_a_jitter_that_is_taken_away(rig):
    rig.add("job", expression="0 1 * * *", jitter="20h")
    rig.go("01:00")
    rig.service.edit_job("job", {"jitter": 0}, "tester")
    assert rig.busy() == ["job"]


def test_a_pipeline_can_be_removed_while_its_runs_wait(rig):
    for name in "ab":
        rig.add(name, expression="0 1 * * *", jitter="20h")
    rig.add("clean", depends_on=[{"job": name, "on": "done"} for name in "ab"])
    rig.go("01:00")
    rig.service.remove_jobs(["a", "b", "clean"], "tester")
    assert rig.query("SELECT DISTINCT state FROM runs") == [("cancelled",)]


def test_a_job_that_leaves_a_pool_passes_its_turn_on(make_rig):
    rig = make_rig(workers=2, pools={"one": {"slots": 1}})
    for name in ("first", "leaver", "stayer"):
        rig.add(name, pool="one")
        rig.service.trigger(name, "tester")
    for name in ("urgent", "urgent-too"):
        rig.add(name, priority=5)
        rig.service.trigger(name, "tester")
    rig.finish("first")
    rig.service.remove_job("leaver", "tester")
    rig.finish_all()
    assert rig.states("stayer") == ["success"]


def test_the_attempt_of_a_removed_job_keeps_its_pool_slot_across_a_restart(make_rig):
    rig = make_rig(pools={"one": {"slots": 1}})
    for name in ("removed", "next"):
        rig.add(name, pool="one")
        rig.service.trigger(name, "tester")
    rig.service.remove_job("removed", "tester")
    rig.restart()
    assert rig.states("next") == ["waiting"]
    rig.finish("removed")
    assert rig.states("next") == ["running"]


def test_a_run_blocked_by_a_dropped_upstream_names_a_repair_that_works(rig):
    rig.add("parent", expression="0 1 * * *")
    rig.add("child", expression="0 2 * * *", depends_on=["parent"])
    rig.go("02:00")
    rig.finish("parent", 1)
    rig.service.edit_job("child", {"depends_on": []}, "tester")
    rig.service.remove_job("parent", "tester")
    child = rig.last("child")
    assert (child.state, child.repair["command"]) == ("blocked", f"cronlite rerun {child.id}")
    assert "rerun parent" not in child.reason


def test_a_job_that_is_removed_and_added_again_repeats_no_slot_and_overlaps_no_attempt(rig):
    rig.add("job", expression="0 * * * *")
    rig.go("01:00")
    rig.service.remove_job("job", "tester")
    rig.service.add_jobs([Job(name="job", command="true", expression="0 * * * *")], "tester")
    rig.go("02:00")
    assert rig.states("job") == ["running", "waiting"]


def test_removing_a_job_ends_its_blocked_runs(rig):
    rig.add("parent", expression="0 1 * * *")
    rig.add("child", depends_on=["parent"])
    rig.add("grandchild", depends_on=["child"])
    rig.go("01:00")
    rig.finish("parent", 1)
    rig.service.remove_jobs(["child", "grandchild"], "tester")
    assert rig.states("child") == rig.states("grandchild") == ["cancelled"]
