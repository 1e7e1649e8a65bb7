"""`renamed_from`: what a job takes with it, and what is refused."""

import pytest

from cronlite.errors import ConflictError, InvalidError
from cronlite.jobs.job import Job
from cronlite.runs.deliveries import News, Seen, Sighting

HOURLY = {"expression": "@hourly", "timezone": "UTC"}


def apply(rig, source="shop", dry_run=False, **jobs):
    declared = [Job(name=name, **{"command": "true", **keys}) for name, keys in jobs.items()]
    plan = rig.service.apply(source, declared, {}, "tester", dry_run=dry_run)
    rig.tick()
    return plan


def actions(plan):
    return [(change["action"], change["job"]) for change in plan["changes"]]


def rollup(upstream):
    window = {"job": upstream, "window": "all"}
    return {"expression": "30 3 * * *", "timezone": "UTC", "depends_on": window}


def test_a_job_keeps_its_history_its_running_attempt_and_its_place_in_a_window(rig):
    rig.now = rig.time("2027-02-28T03:45")
    rig.restart()
    apply(rig, old=HOURLY, daily=rollup("old"))
    rig.go("2027-03-01T02:30", finishing=True)
    rig.go("03:30")
    renamed = {"new": {**HOURLY, "renamed_from": "old"}, "daily": rollup("new")}
    assert actions(apply(rig, dry_run=True, **renamed)) == [("rename", "new")]
    assert rig.runs("new") == []
    apply(rig, **renamed)
    assert rig.runs("old") == [] and rig.states("new") == ["success"] * 23 + ["running"]
    assert "waiting for upstream new" in rig.last("daily").reason
    rig.finish("old")
    assert rig.busy() == ["daily"]
    assert rig.reports.job("new")["changes"][0]["action"] == "renamed"
    assert rig.reports.job("new")["last_success_at"]
    rig.restart()
    assert apply(rig, **renamed)["changes"] == []
    rig.go("04:00", finishing=True)
    assert len(rig.runs("new")) == 25 and rig.alerts() == []


def test_what_it_blocked_names_it_anew_and_goes_on_after_a_rerun(rig):
    rig.add("old", **HOURLY)
    rig.add("child", depends_on="old", inputs={"N": "old.n"})
    apply(rig, "other", grandchild={"depends_on": ["child", "old"]})
    rig.go("01:00")
    rig.finish("old", 1)
    [notice] = rig.service.add_job(Job(name="new", command="x", renamed_from="old", **HOURLY), "t")
    assert notice == "grandchild now depends on new; say so in other too"
    for job in ("child", "grandchild"):
        assert rig.last(job).repair["command"].startswith("cronlite rerun new --at ")
        assert "old" not in rig.last(job).reason
    rig.service.rerun_job("new", "tester")
    rig.finish("new", outputs={"n": "7"})
    assert [launch.env["N"] for launch in rig.running.values()] == ["7"]


def test_a_retry_a_backfill_a_trigger_and_a_pause_go_with_it(rig):
    keys = {**HOURLY, "max_retries": 1, "retry_jitter": 0}
    apply(rig, old=keys, child={"depends_on": "old"})
    backfill = rig.backfill("old", "2027-02-28T01:00", "2027-02-28T03:00")
    rig.finish("old", 1)
    rig.service.trigger("old", "tester", downstream=True)
    rig.service.pause(["old"], "tester")
    apply(rig, new={**keys, "renamed_from": "old"}, child={"depends_on": "new"})
    rig.go(60, finishing=True)
    assert rig.states("new") == ["success"] * 4 and rig.states("child") == ["success"]
    assert rig.reports.run(rig.last("child").id)["upstream"][0]["id"] == rig.last("new").id
    view = rig.reports.backfill(backfill["id"])
    assert (view["job"], view["state"]) == ("new", "success")
    assert rig.reports.job("new")["paused"]


def test_the_files_that_it_has_seen_go_with_it(rig):
    keys = {"on_file": {"glob": "/in/*"}}
    apply(rig, old=keys)
    rig.coordinator.scheduler.deliveries.to_watch.clear()
    with rig.coordinator.step() as scheduler:
        file = Sighting("delivered", b"/in/a", Seen(1, 1, 1, 1))
        scheduler.deliveries.take(News("old", [file], looked=True))
    apply(rig, new={**keys, "renamed_from": "old"})
    assert rig.query("SELECT job, path FROM seen_files") == [("new", b"/in/a")]
    assert rig.coordinator.scheduler.deliveries.to_watch == {"old", "new"}


def test_a_template_takes_over_another_or_the_jobs_of_a_generator(rig):
    apply(rig, pull_a=HOURLY, pull_b=HOURLY)
    rig.go("01:30", finishing=True)
    two, other_two = ({**HOURLY, "for_each": {"C": values}} for values in (["a", "b"], ["b", "c"]))
    apply(rig, pull={**two, "renamed_from": "pull_{{ C }}"})
    rig.add("join", depends_on="pull")
    rig.go("02:30", finishing=True)
    plan = apply(rig, fetch={**other_two, "renamed_from": "pull"})
    assert sorted(actions(plan)) == [
        ("add", "fetch.c"),
        ("change", "join"),
        ("remove", "fetch.a"),
        ("rename", "fetch.b"),
    ]
    assert rig.states("fetch.b") == ["success"] * 2
    assert rig.reports.job("join")["depends_on"] == ["fetch"]
    rig.service.rerun_job("join", "tester", at="02:00")
    assert rig.busy() == ["join"]


