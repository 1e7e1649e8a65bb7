"""The agent's lateness, memory and idleness, in the foreground and under a real systemd."""

import json
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pytest
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler

from benches import floor, lateness
from benches.scoreboard import ms
from cronlite.api.wire import connect_unix
from tests.harness import Home, wait_for
from tests.systemd import image

pytestmark = pytest.mark.timeout(1800)

PEERS = ("apscheduler", "timers", "floor")
MIB = 1024 * 1024


def daily_jobs(count):
    """Distinct jobs, none of which is due in the next hours."""
    hour = (time.gmtime().tm_hour + 12) % 24
    return [
        {
            "name": f"job-{number:06}",
            "expression": f"{number % 60} {hour} * * {number % 7}-7",
            "timezone": "UTC",
            "command": f"/usr/local/bin/export --customer {number}",
        }
        for number in range(count)
    ]


def memory(pids, field="Pss"):
    texts = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(re.search(rf"^{field}: +(\d+)", text, re.M)[1]) * 1024 for text in texts)


def wake_ups(pids):
    statuses = (path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/status"))
    counts = (
        re.findall(r"voluntary_ctxt_switches:\s+(\d+)", path.read_text()) for path in statuses
    )
    return sum(int(count) for pair in counts for count in pair)


def report_lateness(score, where, figures):
    score(f"{where}: one durable commit", ms(figures["commit"]))
    one = figures["one job"]
    medians = {name: each["p50"] for name, each in one.items()}
    rows = [
        ("one job, p50", medians, 1.6),
        ("one job, p99", {name: each["p99"] for name, each in one.items()}, 5),
        ("200 at once, p99", figures["200 at once"], 1.25),
        ("2,000 at once, p99", figures["2,000 at once"], 1.25),
        ("one hop in a chain", figures["hop"], 1.8),
    ]
    for what, times, target in rows:
        bare = times["bare"]
        peers = "".join(f"{name} {ms(times[name])}; " for name in PEERS if name in times)
        for name, label in (("cronlite", what), ("with user", f"{what}, with `user`")):
            if ours := times.get(name):
                comparison = f"{peers}{ours / bare:.2f}x bare ({ms(bare)}), target {target}x"
                score(f"{where}: {label}", ms(ours), comparison, ours <= target * bare)
    if "timers" in medians:
        share = medians["cronlite"] / medians["timers"]
        score(f"{where}: one job, p50, against timers", f"{share:.2f}x", "target 0.5x", share < 0.5)


def test_lateness_in_the_foreground(agent, tmp_path, score):
    peer = BackgroundScheduler(
        jobstores={"default": SQLAlchemyJobStore(f"sqlite:///{tmp_path}/peer.db")},
        executors={"default": ThreadPoolExecutor(lateness.WORKERS)},
        job_defaults={"misfire_grace_time": None},
    )
    peer.start()
    try:
        with lateness.scratch_folder() as folder:
            figures = lateness.Bench(agent.client, folder, peer).everything()
    finally:
        peer.shutdown()
    report_lateness(score, "foreground", figures)


def test_lateness_under_systemd(service, score):
    for module in (floor, lateness):
        source = Path(module.__file__)
        service.write(f"/root/benches/{source.name}", source.read_text())
    command = f"--working-directory=/root {image.VENV}/bin/python -m benches.lateness --timers"
    figures = service.run_for_long(command)
    report_lateness(score, "systemd", json.loads(figures))


def test_long_chains_and_wide_fan_ins_cost_linear_time(agent, tmp_path, score):
    bench = lateness.Bench(agent.client, tmp_path)
    for what, each in (
        ("chain", lambda size: bench.hop(size, rounds=1)["cronlite"]),
        ("fan-in", lambda size: bench.fan_in(size) / size),
    ):
        small, large = each(1000), each(10_000)
        comparison = f"{large / small:.2f}x that at 1,000, target linear (under 1.5x)"
        score(f"{what} of 10,000, for each job", ms(large), comparison, large < 1.5 * small)


def median_time(call, rounds):
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def test_a_thousand_jobs_against_a_hundred_thousand(tmp_path, score):
    held, listing = {}, {}
    for count in (1000, 100_000):
        with Home(tmp_path / str(count)) as home:
            home.client.add_jobs(daily_jobs(count))
            began = time.perf_counter()
            home.start(wait=False)
            wait_for(lambda home=home: Path(home.places.socket).exists())
            home.client.health()
            ready = time.perf_counter() - began
            time.sleep(3)
            held[count] = memory(home.pids())
            with connect_unix(home.places.socket, 10) as connection:
                listing[count] = median_time(lambda c=connection: get_fifty_jobs(c), 300)
    comparison = f"{listing[100_000] / listing[1000]:.2f}x that of 1,000, target 2x"
    each = (held[100_000] - held[1000]) / 99_000
    score("100,000 jobs ready", f"{ready:.2f} s", "target 3 s", ready <= 3)
    score(
        "idle, 1,000 jobs, PSS", f"{held[1000] / MIB:.1f} MiB", "target 50", held[1000] <= 50 * MIB
    )
    score("each further job", f"{each:,.0f} bytes", "target 2,048", each < 2048)
    score("API: 50 jobs of 1,000", ms(listing[1000]), "target 2 ms", listing[1000] <= 0.002)
    met = listing[100_000] <= 2 * listing[1000]
    score("API: 50 jobs of 100,000", ms(listing[100_000]), comparison, met)


def get_fifty_jobs(connection):
    connection.sendall(b"GET /api/v1/jobs?limit=50 HTTP/1.1\r\nHost: localhost\r\n\r\n")
    head, _, body = connection.recv(1 << 20).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200")
    while len(body) < int(re.search(rb"Content-Length: (\d+)", head)[1]):
        body += connection.recv(1 << 20)


def test_an_idle_agent_does_not_wake(agent, score):
    agent.client.add_jobs(daily_jobs(1000))
    agent.restart()
    time.sleep(10)
    pids = agent.pids()
    before = wake_ups(pids)
    time.sleep(60)
    count = wake_ups(pids) - before
    score("wake-ups in an idle minute", str(count), "target none", count == 0)


def test_status_from_the_command_line(agent, score):
    agent.client.add_jobs(daily_jobs(1000))
    floor, ours = [], []
    for _ in range(40):
        floor.append(median_time(lambda: subprocess.run([sys.executable, "-c", "import click"]), 1))
        ours.append(median_time(lambda: agent.cli("status"), 1))
    floor, ours = statistics.median(floor), statistics.median(ours)
    comparison = f"{ours / floor:.2f}x starting Python with click ({ms(floor)}), target 1.5x"
    score("`cronlite status`, 1,000 jobs", ms(ours), comparison, ours <= 1.5 * floor)


def test_a_gigabyte_of_output(agent, score):
    def peak():
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in agent.pids())
        return sum(int(re.search(r"VmHWM:\s+(\d+)", text)[1]) * 1024 for text in statuses)

    agent.add("little", "echo hello")
    agent.add("flood", "head -c 1G /dev/zero")
    agent.run("little")
    before = peak()
    assert agent.run("flood")["state"] == "success"
    added = peak() - before
    score(
        "peak memory added by 1 GiB of output",
        f"{added / MIB:.1f} MiB",
        "target 10",
        added < 10 * MIB,
    )
