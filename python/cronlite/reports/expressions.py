"""What an expression means, as every face shows it. Needs no store."""

import time
from datetime import datetime, timedelta
from typing import Any

from cronlite import zones
from cronlite._core import Schedule, explain, job_trigger
from cronlite.errors import InvalidError
from cronlite.reports.views.expressions import Explanation, NextRuns

MAX_COUNT = 1000


def cron_next(
    expression: str,
    *,
    tz: str | None = None,
    after: str | None = None,
    count: int = 5,
    dialect: str = "cron",
    seed: str | None = None,
    calendar: str | None = None,
    on_holiday: str = "skip",
) -> NextRuns:
    """The next `count` runs (up to 1,000), in the host's zone and from now by default.

    `seed` is the name of the job that the expression is for, from which `H` picks its value.
    `@every` counts from the start, as it would for a job added then.
    """
    zone = tz or zones.host_zone()
    start = _start(after, zone)
    schedule = Schedule(expression, zone, **_options(start, dialect, seed, calendar, on_holiday))
    return {
        "expression": expression,
        "zone": zone,
        "next": _next(schedule, start, count),
    }


def cron_explain(
    expression: str,
    *,
    tz: str | None = None,
    after: str | None = None,
    count: int = 5,
    dialect: str = "cron",
    seed: str | None = None,
    calendar: str | None = None,
    on_holiday: str = "skip",
) -> Explanation:
    """The expression in words, with its traps, its next runs and what clock changes do to it."""
    zone = tz or zones.host_zone()
    start = _start(after, zone)
    options = _options(start, dialect, seed, calendar, on_holiday)
    view: Explanation = {
        "expression": expression,
        "zone": zone,
        "explanation": explain(expression, zone, **options),
        "warnings": [],
        "next": [],
        "clock_changes": [],
    }
    if job_trigger(expression):
        return view
    schedule = Schedule(expression, zone, **options)
    view["next"] = _next(schedule, start, count)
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


def _options(
    start: datetime, dialect: str, seed: str | None, calendar: str | None, on_holiday: str
) -> dict[str, Any]:
    return {
        "dialect": dialect,
        "seed": seed or "example",
        "anchor": int(start.timestamp()),
        "calendar": calendar,
        "on_holiday": on_holiday,
    }


def _start(after: str | None, zone: str) -> datetime:
    instant = time.time()
    if after is not None:
        from cronlite.times import parse_time

        instant, _ = parse_time(after, zone, instant)
    return datetime.fromtimestamp(instant, zones.tzinfo(zone))


def _next(schedule: Schedule, start: datetime, count: int) -> list[str]:
    if not 1 <= count <= MAX_COUNT:
        raise InvalidError(f"count must be from 1 to {MAX_COUNT:,}")
    return [run.isoformat() for _, run in zip(range(count), schedule.iter(start), strict=False)]
