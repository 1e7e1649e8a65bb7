"""Each example is run as a user would run it, and judged by the history that it leaves."""

import csv
import os
import runpy
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from statistics import median

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
DBT_VENV = EXAMPLES.parent / ".venv/warehouse"


@pytest.fixture
def play(home, tmp_path):
    """Run an example's run.sh in `home`, and give what it printed."""
    launcher = tmp_path / "bin" / "cronlite"
    launcher.parent.mkdir()
    launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m cronlite "$@"\n')
    launcher.chmod(0o755)

    def play(name):
        env = {**home.env, "PATH": f"{launcher.parent}:{os.environ['PATH']}"}
        script = [EXAMPLES / name / "run.sh", home.path]
        done = subprocess.run(script, env=env, capture_output=True, text=True, timeout=240)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "warning:" not in done.stdout
        return done.stdout

    return play


def instant(text):
    return datetime.fromisoformat(text).timestamp()


def began(run):
    return instant(run["attempts"][-1]["started_at"])


def ended(run):
    return instant(run["attempts"][-1]["finished_at"])


def test_every_example_has_a_test_and_a_readme():
    for script in EXAMPLES.glob("*/run.sh"):
        assert f'play("{script.parent.name}")' in Path(__file__).read_text()
        assert (script.parent / "README.md").exists()
        assert f"]({script.parent.name})" in (EXAMPLES / "README.md").read_text()


def test_the_demo_retries_its_join_and_shows_the_history(play, home):
    printed = play("demo")

    report = home.runs("report", state="success")[-1]
    slot = {run["job"]: run for run in home.runs() if run["logical_time"] == report["logical_time"]}
    assert [attempt["exit_code"] for attempt in slot["join"]["attempts"]] == [1, 0]
    assert max(ended(slot["orders"]), ended(slot["customers"])) <= began(slot["join"])
    assert ended(slot["join"]) <= began(report)
    assert "LOGICAL TIME" in printed
    assert "Ada spent 42" in printed


def test_a_join_waits_for_a_long_upstream_and_one_rerun_finishes_a_failed_night(play, home):
    play("nightly-join")

    jobs = ("orders", "payments", "join", "report")
    second, first = (
        dict(zip(jobs, night, strict=True)) for night in zip(*map(home.runs, jobs), strict=True)
    )
    assert instant(first["join"]["logical_time"]) < ended(first["orders"]) <= began(first["join"])
    assert [attempt["exit_code"] for attempt in second["payments"]["attempts"]] == [1, 1, 0]
    for job in ("join", "report"):
        changes = home.client.run(second[job]["id"])["changes"]
        assert "blocked" in [change["state"] for change in changes]
        assert len(second[job]["attempts"]) == 1
    assert ended(second["payments"]) <= began(second["join"])
    assert {run["state"] for run in home.runs()} == {"success"}

    events = (home.path / "events.txt").read_text().splitlines()
    assert [event for event in events if event != "recovery payments"] == ["failure payments"]
    alert = (home.path / "alerts.txt").read_text()
    assert "connection refused" in alert
    assert "cronlite rerun" in alert


def test_a_daily_rollup_waits_for_every_hour_of_short_and_long_days(play, home):
    play("daily-rollup")

    hours = {}
    for brief in home.runs("rollup", until="2025-12-31"):
        rollup = home.client.run(brief["id"])
        hours[rollup["logical_time"][:10]] = rollup["upstream_total"]
        used = [home.client.run(run["id"]) for run in rollup["upstream"]]
        assert max(map(ended, used)) <= began(rollup)
    assert hours == {"2025-03-31": 23, "2025-10-26": 24, "2025-10-27": 25}
    assert (home.path / "days.txt").read_text().splitlines()[:3] == [
        "2025-03-30 had 23 hours",
        "2025-10-25 had 24 hours",
        "2025-10-26 had 25 hours",
    ]


def test_a_backfill_killed_halfway_ends_with_one_success_for_each_job_and_day(play, home):
    play("backfill-diamond")

    parents = {"clean": ["extract"], "enrich": ["extract"], "publish": ["clean", "enrich"]}
    wanted = [(job, f"2025-06-{day:02}") for job in ["extract", *parents] for day in range(1, 31)]
    ledger = [tuple(line.split()) for line in (home.path / "ledger.txt").read_text().splitlines()]
    assert Counter(line for line in ledger if line[1] < "2026") == Counter(wanted)
    past = home.runs(until="2025-12-31")
    runs = {(run["job"], run["logical_time"][:10]): run for run in past}
    assert len(past) == len(runs) == len(wanted)
    for (job, day), run in runs.items():
        assert (run["state"], len(run["attempts"])) == ("success", 1)
        assert all(ended(runs[parent, day]) <= began(run) for parent in parents.get(job, ()))
    assert home.client.backfill(1)["state"] == "success"

    beats = home.runs("heartbeat")[::-1]
    slots = [instant(beat["logical_time"]) for beat in beats]
    assert {later - earlier for earlier, later in pairwise(slots)} == {1}
    assert {beat["state"] for beat in beats} <= {"success", "running", "waiting"}
    # Up to the kill, the typical beat began before the next was due.
    first_half = began(runs["extract", "2025-06-01"]), began(runs["extract", "2025-06-16"])
    lateness = [
        began(beat) - slot
        for beat, slot in zip(beats, slots, strict=True)
        if first_half[0] <= slot <= first_half[1]
    ]
    assert median(lateness) < 1


