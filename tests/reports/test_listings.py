import random
from datetime import UTC, datetime

import pytest

from cronlite.errors import NotFoundError
from cronlite.jobs.job import Job, Pool
from cronlite.store.queries import jobs as job_queries
from cronlite.store.queries import search


def every(call, key, **options):
    found, cursor = [], None
    while True:
        page = call(cursor=cursor, **options)
        found += page[key]
        if (cursor := page["next"]) is None:
            return found


def names(host, **options):
    return [job["name"] for job in every(host.reports.jobs, "jobs", limit=1, **options)]


def test_jobs_are_listed_parents_first_with_what_follows_from_them(host):
    host.fail_the_night()
    assert names(host) == ["orders", "payments", "join", "report"]
    _, payments, join, report = host.reports.jobs(recent=3)["jobs"]
    assert payments["last_run"]["state"] == payments["recent"][0]["state"] == "failed"
    assert join["explanation"] == "At 02:30, after orders and payments"
    assert join["children"] == ["report"]
    fixed = ("expression", "command", "paused", "depends_on", "max_retries", "retry_strategy")
    assert [report[key] for key in fixed] == [None, "true", False, ["join"], 0, "exponential"]
    assert report["next_run"] == "2027-03-02T02:30:00+00:00"


@pytest.mark.parametrize("few", [1000, 1])
def test_jobs_are_filtered_by_tag_pause_and_plain_text(host, monkeypatch, few):
    monkeypatch.setattr(job_queries, "FEW_JOBS", few)
    host.add("a_b", 'echo "100%" \\n', tags=["db"], paused=True)
    host.add("axb", tags=["db"], description="Nightly Größe")
    host.add("c", ["pg_dump", "shop"])
    assert names(host, tag="db") == ["a_b", "axb"]
    assert names(host, tag="db", paused=False) == ["axb"]
    assert names(host, paused=True) == ["a_b"]
    for text, expected in (("A_B", "a_b"), ('"100%" \\', "a_b"), ("größe", "axb"), ("dump", "c")):
        assert names(host, text=text) == [expected]
    assert names(host, text="command") == []
    assert host.reports.job_names("a") == ["a_b", "axb"]


def test_the_next_run_passes_over_a_holiday(host, tmp_path):
    calendar = tmp_path / "closed.txt"
    calendar.write_text("2027-03-01\n")
    host.add("orders", expression="0 2 * * *", calendar=str(calendar), ends_at="2027-03-03")
    job = host.reports.job("orders")
    assert job["next_runs"] == ["2027-03-02T02:00:00+00:00", "2027-03-03T02:00:00+00:00"]
    assert job["next_run"] == job["next_runs"][0] == host.reports.status()["upcoming"][0]["time"]


def test_an_export_reads_back_as_the_same_jobs(host):
    jobs = [
        Job(name="z", command="true", expression="@daily", timeout="90m", pool="api"),
        Job(name="a", command=["ls"], depends_on=[{"job": "z", "on": "done"}]),
    ]
    host.service.apply("/etc/etl.toml", jobs, {"api": Pool(slots=2)}, "tester")
    export = host.reports.export()
    assert [Job.parse(job) for job in export["jobs"]] == jobs
    assert export["pools"] == {"api": {"slots": 2}}
    assert host.reports.export(["a"])["pools"] == {}


@pytest.mark.parametrize("few", [1000, 1])
def test_any_mix_of_filters_pages_through_just_the_runs_that_match(host, monkeypatch, few):
    monkeypatch.setattr(search, "FEW_JOBS", few)
    chance = random.Random(5)
    tags = {"a": "x", "b": "x", "c": "y", "d": "x"}
    for name, expression in zip(tags, ("*/10", "*/15", "*/2", "0"), strict=True):
        host.add(name, expression=f"{expression} * * * *", tags=[tags[name]], catch_up="none")
    for step in range(150):
        host.go(60)
        if step == 70:
            host.restart(4 * 3600)
            host.backfill("a", "02:00", "03:00", keep_going=True)
        if step % 20 == 0:
            host.service.trigger("b", "tester")
        for key in list(host.running):
            if chance.random() < 0.5:
                host.end(key, chance.choice((0, 0, 1)))
    runs = [run for name in tags for run in host.runs(name)]
    runs.sort(key=lambda run: (run.logical_time, run.id), reverse=True)
    assert any(run.slots > 1 for run in runs)
    for _ in range(200):
        job, tag = chance.choice((None, None, *tags)), chance.choice((None, "x", "x", "y"))
        states = chance.sample(("success", "failed", "missed", "running"), chance.randrange(3))
        since, until = sorted(int(host.now) - 300 * chance.randrange(80) for _ in range(2))
        backfill = chance.choice((None, None, None, 1))
        found = every(
            host.reports.runs,
            "runs",
            job=job,
            tag=tag,
            state=states,
            since=datetime.fromtimestamp(since, UTC).isoformat(),
            until=datetime.fromtimestamp(until, UTC).isoformat(),
            backfill=backfill,
            limit=chance.choice((1, 3, 50)),
        )
        assert [run["id"] for run in found] == [
            run.id
            for run in runs
            if job in (None, run.job) and tag in (None, tags[run.job])
            if (not states or run.state in states) and backfill in (None, run.request.backfill_id)
            if run.last_slot >= since and run.logical_time <= until
        ]


