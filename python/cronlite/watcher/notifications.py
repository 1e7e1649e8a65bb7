"""The kernel's notifications, which all of a watcher's jobs get through one inotify instance."""

import asyncio
import os
import select
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from inotify_simple import INotify, flags

Listener = Callable[[str, str, int], None]
"""Told the watched path, the name within it and the event's flags."""

ITSELF: int = flags.MOVE_SELF | flags.DELETE_SELF
LINK_ITSELF: int = ITSELF | flags.ATTRIB | flags.DONT_FOLLOW
REPLACED: int = ITSELF | flags.DELETE | flags.MOVED_TO
CREATED: int = REPLACED | flags.CREATE
_CHANGED = flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB
CONTENTS: int = CREATED | _CHANGED | flags.MOVED_FROM | flags.EXCL_UNLINK

# The kernel merges like events, so a short rest makes a busy writer cheap.
_REST = 0.005


class Notifications:
    def __init__(self, on_overflow: Callable[[], None]) -> None:
        self._on_overflow = on_overflow
        self._loop = asyncio.get_running_loop()
        self._inotify: INotify | None = None
        self._lock = threading.Lock()
        self._listeners: dict[int, set[tuple[Listener, str]]] = {}
        self._ended: set[int] = set()
        """Watches that ended while some thread was adding one, and may have been given to it."""
        self._adding = 0

    def add(self, path: str, mask: int, listener: Listener) -> int:
        """For threads, as it may stall. Raises OSError."""
        with self._lock:
            if self._inotify is None:
                self._inotify = INotify()
                self._loop.call_soon_threadsafe(self._listen)
            inotify = self._inotify
            self._adding += 1
        try:
            while True:
                number: int = inotify.add_watch(path, mask | flags.MASK_ADD)
                with self._lock:
                    if number not in self._ended:
                        self._listeners.setdefault(number, set()).add((listener, path))
                        return number
        finally:
            with self._lock:
                self._adding -= 1
                if not self._adding:
                    self._ended.clear()

    def remove(self, watches: Iterable[tuple[int, str]], listener: Listener) -> None:
        for number, path in watches:
            with self._lock:
                listeners = self._listeners.get(number, set())
                listeners.discard((listener, path))
                if not listeners and self._inotify:
                    self._end(number)
                    with suppress(OSError):
                        self._inotify.rm_watch(number)

    def pass_on(self) -> None:
        """Tell the listeners of all that has happened so far."""
        for number, mask, _, name in self._inotify.read(timeout=0) if self._inotify else ():
            if mask & flags.Q_OVERFLOW:
                self._on_overflow()
            with self._lock:
                listeners = list(self._listeners.get(number, ()))
                if mask & flags.IGNORED:
                    self._end(number)
            for listener, path in listeners:
                listener(path, name, mask)

    def _end(self, number: int) -> None:
        self._listeners.pop(number, None)
        if self._adding:
            self._ended.add(number)

    def _listen(self) -> None:
        assert self._inotify is not None
        self._loop.add_reader(self._inotify, self._on_readable)

    def _on_readable(self) -> None:
        assert self._inotify is not None
        self._loop.remove_reader(self._inotify)
        self._loop.call_later(_REST, self._listen)
        self.pass_on()


def changed_mount_points() -> Iterator[set[str]]:
    """Waits for each change. inotify says nothing of a filesystem that is mounted over a folder."""
    with open("/proc/self/mounts", "rb", buffering=0) as table:
        poll, before = select.poll(), set(table.read().splitlines())
        poll.register(table, select.POLLPRI)
        while poll.poll():
            table.seek(0)
            now = set(table.read().splitlines())
            # A space in a mount point stands as an octal escape.
            points = (line.split(b" ")[1].decode("unicode_escape") for line in now ^ before)
            yield {os.fsdecode(point.encode("latin-1")) for point in points}
            before = now
