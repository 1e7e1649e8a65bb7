"""Getting past a slot by hand: `mark`, `--ignore-upstreams` and `--env`."""

import pytest

from cronlite.errors import ConflictError, InvalidError
from cronlite.reports.sight import Sight


@pytest.fixture
def broken(rig):
    """`orders` has failed for 1 March, and blocks `join`, which blocks `report`."""
    rig.add("orders", expression="0 2 * * *", env={"MODE": "usual"}, deadline="5h")
    rig.add("join", depends_on=["orders"])
    rig.add("report", depends_on=["join"])
    rig.go("02:00")
    rig.finish("orders", 1)
    return rig


def modes(rig):
    return [(each.job, each.env.get("MODE")) for each in rig.launched]


def test_a_marked_success_frees_what_it_blocked_and_is_no_success_in_figures(broken):
    run = broken.service.mark_job("orders", "success", "loaded\nby hand", "ana")
    broken.restart()
    broken.go("23:00", finishing=True)
    assert (run["state"], run["cause"]) == ("success", "marked")
    assert run["marked"] == {"actor": "ana", "reason": "loaded by hand"}
    assert broken.states("report") == ["success"]
    assert broken.reports.failures()["failures"] == []
    assert broken.alerts() == [("failure", "orders")]
    why = broken.reports.why("orders")
    assert why["ok"] and "was marked as a success by ana: loaded by hand" in why["summary"]
    stats = broken.reports.stats(job="orders")["jobs"][0]
    assert (stats["states"], stats["success_rate"], stats["duration"]) == (
        {"marked": 1},
        None,
        None,
    )
    assert broken.reports.job("orders")["last_success_at"] is None


def test_a_marked_skip_is_passed_on_and_the_next_failure_is_news(broken):
    broken.service.mark(broken.last("orders").id, "skipped", "no data", "ana")
    assert broken.states("join") == broken.states("report") == ["skipped"]
    assert broken.backfill("orders", "2027-03-01", "2027-03-01")["total"] == 0
    broken.go("2027-03-02T02:00")
    broken.finish("orders", 1)
    assert broken.alerts() == [("failure", "orders")] * 2


def test_a_slot_with_no_record_can_be_marked(rig):
    rig.add("hourly", expression="0 * * * *")
    rig.add("sum", expression="30 1 * * *", depends_on=["hourly"])
    rig.service.rerun_job("sum", "ana", at="2027-02-27")
    assert rig.states("sum") == ["blocked"]
    rig.service.mark_job("hourly", "success", "from the old host", "ana", at="2027-02-27T01:00")
    assert rig.busy() == ["sum"]


def test_one_slot_of_a_stretch_is_marked_alone_and_the_whole_only_as_skipped(rig):
    rig.add("tick", expression="* * * * *", catch_up="none")
    rig.restart("05:00:30")
    rig.service.mark_job("tick", "success", "done", "ana", at="2027-03-01T02:00")
    before, _, after = rig.runs("tick")
    assert (before.slots, after.slots) == (119, 180)
    assert rig.states("tick") == ["missed", "success", "missed"]
    with pytest.raises(ConflictError, match="stands for 119 slots"):
        rig.service.mark(before.id, "success", "done", "ana")
    rig.service.mark(before.id, "skipped", "not worth it", "ana")
    assert (
        rig.backfill("tick", "2027-03-01T00:01", "2027-03-01T05:00", dry_run=True)["total"] == 180
    )


@pytest.mark.parametrize("at", ["00:02", "02:00", "05:00"])
def test_a_backlog_goes_on_in_order_around_a_marked_slot(rig, at):
    rig.add("tick", expression="* * * * *", catch_up="all", overlap="allow")
    rig.restart("05:00:30")
    rig.service.mark_job("tick", "skipped", "bad data", "ana", at=f"2027-03-01T{at}")
    rig.tick()
    assert len(rig.running) == 1
    rig.finish_all()
    times = [time[11:16] for time in rig.slots_launched("tick")]
    assert times == sorted(set(times)) and len(times) == 299 and at not in times


