"""Rounds of faults against a busy agent, and an audit of its history against the jobs' own ledger.

It needs only cronlite, so that it also runs inside a container: `python chaos.py ROUNDS`.
"""

import fcntl
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from cronlite import Client
from cronlite.places import Places

EVERY_SECOND = "* * * * * *"
# These fail at once and retry at once, so that a kill mostly finds the agent in mid-step.
RESTLESS = {"success_codes": [255], "max_retries": 40, "retry_strategy": "fixed", "retry_delay": 0}
COMMAND = """
me="$CRONLITE_RUN_ID $CRONLITE_ATTEMPT"
echo "began $me" >> ledger
echo "$CRONLITE_JOB $CRONLITE_LOGICAL_TIME $me" >> slots
echo "first $me"
sleep {seconds}
code=$(( ($CRONLITE_RUN_ID + $CRONLITE_ATTEMPT) % 5 ? 0 : 1 + $CRONLITE_RUN_ID % 100 ))
echo "last $me"
echo "ended $me $code" >> ledger
exit $code
"""


def jobs(folder):
    def job(name, seconds, **keys):
        command = COMMAND.format(seconds=seconds)
        retries = {"max_retries": 8, "retry_strategy": "fixed", "retry_delay": 0.05}
        return {"name": name, "command": command, "working_dir": str(folder), **retries, **keys}

    (folder / "program").write_text(f"#!/bin/sh{COMMAND.format(seconds=0)}")
    (folder / "program").chmod(0o755)
    ticking = {"expression": EVERY_SECOND, "overlap": "allow", "catch_up": "all"}
    return [
        *(job(f"tick{n}", n * n / 100, **ticking) for n in range(12)),
        job("stalling", 0, command=[f"{folder}/program"], **ticking),
        job("probe", 0),
        job("source", 0.02, **ticking),
        job("left", 0, depends_on=["source"], overlap="allow"),
        job("right", 0.3, depends_on=["source"], overlap="allow"),
        job("join", 0, depends_on=["left", "right"], overlap="allow"),
        *(job(f"loop{n}", 0, expression=EVERY_SECOND, **RESTLESS) for n in range(3)),
    ]


def until(condition, what):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.02)


