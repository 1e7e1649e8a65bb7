"""The processes that jobs abandon, which the runner adopts and reaps."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from cronlite.host import libc

_WNOTHREAD = 0x20000000
_BUSY_SECONDS = 0.25


class Orphans:
    """Makes the runner the parent of every process that a job abandons.

    The kernel hands them to the main thread, whereas a job is the child of its worker thread.
    """

    def __init__(self) -> None:
        libc.adopt_orphans()
        self.last_listing: bytes | None = b""
        self._list: int | None = None
        with suppress(OSError):
            self._list = os.open(f"/proc/self/task/{os.getpid()}/children", os.O_RDONLY)

    def listing(self) -> bytes | None:
        """Their ids in the order of adoption, if the kernel tells and one page holds them."""
        listing = None if self._list is None else os.pread(self._list, 4096, 0)
        if listing is not None and len(listing) > 4000:
            listing = None
        self.last_listing = listing
        return listing

    def reap(self) -> bool:
        """Collect those that have ended, and say if any had. For the main thread only."""
        reaped = False
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG | _WNOTHREAD)[0]:
                reaped = True
        return reaped


class Reaper:
    """Says when the main thread reaps: on SIGCHLD, but by the clock while attempts are starting.

    Every attempt's end raises that signal too, and waking for each would slow a burst of them.
    """

    def __init__(self, reap: Callable[[], None]) -> None:
        self._reap = reap
        self._busy_until: float | None = 0.0

    def busy(self) -> None:
        if self._busy_until is None:
            self._busy_until = time.monotonic() + _BUSY_SECONDS
            libc.restore_default(signal.SIGCHLD)

    def reap_if_due(self) -> float | None:
        """Reap if it is time. Returns how long the caller may sleep, if not for ever."""
        if self._busy_until is not None:
            if (left := self._busy_until - time.monotonic()) > 0:
                return left
            self._busy_until = None
            signal.signal(signal.SIGCHLD, lambda *_: None)
        self._reap()
        return None
