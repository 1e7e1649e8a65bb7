"""Telling which lines were imported before, and giving the others names of their own."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from typing import Literal, NamedTuple

from msgspec.structs import replace

from cronlite.importers.crontab.convert import Candidate
from cronlite.importers.crontab.names import fingerprint
from cronlite.jobs.job import Job
from cronlite.wording import expression_line


class PlannedJob(NamedTuple):
    candidate: Candidate
    job: Job
    """The line's job under its final name."""
    state: Literal["new", "present", "differs"]
    """`differs`: the line or its job was edited since it was imported."""
    stored: Job | None = None


def reconcile(
    candidates: list[Candidate], stored: Iterable[Job], own_user: str
) -> list[PlannedJob]:
    """Pair each line with at most one stored job. `own_user` is who a job with no user runs as."""
    unclaimed = {job.name: job for job in stored}
    taken = set(unclaimed)
    jobs = _with_unique_names([candidate.job for candidate in candidates])

    def what_runs(job: Job) -> Hashable:
        return job.expression, job.command, job.stdin, job.user or own_user

    def what_runs_and_how(job: Job) -> Hashable:
        return what_runs(job), job.timezone, frozenset(job.env.items())

    pairs: dict[int, Job] = {}

    def pair_by(key: Callable[[Job], Hashable], *, same_crontab: bool) -> None:
        if not unclaimed or len(pairs) == len(jobs):
            return
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for index, job in enumerate(jobs):
            if index not in pairs:
                waiting[key(job), job.tags[0] if same_crontab else None].append(index)
        for old in list(unclaimed.values()):
            found = key(old)
            for tag in old.tags if same_crontab else (None,):
                if indices := waiting.get((found, tag)):
                    pairs[indices.popleft()] = unclaimed.pop(old.name)
                    break

    pair_by(what_runs_and_how, same_crontab=False)
    present = set(pairs)
    pair_by(what_runs, same_crontab=True)
    pair_by(lambda job: (job.command, job.user or own_user), same_crontab=True)
    pair_by(lambda job: (job.name, job.expression), same_crontab=True)

    planned = []
    for index, (candidate, job) in enumerate(zip(candidates, jobs, strict=True)):
        if old := pairs.get(index):
            state: Literal["present", "differs"] = "present" if index in present else "differs"
            planned.append(PlannedJob(candidate, replace(job, name=old.name), state, old))
            continue
        if job.name in taken:
            job = replace(job, name=_free_name(_with_fingerprint(candidate.job), taken))
        taken.add(job.name)
        planned.append(PlannedJob(candidate, job, "new"))
    return planned


def _with_unique_names(jobs: list[Job]) -> list[Job]:
    """Every line of a shared name gets a fingerprint, so that names do not depend on order."""
    uses = Counter(job.name for job in jobs)
    repeats: Counter[str] = Counter()
    named = []
    for job in jobs:
        if uses[job.name] > 1:
            name = _with_fingerprint(job)
            repeats[name] += 1
            job = replace(job, name=name if repeats[name] == 1 else f"{name}-{repeats[name]}")
        named.append(job)
    return named


def _with_fingerprint(job: Job) -> str:
    when = expression_line(job.expression) or None
    return f"{job.name}-{fingerprint(when, str(job.command), job.stdin, job.user)}"


def _free_name(wanted: str, taken: set[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name
