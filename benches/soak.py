"""Runs 100,000 jobs through one agent, and fails if it or its runner grows: `make soak`.

The runs are a mix of quiet and noisy ones, failures with a retry, timeouts, checks, and processes
left behind. Under systemd the attempts' cgroups are counted too.
"""

import argparse
import os
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.harness import Home, wait_for
from tests.runner.driver import status

WIDTH = 500
WORKERS = 16
MEMORY_SLACK_KIB = 2048
KINDS = [
    *[{"command": "true"}] * 60,
    *[{"command": ["seq", "100"]}] * 25,
    *[{"command": "cat", "stdin": "text", "check": "true"}] * 5,
    *[{"command": "echo $TOKEN; echo http_status=200 >$CRONLITE_RESULT", "env_file": ".env"}] * 4,
    *[{"command": "test $CRONLITE_ATTEMPT = 2", "max_retries": 1, "retry_delay": 0}] * 3,
    {"command": "sleep 9 & sleep 9", "timeout": 0.02},
    {"command": "sleep 0.3 &"},
    {"command": ["/etc/passwd"]},
]


def children(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


def measure(home: Home) -> dict[str, int]:
    """Taken at rest, between two rounds."""
    [runner] = children(home.process.pid)
    wait_for(lambda: all(status(pid, "State") == "Z" for pid in children(runner)), "orphans to end")
    time.sleep(0.5)
    figures = {}
    for name, pid in (("agent", home.process.pid), ("runner", runner)):
        figures[f"{name} KiB"] = int(status(pid, "RssAnon"))
        figures[f"{name} fds"] = len(os.listdir(f"/proc/{pid}/fd"))
        figures[f"{name} threads"] = int(status(pid, "Threads"))
    runners = Path(home.places.runners)
    figures["zombies"] = len(children(runner))
    figures["cgroups"] = sum(path.is_dir() for path in runners.glob("*/cgroup/*-*"))
    figures["files"] = len([*runners.glob("*/*"), *runners.glob("*/results/*")])
    return figures


def run_round(home: Home) -> None:
    home.client.trigger("go", downstream=True)
    unended = "SELECT 1 FROM runs WHERE state IN ('waiting', 'running', 'retrying') LIMIT 1"
    with closing(sqlite3.connect(home.places.database)) as db:
        wait_for(lambda: not db.execute(unended).fetchall(), "the round to end")


def soak(home: Home, runs: int) -> list[dict[str, int]]:
    (home.path / ".env").write_text("TOKEN=long-enough-to-mask")
    home.start("--workers", WORKERS)
    common = {"depends_on": ["go"], "working_dir": str(home.path)}
    jobs = [{"name": f"job{n}", **common, **KINDS[n % len(KINDS)]} for n in range(WIDTH - 1)]
    home.client.add_jobs([{"name": "go", "command": "true"}, *jobs])
    samples = []
    for tenth in range(1, 11):
        for _ in range(max(runs // WIDTH // 10, 1)):
            run_round(home)
        with closing(sqlite3.connect(home.places.database)) as db:
            [(done,)] = db.execute("SELECT count(*) FROM runs")
        samples.append(measure(home))
        if tenth == 1:
            print(f"{'runs':>7}", *samples[0], sep="  ")
        row = (f"{value:>{len(name)}}" for name, value in samples[-1].items())
        print(f"{done:>7}", *row, sep="  ", flush=True)
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=int, nargs="?", default=100_000)
    with tempfile.TemporaryDirectory() as folder, Home(folder) as home:
        samples = soak(home, parser.parse_args().runs)
    # The first third fills caches and starts threads.
    warm, last = samples[2], samples[-1]
    grown = [
        name for name in last if last[name] > warm[name] + MEMORY_SLACK_KIB * name.endswith("KiB")
    ]
    grown += [name for name in ("zombies", "cgroups") if last[name]]
    sys.exit(f"Grown: {', '.join(grown)}" if grown else None)


if __name__ == "__main__":
    main()
