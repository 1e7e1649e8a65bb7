"""How late jobs start and how long a hop takes: cronlite beside a bare pool that records nothing.

`python -m benches.lateness` measures the agent that the command line would find, so the same
code serves in the foreground and under systemd. It prints JSON, in seconds. With `--timers` it
also installs systemd timers to compare with, which is for a throwaway container.
"""

import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from benches import floor
from cronlite import Client

WORKERS = 64
SINGLES = 50
ROUNDS = 5
HOPS = 500
TOLD_EACH_SECOND = {"apscheduler": 300, "timers": 100}


def stamping(path):
    """The command whose first output says when it ran."""
    return f"date +%s.%N >> {path}"


def stamps(path):
    return [float(line) for line in Path(path).read_text().split()]


def percentile(values, share):
    return sorted(values)[round(share * (len(values) - 1))]


def spread(values):
    return {"p50": percentile(values, 0.5), "p99": percentile(values, 0.99)}


def run_bare(command):
    subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def sleep_until(moment):
    time.sleep(max(0, moment - time.time()))


def await_stamps(path, count):
    deadline = time.monotonic() + 600
    while len(stamps(path)) < count:
        assert time.monotonic() < deadline, f"only {len(stamps(path))} of {count} jobs ran"
        time.sleep(0.5)
    return stamps(path)


def once_at(moment):
    return f"@at {datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%S}"


class Timers:
    """systemd's own timers, at their most accurate."""

    def start(self, calendar, path, count=1):
        command = stamping(path).replace("%", "%%")
        Path("/run/systemd/system/stamp@.service").write_text(
            f"[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStart=/bin/sh -c '{command}'\n"
        )
        Path("/run/systemd/system/stamp@.timer").write_text(
            f"[Timer]\nOnCalendar={calendar}\nAccuracySec=1us\n"
        )
        self.stop()
        subprocess.run(["systemctl", "daemon-reload"], check=True)
        names = (f"stamp@{number}.timer" for number in range(count))
        subprocess.run(["systemctl", "start", *names], check=True)

    def start_once_at(self, due, path, count):
        self.start(f"{datetime.fromtimestamp(due, UTC):%Y-%m-%d %H:%M:%S} UTC", path, count)

    def stop(self):
        subprocess.run(["systemctl", "stop", "stamp@*.timer"], check=True)


