"""A job's schedule, with its zone, seed and anchor resolved."""

from datetime import datetime

import msgspec

from cronlite import zones
from cronlite._core import Schedule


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


def fire_alike(one: Timing | None, other: Timing | None) -> bool:
    """Whether two timings give the same slots, bounds aside, however they are spelled."""
    if one is None or other is None:
        return one is other
    return one == other or one.schedule() == other.schedule()


def timestamp_in(moment: datetime, zone: str) -> float:
    """The instant of `moment`, read on the clocks of `zone` if it names none."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=zones.tzinfo(zone))).timestamp()