class Chaos:
    """`agent` has `places`, `client`, `start(wait=True)` and `kill()`. Jobs run in `folder`."""

    def __init__(self, agent, folder, seed):
        self.agent, self.folder, self.chance = agent, Path(folder), random.Random(seed)
        self.runners = Path(agent.places.runners)
        self.may_be_lost = set()
        """The attempts that were running when their runner, or all trace of it, was destroyed."""
        self.faults = Counter()
        self.ending_with_round = ExitStack()

    def run(self, rounds):
        signal.signal(signal.SIGIO, signal.SIG_IGN)  # A lease's holder is sent this.
        definitions = jobs(self.folder)
        self.agent.start()
        self.agent.client.add_jobs(definitions)
        while_up = [self.stall, self.limit_files, self.remove_results, self.remove_runners, None]
        while_down = [self.kill_runners, self.remove_all_trace, *[self.kill_while_starting] * 2]
        while_down += [None] * 3
        for number in range(rounds):
            with self.ending_with_round:
                self.cause(while_up[number % len(while_up)])
                self.pause(0.7)
                self.agent.kill()
                self.cause(while_down[number % len(while_down)])
                self.agent.start()
        scheduled = [job["name"] for job in definitions if "expression" in job]
        self.drain(scheduled)
        until(lambda: len(list(self.runners.iterdir())) == 1, "the older runners to be gone")
        attempts, lost = self.audit_attempts()
        assert attempts > 10 * rounds
        self.audit_slots()
        # Last, as a restore throws away the history that those audits need.
        self.agent.client.resume(*scheduled)
        for number in range(max(2, rounds // 10)):
            self.restore(by_hand=number % 2)
        self.drain(scheduled)
        self.audit_restores()
        return f"{rounds} rounds, {attempts} attempts, {lost} lost; {dict(self.faults)}"

    def drain(self, scheduled):
        self.agent.client.pause(*scheduled)
        unended = "SELECT 1 FROM runs WHERE state IN ('waiting', 'running', 'retrying')"
        until(lambda: not self.query(unended), "every run to end")

    def restore(self, by_hand):
        """Go back to a backup from some attempts ago."""
        places, backup = self.agent.places, self.folder / "backup.db"
        self.faults["restore"] += 1
        self.await_attempts(20)
        self.cronlite("backup", backup)
        self.await_attempts(20)
        self.agent.kill()
        if by_hand:
            for suffix in ("-wal", "-shm"):
                Path(places.database + suffix).unlink(missing_ok=True)
            shutil.copyfile(backup, places.database)
        else:
            self.cronlite("restore", backup)
        backup.unlink()
        self.agent.start()

    def await_attempts(self, count):
        before = len(self.ledger("slots"))
        until(lambda: len(self.ledger("slots")) > before + count, "more attempts")

    def cronlite(self, *arguments):
        places = self.agent.places
        home = {"CRONLITE_HOME": places.state_dir} if places.scope == "home" else {}
        command = [sys.executable, "-m", "cronlite", *arguments]
        subprocess.run(command, env=os.environ | home, check=True, stdout=subprocess.DEVNULL)

    def audit_restores(self):
        starts = [each for each in self.ledger("slots") if each[0] != "probe"]
        twice = Counter((job, slot, number) for job, slot, _, number in starts).most_common(1)
        assert twice[0][1] == 1, f"started twice: {twice}"
        runs = {(job, slot, run_id) for job, slot, run_id, _ in starts}
        assert len(runs) == len({run_id for *_, run_id in runs}), "a run id was used again"

    def cause(self, fault):
        if fault:
            self.faults[fault.__name__] += 1
            fault()

    def stall(self):
        """While a write lease is held on it, `exec` of the program hangs. The others must go on."""
        program = self.ending_with_round.enter_context((self.folder / "program").open())

        def leased():
            with suppress(BlockingIOError):  # It is running just now.
                return fcntl.fcntl(program, fcntl.F_SETLEASE, fcntl.F_WRLCK) == 0

        until(leased, "the lease")
        until(lambda: fcntl.fcntl(program, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "a start to hang")
        before = len(self.ledger())
        until(lambda: len(self.ledger()) > before, "another job to run")

    def limit_files(self):
        # A runner that is still starting would take the limit for the agent's, and pass it to jobs.
        self.agent.client.wait(self.agent.client.trigger("probe")["id"])
        with ExitStack() as limits:
            for pid in self.runner_pids():
                with suppress(OSError):
                    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
                    limits.callback(self.set_file_limit, pid, usual)
                    self.set_file_limit(pid, (self.chance.randrange(8, 60), usual[1]))
            self.pause(1)

    def remove_results(self):
        for link in self.runners.glob("*/results"):
            with suppress(OSError):
                shutil.rmtree(link.readlink(), ignore_errors=True)

    def remove_runners(self):
        self.pause(0.2)
        shutil.rmtree(self.runners, ignore_errors=True)

    def kill_while_starting(self):
        self.agent.start(wait=False)
        self.pause(0.6)
        self.agent.kill()

    def kill_runners(self):
        self.may_be_lost.update(self.query("SELECT id, attempts FROM runs WHERE state = 'running'"))
        for pid in self.runner_pids():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def remove_all_trace(self):
        if self.chance.random() < 0.5:
            self.remove_results()
            self.kill_runners()
        self.may_be_lost.update(self.query("SELECT id, attempts FROM runs WHERE state = 'running'"))
        self.remove_runners()

    def audit_attempts(self):
        began, ended, newest = Counter(), {}, {}
        for word, run_id, number, *code in self.ledger():
            key = int(run_id), int(number)
            assert newest.get(key[0], key) <= key, f"{key} ran beside its own retry"
            newest[key[0]] = key
            if word == "began":
                began[key] += 1
            else:
                ended[key] = int(code[0])
        assert set(began.values()) == {1}, f"started twice: {began.most_common(3)}"
        history = self.query("SELECT run_id, number, failure, exit_code, tail FROM attempts")
        assert began.keys() <= {attempt[:2] for attempt in history}
        lost = {attempt[:2] for attempt in history if attempt[2] == "lost"}
        assert lost <= self.may_be_lost, f"lost without cause: {lost - self.may_be_lost}"
        for run_id, number, _, exit_code, tail in history:
            if (run_id, number) not in lost:
                assert exit_code == ended.get((run_id, number), "no end"), (run_id, number, tail)
                log = Path(self.agent.places.log(run_id, number)).read_text()
                assert log == tail == f"first {run_id} {number}\nlast {run_id} {number}\n"
        return len(history), len(lost)

    def audit_slots(self):
        slots = "SELECT job, max(logical_time) - min(logical_time) + 1, count(*) FROM runs"
        for job, seconds, records in self.query(f"{slots} WHERE state != 'skipped' GROUP BY job"):
            assert job.startswith(("loop", "probe")) or records == seconds, job
        # Only a slot that the pause skipped may leave others blocked.
        paused = "SELECT logical_time FROM runs WHERE cause = 'paused'"
        unrun = f"state = 'missed' OR (state = 'blocked' AND logical_time NOT IN ({paused}))"
        assert not self.query(f"SELECT job, logical_time FROM runs WHERE {unrun}")

    def runner_pids(self):
        """A child that is stalled before `exec` looks like its runner, but has four descriptors."""
        pids = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                ours = f'"{self.runners}/'.encode() in (process / "cmdline").read_bytes()
                if ours and len(os.listdir(process / "fd")) > 4:
                    pids.append(int(process.name))
        return pids

    def set_file_limit(self, pid, limit):
        with suppress(ProcessLookupError):
            resource.prlimit(pid, resource.RLIMIT_NOFILE, limit)

    def pause(self, longest):
        time.sleep(self.chance.uniform(0, longest))

    def ledger(self, name="ledger"):
        with suppress(FileNotFoundError):
            return [line.split() for line in (self.folder / name).read_text().splitlines()]
        return []

    def query(self, sql):
        with closing(sqlite3.connect(f"file:{self.agent.places.database}?mode=ro", uri=True)) as db:
            return db.execute(sql).fetchall()


class SystemAgent:
    """The agent that systemd runs."""

    places = Places.system()
    client = Client(places)

    def start(self, wait=True):
        options = [] if wait else ["--no-block"]
        subprocess.run(["systemctl", "start", *options, "cronlite"], check=True)

    def kill(self):
        kill = "systemctl kill --kill-whom=main --signal=KILL cronlite.service"
        subprocess.run(kill.split(), capture_output=True)  # It may have no process yet.
        subprocess.run(["systemctl", "stop", "cronlite.service"], capture_output=True, check=True)


if __name__ == "__main__":
    rounds = int(sys.argv[1])
    print(Chaos(SystemAgent(), tempfile.mkdtemp(), rounds).run(rounds))
