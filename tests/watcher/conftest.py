import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.harness import wait_for

RECORD = 'printf "%s\\0" "$CRONLITE_FILE=$(cat "$CRONLITE_FILE")" >> "$CRONLITE_JOB.ran"'


class Drop:
    """A folder `in` that is watched by a job, which writes down each file and what it held."""

    def __init__(self, home, root):
        self.home, self.root, self.folder = home, root, root / "in"
        self.folder.mkdir()
        self._markers = 0

    def add(self, name="ingest", glob="in/*.csv", settle=0.05, command=RECORD, **keys):
        on_file = {"glob": str(glob), "settle": settle}
        return self.home.add(name, command, on_file=on_file, working_dir=str(self.root), **keys)

    def put(self, name, text="whole"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def ran(self, job="ingest"):
        record = self.root / f"{job}.ran"
        lines = os.fsdecode(record.read_bytes()).split("\0")[:-1] if record.exists() else []
        return [line.removeprefix(f"{self.folder}/") for line in lines]

    def all_that_ran(self, job="ingest", marker="marker{}.csv"):
        """Files settle and run in order, so nothing earlier is left once a further one has run."""
        self._markers += 1
        name = marker.format(self._markers)
        self.put(name)
        wait_for(lambda: any(each.endswith(f"{name}=whole") for each in self.ran(job)))
        wait_for(lambda: not self.home.runs(job, state="waiting,running"))
        return sorted(each for each in self.ran(job) if "marker" not in each)

    def problem(self, job="ingest"):
        return self.home.client.job(job)["problem"]

    def watcher_pids(self):
        def is_watcher(pid):
            try:
                return b"cronlite.watcher" in Path(f"/proc/{pid}/cmdline").read_bytes()
            except OSError:
                return False

        return list(filter(is_watcher, self.home.pids()))


@pytest.fixture
def drop(agent):
    """In a folder that any user can reach."""
    root = Path(tempfile.mkdtemp())
    root.chmod(0o777)
    yield Drop(agent, root)
    shutil.rmtree(root)


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("needs root, to become other users and to mount")
