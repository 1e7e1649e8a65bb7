"""What an expression means, as every face shows it. Needs no store."""

import math
import time
from datetime import datetime, timedelta
from typing import Any

import msgspec

from cronlite import calendars, zones
from cronlite._core import Schedule, explain
from cronlite.errors import InvalidError
from cronlite.jobs.schedule.expression import needs_seed, trigger_in
from cronlite.reports.views.expressions import Explanation, NextRuns
from cronlite.times import parse_time

MAX_COUNT = 1000


class ExpressionQuery(msgspec.Struct, forbid_unknown_fields=True):
    """An expression or a list, in the host's zone and from now by default. `count` is up to 1,000.

    `seed` is the name of the job that the expression is for, from which `H` picks its value.
    `@every` counts from the start, as it would for a job added then.
    """

    expression: str | list[str]
    tz: str | None = None
    after: str | None = None
    count: int = 5
    dialect: str = "cron"
    seed: str | None = None
    calendar: str | None = None
    on_holiday: str = "skip"

    @property
    def reads_file(self) -> bool:
        return self.calendar is not None and calendars.is_file(self.calendar)

    def resolve(self) -> tuple[str, datetime, dict[str, Any]]:
        """The zone, the start, and the other arguments of a `Schedule`."""
        zone, instant = self.tz or zones.host_zone(), time.time()
        if self.after is not None:
            instant, _ = parse_time(self.after, zone, instant)
        options = {
            "dialect": self.dialect,
            "seed": (self.seed or "example") if needs_seed(self.expression, self.dialect) else None,
            "anchor": math.floor(instant),
            "calendar": self.calendar,
            "on_holiday": self.on_holiday,
        }
        return zone, datetime.fromtimestamp(instant, zones.tzinfo(zone)), options


def cron_next(body: ExpressionQuery) -> NextRuns:
    """An expression's next runs."""
    zone, start, options = body.resolve()
    runs = _next(Schedule(body.expression, zone, **options), start, body.count)
    return {"expression": body.expression, "zone": zone, "next": runs}


def cron_explain(body: ExpressionQuery) -> Explanation:
    """The expression in words, with its traps, its next runs and what clock changes do to it."""
    expression, (zone, start, options) = body.expression, body.resolve()
    view: Explanation = {
        "expression": expression,
        "zone": zone,
        "explanation": explain(expression, zone, **options),
        "warnings": [],
        "next": [],
        "clock_changes": [],
    }
    if trigger_in(expression):
        return view
    schedule = Schedule(expression, zone, **options)
    view["next"] = _next(schedule, start, body.count)
    view["warnings"] = [
        {
            "code": warning.code,
            "message": str(warning),
            "field": warning.field,
            "position": warning.position,
            "suggestion": warning.suggestion,
        }
        for warning in schedule.warnings
    ]
    changes = schedule.clock_changes(start, start + timedelta(days=365))
    view["clock_changes"] = [change.message for change in changes]
    return view


def _next(schedule: Schedule, start: datetime, count: int) -> list[str]:
    if not 1 <= count <= MAX_COUNT:
        raise InvalidError(f"count must be from 1 to {MAX_COUNT:,}")
    return [run.isoformat() for _, run in zip(range(count), schedule.iter(start), strict=False)]
