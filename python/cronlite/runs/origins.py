"""What opens a run, and what follows from that."""

from enum import IntEnum
from typing import Literal, NamedTuple

from msgspec import Struct

Origin = Literal[
    "schedule", "catch_up", "trigger", "reboot", "interval", "file", "rerun", "backfill"
]


class Rank(IntEnum):
    """Who goes first when workers are short."""

    LIVE = 0
    CATCH_UP = 1
    BACKFILL = 2


class OriginRules(NamedTuple):
    rank: Rank = Rank.LIVE
    automatic: bool = False
    """Nobody asked for the run, so a pause skips it."""
    scheduled: bool = False
    """A holiday skips the run, and it catches up the missed upstream slots that it needs."""
    repeats: bool = False
    """A person asked for a past slot, which stays as it was unless an attempt starts."""
    has_deadline: bool = True
    alerts: bool = True
    needs_scheduling_agent: bool = False
    ignores_upstreams: bool = False
    waits_for_resume: bool = False
    """Nothing would bring the work up again, so a pause makes the run wait."""


ORIGINS: dict[Origin, OriginRules] = {
    "schedule": OriginRules(automatic=True, scheduled=True),
    "catch_up": OriginRules(
        Rank.CATCH_UP,
        automatic=True,
        scheduled=True,
        has_deadline=False,
        needs_scheduling_agent=True,
    ),
    "reboot": OriginRules(automatic=True),
    "interval": OriginRules(automatic=True),
    "file": OriginRules(waits_for_resume=True, needs_scheduling_agent=True),
    "trigger": OriginRules(ignores_upstreams=True),
    "rerun": OriginRules(repeats=True, has_deadline=False),
    "backfill": OriginRules(Rank.BACKFILL, repeats=True, has_deadline=False, alerts=False),
}


class Request(Struct, frozen=True, omit_defaults=True, gc=False):
    """Who or what opened a run. Each attempt keeps the request that it served."""

    origin: Origin
    actor: str | None = None
    backfill_id: int | None = None


ON_SCHEDULE, CATCHING_UP = Request("schedule"), Request("catch_up")
