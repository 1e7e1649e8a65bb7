"""An attempt's processes where there is no cgroup.

They carry a mark: a huge number as their soft RLIMIT_LOCKS, which Linux has not enforced since
2.4. Unlike a process group, a parent or the environment, it survives `setsid`, a double fork and
`env -i`; and it follows from the attempt's name, so it still serves when the runner is dead.
A process that resets its limits, as `sudo` may, is found through its parent or session.
"""

import ctypes
import os
import resource
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from cronlite.runner.enclosure import Enclosure
from cronlite.runner.messages import Key

_RLIMIT_LOCKS = 10
_PR_SET_CHILD_SUBREAPER = 36
_WNOTHREAD = 0x20000000


class _Process(NamedTuple):
    pid: int
    started: int
    parent: int
    session: int


class Orphans:
    """Makes the runner the parent of every process that a job abandons.

    The kernel hands them to the main thread, whereas a job is the child of its worker thread.
    """

    def __init__(self) -> None:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)
        self._list: int | None = None
        with suppress(OSError):
            self._list = os.open(f"/proc/self/task/{os.getpid()}/children", os.O_RDONLY)

    def listing(self) -> bytes | None:
        """Their ids in the order of adoption, if the kernel tells and one page holds them."""
        listing = None if self._list is None else os.pread(self._list, 4096, 0)
        return listing if listing is not None and len(listing) < 4000 else None

    def reap(self) -> bool:
        """Collect those that have ended, and say if any had. For the main thread only."""
        reaped = False
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG | _WNOTHREAD)[0]:
                reaped = True
        return reaped


class ProcessTree(Enclosure):
    def __init__(self, runner: str, key: Key, orphans: Orphans | None = None) -> None:
        serial = (key[0] * 1021 + key[1]) % 2**30
        self._mark = 1 << 62 | zlib.crc32(runner.encode()) << 30 | serial
        self._orphans = orphans
        self._orphans_before = orphans.listing() if orphans else None
        self._own_limits = resource.getrlimit(_RLIMIT_LOCKS)
        self._seen: set[tuple[int, int]] = set()

    def enter(self) -> None:
        self._own_limits = resource.getrlimit(_RLIMIT_LOCKS)
        with suppress(ValueError, OverflowError):
            resource.setrlimit(_RLIMIT_LOCKS, (self._mark, self._own_limits[1]))

    def leave(self) -> None:
        resource.setrlimit(_RLIMIT_LOCKS, self._own_limits)

    def members(self) -> list[int]:
        relatives = defaultdict(list)
        found = []
        for process in _living_processes():
            relatives["child", process.parent].append(process)
            relatives["session", process.session].append(process)
            if process[:2] in self._seen or process.pid == self.leader or self._marks(process.pid):
                found.append(process)
        members = set()
        while found:
            process = found.pop()
            members.add(process[:2])
            found += relatives.pop(("child", process.pid), ())
            found += relatives.pop(("session", process.session), ())
        self._seen = members
        return sorted(pid for pid, _ in members)

    def left_behind(self) -> int:
        # Whatever outlives the main process descends from a new orphan: mostly there is none.
        now = self._orphans.listing() if self._orphans else None
        if now is not None and now == self._orphans_before:
            return 0
        return super().left_behind()

    def _marks(self, pid: int) -> bool:
        try:
            return resource.prlimit(pid, _RLIMIT_LOCKS)[0] == self._mark
        except PermissionError:
            return b" %d " % self._mark in _read(f"/proc/{pid}/limits")
        except OSError:
            return False


def _living_processes() -> Iterator[_Process]:
    for name in os.listdir("/proc"):
        if name.isdecimal() and (stat := _read(f"/proc/{name}/stat")):
            fields = stat.rpartition(b")")[2].split()
            # A process whose first thread has ended shows as a zombie while the others work.
            if fields[0] not in b"ZX" or int(fields[17]) > 1:
                yield _Process(int(name), int(fields[19]), int(fields[1]), int(fields[3]))


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(4096)
    except OSError:
        return b""
