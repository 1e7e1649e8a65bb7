"""Keeping the store's housekeeping and its readers from making a start late."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from cronlite.agent.coordinator import Coordinator

_COMMITS_TO_A_CHECKPOINT = 24
_LULL = 0.1
_AT_ONCE = 1e-6


class Checkpoints:
    """Takes them in lulls. Otherwise SQLite does, within a commit for which a start is waiting."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator
        self._taken_at = 0
        self._timer: asyncio.TimerHandle | None = None

    def committed(self) -> None:
        commits = self._coordinator.commits
        if self._timer is None and commits >= self._taken_at + _COMMITS_TO_A_CHECKPOINT:
            self._timer = asyncio.get_running_loop().call_later(_LULL, self._take, commits)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _take(self, commits_before: int) -> None:
        coordinator, self._timer = self._coordinator, None
        wake = coordinator.scheduler.next_wake()
        if coordinator.commits != commits_before:
            self.committed()
        elif wake is None or wake > coordinator.clock() + _LULL:
            coordinator.checkpoint()
            self._taken_at = commits_before


@contextmanager
def ahead_of_readers() -> Iterator[None]:
    """A step gives up the GIL at each of its many SQLite calls. Meanwhile it gets it back fast."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_AT_ONCE)
    try:
        yield
    finally:
        sys.setswitchinterval(usual + _AT_ONCE / 2)  # Python rounds it down to microseconds.
