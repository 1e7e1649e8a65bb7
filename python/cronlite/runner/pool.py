"""The fixed-size thread pool in which attempts run."""

import os
import queue
import threading
from collections.abc import Callable

from cronlite.runner.attempt import RunningAttempt
from cronlite.runs.attempts import Outcome


class ThreadPool:
    """Starts threads as they are first needed, and keeps them."""

    def __init__(self, size: int, on_outcome: Callable[[RunningAttempt, Outcome], None]) -> None:
        self._size = size
        self._on_outcome = on_outcome
        self._queue: queue.SimpleQueue[RunningAttempt | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []

    def submit(self, attempt: RunningAttempt, unfinished: int) -> None:
        """`unfinished` counts the attempts that have no outcome yet, this one included."""
        self._queue.put(attempt)
        if len(self._threads) < min(unfinished, self._size):
            self._add_thread()

    def close(self) -> None:
        """Wait until the workers have cleaned up."""
        for _ in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            thread.join()

    def _add_thread(self) -> None:
        wakeup = os.eventfd(0)
        thread = threading.Thread(target=self._work, args=(wakeup,), daemon=True)
        try:
            thread.start()
        except RuntimeError:
            # At the host's limit on tasks, the attempt waits for a thread that exists.
            os.close(wakeup)
            if not self._threads:
                raise
        else:
            self._threads.append(thread)

    def _work(self, wakeup: int) -> None:
        while attempt := self._queue.get():
            attempt.wakeup = wakeup
            outcome = attempt.run()
            if outcome.attempt:
                self._on_outcome(attempt, outcome)
                attempt.clean_up()
            else:  # a sensor's next probe will use the same names
                attempt.clean_up()
                self._on_outcome(attempt, outcome)
