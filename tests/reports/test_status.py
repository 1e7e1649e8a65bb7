import pytest

from cronlite.errors import InvalidError
from cronlite.store.facts import write_fact


def lines(status):
    return [f"{each['job']} {each['summary']}" for each in status["attention"]]


def firings(status):
    return [(each["job"], each["time"]) for each in status["upcoming"]]


def test_a_quiet_host_is_all_clear_and_shows_what_is_next(host):
    assert host.reports.status()["headline"] == "No jobs yet"
    host.add("late", expression="0 5 * * *")
    host.add("early", expression="0 2 * * *", timezone="Europe/Berlin")
    host.add("off", expression="0 0 * * *", paused=True)
    status = host.reports.status()
    assert (status["headline"], status["all_clear"]) == ("All clear: 3 jobs", True)
    assert status["paused"] == 1
    assert firings(status) == [
        ("early", "2027-03-01T02:00:00+01:00"),
        ("late", "2027-03-01T05:00:00+00:00"),
    ]


def test_a_failed_night_leads_with_the_failure_and_then_what_it_blocks(host):
    host.fail_the_night()
    status = host.reports.status()
    assert status["headline"] == "Needs attention: 1 job failed, 2 jobs blocked"
    assert lines(status) == [
        "payments failed for 2027-03-01 (exit 1)",
        "join is blocked for 2027-03-01: payments failed (exit 1)",
        "report is blocked for 2027-03-01: payments failed (exit 1)",
    ]
    assert {each["root_run_id"] for each in status["attention"]} == {host.last("payments").id}
    assert {each["repair"] for each in status["attention"]} == {"cronlite rerun 2"}
    assert status["attention"][0]["last_line"] == "connection refused"
    cut = host.reports.status(limit=1)
    assert (len(cut["attention"]), cut["attention_total"]) == (1, 3)


@pytest.mark.parametrize("remedy", ["rerun_job", "ack_job"])
def test_dealing_with_the_failure_clears_what_it_blocked_too(host, remedy):
    host.fail_the_night()
    getattr(host.service, remedy)("payments", "alice")
    host.finish_all()
    assert host.reports.status()["all_clear"]
    assert host.reports.failures()["failures"] == []


def test_a_run_past_its_deadline_and_one_far_slower_than_usual_need_attention(host):
    host.add("load", expression="0 2 * * *")
    host.add("report", depends_on=["load"], deadline="1h")
    for day in range(1, 5):
        host.go(f"2027-03-0{day}T02:10")
        host.finish_all()
    host.go("2027-03-05T02:25")
    status = host.reports.status()
    assert (status["all_clear"], status["running_usual"]) == (True, {"load": 600})
    host.go("03:30")
    status = host.reports.status()
    assert lines(status) == [
        "report is past its deadline for 2027-03-05: load has been running for 1h 30m",
        "load has been running for 1h 30m; it usually takes 10m",
    ]
    assert (status["running_total"], status["waiting_total"]) == (1, 1)


def test_missed_slots_come_with_the_backfill_that_fills_them(host):
    host.add("sync", expression="0 * * * *", catch_up="none")
    host.leave("03:30")
    host.start()
    [group] = host.reports.failures()["failures"]
    assert (group["failed"], group["missed"]) == (0, 3)
    assert group["summary"].startswith("missed 3 slots, the last for 2027-03-01 03:00 UTC: the ag")
    assert group["repair"] == host.reports.status()["attention"][0]["repair"]
    _, _, job, _, first, _, last = group["repair"].split()
    host.backfill(job, first, last)
    assert host.reports.status()["backfills"][0]["total"] == 3
    host.finish_all()
    assert host.reports.status()["all_clear"]


def test_an_old_failure_stays_listed_and_says_that_the_job_has_recovered(host):
    host.add("sync", expression="0 * * * *")
    for hour in ("01:00", "02:00"):
        host.go(hour)
        host.finish("sync", 1)
    host.go("03:30", finishing=True)
    assert lines(host.reports.status()) == [
        "sync failed for 2027-03-01 02:00 UTC (exit 1), as did 1 earlier run; "
        "it has succeeded since"
    ]


def test_no_agent_is_never_all_clear(host):
    host.add("backup", expression="0 2 * * *")
    host.leave("05:00")
    status = host.reports.status()
    assert status["headline"] == "Needs attention: no agent is scheduling"
    assert "`cronlite start`" in status["problems"][0]["message"]
    assert firings(status) == [("backup", "2027-03-02T02:00:00+00:00")]
    assert not host.reports.health()["healthy"]


def test_the_agents_own_problems_and_a_refused_reload_are_shown(host):
    assert host.reports.health() == {"healthy": True, "problems": []}
    host.problems = ["the disk is full"]
    with host.coordinator.transaction() as db:
        write_fact(db, "jobs_dir_error", "etl.toml: unknown key")
    status = host.reports.status()
    assert [problem["kind"] for problem in status["problems"]] == ["agent", "jobs_dir"]
    assert not status["all_clear"]
    assert host.reports.health() == {"healthy": False, "problems": ["the disk is full"]}


def test_alerts_that_would_go_nowhere_are_a_notice(host, monkeypatch):
    monkeypatch.setattr("cronlite.jobs.recipients.obstacle", lambda *_: "it is shut")
    host.add("backup", expression="0 2 * * *")
    assert "alerts would go nowhere" in host.reports.status()["notices"][0]
    assert "alerts would go nowhere" in host.reports.job("backup")["warnings"][0]


