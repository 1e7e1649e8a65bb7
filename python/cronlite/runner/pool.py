"""The thread pool in which attempts run."""

import os
import queue
import threading
import time
from collections.abc import Callable

from cronlite.runner.attempt import Postponed, RunningAttempt
from cronlite.runs.attempts import Outcome

_RETRY_SECONDS = 0.1


class ThreadPool:
    """Starts threads as they are first needed, and keeps them.

    In a shortage an attempt is put aside, and idle threads end, since they count against the
    host's limit on processes too. The main thread then retries a few attempts at a time.
    """

    def __init__(
        self,
        size: int,
        on_outcome: Callable[[Outcome], None],
        wake_main: Callable[[], None],
        attempts_lock: threading.Lock,
    ) -> None:
        self.obstacle = ""
        """Why attempts are waiting to start, while some are."""
        self._size = size
        self._on_outcome = on_outcome
        self._wake_main = wake_main
        self._lock = attempts_lock
        """Held by whoever wakes an attempt, so that its `wakeup` is not closed meanwhile."""
        self._queue: queue.SimpleQueue[RunningAttempt | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._workers = 0
        """The threads that have not been told to end."""
        self._busy = 0
        """The attempts that are queued or running."""
        self._postponed: list[RunningAttempt] = []
        self._retry_at = 0.0
        self._retry_count = 0
        """How many to retry next. It doubles while no retry fails."""

    def submit(self, attempt: RunningAttempt) -> None:
        with self._lock:
            self._busy += 1
        self._queue.put(attempt)
        self._add_threads()

    def retry_if_due(self) -> float | None:
        """For the main thread. Returns how long it may sleep, if not for ever."""
        if not self.obstacle:
            return None
        if (left := self._retry_at - time.monotonic()) > 0:
            return left
        self._retry_at = time.monotonic() + _RETRY_SECONDS
        with self._lock:
            if self._retry_count and not self._postponed:
                self.obstacle = ""
            count = self._retry_count = min(2 * self._retry_count or 1, self._size)
            # Those that only wait to be reported as stopped go first.
            self._postponed.sort(key=lambda each: not each.control.asked_to_stop)
            due, self._postponed = self._postponed[:count], self._postponed[count:]
        self._add_threads()
        for attempt in due:
            self.submit(attempt)
        return _RETRY_SECONDS

    def close(self) -> None:
        """Wait until the workers have cleaned up."""
        for _ in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            thread.join()

    def _add_threads(self) -> None:
        while self._workers < min(self._busy, self._size):
            wakeup = None
            try:
                wakeup = os.eventfd(0)
                thread = threading.Thread(target=self._work, args=(wakeup,), daemon=True)
                thread.start()
            except (OSError, RuntimeError) as error:
                if wakeup is not None:
                    os.close(wakeup)
                self.obstacle, self._retry_count = f"no worker thread can be started ({error})", 0
                return
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
            with self._lock:
                self._workers += 1

    def _work(self, wakeup: int) -> None:
        while attempt := self._queue.get():
            attempt.control.wakeup = wakeup
            try:
                outcome = attempt.run()
            except Postponed as obstacle:
                attempt.clean_up()
                self._postpone(attempt, str(obstacle))
                continue
            with self._lock:
                attempt.control.wakeup = None
                self._busy -= 1
            if outcome and outcome.attempt:
                self._on_outcome(outcome)
                # The agent may have been woken on this core, and the next start waits for it.
                os.sched_yield()
            attempt.clean_up()
            if outcome and not outcome.attempt:  # a sensor's next probe will use the same names
                self._on_outcome(outcome)
        os.close(wakeup)

    def _postpone(self, attempt: RunningAttempt, obstacle: str) -> None:
        with self._lock:
            attempt.control.wakeup = None
            self._busy -= 1
            self._postponed.append(attempt)
            self.obstacle, self._retry_count = obstacle, 0
            while self._workers > self._busy:
                self._workers -= 1
                self._queue.put(None)
        self._wake_main()
