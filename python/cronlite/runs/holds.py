"""A hold is a maintenance window, in which nothing of the jobs that it covers starts."""

from collections.abc import Iterable

from msgspec import Struct

from cronlite.jobs.job import Job


class Hold(Struct):
    id: int
    tag: str | None
    """None if it covers every job."""
    reason: str
    actor: str
    since: float
    until: float | None
    """When it ends by itself, or did end."""
    released_by: str | None = None

    def lasts_past(self, time: float) -> bool:
        return self.until is None or time < self.until

    def is_in_force(self, time: float) -> bool:
        """Also at the whole second in which it was made."""
        return int(self.since) < time + 1 and self.lasts_past(time)


def hold_at(holds: Iterable[Hold], job: Job | None, time: float) -> Hold | None:
    """A hold that covers the job at a time."""
    for hold in holds:
        covers = hold.tag is None or (job is not None and hold.tag in job.tags)
        if covers and hold.is_in_force(time):
            return hold
    return None
