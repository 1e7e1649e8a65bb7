"""A job's schedule with nothing left open: zone, seed and anchor are all settled."""

import math
import re
from datetime import datetime

import msgspec

from cronlite import zones
from cronlite._core import Schedule, job_trigger
from cronlite.jobs.job import Job

_PICKS_FROM_SEED = re.compile(r"~|(?<![a-z])h(?![a-z])", re.IGNORECASE)


class Timing(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """All that decides a job's slots. Times are Unix seconds, and both bounds are included."""

    expression: str
    zone: str
    dialect: str = "cron"
    seed: str | None = None
    anchor: int | None = None
    starts_at: int | None = None
    ends_at: int | None = None
    calendar: str | None = None
    on_holiday: str = "skip"

    def schedule(self) -> Schedule:
        return Schedule(
            self.expression,
            self.zone,
            dialect=self.dialect,
            seed=self.seed,
            anchor=self.anchor,
            calendar=self.calendar,
            on_holiday=self.on_holiday,
        )


def own_timing(job: Job, zone: str, created_at: float) -> Timing | None:
    """The timing that a job's own expression gives, or None if it gives no slots."""
    if job.expression is None or job_trigger(job.expression):
        return None
    starts_at, ends_at = bounds(job, zone)
    anchor = None
    if job.expression.lstrip().lower().startswith("@every"):
        anchor = int(created_at) if starts_at is None else starts_at
    # Seed and anchor are set only where they count, so that like schedules compare equal.
    seed = job.name if _PICKS_FROM_SEED.search(job.expression) else None
    return Timing(
        job.expression,
        zone,
        job.dialect,
        seed,
        anchor,
        starts_at,
        ends_at,
        job.calendar,
        job.on_holiday,
    )


def followed_timing(job: Job, zone: str, upstream: list[Timing]) -> Timing:
    """The slots that a job takes from upstreams of one schedule, by its own bounds and calendar."""
    own_start, own_end = bounds(job, zone)
    starts = [own_start, *(timing.starts_at for timing in upstream)]
    # It outlasts an upstream that ends early, whose end then reaches it as a skip.
    upstream_ends = [timing.ends_at for timing in upstream if timing.ends_at is not None]
    ends = [own_end, max(upstream_ends) if len(upstream_ends) == len(upstream) else None]
    holidays = job if job.calendar else upstream[0]
    return msgspec.structs.replace(
        upstream[0],
        calendar=holidays.calendar,
        on_holiday=holidays.on_holiday,
        starts_at=max((start for start in starts if start is not None), default=None),
        ends_at=min((end for end in ends if end is not None), default=None),
    )


def fire_alike(one: Timing | None, other: Timing | None) -> bool:
    """Whether two timings give the same slots, bounds aside, however they are spelled."""
    if one is None or other is None:
        return one is other
    return one == other or one.schedule() == other.schedule()


def bounds(job: Job, zone: str) -> tuple[int | None, int | None]:
    """A job's `starts_at` and `ends_at` as the first and last whole second."""
    return (
        None if job.starts_at is None else math.ceil(timestamp_in(job.starts_at, zone)),
        None if job.ends_at is None else math.floor(timestamp_in(job.ends_at, zone)),
    )


def timestamp_in(moment: datetime, zone: str) -> float:
    """The instant of `moment`, read on the clocks of `zone` if it names none."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=zones.tzinfo(zone))).timestamp()
