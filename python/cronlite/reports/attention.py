"""What needs a person, the gravest kind first.

Troubles are found cheaply and counted; only those that will be shown are put into words.
"""

from collections.abc import Callable, Iterator
from functools import partial

from cronlite.reports.chain import Link, follow, label, link_of, repair_chain, words_of
from cronlite.reports.failures import describe, repair_all
from cronlite.reports.reading import Reading
from cronlite.reports.runs import last_lines
from cronlite.reports.stats import usual_duration
from cronlite.reports.views.diagnosis import Attention, AttentionKind
from cronlite.runs.repairs import Repair, command_of
from cronlite.runs.run import Run
from cronlite.store.queries import trouble
from cronlite.store.queries.jobs import unschedulable
from cronlite.wording import duration

BLOCKED_FOR = 86_400
"""How long a blocked run stays in view once its job has had a later slot."""

# Far longer than usual is longer than all three: a minute, and these multiples of the usual.
_SLOW_SECONDS, _SLOW_MEDIANS, _SLOW_P90S = 60, 3, 1.5

Trouble = tuple[AttentionKind, Callable[[], Attention]]


def troubles(reading: Reading) -> Iterator[Trouble]:
    letters = sorted(trouble.dead_letters(reading.db), key=lambda each: -each.last)
    for job, problem in unschedulable(reading.db):
        yield "no_next_slot", partial(_unschedulable, job, problem)
    for each in letters:
        if each.failed:
            yield "failed", partial(_dead, reading, "failed", each.job, each.failed)
    yield from _blocked_jobs(reading)
    for _, count, run_id in trouble.overdue_and_open(reading.db):
        yield "overdue", partial(_overdue, reading, run_id, count)
    yield from _slow_runs(reading)
    for each in letters:
        if each.missed:
            yield "missed", partial(_dead, reading, "missed", each.job, each.missed)


def _blocked_jobs(reading: Reading) -> Iterator[Trouble]:
    # Runs that one command repairs have one root, so a deep chain is walked once.
    roots: dict[str | int, Link] = {}
    for _, run_id, count, repair in trouble.blocked_lately(reading.db, reading.now - BLOCKED_FOR):
        key = repair or run_id
        if key not in roots:
            roots[key] = follow(reading, link_of(reading.require_run(run_id)))[-1]
        root = roots[key].run
        acknowledged = root and root.state in ("failed", "missed") and not root.attention
        if not acknowledged:
            yield "blocked", partial(_blocked, reading, run_id, count, roots[key])


def _slow_runs(reading: Reading) -> Iterator[Trouble]:
    if reading.agent is None:
        return  # They may have ended long ago.
    seen = set()
    for run_id, job, started_at in trouble.running_since_before(
        reading.db, reading.now - _SLOW_SECONDS
    ):
        usual = None if job in seen else usual_duration(reading, job)
        seen.add(job)
        so_far = reading.now - started_at
        if usual and so_far > max(_SLOW_MEDIANS * usual.median, _SLOW_P90S * usual.p90):
            habit = duration(usual.median)
            words = f"has been running for {duration(so_far)}; it usually takes {habit}"
            yield (
                "slow",
                partial(_item, reading, "slow", reading.require_run(run_id), 1, words, None),
            )


def _unschedulable(job: str, problem: str) -> Attention:
    return {
        "kind": "no_next_slot",
        "job": job,
        "count": 1,
        "run": None,
        "root_run_id": None,
        "summary": f"cannot be scheduled: {problem}",
        "last_line": None,
        "repair": None,
        "repair_action": None,
    }


def _dead(reading: Reading, kind: AttentionKind, job: str, total: int) -> Attention:
    run = reading.require_run(trouble.newest_dead_letters(reading.db, job, kind, 1)[0])
    repair = repair_all(reading, run, total, kind)
    return _item(reading, kind, run, total, describe(reading, run, total), repair)


def _blocked(reading: Reading, run_id: int, count: int, root: Link) -> Attention:
    run = reading.require_run(run_id)
    late = ", past its deadline" if run.overdue else ""
    words = f"is blocked for {label(reading, link_of(run))}{late}: {_cause(reading, run, root)}"
    return _item(
        reading, "blocked", run, count, words, repair_chain(reading, link_of(run), root), root
    )


def _overdue(reading: Reading, run_id: int, count: int) -> Attention:
    link = link_of(run := reading.require_run(run_id))
    root = follow(reading, link)[-1]
    words = f"is past its deadline for {label(reading, link)}: {_cause(reading, run, root)}"
    return _item(reading, "overdue", run, count, words, root.repair, root)


def _cause(reading: Reading, run: Run, root: Link) -> str:
    words = words_of(reading, root, explained=False)
    if root.run and root.run.id == run.id:
        return run.reason or "" if run.state == "blocked" else f"it {words}"
    which = label(reading, root)
    same = which in (None, label(reading, link_of(run)))
    return f"{root.job} {words}" if same else f"{root.job} for {which} {words}"


def _item(
    reading: Reading,
    kind: AttentionKind,
    run: Run,
    count: int,
    summary: str,
    repair: Repair | None,
    root: Link | None = None,
) -> Attention:
    return {
        "kind": kind,
        "job": run.job,
        "count": count,
        "run": reading.briefs([run.id])[0],
        "root_run_id": root.run.id if root and root.run else run.id,
        "summary": summary,
        "last_line": last_lines(reading, run, 1) if kind == "failed" else None,
        "repair": command_of(repair),
        "repair_action": repair,
    }
