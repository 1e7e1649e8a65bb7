"""A real agent in a folder of its own, for any test to drive through the client or the CLI."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cronlite.api.client import Client
from cronlite.api.wire import connect_unix
from cronlite.places import Places

PATIENCE = 60


def wait_for(condition, what=None, *, timeout=PATIENCE):
    """Poll until `condition()` is true, and give its value."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            code = condition.__code__
            what = what or f"the condition at {code.co_filename}:{code.co_firstlineno}"
            raise AssertionError(f"waited {timeout} s in vain for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


class Home:
    """A `CRONLITE_HOME`, and the agent that may be running in it.

    `client` and `cli` work either way. `close` ends every process that came from here.
    """

    def __init__(self, folder):
        self.path = Path(folder)
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.places = Places.home(folder)
        self.env = {**os.environ, "CRONLITE_HOME": str(self.path)}
        self.env.pop("SUDO_USER", None)
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command compiles cronlite afresh
        self.client = Client(home=folder, timeout=PATIENCE)
        self.process = None
        self._arguments = ()
        self._started = []
        self._output = self.path / "agent.out"

    def start(self, *arguments, wait=True):
        """Run `cronlite start` with these arguments, and wait until it answers."""
        self._arguments = arguments
        with self._output.open("ab") as output:
            self.process = self.spawn("start", *arguments, stdout=output, stderr=output)
        if wait:
            wait_for(self._is_up, "the agent to listen")
        return self

    def stop(self):
        """TERM the agent, and give its exit status. Running jobs go on."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def kill(self):
        """`kill -9` the agent alone."""
        self.process.kill()
        self.process.wait(PATIENCE)

    def restart(self):
        """Start the agent as before, first stopping it if it still runs."""
        self.stop()
        return self.start(*self._arguments)

    @property
    def output(self):
        """All that the agents started here have logged."""
        return self._output.read_text(errors="replace")

    @property
    def url(self):
        """The address of an agent that was started with `--port 0`."""
        return wait_for(lambda: re.findall(r"http://[\d.]+:\d+", self.output))[-1]

    @property
    def token(self):
        return Path(self.places.token).read_text().strip()

    def configure(self, text):
        """Write config.toml."""
        Path(self.places.settings).write_text(text)

    def spawn(self, *arguments, **options):
        """Start a command without waiting for it."""
        options = {"stdin": subprocess.DEVNULL, "env": self.env, "cwd": self.path, **options}
        process = subprocess.Popen(_command_line(arguments), **options)
        self._started.append(process)
        return process

    def cli(self, *arguments, status=0, **options):
        """Run a command to its end, and check its exit status unless `status` is None."""
        options = {"env": self.env, "cwd": self.path, "input": "", "text": True, **options}
        done = subprocess.run(
            _command_line(arguments), capture_output=True, timeout=PATIENCE, **options
        )
        assert status in (None, done.returncode), (
            f"{arguments} ended with {done.returncode}:\n{done.stdout}\n{done.stderr}"
        )
        return done

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def add(self, name, command="true", **keys):
        return self.client.add_job({"name": name, "command": command, **keys})

    def run(self, name, **options):
        """Trigger a job, and give its run once that has ended."""
        return self.client.wait(self.client.trigger(name, **options)["id"], timeout=PATIENCE)

    def runs(self, job=None, **filters):
        """The newest runs first."""
        return self.client.runs(job=job, **{"limit": 1000, **filters})["runs"]

    def wait_for_run(self, job, state):
        """The job's newest run in this state, once there is one."""
        return wait_for(lambda: self.runs(job, state=state), f"{job} to be {state}")[0]

    def pids(self):
        """The live processes that came from this folder: agents, runners and jobs."""
        mark = os.fsencode(f"CRONLITE_HOME={self.path}")
        found = []
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(OSError):
                if mark in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                    found.append(pid)
        return [pid for pid in found if pid != os.getpid()]

    def close(self):
        def none_is_left():
            pids = self.pids()
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not pids

        for process in self._started:
            process.kill()
            process.wait()
        wait_for(none_is_left, "the agent, its runner and its jobs to end")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _is_up(self):
        assert self.process.poll() is None, f"the agent ended:\n{self.output}"
        try:
            connect_unix(self.places.socket, PATIENCE).close()
        except (FileNotFoundError, ConnectionError):
            return False
        agent = Client(self.places, start=False).status()["agent"]
        return agent and agent["pid"] == self.process.pid


def _command_line(arguments):
    return [sys.executable, "-m", "cronlite", *map(str, arguments)]


@pytest.fixture
def home(tmp_path):
    """An empty `Home`, with no agent yet."""
    with Home(tmp_path / "home") as made:
        yield made
        if made.process:
            print(made.output)  # pytest shows this only beside a failure.


@pytest.fixture
def agent(home):
    """A `Home` whose agent is running."""
    return home.start()
