"""`on = "success_or_skip"` and `needs = "any"`."""

import pytest

from cronlite import Job
from cronlite.errors import InvalidError


def fork(rig, on="success", **keys):
    for name in ("left", "right"):
        rig.add(name, expression="0 2 * * *")
    rig.add("join", depends_on=[{"job": name, "on": on} for name in ("left", "right")], **keys)
    rig.go("02:00")


GOOD, BAD, SKIP = {}, {"exit_code": 1}, {"skip": "not today"}


@pytest.mark.parametrize(
    ("on", "needs", "left", "right", "states"),
    [
        ("success_or_skip", "all", SKIP, GOOD, ["waiting", "running"]),
        ("success_or_skip", "all", SKIP, SKIP, ["waiting", "running"]),
        ("success_or_skip", "all", SKIP, BAD, ["waiting", "blocked"]),
        ("success", "any", GOOD, BAD, ["running", "running"]),
        ("success", "any", BAD, GOOD, ["waiting", "running"]),
        ("success", "any", SKIP, BAD, ["waiting", "blocked"]),
        ("success", "any", SKIP, SKIP, ["waiting", "skipped"]),
        ("failure", "any", BAD, BAD, ["running", "running"]),
        ("failure", "any", GOOD, BAD, ["waiting", "running"]),
        ("failure", "any", GOOD, GOOD, ["waiting", "skipped"]),
    ],
)
def test_a_branch_rejoins(rig, on, needs, left, right, states):
    fork(rig, on, needs=needs)
    seen = []
    for name, ending in (("left", left), ("right", right)):
        rig.finish(name, **ending)
        seen += rig.states("join")
    assert seen == states
    assert len(rig.slots_launched("join")) == ("running" in states)


def test_a_pause_is_no_skip_on_purpose(rig):
    fork(rig, "success_or_skip")
    rig.service.pause(["left"], "ana")
    rig.go("2027-03-02T03:00", finishing=True)
    assert rig.states("join") == ["success", "blocked"]


@pytest.mark.parametrize("repaired", ["left", "right"])
@pytest.mark.parametrize("restart", [False, True])
def test_the_repair_of_either_upstream_frees_a_blocked_run(rig, repaired, restart):
    fork(rig, needs="any")
    rig.finish("left", 1)
    rig.finish("right", 1)
    if restart:
        rig.restart()
    rig.service.rerun_job(repaired, "ana")
    rig.finish(repaired, outputs={"n": "1"})
    assert rig.busy() == ["join"]
    assert [run["job"] for run in rig.reports.run(rig.last("join").id)["upstream"]] == [repaired]


def test_a_repair_frees_a_run_that_waits_for_the_other_upstream(rig):
    fork(rig, needs="any")
    rig.finish("left", 1)
    rig.service.rerun_job("left", "ana")
    rig.finish("left")
    assert rig.busy() == ["right", "join"]


@pytest.mark.parametrize("how", ["rerun", "backfill", "trigger"])
def test_a_request_waits_for_the_upstream_that_it_repeats(rig, how):
    fork(rig, needs="any")
    rig.finish_all()
    if how == "rerun":
        rig.service.rerun(rig.last("left").id, "ana", downstream=True)
    elif how == "backfill":
        rig.backfill("left", "today", "today", downstream=True, force=True)
    else:
        rig.service.trigger("left", "ana", downstream=True)
    assert rig.busy() == ["left"]
    rig.finish("left")
    assert rig.busy() == ["join"]


def test_a_preview_and_the_explanation_know_that_one_is_enough(rig):
    fork(rig, needs="any")
    assert rig.reports.job("join")["explanation"] == "After left or right"
    day = "2027-02-20"
    assert rig.backfill("join", day, day, dry_run=True)["would_block"] == 1
    assert rig.backfill("left", day, day, downstream=True, dry_run=True)["would_block"] == 0


def test_a_list_under_needs_is_sent_to_depends_on():
    with pytest.raises(InvalidError, match="the jobs that it needs go in `depends_on`"):
        Job(name="a", command="true", needs=["b"])
