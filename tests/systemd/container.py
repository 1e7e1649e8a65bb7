"""A throwaway Debian host with a real systemd, for tests.

Ask for one of the fixtures in conftest.py; each test gets a machine of its own:

    def test_a_job_reaches_the_journal(service):
        service.run("cronlite add hello '* * * * * *' 'echo hi'")
        service.until(lambda: "hi" in service.messages("CRONLITE_JOB=hello"))

There is no network. alice may use sudo and bob may not. Debian's cron is installed and stopped.
The clock is the real machine's: never set it.
"""

import json
import os
import shlex
import signal
import subprocess
import time
import uuid
from pathlib import Path

from tests.systemd import image

PATIENCE = 60
CGROUPS = Path("/sys/fs/cgroup")
NSPAWN = (
    "systemd-nspawn --quiet --register=no --keep-unit --private-network --link-journal=no "
    "--resolv-conf=off --timezone=off --console=passive --machine=box --boot --directory"
)


class Container:
    def __init__(self, layers, scratch):
        self._layers = layers
        self._scratch = scratch
        self._console = scratch / "console"
        self._nspawn = None
        self._init = None
        self._cgroups = []

    @property
    def pid(self):
        """Of its systemd, as the real machine sees it."""
        return self._init

    def run(self, script, *, user=None, input=""):
        """The output of a shell script, run as root or in a user's login. It must succeed."""
        result = self.attempt(script, user=user, input=input)
        assert result.returncode == 0, (
            f"`{script}` exited {result.returncode}\n{result.stdout}{result.stderr}"
        )
        return result.stdout.strip()

    def attempt(self, script, *, user=None, input="", timeout=2 * PATIENCE):
        """Like `run`, for a script that may fail: gives `returncode`, `stdout` and `stderr`."""
        shell = ["bash", "-ec", script]
        if user:
            shell = ["runuser", "--login", user, "--command", shlex.join(shell)]
        # Inside the container's cgroups, as a login would be: systemd disowns other processes.
        cgroups = [tree / "payload/tests" for tree in self._cgroups]
        return subprocess.run(
            [*_within(cgroups), "nsenter", f"--target={self._init}", "--all", *shell],
            env=image.ENVIRONMENT,
            input=input,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )

    @property
    def on_its_network(self):
        """A prefix that runs a command of the real machine's in the container's network."""
        return ["nsenter", f"--target={self._init}", "--net"]

    def run_for_long(self, command):
        """Like `run`, with no time limit, as a service of its own."""
        result = self.attempt(f"systemd-run --quiet --wait --pipe {command}", timeout=None)
        assert result.returncode == 0, f"{result.stdout}{result.stderr}"
        return result.stdout.strip()

    def json(self, script, *, user=None):
        return json.loads(self.run(script, user=user))

    def write(self, path, text, *, user=None):
        """Create a file, and the folders above it."""
        self.run(f"mkdir -p $(dirname {path}); cat > {path}", user=user, input=text)

    def copy_in(self, source, path):
        Path(f"/proc/{self._init}/root{path}").write_bytes(Path(source).read_bytes())

    def exists(self, path):
        return self.attempt(f"test -e {path}").returncode == 0

    def journal(self, query, *, user=None):
        """The entries that `journalctl QUERY` finds, each a dict of its fields."""
        lines = self.run(f"journalctl --quiet --all --output=json {query}", user=user)
        return [json.loads(line) for line in lines.splitlines()]

    def messages(self, query, *, user=None):
        """The text of those entries, one a line."""
        return self.run(f"journalctl --quiet --all --output=cat {query}", user=user)

    def unit_property(self, name, unit="cronlite", *, user=None):
        manager = "--user" if user else "--system"
        return self.run(f"systemctl {manager} show --value --property={name} {unit}", user=user)

    def runs(self, job, *, user=None):
        """A job's runs, newest first."""
        return self.json(f"cronlite history {job} --json", user=user)["runs"]

    def api(self, path):
        """The system agent's answer to a GET under /api/v1."""
        socket = "--unix-socket /run/cronlite/api.sock"
        return self.json(f"curl --silent --fail-with-body {socket} 'http://localhost/api/v1{path}'")

    def until(self, condition, timeout=PATIENCE):
        """Poll until `condition()` gives something true, and return that."""
        deadline = time.monotonic() + timeout
        while not (found := condition()):
            assert time.monotonic() < deadline, f"still not so after {timeout} s"
            time.sleep(0.15)
        return found

    def boot(self, until=None):
        # One name in every tree: nspawn copies it from one to the other.
        name = f"cronlite-test-{uuid.uuid4().hex}"
        self._cgroups = [tree / name for tree in _trees()]
        command = [
            *_within(self._cgroups),
            *image.overlaid(self._layers, self._scratch / "changes", self._scratch),
            *("sh", "-c", 'mount -t tmpfs tmpfs /run && exec "$@"', "sh"),  # For nspawn's files.
            *("setpriv", "--pdeathsig=TERM"),
            *NSPAWN.split(),
            self._scratch / "root",
        ]
        with self._console.open("w") as console:
            self._nspawn = subprocess.Popen(
                command,
                env=image.ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
            )
        self._init = self.until(self._find_init)
        booted = "systemctl is-system-running --wait"
        self.until(
            until or (lambda: self.attempt(booted).stdout.strip() in ("running", "degraded"))
        )

    def reboot(self, until=None):
        """Shut down in good order, and boot again from the same disk."""
        self.attempt("systemctl poweroff")
        self._nspawn.wait(2 * PATIENCE)
        self.cut_power()
        self.boot(until)

    def cut_power(self):
        """End every process at once, with no warning. `boot` starts it again."""
        if self._nspawn and self._nspawn.poll() is None:
            os.kill(self._init or self._nspawn.pid, signal.SIGKILL)
            self._nspawn.wait(PATIENCE)
        self._init = None
        while self._cgroups:
            for folder, _, _ in os.walk(self._cgroups.pop(), topdown=False):
                self.until(lambda folder=folder: not Path(folder, "cgroup.procs").read_text())
                os.rmdir(folder)

    def _find_init(self):
        assert self._nspawn.poll() is None, f"could not boot: {self._console.read_text()}"
        children = ["pgrep", "--exact", "--parent", str(self._nspawn.pid), "systemd"]
        return int(subprocess.run(children, capture_output=True).stdout or 0)


def _trees():
    """The cgroup trees that systemd manages: one, or two on a hybrid host."""
    if (CGROUPS / "cgroup.controllers").exists():
        return [CGROUPS]
    return [CGROUPS / "systemd", CGROUPS / "unified"]


def _within(cgroups):
    """A command prefix that joins these cgroups."""
    joins = [f"mkdir -p {cgroup} && echo $$ > {cgroup}/cgroup.procs" for cgroup in cgroups]
    return ["sh", "-c", " && ".join([*joins, 'exec "$@"']), "sh"]
