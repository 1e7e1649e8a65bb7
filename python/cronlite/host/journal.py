"""Writing to the journal, from a thread, so that a stalled journald holds up nobody.

systemd-python is not used for this: it keeps the GIL for as long as journald is stalled.
"""

import functools
import os
import queue
import socket
import threading
from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

_JOURNALD = "/run/systemd/journal/socket"

T = TypeVar("T")


class Spool(Generic[T]):
    """Takes entries at once, and writes them in order.

    It drops those beyond `limit`, and later writes `gap(count)` in their place.
    """

    def __init__(self, write: Callable[[T], None], limit: int, gap: Callable[[int], T]) -> None:
        self._write = write
        self._limit = limit
        self._gap = gap
        self._waiting: queue.SimpleQueue[T | threading.Event] = queue.SimpleQueue()
        self._dropped = 0
        self._has_thread = threading.Lock()

    def put(self, entry: T) -> None:
        if self._has_thread.acquire(blocking=False):
            try:
                threading.Thread(target=self._deliver, name="journal", daemon=True).start()
            except RuntimeError:  # the host is out of threads; the next entry tries again
                self._has_thread.release()
        if self._waiting.qsize() < self._limit:
            self._waiting.put(entry)
        else:
            self._dropped += 1

    def flush(self, seconds: float) -> None:
        """Wait at most this long until all that was put has been written."""
        if self._has_thread.locked():
            self._waiting.put(written := threading.Event())
            written.wait(seconds)

    @property
    def full(self) -> bool:
        return self._waiting.qsize() >= self._limit

    def _deliver(self) -> None:
        while True:
            entry = self._waiting.get()
            if isinstance(entry, threading.Event):
                entry.set()
                continue
            try:
                self._write(entry)
                if self._dropped and self._waiting.qsize() < self._limit // 2:
                    count, self._dropped = self._dropped, 0
                    self._write(self._gap(count))
            except OSError:
                self._dropped += 1


def journal_available() -> bool:
    """Whether standard error leads to the journal."""
    try:
        stderr = os.fstat(2)
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{stderr.st_dev}:{stderr.st_ino}"


def send(fields: Mapping[str, object]) -> None:
    """Send one entry in journald's native format. This blocks while journald is stalled."""
    # With its length in front, a value may hold line ends.
    values = ((name.encode(), str(value).encode()) for name, value in fields.items())
    parts = (b"%s\n%s%s\n" % (name, len(data).to_bytes(8, "little"), data) for name, data in values)
    _socket().sendto(b"".join(parts), _JOURNALD)


@functools.cache
def _socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
