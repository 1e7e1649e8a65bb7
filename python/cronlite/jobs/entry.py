"""A job as it is stored: its definition, and what follows from its place among the others."""

from datetime import UTC, datetime

import msgspec

from cronlite import zones
from cronlite.jobs.job import CatchUp, Job
from cronlite.jobs.schedule.timetable import Timetable
from cronlite.problems import ScheduleError


class Entry(msgspec.Struct, frozen=True, gc=False):
    job: Job
    source: str | None
    """The job file that owns it."""
    created_at: float
    timetable: Timetable
    zone: str
    catch_up: CatchUp
    depth: int
    """The longest chain of upstreams above it, so that sorting by depth puts parents first."""
    paused_in_file: bool = False
    """What its file last said. The job is paused if its file or a person says so."""

    @property
    def has_slots(self) -> bool:
        return self.timetable.timing is not None

    @property
    def follows_runs(self) -> bool:
        """Whether it runs behind each run of its upstreams, for want of slots to share."""
        return self.job.expression is None and bool(self.job.depends_on) and not self.has_slots

    @property
    def keeps_every_slot(self) -> bool:
        """Whether its slots queue, however many, instead of being skipped for overlap."""
        return self.catch_up == "all" and self.job.overlap != "skip"

    def require_zone(self) -> None:
        """An upgrade of the host's zone data can take a name away."""
        zones.tzinfo(self.zone)

    def local(self, time: float) -> datetime:
        """In the job's zone; if that has gone, in UTC, so that its runs can still be shown."""
        try:
            return datetime.fromtimestamp(time, zones.tzinfo(self.zone))
        except ScheduleError:
            return datetime.fromtimestamp(time, UTC)

    def stamp(self, time: int) -> str:
        """RFC 3339 in the job's zone, for programs and commands."""
        return self.local(time).isoformat()

    def time_text(self, time: float) -> str:
        return time_text(self.local(int(time)))


def time_text(moment: datetime) -> str:
    """A time as it stands in a sentence: `2027-03-02 02:14 CET`."""
    clock = moment.time().isoformat("seconds" if moment.second else "minutes")
    return f"{moment.date()} {clock} {moment.tzname()}"
