"""A runner's folder: how a later agent finds the runner, or what it left.

    socket          accepts connections for exactly as long as the runner lives
    results         a link to the jobs' result files, there from before the runner takes its first
                    attempt until it has accounted for its last
    cgroup          a link to the cgroup that holds the attempts' cgroups
    RUN-N.json      an outcome that no agent has recorded yet
    errors          the runner's standard error

Agents read the folders of older runners, so nothing in this layout may change its meaning.
"""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from cronlite.runner.messages import Key
from cronlite.runs.attempts import Outcome

_RESULTS_PREFIX = "cronlite-results-"
_UNLOCKED_SECONDS = 60


def key_name(key: Key) -> str:
    return f"{key[0]}-{key[1]}"


class RunnerFolder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.name = os.path.basename(path)
        self.errors = f"{path}/errors"
        self._results = f"{path}/results"
        self._own_results: str | None = None
        self._cgroup = f"{path}/cgroup"

    @contextmanager
    def socket_address(self) -> Iterator[str]:
        """A name for the socket that fits an address's 108 bytes, however deep the folder is."""
        with _opened(self.path) as folder:
            yield f"/proc/self/fd/{folder}/socket"

    def begin(self, memory_folder: str | None, cgroup: str | None) -> str:
        """Declare that attempts may start from now on. Returns the folder for result files.

        They go under `memory_folder` if they can: a full disk leaves it writable, and a job of
        another user cannot enter the agent's state.
        """
        results = f"{memory_folder or self.path}/{_RESULTS_PREFIX}{self.name}"
        try:
            _remove_abandoned_results(os.path.dirname(results))
            os.mkdir(results)
        except OSError:
            if memory_folder is None:
                raise
            return self.begin(None, cgroup)
        self._own_results = results
        os.chmod(results, 0o711)
        fcntl.flock(os.open(results, os.O_RDONLY), fcntl.LOCK_SH)  # for the rest of its life
        if cgroup:
            os.symlink(cgroup, self._cgroup)
        os.symlink(results, self._results)
        return results

    def end(self) -> None:
        """Declare that every attempt which started is recorded, or has its outcome saved here."""
        with suppress(OSError):
            shutil.rmtree(self._own_results or os.readlink(self._results), ignore_errors=True)
            os.unlink(self._results)

    @property
    def unfinished(self) -> bool:
        """Whether the runner, if it is dead, may have started attempts that left no outcome."""
        return os.path.islink(self._results)

    @property
    def cgroup(self) -> str | None:
        return os.readlink(self._cgroup) if os.path.islink(self._cgroup) else None

    def save(self, outcome: Outcome) -> None:
        path = self._outcome(outcome.key)
        with open(f"{path}.new", "wb", opener=open_private) as file:
            file.write(msgspec.json.encode(outcome))
            file.flush()
            os.fsync(file.fileno())
        os.rename(f"{path}.new", path)
        with _opened(self.path) as folder:
            os.fsync(folder)

    def has_outcome(self, key: Key) -> bool:
        return os.path.exists(self._outcome(key))

    def load(self, key: Key) -> Outcome | None:
        """The saved outcome, unless there is none or it is damaged."""
        try:
            with open(self._outcome(key), "rb") as file:
                return msgspec.json.decode(file.read(), type=Outcome)
        except (OSError, ValueError, msgspec.DecodeError):
            return None

    def forget(self, key: Key) -> None:
        with suppress(OSError):
            os.unlink(self._outcome(key))

    def last_error(self) -> str:
        with suppress(OSError), open(self.errors, errors="replace") as file:
            return file.read().strip().rpartition("\n")[2]
        return ""

    def remove(self) -> None:
        self.end()
        shutil.rmtree(self.path, ignore_errors=True)

    def _outcome(self, key: Key) -> str:
        return f"{self.path}/{key_name(key)}.json"


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def make_private_folder(path: str) -> None:
    """Like `os.makedirs`, which gives its mode to the last folder only."""
    if not os.path.isdir(parent := os.path.dirname(os.path.abspath(path))):
        make_private_folder(parent)
    with suppress(FileExistsError):
        os.mkdir(path, 0o700)


def _remove_abandoned_results(parent: str) -> None:
    """Remove what killed runners left, if their state was deleted before an agent could."""
    for name in os.listdir(parent):
        if name.startswith(_RESULTS_PREFIX):
            with suppress(OSError), _opened(f"{parent}/{name}") as folder:
                status = os.fstat(folder)
                had_time_to_lock = status.st_mtime < time.time() - _UNLOCKED_SECONDS
                if status.st_uid == os.geteuid() and had_time_to_lock:
                    fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(f"{parent}/{name}")


@contextmanager
def _opened(folder: str) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
