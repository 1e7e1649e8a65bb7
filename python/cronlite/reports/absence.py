"""Why nothing was fired at some time: the host off, the agent stopped, or no agent now."""

from cronlite.reports import holds
from cronlite.reports.reading import Reading
from cronlite.store.queries.past import uptimes_around
from cronlite.store.uptimes import last_before_restores


def agent_was_up(reading: Reading, time: float) -> bool:
    before, after = uptimes_around(reading.db, time)
    if before is None:
        return False
    if before.stopped_at is None and after is None and reading.firing:
        return True
    return time <= (before.stopped_at or before.seen_at)


def absence(reading: Reading, time: float, job: str | None = None) -> str:
    """What kept schedules from being fired at `time`, as a clause."""
    if job and (hold := holds.covering(reading, job, time)):
        return f"it was {holds.describe(reading, hold, job)}"
    before, after = uptimes_around(reading.db, time)
    if before is None:
        if after is None:
            return "no agent has been started yet"
        return f"no agent was running until {reading.time_text(after.started_at, job)}"
    if agent_was_up(reading, time):
        return "the host was asleep, its clock jumped ahead, or the agent could not write its store"
    left = reading.time_text(before.stopped_at or before.seen_at, job)
    if before.started_at in last_before_restores(reading.db):
        gap = f"the store was restored from a backup that knows of no agent after {left}"
        return gap if after else f"no agent is running; {gap}"
    if after is None:
        if before.stopped_at is None:
            return f"no agent is running; the last one died, and was last seen at {left}"
        return f"no agent is running; the last one was stopped at {left}"
    back = reading.time_text(after.started_at, job)
    if after.boot_id != before.boot_id:
        if before.stopped_at is None:
            return f"the host crashed or lost power after {left}, and was back at {back}"
        return f"the host was off or restarting: the agent stopped at {left} and was back at {back}"
    if before.stopped_at is None:
        return f"the agent died after {left} and was back at {back}, while the host stayed up"
    return f"the agent was stopped from {left} to {back}, while the host stayed up"
