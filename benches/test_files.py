"""`on_file`: how soon a run starts, what waiting costs, and folders of up to 100,000 files."""

import os
import statistics
import time
from pathlib import Path

from benches.scoreboard import ms
from tests.harness import wait_for

SETTLE = 0.1
SIZES = (10_000, 100_000)


def watch(agent, folder, command="true", **keys):
    folder.mkdir(exist_ok=True)
    agent.add(folder.name, command, on_file={"glob": f"{folder}/*.csv", "settle": SETTLE}, **keys)


def delays(agent, folder, times):
    """From the end of `settle` to the job's first output. The job is `date`."""
    found = []
    for number in range(times):
        printed = folder.parent / f"{folder.name}-{number}"
        (folder / f"new{number}.csv").write_text(str(printed))
        closed_at = time.time()
        time.sleep(SETTLE + 0.05)  # Polling would take a core from what is measured.
        text = wait_for(lambda printed=printed: printed.exists() and printed.read_text())
        found.append(float(text) - closed_at - SETTLE)
    return found


DATE = 'read -r to < "$CRONLITE_FILE"; exec date +%s.%N > "$to"'


def tasks(agent):
    return [task for pid in agent.pids() for task in Path(f"/proc/{pid}/task").iterdir()]


def switches(agent):
    lines = (line for task in tasks(agent) for line in (task / "status").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if "ctxt_switches" in line)


def cpu_time(agent):
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks(agent)) / 1e9


def fill(folder, files):
    folder.mkdir(exist_ok=True)
    for number in range(files):
        os.close(os.open(f"{folder}/{number}.csv", os.O_CREAT | os.O_WRONLY))


def test_a_start_and_an_idle_watch(agent, tmp_path, score):
    folder = tmp_path / "landing/in"
    folder.parent.mkdir()
    watch(agent, folder, DATE)
    _, *found = delays(agent, folder, 51)
    for name, delay in ("p50", statistics.median(found)), ("worst of 50", max(found)):
        score(f"on_file, from settle to first output, {name}", ms(delay), "50 ms", delay <= 0.05)
    time.sleep(5)
    before = switches(agent)
    time.sleep(10)
    wakeups = switches(agent) - before
    score("on_file, wake-ups of all processes in 10 idle seconds", str(wakeups), "0", not wakeups)


def test_a_full_folder(home, tmp_path, score):
    """Files that were there before, and then as many deliveries to a job that is paused."""
    costs = {}
    for size in SIZES:
        agent, old, new = home.start(), tmp_path / f"old{size}", tmp_path / f"new{size}"
        fill(old, size)
        before = cpu_time(agent)
        watch(agent, old, DATE)
        _, *found = delays(agent, old, 11)
        costs["taking stock of", size] = cpu_time(agent) - before
        delay = statistics.median(found)
        score(f"on_file, start beside {size:,} files, p50", ms(delay), "50 ms", delay <= 0.05)

        watch(agent, new, paused=True)
        before = cpu_time(agent)
        fill(new, size)
        first = agent.runs(old.name, limit=1)[0]["id"]
        while [run["id"] for run in agent.runs(new.name, limit=1)] != [first + size]:
            time.sleep(0.2)
        costs["opening runs for", size] = cpu_time(agent) - before
        agent.client.remove_jobs(old.name, new.name)
        agent.stop()
    for what in ("taking stock of", "opening runs for"):
        small, large = (costs[what, size] / size for size in SIZES)
        comparison = f"{small * 1e6:.0f} µs at {SIZES[0]:,}; linear"
        figure = f"{large * 1e6:.0f} µs each"
        score(
            f"on_file, CPU time {what} {SIZES[1]:,} files", figure, comparison, large < 1.5 * small
        )
