"""Tells an attempt that a shutdown ended from one that ended by itself.

systemd sends TERM to the jobs and the runner together, so a job may be gone before the runner
knows why; and one that handles TERM may exit with any code, 0 included.
"""

import signal
import threading

from cronlite.runner import scope

_AFTER_TERM_SECONDS = 0.25
_AFTER_OTHER_SECONDS = 0.05
_NO_ANSWER_SECONDS = 1.0


class Shutdown:
    """The runner's end, ordered by systemd stopping its scope or by a TERM from anyone else."""

    def __init__(self, scope_name: str | None) -> None:
        self.agent_present = True
        self._scope = scope_name
        self._begun = threading.Event()
        self._asking = threading.Lock()
        self._by_systemd = False

    @property
    def begun(self) -> bool:
        return self._begun.is_set()

    def begin(self) -> None:
        self._begun.set()

    def reached_jobs(self) -> bool:
        """Whether systemd has sent TERM to the jobs. A second one would disturb their clean-up."""
        if self._scope and not self._by_systemd:
            with self._asking:
                stopping = self._by_systemd or scope.is_stopping(self._scope)
            # `systemctl` runs in the scope too, so the same TERM may have killed it.
            if stopping or (stopping is None and self._begun.wait(_NO_ANSWER_SECONDS)):
                self._by_systemd = True
        return self._by_systemd

    def ended(self, status: int | None, seconds: float) -> bool:
        """Whether a shutdown ended this command, which ran for `seconds`."""
        if self._scope is None:
            return False
        # Asking systemd is exact but slow. A host that shuts down stops the agent's unit first,
        # so while an agent is there it is enough to listen briefly for our own TERM.
        if self.agent_present and not self.begun:
            if status in (-signal.SIGTERM, 128 + signal.SIGTERM):
                wait = _AFTER_TERM_SECONDS
            else:
                wait = min(round(seconds / 100, 3), _AFTER_OTHER_SECONDS)
            if wait <= 0 or not self._begun.wait(wait):
                return False
        return self.reached_jobs()