def test_a_plan_suggests_the_rename_which_can_still_be_made_afterwards(rig):
    apply(rig, old={**HOURLY, "command": "./pull"}, gone={"command": "./other"})
    rig.go("01:30", finishing=True)
    plan = apply(rig, new={**HOURLY, "command": "./pull"}, fresh={})
    assert [change["notice"] for change in plan["changes"] if change["notice"]] == [
        "new looks like old, which this removes; to keep its history, "
        'give new `renamed_from = "old"`'
    ]
    rig.go("02:30", finishing=True)
    apply(rig, new={**HOURLY, "command": "./pull", "renamed_from": "old"})
    assert rig.states("new") == ["success"] * 2


def test_the_old_name_is_free_afterwards(rig):
    apply(rig, a=HOURLY)
    apply(rig, b={**HOURLY, "renamed_from": "a"})
    assert actions(apply(rig, a={}, b={**HOURLY, "renamed_from": "a"})) == [("add", "a")]


@pytest.mark.parametrize(
    ("jobs", "refusal"),
    [
        ({"b": {"renamed_from": "a"}}, "'b' is a name in use; remove that job first"),
        (
            {"gone": {"renamed_from": "a"}},
            "'gone' is a name in use: it has runs from the same time",
        ),
        ({"c": {"renamed_from": "a"}, "a": {}}, "'a' is still defined"),
        ({"c": {"renamed_from": "a"}, "d": {"renamed_from": "a"}}, "'c' takes over 'a' too"),
        ({"c": {"renamed_from": "theirs"}}, "belongs to the set 'other'"),
        ({"c": {"renamed_from": "many"}}, "'many' is a template"),
        ({"many": {"renamed_from": "a", "for_each": {"C": "x"}}}, "'a' is one job"),
        ({"c": {"renamed_from": "a"}, "d": {"depends_on": "a"}}, "no job is named 'a'"),
    ],
)
def test_a_refused_rename_changes_nothing(rig, jobs, refusal):
    kept = {"a": HOURLY, "b": HOURLY, "many": {"for_each": {"C": "x"}}}
    apply(rig, gone=HOURLY, **kept)
    apply(rig, "other", theirs={})
    rig.go("01:30", finishing=True)
    apply(rig, **kept)
    before = rig.reports.export(), rig.reports.runs()
    with pytest.raises((ConflictError, InvalidError), match=refusal):
        apply(rig, **jobs)
    assert (rig.reports.export(), rig.reports.runs()) == before


def test_each_kind_of_repair_names_it_anew(rig):
    apply(rig, old=HOURLY, daily=rollup("old"), manual={}, after={**HOURLY, "depends_on": "manual"})
    rig.go("03:30", finishing=True)
    before = rig.last("daily").repair["command"]
    assert before.startswith("cronlite backfill old ")
    apply(
        rig,
        new={**HOURLY, "renamed_from": "old"},
        daily=rollup("new"),
        by_hand={"renamed_from": "manual"},
        after={**HOURLY, "depends_on": "by_hand"},
    )
    assert rig.last("daily").repair["command"] == before.replace(" old ", " new ")
    after = rig.last("after")
    assert after.repair["command"] == f"cronlite trigger by_hand && cronlite rerun {after.id}"


SHOPS = {"for_each": {"SHOP": ["a", "b"]}}


@pytest.mark.parametrize(
    ("before", "renamed_from", "written"),
    [
        ({"old": SHOPS}, "old", "old.{{ SHOP }}"),
        ({"old-a": {}, "old-b": {}}, "old-{{ SHOP }}", "old-{{SHOP}}"),
    ],
)
def test_a_template_that_names_it_with_a_placeholder_follows(rig, before, renamed_from, written):
    apply(rig, **before, base={})
    upstreams = [{"job": written, "on": "done"}, "base"]
    keys = {**SHOPS, "depends_on": upstreams, "inputs": {"N": f"{written}.n"}}
    rig.service.add_job(Job(name="load", command="true", **keys), "tester")
    apply(rig, new={**SHOPS, "renamed_from": renamed_from}, root={"renamed_from": "base"})
    rig.service.edit_job("load", {"timeout": "1h"}, "tester")
    [load] = rig.reports.export(["load"])["jobs"]
    assert load["depends_on"] == [{"job": "new.{{ SHOP }}", "on": "done"}, "root"]
    assert load["inputs"] == {"N": "new.{{ SHOP }}.n"}


def test_every_other_file_that_names_it_is_told_of(rig):
    apply(rig, old=HOURLY)
    apply(rig, "one", first={"depends_on": "old"})
    apply(rig, "two", second={"depends_on": "old", **SHOPS})
    [change] = apply(rig, new={**HOURLY, "renamed_from": "old"})["changes"]
    assert change["notice"] == (
        "first now depends on new; say so in one too; second now depends on new; say so in two too"
    )
