"""Whether the agent is doing its work, for `status`, `/health` and systemd."""

import os
import time

from cronlite.agent.core import Core
from cronlite.agent.state import AgentState
from cronlite.scheduler.scheduler import Role

_STUCK_AFTER = 30.0


class Health:
    """Only looks, so it is safe from any thread."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._started_at = time.time()

    def is_stuck(self) -> bool:
        """A blocked loop cannot answer at all; this finds one that turns but schedules nothing."""
        core = self._core
        last_step = core.scheduler.book.now
        overdue = core.scheduler.book.agenda.earliest() or core.clock()
        return not core.stalled and core.clock() - max(overdue, last_step) > _STUCK_AFTER

    def state(self) -> AgentState:
        core = self._core
        stuck = ["the scheduler has stopped starting jobs"] if self.is_stuck() else []
        problems = [core.stalled] if core.stalled else stuck
        firing = core.role is Role.AGENT
        return AgentState(
            os.getpid(), self._started_at, core.workers, firing, not problems, problems
        )

    def summary(self) -> str:
        return self._core.stalled or f"scheduling, with {self._core.workers} workers"
