"""A cgroup for each attempt, inside the scope that systemd delegates to the runner."""

import os
from contextlib import suppress

from cronlite.host.cgroups import controllers, unified_tree
from cronlite.host.systemd import own_cgroup
from cronlite.runner.descendants import SPAWN_LOCK, Descendants, Usage, read_kernel_file
from cronlite.runner.folder import key_name
from cronlite.runner.messages import Key


class ScopeCgroup:
    """The scope's cgroup. The runner moves to a child, so that it may enable controllers."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.has_memory = False
        self._home = -1
        self.occupied: set[str] = set()
        """The cgroups of ended attempts that left processes behind."""

    @classmethod
    def take_over(cls, scope: str) -> "ScopeCgroup | None":
        tree, place = unified_tree(), own_cgroup()
        if tree is None or not place.endswith(f"/{scope}"):
            return None
        cgroups = cls(tree + place)
        try:
            os.mkdir(f"{cgroups.path}/runner")
            cgroups._home = os.open(f"{cgroups.path}/runner/cgroup.procs", os.O_WRONLY)
            cgroups.go_home()
        except OSError:
            return None
        if "memory" in controllers(cgroups.path):
            with suppress(OSError):
                _write(f"{cgroups.path}/cgroup.subtree_control", "+memory")
                cgroups.has_memory = True
        return cgroups

    def go_home(self) -> None:
        os.write(self._home, b"0")

    def remove(self, path: str) -> None:
        try:
            os.rmdir(path)
        except OSError:
            # Add it before looking, or its last process could end unnoticed in between.
            self.occupied.add(path)
            if _populated(path):
                return
            for folder, _, _ in os.walk(path, topdown=False):  # a job may have made its own
                with suppress(OSError):
                    os.rmdir(folder)
        self.occupied.discard(path)

    def remove_emptied(self) -> None:
        if self.occupied:
            with SPAWN_LOCK:
                for path in self.occupied.copy():
                    self.remove(path)


class Cgroup(Descendants):
    def __init__(self, parent: ScopeCgroup, key: Key, memory_max: int | None = None) -> None:
        self._parent = parent
        self._path = f"{parent.path}/{key_name(key)}"
        self._memory_max = memory_max

    def enter(self) -> None:
        try:
            os.mkdir(self._path)
        except FileExistsError:
            self._parent.occupied.discard(self._path)
            # A limit holds only while the runner is outside, or the kernel might kill the runner.
            if self._parent.has_memory:
                _write(f"{self._path}/memory.max", "max")
        _write(f"{self._path}/cgroup.procs", "0")

    def leave(self) -> None:
        self._parent.go_home()
        if self._memory_max is not None:
            with suppress(FileNotFoundError):  # a kernel without swap accounting
                _write(f"{self._path}/memory.swap.max", "0")
            _write(f"{self._path}/memory.max", str(self._memory_max))

    def members(self) -> list[int]:
        if not _populated(self._path):
            return []
        return [pid for folder, _, _ in os.walk(self._path) for pid in _processes(folder)]

    def kill(self) -> int:
        with suppress(OSError):  # before Linux 5.14
            _write(f"{self._path}/cgroup.kill", "1")
        return super().kill()

    def usage(self) -> Usage:
        microseconds = _figure(f"{self._path}/cpu.stat", b"usage_usec")
        cpu_time = None if microseconds is None else microseconds / 1e6
        if not self._parent.has_memory:
            return Usage(cpu_time)
        peak = read_kernel_file(f"{self._path}/memory.peak")  # from Linux 5.19
        oom_kills = _figure(f"{self._path}/memory.events", b"oom_kill")
        return Usage(cpu_time, int(peak) if peak else None, oom_kills or 0)

    def release(self) -> None:
        self._parent.remove(self._path)


def _populated(path: str) -> bool:
    return b"populated 1" in read_kernel_file(f"{path}/cgroup.events")


def _write(path: str, text: str) -> None:
    descriptor = os.open(path, os.O_WRONLY)
    try:
        os.write(descriptor, text.encode())
    finally:
        os.close(descriptor)


def _processes(path: str) -> list[int]:
    with suppress(OSError), open(f"{path}/cgroup.procs") as file:
        return [pid for pid in map(int, file) if pid]  # 0 is one in another pid namespace
    return []


def _figure(path: str, name: bytes) -> int | None:
    words = read_kernel_file(path).split()
    return int(words[words.index(name) + 1]) if name in words else None
