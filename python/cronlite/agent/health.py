"""Whether the agent is doing its work, for `status`, `/health` and systemd."""

import os
import time
from collections.abc import Callable

from cronlite.agent.coordinator import Coordinator
from cronlite.reports.agent_state import AgentState
from cronlite.scheduler.scheduler import Mode

_STUCK_AFTER = 30.0


class HealthCheck:
    """Only looks, so it is safe from any thread."""

    def __init__(self, coordinator: Coordinator, obstacle: Callable[[], str | None]) -> None:
        self._obstacle = obstacle
        self._coordinator = coordinator
        self._started_at = time.time()

    def is_stuck(self) -> bool:
        """A blocked loop cannot answer at all; this finds one that turns but schedules nothing."""
        coordinator = self._coordinator
        last_step = coordinator.scheduler.tracker.now
        overdue = coordinator.scheduler.tracker.agenda.earliest() or coordinator.clock()
        return (
            not coordinator.stalled and coordinator.clock() - max(overdue, last_step) > _STUCK_AFTER
        )

    def state(self) -> AgentState:
        coordinator = self._coordinator
        stuck = ["the scheduler has stopped starting jobs"] if self.is_stuck() else []
        problems = [coordinator.stalled] if coordinator.stalled else stuck
        if coordinator.damage:
            problems.append(coordinator.damage)
        if obstacle := self._obstacle():
            problems.append(f"jobs cannot start: {obstacle}")
        firing = coordinator.mode is Mode.SCHEDULING
        return AgentState(
            os.getpid(), self._started_at, coordinator.workers, firing, not problems, problems
        )

    def summary(self) -> str:
        return self._coordinator.stalled or f"scheduling, with {self._coordinator.workers} workers"