def test_each_http_status_gets_its_own_policy_and_a_pool_paces_retries(play, home):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    play("flaky-api")

    (quotes,) = home.runs("quotes")
    failures = [attempt["failure"] for attempt in quotes["attempts"]]
    assert failures == ["rate_limited", "server_error", "permanent", None]
    states = [change["state"] for change in home.client.run(quotes["id"])["changes"]]
    assert [state for state in states if state not in ("waiting", "running")] == [
        "retrying",
        "retrying",
        "failed",
        "success",
    ]
    requests = [line.split() for line in (home.path / "requests.log").read_text().splitlines()]
    asked = [float(time) for time, path, _ in requests if path == "/quotes"]
    assert asked[1] - asked[0] >= 3
    assert asked[2] - asked[1] >= 1.5

    shops = [home.client.run(run["id"]) for run in home.runs() if run["job"].startswith("shop-")]
    assert [(run["state"], len(run["attempts"])) for run in shops] == [("success", 2)] * 10
    let_out = sorted(
        max(instant(change["at"]) for change in run["changes"] if change["state"] == "running")
        for run in shops
    )
    assert min(later - earlier for earlier, later in pairwise(let_out)) >= 0.498


def test_a_sensor_a_check_and_a_skip_each_reach_the_right_handlers(play, home):
    play("sensor-and-handlers")

    def states(job):
        return [run["state"] for run in reversed(home.runs(job))]

    assert states("load") == ["success", "failed", "skipped"]
    assert states("publish") == ["success", "blocked", "skipped"]
    assert states("quarantine") == ["skipped", "success", "skipped"]
    assert states("tidy") == ["success"] * 3
    assert (home.path / "published.csv").read_text() == "1,30\n"
    assert "2,-5" in (home.path / "rejected.csv").read_text()


def test_a_warehouse_on_dbt_survives_a_late_file_a_wrong_file_and_a_bug(play, home):
    if not (DBT_VENV / "bin/dbt").exists():
        pytest.skip("needs dbt: run `make .venv/.warehouse`")
    assert len((EXAMPLES / "warehouse/jobs.toml").read_text().splitlines()) < 60
    home.env["WAREHOUSE_VENV"] = str(DBT_VENV)
    play("warehouse")

    def nights(job):
        return [home.client.run(run["id"]) for run in home.runs(job, until="2025-12-31")][::-1]

    extracts = [run for run in home.runs(until="2025-12-31") if run["job"].startswith("extract.")]
    customers = {run["job"].removeprefix("extract.") for run in extracts}
    assert (len(customers), len(extracts)) == (40, 80)
    endings = Counter(attempt["failure"] for run in extracts for attempt in run["attempts"])
    assert endings.keys() == {None, "rate_limited"}
    assert endings[None] == 80  # The repair fetched nothing again.
    assert "page=3" in (home.path / "api.log").read_text()

    deliveries = home.runs("rates")[::-1]
    assert [run["state"] for run in deliveries] == ["success"] * 3
    assert began(deliveries[0]) < instant(nights("load")[0]["attempts"][0]["started_at"])
    failures = [[each["failure"] for each in run["attempts"]] for run in nights("transform")]
    assert failures == [[None, None], ["check", None]]
    assert [run["state"] for run in nights("refunds")] == ["success", "skipped"]

    orders = runpy.run_path(EXAMPLES / "warehouse/api.py")["orders"]
    rates = {"USD": Decimal("0.9"), "GBP": Decimal("1.2"), "EUR": 1}
    days = ("2025-03-03", "2025-03-04")
    for day, load, report in zip(days, nights("load"), nights("report"), strict=True):
        sold = {name: orders(name, day) for name in customers}
        euros = {name: sum(o["amount"] * rates[o["currency"]] for o in sold[name]) for name in sold}
        written = csv.reader((home.path / f"prod/reports/{day}.csv").read_text().splitlines())
        assert {name: Decimal(amount) for name, amount in written} == euros
        assert int(load["outputs"]["rows"]) == sum(map(len, sold.values()))
        assert Decimal(report["outputs"]["euros"]) == sum(euros.values())
    assert [path.name for path in home.path.glob("dev/orders/*/*")] == ["acme.csv"]
    assert (home.path / "dev/warehouse.duckdb").exists()
    assert not home.client.failures()["failures"]
