"""How the host stands now, and how it stood at a past time."""

from bisect import insort
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from cronlite.errors import InvalidError
from cronlite.jobs.files.settings_file import settings_in_force
from cronlite.reports.absence import absence, agent_was_up
from cronlite.reports.alert_delivery import delivery_problems, jobs_whose_alerts_go_nowhere
from cronlite.reports.arguments import Time, name_cursor
from cronlite.reports.attention import HEADLINES, troubles
from cronlite.reports.holds import holds
from cronlite.reports.jobs import next_runs
from cronlite.reports.reading import Reading
from cronlite.reports.runs import backfill_view
from cronlite.reports.stats import usual_duration
from cronlite.reports.views.diagnosis import (
    AgentView,
    Firing,
    Health,
    JobMoment,
    Moment,
    Problem,
    Status,
)
from cronlite.store.database import disk_is_full
from cronlite.store.facts import read_fact
from cronlite.store.queries import jobs, past, trouble
from cronlite.store.queries.runs import running_backfills
from cronlite.wording import count

_AT_WORK = {"running": 3, "retrying": 2, "waiting": 1}
_MOST_BEHIND = 2000
# In full, these quote files and targets' answers, either of which may hold a secret.
_IN_OUTLINE = {
    "jobs_dir": "The configuration is faulty, so the last good one stands; its owner is shown why.",
    "alerts": "Alerts are not reaching a target; the agent's owner is shown why.",
}


def status(reading: Reading, *, limit: int = 20) -> Status:
    """What needs attention, then what runs, waits and is next."""
    db = reading.db
    total, paused = jobs.job_counts(db)
    found = troubles(reading)
    faults = list(problems(reading, total))
    counts = trouble.open_counts(db)
    waiting = trouble.oldest_in_state(db, "retrying", limit)
    waiting += trouble.oldest_in_state(db, "waiting", limit - len(waiting))
    running = reading.briefs(trouble.oldest_in_state(db, "running", limit))
    upcoming = _next_firings(reading, limit)
    return {
        "now": reading.stamp(reading.now),
        "zone": reading.host_zone,
        "headline": _headline(reading, total, Counter(kind for kind, _ in found), faults),
        "all_clear": not found and not faults,
        "agent": _agent(reading),
        "holds": holds(reading),
        "problems": faults,
        "notices": jobs_whose_alerts_go_nowhere(db, reading.settings),
        "jobs": total,
        "paused": paused,
        "attention": [describe() for _, describe in found[:limit]],
        "attention_total": len(found),
        "running": running,
        "running_usual": {
            job: usual.median
            for job in {run["job"] for run in running}
            if (usual := usual_duration(reading, job))
        },
        "running_total": counts["running"],
        "waiting": reading.briefs(waiting),
        "waiting_total": counts["waiting"] + counts["retrying"],
        "backfills": [backfill_view(reading, each) for each in running_backfills(db, limit)],
        "upcoming": upcoming,
    }


def health(reading: Reading) -> Health:
    """Whether schedules are being fired and recorded. Failing jobs don't count."""
    agent = reading.agent
    faults = list(agent.problems) if agent else []
    if not reading.firing:
        faults.append("no agent is firing schedules")
    return {"healthy": agent is not None and agent.healthy and reading.firing, "problems": faults}


def status_at(
    reading: Reading,
    at: Time,
    *,
    tag: str | None = None,
    limit: int = 1000,
    cursor: str | None = None,
) -> Moment:
    """Every job as it stood at a past time."""
    db = reading.db
    first, last = reading.parse(at)
    if first > reading.now:
        raise InvalidError(f"{at!r} is yet to come; `cronlite upcoming` shows what is ahead")
    time = min(last, reading.now)
    found = past.jobs_then(db, time, name_cursor(cursor), tag, limit + 1)
    shown = found[:limit]
    at_work = [
        row
        for row in past.runs_then(db, past.active_ids(db, time, time, None, -1), time)
        if row[3] in _AT_WORK
    ]
    rows = {row[1]: row for row in past.runs_then(db, (id for _, _, id in shown if id), time)}
    busy = {row[1]: row for row in sorted(at_work, key=lambda row: (_AT_WORK[row[3]], -row[2]))}
    chosen = [row for job, _, _ in shown if (row := busy.get(job) or rows.get(job))]
    briefs = {
        row[1]: (brief, row)
        for brief, row in zip(reading.briefs_from(chosen, time), chosen, strict=True)
    }
    moments: list[JobMoment] = []
    for job, paused, _ in shown:
        brief, row = briefs.get(job, (None, None))
        moments.append(
            {
                "job": job,
                "paused": bool(paused),
                "run": brief,
                "since": reading.stamp(row[9], job) if row else None,
                "state_now": row[10] if row else None,
            }
        )
    up = agent_was_up(reading, time)
    states = Counter(row[3] for row in at_work)
    doing = ", ".join(f"{states[state]:,} {state}" for state in _AT_WORK if states[state])
    standing = (
        f"the agent was up, with {doing or 'nothing running'}" if up else absence(reading, time)
    )
    return {
        "at": reading.stamp(time),
        "zone": reading.host_zone,
        "agent_running": up,
        "headline": f"At {reading.time_text(time)}: {standing}",
        "jobs": moments,
        "next": found[limit - 1][0] if len(found) > limit else None,
    }


