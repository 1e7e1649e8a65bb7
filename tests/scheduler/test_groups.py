"""Templates as the scheduler sees them: counterparts, whole groups, and groups that change."""

import pytest

from cronlite.errors import ConflictError, InvalidError, TooLargeError
from cronlite.jobs.job import Job

NIGHTLY = {"expression": "0 2 * * *", "timezone": "UTC"}


def shop(rig, *customers, **report):
    each = {"CUSTOMER": list(customers)}
    jobs = [
        Job(name="extract", command="true", for_each=each, **NIGHTLY),
        Job(name="load", command="true", for_each=each, depends_on="extract"),
        Job(name="report", command="true", **{"depends_on": "load", **report}),
    ]
    return rig.service.apply("shop", jobs, {}, "tester")


def upstreams(rig, name):
    return [each.job for each in rig.coordinator.catalog[name].job.depends_on]


def test_a_member_waits_for_its_counterpart_and_a_plain_child_for_all(rig):
    shop(rig, "acme", "bolt")
    rig.go("02:00")
    assert [launch.env["CUSTOMER"] for launch in rig.running.values()] == ["acme", "bolt"]
    rig.finish("extract.bolt")
    assert rig.busy() == ["extract.acme", "load.bolt"]
    rig.finish("load.bolt")
    rig.restart()
    rig.finish("extract.acme")
    assert rig.busy() == ["load.acme"]
    rig.finish("load.acme")
    assert rig.busy() == ["report"]


def test_counterparts_agree_on_the_variables_that_both_have(rig):
    rig.add("pull", for_each={"REGION": ["eu", "us"], "TABLE": ["a", "b"]}, **NIGHTLY)
    rig.add("merge", for_each={"REGION": ["eu", "us"]}, depends_on="pull")
    rig.add("copy", for_each={"TABLE": ["a"], "REGION": ["us"]}, depends_on=["pull", "merge"])
    rig.add("send", for_each={"TO": ["x"]}, depends_on="merge")
    assert upstreams(rig, "merge.eu") == ["pull.eu.a", "pull.eu.b"]
    assert upstreams(rig, "copy.a.us") == ["pull.us.a", "merge.us"]
    assert upstreams(rig, "send.x") == ["merge.eu", "merge.us"]
    with pytest.raises(InvalidError, match="'merge' has no member with REGION = 'asia'"):
        rig.add("late", for_each={"REGION": ["eu", "asia"]}, depends_on="merge")
    with pytest.raises(InvalidError, match=r"names 'merge\.eu' twice"):
        rig.add("both", depends_on=["merge", "merge.eu"])
    with pytest.raises(TooLargeError, match="put one job between the two groups"):
        rig.service.add_jobs(
            [
                Job(name="a", command="true", for_each={"A": range(800)}),
                Job(name="b", command="true", for_each={"B": range(800)}, depends_on="a"),
            ],
            "tester",
        )
    assert len(rig.coordinator.catalog.entries) == 8


@pytest.mark.parametrize(
    "report",
    [
        {},
        {"expression": "0 6 * * *", "timezone": "UTC"},
        {
            "expression": "0 6 * * *",
            "timezone": "UTC",
            "depends_on": {"job": "load", "window": "all"},
        },
    ],
)
def test_a_new_member_blocks_nothing_from_before_it_came(rig, report):
    shop(rig, "acme", "bolt", **report)
    rig.go("2027-03-02T03:00", finishing=True)
    shop(rig, "acme", "bolt", "core", **report)
    rig.go("12:00", finishing=True)
    assert rig.states("report") == ["success"] * 2

    rig.service.rerun_job("report", "tester", at="2027-03-01")
    rig.finish("report")
    plan = rig.backfill("report", "2027-03-01", "2027-03-02", force=True, dry_run=True)
    assert plan["would_block"] == 0
    rig.backfill("report", "2027-03-01", "2027-03-02", force=True, upstream=True)
    rig.finish_all()
    rig.service.trigger("extract.acme", "tester", downstream=True)
    rig.finish_all()
    assert [(run.state, run.attempts) for run in rig.runs("report")] == [
        ("success", 3),
        ("success", 2),
        ("success", 1),
    ]
    assert rig.runs("extract.core") == rig.runs("load.core") == rig.alerts() == []

    rig.go("2027-03-03T02:00")
    rig.finish("extract.core", 1)
    rig.go("07:00", finishing=True)
    assert rig.last("report").state == "blocked"


def test_a_new_members_past_counts_once_it_is_filled(rig):
    shop(rig, "acme")
    rig.go("12:00", finishing=True)
    shop(rig, "acme", "bolt")
    rig.backfill("extract.bolt", "2027-03-01", "2027-03-01", downstream=True, force=True)
    assert rig.busy() == ["extract.bolt"]
    rig.finish_all()
    used = [run["job"] for run in rig.reports.run(rig.last("report").id)["upstream"]]
    assert sorted(used) == ["load.acme", "load.bolt"]


def test_the_slots_before_a_whole_group_are_still_needed(rig):
    shop(rig, "acme", "bolt")
    rig.backfill("report", "2027-02-27", "2027-02-27")
    assert rig.states("report") == ["blocked"]


def test_a_child_with_another_owner_follows_the_group(rig):
    def declare(*customers):
        job = Job(name="pull", command="true", expression="@every 1h", for_each={"C": customers})
        rig.service.apply("shop", [job], {}, "tester")

    declare("a")
    rig.add("audit", depends_on="pull")
    rig.go(600)
    declare("a", "b")
    assert upstreams(rig, "audit") == ["pull.a", "pull.b"]
    declare("b")
    rig.go("01:00", finishing=True)
    assert rig.states("pull.b") == rig.states("audit") == ["success"]
    with pytest.raises(ConflictError, match="cannot remove 'pull': 'audit' depends on it"):
        rig.service.apply("shop", [], {}, "tester")
    rig.service.apply("shop", [Job(name="pull", command="true")], {}, "tester")
    assert upstreams(rig, "audit") == ["pull"]
    declare("c", "d")
    assert upstreams(rig, "audit") == ["pull.c", "pull.d"]


def test_a_template_is_edited_as_one_and_its_members_are_not(rig):
    rig.add("pull", for_each={"C": ["a", "b"]}, tags="for-{{ C }}", **NIGHTLY)
    rig.service.pause(["pull.a"], "tester")
    rig.service.edit_job("pull", {"for_each": {"C": ["a", "c"]}, "timeout": 5}, "tester")
    jobs = [entry.job for entry in rig.coordinator.catalog.select("pull")]
    assert [(job.name, job.paused, job.timeout, job.tags) for job in jobs] == [
        ("pull.a", True, 5, ("for-a",)),
        ("pull.c", False, 5, ("for-c",)),
    ]
    with pytest.raises(ConflictError, match="the template 'pull' makes it"):
        rig.service.edit_job("pull.a", {"timeout": 9}, "tester")
    for taken in ({}, {"for_each": {"C": ["z"]}}):
        with pytest.raises(ConflictError, match="'pull'"):
            rig.add("pull", **taken)


def test_a_member_that_joins_a_paused_group_is_paused(rig):
    shop(rig, "acme", "bolt")
    rig.service.pause(["extract.acme", "extract.bolt"], "tester")
    shop(rig, "acme", "bolt", "core")
    assert rig.coordinator.catalog["extract.core"].job.paused
