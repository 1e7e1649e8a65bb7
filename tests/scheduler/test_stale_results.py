"""No attempt starts on an upstream result that is being replaced, or has been."""

import pytest


@pytest.fixture
def pair(make_rig):
    """A parent that has succeeded, and a child that waits for a place in a pool."""
    rig = make_rig(pools={"one": {"slots": 1}})
    rig.add("hog", pool="one")
    rig.add("parent", expression="0 1 * * *")
    rig.add("child", depends_on=["parent"], pool="one", max_retries=1, retry_delay=60)
    rig.service.trigger("hog", "tester")
    rig.go("01:00")
    rig.finish("parent")
    return rig


REPEATS = {
    "rerun": lambda rig: rig.service.rerun(rig.last("parent").id, "tester"),
    "downstream": lambda rig: rig.service.rerun(rig.last("parent").id, "tester", downstream=True),
    "backfill": lambda rig: rig.backfill("parent", "2027-03-01", "2027-03-01", force=True),
}


@pytest.mark.parametrize("repeat", REPEATS)
@pytest.mark.parametrize(("exit_code", "state"), [(0, "running"), (1, "blocked")])
def test_a_queued_child_waits_for_the_repeat_of_its_parent(pair, repeat, exit_code, state):
    REPEATS[repeat](pair)
    pair.finish("hog")
    pair.restart()
    assert (pair.busy(), pair.last("child").cause.kind) == (["parent"], "upstream")
    pair.finish("parent", exit_code)
    assert pair.states("child") == [state]


@pytest.mark.parametrize(("exit_code", "state"), [(0, "running"), (1, "blocked")])
def test_so_does_the_retry_of_a_child_that_was_running(pair, exit_code, state):
    pair.finish("hog")
    REPEATS["rerun"](pair)
    pair.finish("child", 1)
    pair.restart()
    pair.go(600)
    assert pair.busy() == ["parent"]
    pair.finish("parent", exit_code)
    assert pair.states("child") == [state]


def test_a_queued_child_obeys_an_upstream_that_an_edit_adds(pair):
    pair.add("late", expression="0 1 * * *")
    pair.service.edit_job("child", {"depends_on": ["parent", "late"]}, "tester")
    pair.finish("hog")
    assert pair.states("child") == ["blocked"]


def test_rerun_downstream_reaches_every_slot_of_a_stretch(rig):
    rig.add("daily", expression="0 1 * * *")
    rig.add("often", expression="* 2-3 * * *", depends_on=["daily"], catch_up="none")
    rig.add("last", expression="0 0 1 1 *", depends_on=["often"])
    rig.go("01:30", finishing=True)
    rig.jump("05:00")
    rig.service.rerun(rig.last("daily").id, "tester", downstream=True)
    rig.finish_all()
    assert rig.states("often") == ["success"] * 120