def _agent(reading: Reading) -> AgentView | None:
    agent = reading.agent
    if agent is None:
        return None
    return {
        "pid": agent.pid,
        "started_at": reading.stamp(agent.started_at),
        "workers": agent.workers,
        "fires_schedules": agent.fires_schedules,
        "healthy": agent.healthy,
    }


def problems(reading: Reading, total_jobs: int) -> Iterator[Problem]:
    for hold in holds(reading):
        yield {"kind": "hold", "message": f"{hold['summary']}. `cronlite release` ends that."}
    if not reading.firing and total_jobs:
        gone, start = absence(reading, reading.now), reading.places.start_command
        message = f"Nothing is being scheduled: {gone}. Start one with `{start}`."
        yield {"kind": "agent", "message": message}
    if reading.agent is None and disk_is_full(database := reading.places.database):
        yield {"kind": "agent", "message": f"The disk that holds {database} is full."}
    for problem in reading.agent.problems if reading.agent else ():
        yield {"kind": "agent", "message": problem}
    for run_id, _, job in reading.agent.strays if reading.agent else ():
        if job is None:
            message = f"Run {run_id} is still running from before the restore, and all jobs wait."
        elif reading.sight.includes(job):
            message = (
                f"Run {run_id} of {job} is still running from before the restore, and that job "
                f"waits for it. `cronlite cancel {job}` stops it."
            )
        else:
            continue
        yield {"kind": "agent", "message": message}
    for kind, message in _faults_of_settings(reading):
        yield {"kind": kind, "message": message if reading.sight.private else _IN_OUTLINE[kind]}


def _faults_of_settings(reading: Reading) -> Iterator[tuple[Literal["jobs_dir", "alerts"], str]]:
    if error := read_fact(reading.db, "jobs_dir_error"):
        message = f"The last reload was refused, so the jobs and settings before it stand: {error}"
        yield "jobs_dir", message
    elif not reading.firing:  # Then no reload has looked at the file.
        _, faulty = settings_in_force(reading.places, only_reading=True)
        if faulty:
            yield "jobs_dir", faulty[0].upper() + faulty[1:]
    pings = reading.agent.ping_problems if reading.agent else ()
    for message in (*delivery_problems(reading.db, reading.settings), *pings):
        yield "alerts", message


def _headline(reading: Reading, total_jobs: int, kinds: Counter[str], faults: list[Problem]) -> str:
    parts = [
        f"{count(kinds[kind], 'job')} {words}" for kind, words in HEADLINES.items() if kinds[kind]
    ]
    faulty = {
        "agent": "the agent is in trouble" if reading.firing else "no agent is scheduling",
        "jobs_dir": "the configuration is faulty",
        "alerts": "alerts are not getting through",
    }
    parts[:0] = dict.fromkeys(faulty[fault["kind"]] for fault in faults if fault["kind"] != "hold")
    if reasons := [hold["reason"] for hold in holds(reading)]:
        return f"On hold: {'; '.join(reasons)}" + f". Needs attention: {', '.join(parts)}" * bool(
            parts
        )
    if parts:
        return f"Needs attention: {', '.join(parts)}"
    return f"All clear: {count(total_jobs, 'job')}" if total_jobs else "No jobs yet"


def _next_firings(reading: Reading, limit: int) -> list[Firing]:
    """A job never runs before its next slot, so the search ends once those lie past the list."""
    firings: list[tuple[int, str]] = []
    behind = 0
    for entry, next_slot in jobs.soonest(reading.db):
        if len(firings) >= limit and next_slot >= firings[limit - 1][0]:
            break
        behind += next_slot <= reading.now
        if behind > _MOST_BEHIND:
            return []  # So many are unaccounted for that what comes next is catching up.
        reading.remember([entry])
        for time in next_runs(entry, next_slot, reading.now, 1):
            insort(firings, (time, entry.job.name))
    return [{"job": job, "time": reading.stamp(time, job)} for time, job in firings[:limit]]