class Bench:
    """`client` is to an agent with 64 workers. `peer`, if given, is an APScheduler."""

    def __init__(self, client, folder, peer=None, timers=None):
        self.client, self.folder, self.peer, self.timers = client, Path(folder), peer, timers
        self.pool = ThreadPoolExecutor(WORKERS)
        self._files = 0

    def one_job(self, seconds=SINGLES):
        """All contenders run through the same seconds, each at its own fraction of them."""
        ours, bare, peer, timer = (self._file() for _ in range(4))
        if self.timers:
            self.timers.start("*:*:0.8/1", timer)
        self._define([{"name": "one", "expression": "* * * * * *", "command": stamping(ours)}])
        first = int(time.time()) + 1
        for second in range(first, first + seconds) if self.peer else ():
            self._tell_peer(second + 0.6, peer)
        for second in range(first, first + seconds):
            sleep_until(second + 0.3)
            self.pool.submit(run_bare, stamping(bare))
        time.sleep(0.5)
        self._define([])
        if self.timers:
            self.timers.stop()
        offsets = {
            "cronlite": (ours, 0),
            "bare": (bare, 0.3),
            "apscheduler": (peer, 0.6),
            "timers": (timer, 0.8),
        }
        return {
            name: spread([(stamp - offset) % 1 for stamp in stamps(path)])
            for name, (path, offset) in offsets.items()
            if stamps(path)
        }

    def burst(self, count, rounds=ROUNDS):
        """The median over some rounds of the p99 of `count` jobs that are due at once."""
        contenders = {"cronlite": self._tell_agent, "bare": self._tell_pool}
        if os.geteuid() == 0:
            contenders["with user"] = partial(self._tell_agent, user="nobody")
        if self.timers and count <= 200:
            contenders["timers"] = self.timers.start_once_at
        if self.peer and count <= 200:
            contenders["apscheduler"] = lambda due, path, count: [
                self._tell_peer(due, path) for _ in range(count)
            ]
        found = {name: [] for name in contenders}
        for _ in range(rounds):
            for name, tell in contenders.items():
                path = self._file()
                due = int(time.time()) + 2 + count // TOLD_EACH_SECOND.get(name, 2000)
                tell(due, path, count)
                assert time.time() < due, f"{name} took too long to be told"
                sleep_until(due + count / 500)
                found[name].append(percentile(await_stamps(path, count), 0.99) - due)
        self._define([])
        if self.timers:
            self.timers.stop()
        return {name: statistics.median(values) for name, values in found.items()}

    def hop(self, length=HOPS, rounds=ROUNDS):
        path = self._file()
        commands = [stamping(path), *["true"] * (length - 1), stamping(path)]
        chain = [
            {"name": f"hop{n}", "command": command, "depends_on": [f"hop{n - 1}"] if n else []}
            for n, command in enumerate(commands)
        ]
        self._define(chain)
        for number in range(rounds):
            self.client.trigger("hop0")
            await_stamps(path, 6 * number + 2)
            for command in commands:
                self.pool.submit(run_bare, command).result()
            floor.run_chain(commands, self.folder / "floor.db")
        self._define([])
        times = stamps(path)
        hops = [(end - start) / length for start, end in zip(times[::2], times[1::2], strict=True)]
        names = ("cronlite", "bare", "floor")
        return {name: statistics.median(hops[index::3]) for index, name in enumerate(names)}

    def fan_in(self, width):
        """From when `width` parents are due until the job behind them all runs."""
        path, due = self._file(), int(time.time()) + 3 + width // 2000
        parents = [
            {"name": f"parent{n}", "expression": once_at(due), "timezone": "UTC", "command": "true"}
            for n in range(width)
        ]
        names = [parent["name"] for parent in parents]
        self._define([*parents, {"name": "sink", "command": stamping(path), "depends_on": names}])
        took = await_stamps(path, 1)[0] - due
        self._define([])
        return took

    def commit(self):
        """What one durable commit costs on this disk."""
        with closing(sqlite3.connect(self._file(), isolation_level=None)) as db:
            db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE t (x)")
            times = []
            for number in range(300):
                began = time.perf_counter()
                db.execute("INSERT INTO t VALUES (?)", (number,))
                times.append(time.perf_counter() - began)
        return statistics.median(times)

    def everything(self):
        return {
            "commit": self.commit(),
            "one job": self.one_job(),
            "200 at once": self.burst(200),
            "2,000 at once": self.burst(2000, rounds=3),
            "hop": self.hop(),
        }

    def _tell_agent(self, due, path, count, **keys):
        keys |= {"expression": once_at(due), "timezone": "UTC", "command": stamping(path)}
        self._define([{"name": f"burst{number}", **keys} for number in range(count)])

    def _tell_pool(self, due, path, count):
        def fire():
            sleep_until(due)
            for _ in range(count):
                self.pool.submit(run_bare, stamping(path))

        threading.Thread(target=fire).start()

    def _tell_peer(self, due, path):
        when = datetime.fromtimestamp(due, UTC)
        self.peer.add_job(run_bare, "date", [stamping(path)], run_date=when)

    def _define(self, jobs):
        self.client.apply(self.folder / "bench.toml", jobs)

    def _file(self):
        self._files += 1
        path = self.folder / f"stamps{self._files}"
        path.touch()
        path.chmod(0o666)
        return path


@contextmanager
def scratch_folder():
    """One that the user `nobody` can enter."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        yield folder


if __name__ == "__main__":
    with scratch_folder() as scratch:
        timers = Timers() if "--timers" in sys.argv else None
        print(json.dumps(Bench(Client(), scratch, timers=timers).everything()))