def states_at(host, time, **options):
    jobs = host.reports.status_at(time, **options)["jobs"]
    return {each["job"]: each["run"] and each["run"]["state"] for each in jobs}


def test_a_past_time_shows_each_job_as_it_stood_whatever_came_later(host):
    host.fail_the_night()
    host.go("2027-03-01T09:00")
    host.service.rerun_job("payments", "alice")
    host.go(60)
    host.finish_all()
    host.go("2027-03-02T12:00", finishing=True)
    assert states_at(host, "yesterday 02:05") == {
        "join": None,
        "orders": "running",
        "payments": None,
        "report": None,
    }
    assert states_at(host, "yesterday 02:45") == {
        "join": "blocked",
        "orders": "success",
        "payments": "failed",
        "report": "blocked",
    }
    moment = host.reports.status_at("yesterday 02:17")
    assert moment["headline"] == "At 2027-03-01 02:17 UTC: the agent was up, with 1 running"
    payments = moment["jobs"][2]
    assert (payments["run"]["duration"], payments["state_now"]) == (120, "success")


def test_a_past_time_prefers_the_run_at_work_to_a_later_slot(host):
    host.add("sync", expression="0 * * * *", overlap="skip")
    host.go("04:30")
    host.go("06:30", finishing=True)
    [sync] = host.reports.status_at("03:30")["jobs"]
    assert (sync["run"]["logical_time"], sync["run"]["state"]) == (
        "2027-03-01T01:00:00+00:00",
        "running",
    )


def test_a_past_time_has_the_jobs_and_pauses_of_that_time(host):
    host.add("gone", expression="0 1 * * *")
    host.add("kept", expression="0 1 * * *", paused=True)
    host.go("03:00", finishing=True)
    host.service.remove_job("gone", "alice")
    host.service.resume(["kept"], "alice")
    host.add("new")
    host.leave("05:00")
    then = host.reports.status_at("02:00")["jobs"]
    assert [(each["job"], each["paused"]) for each in then] == [("gone", False), ("kept", True)]
    assert list(states_at(host, "04:00")) == ["kept", "new"]
    assert not host.reports.status_at("04:00")["agent_running"]
    cursor = host.reports.status_at("02:00", limit=1)["next"]
    assert list(states_at(host, "02:00", cursor=cursor)) == ["kept"]
    with pytest.raises(InvalidError, match="yet to come"):
        host.reports.status_at("tomorrow")


def test_an_acknowledgement_does_not_change_how_a_failure_is_shown_later(host):
    host.fail_the_night()
    host.service.ack_job("payments", "tester")
    host.go("04:00")
    [then] = [job for job in host.reports.status_at("03:30")["jobs"] if job["job"] == "payments"]
    assert (then["run"]["reason"], then["since"][11:19]) == ("exit 1", "02:20:00")


def test_looking_back_shows_each_job_then_and_now(host):
    for name in ("mended", "later", "gone"):
        host.add(name, expression="0 2 * * *")
    host.go("02:01")
    host.finish("mended", 1)
    host.finish_all()
    host.go("04:00")
    host.service.rerun_job("mended", "alice")
    host.finish_all()
    host.service.pause(["mended"], "alice")
    host.service.remove_job("gone", "alice")
    host.go("2027-03-02T02:01")
    host.finish("later", 1)
    gone, later, mended = host.reports.status_at("2027-03-01 03:00")["jobs"]
    assert (gone["removed"], gone["run_now"]) == (True, None)
    assert (later["run"]["state"], later["run_now"]["state"]) == ("success", "failed")
    assert (mended["run"]["state"], mended["attempt"]) == ("failed", 1)
    assert (mended["state_now"], mended["paused"], mended["paused_now"]) == ("success", False, True)


def owed_kinds(host):
    return [(item["job"], item["kind"]) for item in host.reports.status()["attention"]]


def test_one_kind_of_owed_work_is_acknowledged_alone_and_that_can_be_undone(host):
    host.add("load", expression="0 * * * *", catch_up="none")
    host.add("report", depends_on=["load"], catch_up="none")
    host.go("01:01")
    host.finish("load", 1)
    host.restart("05:30")
    before = owed_kinds(host)
    assert {("load", "failed"), ("load", "missed"), ("report", "blocked")} <= set(before)

    assert host.service.ack_job("load", "alice", kind="missed") == 4
    assert owed_kinds(host) == [each for each in before if each != ("load", "missed")]
    host.go("05:31")
    assert host.service.ack_job("load", "alice") == 1
    assert ("report", "blocked") not in owed_kinds(host)
    host.restart("05:32")
    assert host.service.unack_job("load", "bob") == 1
    assert owed_kinds(host) == [each for each in before if each != ("load", "missed")]
    assert host.service.unack_job("load", "bob", kind="failed") == 0
    assert host.service.unack_job("load", "bob", kind="missed") == 4
    assert owed_kinds(host) == before
    assert "acknowledged" not in host.reports.status_at("now")["jobs"][0]["run"]["reason"]

    host.service.ack_job("load", "alice")
    host.go("06:01", finishing=True)
    assert host.service.unack_job("load", "bob") == 0  # The success has settled them since.
