"""What only a live agent knows about itself."""

from typing import NamedTuple


class AgentState(NamedTuple):
    pid: int
    started_at: float
    workers: int
    fires_schedules: bool
    healthy: bool
    problems: list[str]
