"""How jobs have fared: rates, spreads and trends."""

import math
import re
from collections.abc import Iterable
from statistics import fmean, median
from typing import NamedTuple

from cronlite.reports.arguments import Time, name_cursor
from cronlite.reports.reading import Reading
from cronlite.reports.runs import window
from cronlite.reports.views.diagnosis import JobStats, OutputPoint, OutputSeries, Spread, Stats
from cronlite.store.queries import MAX_TIME, MIN_TIME
from cronlite.store.queries.figures import measured, outputs_over_time, state_counts
from cronlite.store.queries.jobs import names_after

DEFAULT_WINDOW = 30 * 86_400
_MEASURED_ALONE, _MEASURED_IN_LIST = 10_000, 200
_SERIES, _RECENT = 500, 20
_FEWEST_FOR_A_TREND, _FEWEST_FOR_A_HABIT = 6, 3
_MOST_OUTPUTS = 50
# Not `007`, which is a name, nor anything too large to add up.
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]{0,30})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")


class Usual(NamedTuple):
    median: float
    p90: float


def usual_duration(reading: Reading, job: str) -> Usual | None:
    """How long the job's latest successes took, if there are enough to tell."""
    runs = measured(reading.db, job, MIN_TIME, MAX_TIME, 30)
    durations = [run.duration for run in runs if run.state == "success"]
    figures = spread(durations) if len(durations) >= _FEWEST_FOR_A_HABIT else None
    return Usual(figures["p50"], figures["p90"]) if figures else None


def stats(
    reading: Reading,
    *,
    job: str | None = None,
    tag: str | None = None,
    since: Time | None = None,
    until: Time | None = None,
    limit: int = 50,
    cursor: str | None = None,
) -> Stats:
    """Figures for each job, over the last 30 days by default. One job comes with its series."""
    after = name_cursor(cursor)
    first, last = window(reading, since, until, job)
    last = int(reading.now) if until is None else last
    first = last - DEFAULT_WINDOW if since is None else first
    names = names_after(reading.db, after, tag, limit + 1) if job is None else [job]
    if several := reading.several(job):
        names = [name for name in several if name > after]
    return {
        "since": reading.stamp(first, job),
        "until": reading.stamp(last, job),
        "jobs": [_of_job(reading, name, first, last, alone=name == job) for name in names[:limit]],
        "next": names[limit - 1] if len(names) > limit else None,
    }


def spread(values: Iterable[float | None]) -> Spread | None:
    """Percentiles by nearest rank, so that each is a value that was really seen."""
    known = sorted(value for value in values if value is not None)
    if not known:
        return None
    p50, p90, p99 = (known[math.ceil(len(known) * rank / 100) - 1] for rank in (50, 90, 99))
    return {
        "p50": round(p50, 6),
        "p90": round(p90, 6),
        "p99": round(p99, 6),
        "max": round(known[-1], 6),
        "mean": round(fmean(known), 6),
    }


def _of_job(reading: Reading, job: str, first: int, last: int, *, alone: bool) -> JobStats:
    states = state_counts(reading.db, job, first, last)
    most = _MEASURED_ALONE if alone else _MEASURED_IN_LIST
    runs = measured(reading.db, job, first, last, most)[::-1]
    durations = [run.duration for run in runs if run.state == "success"]
    succeeded = states.get("success", 0)
    finished = succeeded + states.get("failed", 0)
    stats: JobStats = {
        "job": job,
        "runs": sum(states.values()),
        "states": states,
        "measured": len(runs),
        "retried": sum(run.retried for run in runs),
        "success_rate": succeeded / finished if finished else None,
        "duration": spread(durations),
        "lateness": spread([run.lateness for run in runs]),
        "cpu_time": spread([run.cpu_time for run in runs]),
        "peak_memory": spread([run.peak_memory for run in runs]),
        "trend": _trend(durations),
        "recent": [round(duration, 6) for duration in durations[-_RECENT:]],
    }
    if alone:
        stats["series"] = [
            {
                "run_id": run.run_id,
                "logical_time": reading.stamp(run.logical_time, job),
                "state": run.state,
                "duration": round(run.duration, 6),
                "lateness": None if run.lateness is None else round(run.lateness, 6),
                "cpu_time": run.cpu_time,
                "peak_memory": run.peak_memory,
            }
            for run in runs[-_SERIES:]
        ]
        stats["outputs"] = _numeric_outputs(reading, job, first, last)
    return stats


def _numeric_outputs(reading: Reading, job: str, first: int, last: int) -> list[OutputSeries]:
    series: dict[str, list[OutputPoint]] = {}
    for run_id, time, outputs in outputs_over_time(reading.db, job, first, last, _SERIES):
        stamp = reading.stamp(time, job)
        for key, text in outputs.items():
            if (key in series or len(series) < _MOST_OUTPUTS) and _NUMBER.fullmatch(text.strip()):
                point = OutputPoint(run_id=run_id, logical_time=stamp, value=float(text))
                series.setdefault(key, []).append(point)
    return [
        {"key": key, "spread": figures, "points": points[::-1]}
        for key, points in series.items()
        if (figures := spread(point["value"] for point in points))
    ]


def _trend(durations: list[float]) -> float | None:
    if len(durations) < _FEWEST_FOR_A_TREND:
        return None
    half = len(durations) // 2
    older, newer = median(durations[:half]), median(durations[half:])
    return round(newer / older - 1, 4) if older else None