def test_a_run_shows_its_attempts_changes_and_lineage_both_ways(host):
    host.fail_the_night()
    join = host.reports.run(host.last("join").id)
    assert join["blocker"]["job"] == "payments"
    assert sorted(run["job"] for run in join["upstream"]) == ["orders", "payments"]
    assert [run["job"] for run in join["downstream"]] == ["report"]
    host.service.rerun_job("payments", "alice")
    host.go(5)
    host.finish("payments")
    run = host.reports.run(host.last("payments").id)
    assert [(each["number"], each["outcome"], each["duration"]) for each in run["attempts"]] == [
        (1, "exit 1", 300),
        (2, "succeeded", 5),
    ]
    assert run["attempts"][0]["tail"].endswith("connection refused\n")
    assert [(change["state"], change["actor"]) for change in run["changes"]] == [
        ("running", None),
        ("failed", None),
        ("waiting", "alice"),
        ("running", None),
        ("success", None),
    ]
    assert [each["job"] for each in run["downstream"]] == ["join"]


def test_a_removed_jobs_history_stays_readable(host):
    host.add("old", expression="0 2 * * *")
    host.go("02:00")
    host.finish("old", 1)
    host.service.remove_job("old", "alice")
    [run] = host.reports.runs(job="old")["runs"]
    assert (run["state"], run["repair"]) == ("failed", None)
    assert host.reports.stats(job="old")["jobs"][0]["success_rate"] == 0
    with pytest.raises(NotFoundError):
        host.reports.job("old")


def test_a_job_or_an_id_leads_to_a_run_and_its_log(host):
    host.add("sync", expression="0 * * * *", overlap="skip")
    host.add("2024")
    host.go("02:30")
    reports = host.reports
    assert reports.find_run("sync") == reports.find_run("2") == 2
    assert reports.find_run("sync", started=True) == reports.find_run("sync", at="01:10") == 1
    source = reports.log_source(1)
    assert (source["path"], source["live"]) == (host.places.log(1, 1), True)
    for call, message in (
        (lambda: reports.log_source(2), "has not started"),
        (lambda: reports.log_source(1, 2), "only attempt 1"),
        (lambda: reports.find_run("2024"), "2024 has no run yet"),
        (lambda: reports.find_run("sync", at="yesterday"), "no run for yesterday"),
        (lambda: reports.find_run("snyc"), "did you mean 'sync'"),
    ):
        with pytest.raises(NotFoundError, match=message):
            call()


def test_backfills_are_listed_newest_first_with_their_progress(host):
    host.add("orders", expression="0 2 * * *")
    host.backfill("orders", "2027-02-01", "2027-02-02")
    host.finish_all()
    host.backfill("orders", "2027-02-10", "2027-02-12")
    host.finish("orders")
    found = every(host.reports.backfills, "backfills", limit=1)
    assert [(each["state"], each["done"], each["total"]) for each in found] == [
        ("running", 1, 3),
        ("success", 2, 2),
    ]


def test_runs_of_earlier_slots_are_found_by_when_they_were_active(host):
    host.add("nightly", expression="0 2 * * *")
    host.add("slow", expression="0 3 * * *")
    host.go("02:30", finishing=True)
    host.go("11:00")
    host.service.rerun_job("nightly", "alice", at="02:00")
    host.finish("nightly", 1)
    host.go("11:03")

    def jobs(**filters):
        return [run["job"] for run in host.reports.runs(**filters)["runs"]]

    assert jobs(since="5m") == []
    assert jobs(since="5m", active=True) == ["slow", "nightly"]
    assert jobs(since="5m", active=True, state="failed") == ["nightly"]
    assert jobs(since="10:59", until="11:30", active=True, job="nightly") == ["nightly"]
    assert jobs(since="09:00", until="10:00", active=True) == ["slow"]
    assert jobs(owed=True, state="failed") == ["nightly"]
    host.service.ack_job("nightly", "alice")
    assert jobs(owed=True) == []


def test_a_search_ignores_case_and_outer_blanks_and_looks_at_tags(host):
    host.add("Orders", tags=["etl"], description="Die Übersicht [neu]")
    host.add("other", tags=["ops"])
    for text in (" oRDers ", "ETL", "übersicht", "[NEU]"):
        assert [job["name"] for job in host.reports.jobs(text=text)["jobs"]] == ["Orders"], text
    for text in ("*", "?", "ábersicht"):
        assert host.reports.jobs(text=text)["jobs"] == []
    assert [job["name"] for job in host.reports.jobs(tag=" ETL ")["jobs"]] == ["Orders"]
    assert host.reports.search(" O") == {"jobs": ["other", "Orders"], "tags": ["ops"]}
