"""Stands in for the agent: drives real runners from a test, with no store and no scheduler."""

import asyncio
import contextlib
import os
import signal
import time
from pathlib import Path

from cronlite.runner.link import Runners
from cronlite.runner.logs import read_log
from cronlite.runner.messages import Launch

PATIENCE = 60


class Driver:
    def __init__(self, folder, *, workers=8, running=(), rebooted=False, roster=None):
        self.folder = Path(folder)
        self.outcomes = []
        self._loop = asyncio.new_event_loop()
        self._last_id = max((run_id for run_id, _ in running), default=0)
        self.runners = Runners(f"{folder}/runners", workers, self.outcomes.append, journal=False)
        self.unstarted = self._loop.run_until_complete(self.runners.open(running, rebooted, roster))

    def launch(self, command, **settings):
        self._last_id += 1
        defaults = {
            "run_id": self._last_id,
            "attempt": 1,
            "job": "test",
            "working_dir": str(self.folder),
            "log_path": f"{self.folder}/logs/0/{self._last_id}.log",
        }
        return Launch(command=command, **defaults | settings)

    def start(self, command, **settings):
        launch = self.launch(command, **settings)
        self.call(self.runners.start, [launch])
        return launch.key

    def run(self, command, **settings):
        return self.outcome(self.start(command, **settings))

    def outcome(self, key):
        return self.until(lambda: next((each for each in self.outcomes if each.key == key), None))

    def cancel(self, key):
        self.call(self.runners.cancel, *key)

    def recorded(self, *keys):
        self.call(self.runners.recorded, list(keys))

    def log(self, key):
        return whole_log(f"{self.folder}/logs/0/{key[0]}.log")

    def written(self, name):
        """The line that a job writes to this file, once it is there."""
        path = self.folder / name
        self.until(lambda: path.exists() and path.read_text().endswith("\n"))
        return path.read_text().strip()

    @property
    def pid(self):
        return self.until(lambda: self.runners.pid)

    def call(self, function, *arguments):
        async def in_loop():
            return function(*arguments)

        return self._loop.run_until_complete(in_loop())

    def until(self, condition):
        """Run the loop until `condition()` gives something true, and return that."""
        return until(condition, self.pause)

    def pause(self, seconds):
        self._loop.run_until_complete(asyncio.sleep(seconds))

    def close(self):
        if not self._loop.is_closed():
            self._loop.run_until_complete(self.runners.close())
            self._loop.close()


def until(condition, wait=time.sleep):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still not so after {PATIENCE} s"
        wait(0.005)
    return found


def whole_log(path):
    content, offset = bytearray(), 0
    while True:
        data, offset = read_log(str(path), offset, 65536)
        if not data:
            return bytes(content)
        content += data


def status(pid, name):
    """A line of /proc/PID/status, or None if there is no such process."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return next(line.split()[1] for line in lines if line.startswith(f"{name}:"))


def alive(pid):
    return status(pid, "State") not in (None, "Z", "X")


def kill(pid):
    os.kill(int(pid), signal.SIGKILL)
    until(lambda: not alive(pid))


def wait_for(name):
    """Shell that waits until the test creates this file, or removes the job's folder."""
    return f'until [ -e {name} ] || [ ! -d "$PWD" ]; do sleep 0.02; done'
