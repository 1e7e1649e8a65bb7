"""What the runner's main thread tells the worker of one attempt."""

import os
import time

from cronlite._core import _Child
from cronlite.runner.messages import StoppedBy


class AttemptControl:
    """An attempt is prepared while the agent commits it, and starts once the agent releases it.

    Each thread sets its own field before it reads the other's, so no release is missed.
    """

    def __init__(self) -> None:
        self.wakeup: int | None = None
        """The eventfd of the worker that has taken the attempt."""
        self.released_at: tuple[float, float] | None = None
        """By the wall clock, and by the monotonic one."""
        self.withdrawn = False
        self.asked_to_stop: StoppedBy | None = None
        self.child_released = False
        self._child: _Child | None = None

    def release(self) -> None:
        """A waiting child is released from here, which spares the start a switch to its worker."""
        self.released_at = time.time(), time.monotonic()
        if not self._release_child():
            self._wake()

    def withdraw(self) -> None:
        self.withdrawn = True
        self._wake()

    def stop(self, reason: StoppedBy) -> None:
        self.asked_to_stop = self.asked_to_stop or reason
        self._wake()

    def hold(self, child: _Child) -> None:
        """For the worker: have this child released with the attempt, unless that is stopped."""
        self.child_released, self._child = False, child
        if self.released_at:
            self._release_child()

    def await_release(self) -> bool:
        """For the worker. Returns False if the attempt is withdrawn instead."""
        self.drop_child()
        while not (self.released_at or self.withdrawn):
            assert self.wakeup is not None
            os.eventfd_read(self.wakeup)
        return not self.withdrawn

    def drop_child(self) -> None:
        self._child = None

    def _release_child(self) -> bool:
        child = self._child
        if child is None or self.asked_to_stop:
            return False
        self.child_released = True
        child.release()
        return True

    def _wake(self) -> None:
        if (wakeup := self.wakeup) is not None:
            os.eventfd_write(wakeup, 1)
