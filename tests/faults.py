"""Real faults of a host, made small and private: a stalled filesystem, and a limit on tasks."""

import contextlib
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.harness import wait_for

_MOUNT_AND_WAIT = """
import ctypes, os, sys
options = f"fd={os.open('/dev/fuse', os.O_RDWR)},rootmode=40000,user_id=0,group_id=0,allow_other"
print(ctypes.CDLL(None).mount(b"stalled", os.fsencode(sys.argv[1]), b"fuse", 0, options.encode()))
sys.stdin.read()
"""


@contextlib.contextmanager
def stalled_folder(mount_point):
    """A folder on a FUSE filesystem that never answers. Only root can reach it.

    It is mounted in a namespace of its own, so nothing else on the machine can hang on it.
    """
    if os.geteuid() != 0 or not os.path.exists("/dev/fuse"):
        pytest.skip("needs root and /dev/fuse, to mount a filesystem that stalls")
    os.makedirs(mount_point, exist_ok=True)
    command = ["unshare", "--mount", sys.executable, "-uc", _MOUNT_AND_WAIT, mount_point]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == b"0\n"
        yield f"/proc/{server.pid}/root{mount_point}"


@pytest.fixture
def stalled(tmp_path):
    with stalled_folder(tmp_path / "stalled") as folder:
        yield folder


class TaskLimit:
    """A cgroup that limits the processes and threads of those that are put in it."""

    def __init__(self):
        hybrid = Path("/sys/fs/cgroup/pids")
        self._tree = hybrid if hybrid.is_dir() else hybrid.parent
        self._path = self._tree / f"cronlite-test-{uuid.uuid4().hex}"
        self._path.mkdir()

    def add(self, pid):
        (self._path / "cgroup.procs").write_text(str(pid))

    def set(self, tasks):
        (self._path / "pids.max").write_text(str(tasks))

    @property
    def current(self):
        return int((self._path / "pids.current").read_text())

    @property
    def refusals(self):
        return int((self._path / "pids.events").read_text().split()[1])

    def close(self):
        def removed():
            for pid in (self._path / "cgroup.procs").read_text().split():
                with contextlib.suppress(OSError):
                    (self._tree / "cgroup.procs").write_text(pid)
            with contextlib.suppress(OSError):
                self._path.rmdir()
            return not self._path.exists()

        self.set("max")
        wait_for(removed)


@pytest.fixture
def task_limit():
    if os.geteuid() != 0:
        pytest.skip("needs root, to make a cgroup")
    with contextlib.closing(TaskLimit()) as limit:
        yield limit