def test_a_waiting_run_can_be_marked_and_a_running_or_successful_one_cannot(rig):
    rig.add("a", expression="0 2 * * *", wait_for={"path": "/never"})
    rig.add("b", depends_on=["a"])
    rig.go("02:00")
    rig.service.mark_job("a", "success", "came by mail", "ana", at="today")
    assert rig.killed == [(rig.last("a").id, 0)]
    with pytest.raises(ConflictError, match="is running"):
        rig.service.mark_job("b", "skipped", "no", "ana", at="today")
    rig.finish_all()
    with pytest.raises(ConflictError, match="has succeeded"):
        rig.service.mark_job("b", "skipped", "no", "ana", at="today")
    with pytest.raises(InvalidError, match="say why"):
        rig.service.mark_job("a", "skipped", " ", "ana", at="today")
    assert (
        rig.service.mark_job("a", "skipped", "wrong day", "ana", at="today")["state"] == "skipped"
    )


def test_ignoring_upstreams_lasts_through_retries_and_for_one_request(broken):
    broken.service.edit_job("join", {"max_retries": 1}, "ana")
    run = broken.service.rerun_job("join", "bob", ignore_upstreams=True)
    assert "rerun by bob, ignoring its upstreams" in [each["reason"] for each in run["changes"]]
    broken.finish("join", 1)
    broken.restart()
    broken.go(60, finishing=True)
    assert [broken.last(job).state for job in ("orders", "report")] == ["failed", "success"]
    with pytest.raises(ConflictError, match="would be blocked"):
        broken.service.rerun(run["id"], "bob")


def test_a_reruns_env_reaches_what_it_frees_and_no_later_request(broken):
    broken.launched.clear()
    run = broken.service.rerun_job("orders", "ana", env={"MODE": "full"})
    broken.restart()
    broken.finish_all()
    assert modes(broken) == [("orders", "full"), ("join", "full"), ("report", "full")]
    assert "MODE" in broken.launched[0].overrides
    assert broken.reports.run(run["id"])["env"] == {"MODE": "full"}
    assert broken.reports.within(Sight(private=False)).run(run["id"])["env"] == {"MODE": "***"}
    broken.launched.clear()
    broken.service.rerun(run["id"], "ana", downstream=True)
    broken.finish_all()
    assert modes(broken) == [("orders", "usual"), ("join", None), ("report", None)]


def test_a_rerun_adds_to_a_triggers_env(rig):
    rig.add("a")
    run = rig.service.trigger("a", "ana", env={"MODE": "first"})["id"]
    for env in ({"MODE": "second"}, None):
        rig.finish_all()
        rig.service.rerun(run, "ana", env=env)
    assert [mode for _, mode in modes(rig)] == ["first", "second", "first"]


def test_a_backfills_env_survives_a_restart_and_reaches_no_live_run(broken):
    broken.launched.clear()
    begun = broken.backfill("orders", "2027-02-27", "2027-03-01", env={"MODE": "full"})
    broken.restart()
    broken.go("2027-03-02T02:01", finishing=True)
    assert [mode for _, mode in modes(broken)] == ["full"] * 5 + ["usual", None, None]
    hidden = broken.reports.within(Sight(private=False)).backfill(begun["id"])
    assert (begun["env"], hidden["env"]) == ({"MODE": "full"}, {"MODE": "***"})


def test_cronlites_own_variables_are_refused(broken):
    env = {"CRONLITE_LOGICAL_DATE": "2020-01-01"}
    with pytest.raises(InvalidError, match="sets CRONLITE_LOGICAL_DATE itself"):
        broken.service.rerun_job("orders", "ana", env=env)
    with pytest.raises(InvalidError, match="sets CRONLITE_LOGICAL_DATE itself"):
        broken.backfill("orders", "2027-03-01", "2027-03-01", env=env)
    assert broken.busy() == []


def test_a_job_can_be_removed_while_a_rerun_of_its_blocked_run_waits(broken):
    broken.service.hold("repairs", "ana")
    broken.service.rerun_job("report", "ana")
    broken.service.remove_job("report", "ana")
    assert broken.states("report") == ["cancelled"]
