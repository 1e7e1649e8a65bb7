"""Every fault in some jobs' dependencies. A catalog's plan stops at its first."""

import graphlib
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from cronlite.errors import InvalidError
from cronlite.jobs.catalog import Catalog, Revision
from cronlite.jobs.entry import Entry
from cronlite.jobs.errors import CyclicDependencyError
from cronlite.jobs.groups import Linker, by_group
from cronlite.jobs.job import Job
from cronlite.jobs.keys.for_each import MAX_JOBS
from cronlite.jobs.keys.kinds import Fault
from cronlite.spelling import suggestion

_MOST_CYCLES = 20
_MOST_SUGGESTIONS = 20


class GraphReview:
    """`faulty` jobs count as present, but are not placed. `stored` jobs may serve as upstreams."""

    def __init__(
        self,
        jobs: Mapping[str, Job],
        faulty: Mapping[str, Job | None],
        stored: Mapping[str, Entry],
        now: float,
    ) -> None:
        self._now = now
        self.catalog = Catalog()
        """The jobs that could be placed."""
        self.faults: list[tuple[str, Fault]] = []
        """Each job's name, with what is wrong in its links to others."""
        self._groups = by_group(each.job for each in stored.values()) | by_group(jobs.values())
        jobs, faulty = self._linked(jobs, faulty)
        self._find_upstreams({**jobs, **faulty}, stored)
        with suppress(InvalidError):
            self.catalog.apply(self.catalog.plan(jobs.values(), now, linked=True))
            return
        if len(jobs) > MAX_JOBS:
            self._report(list(jobs)[-1], f"an agent holds at most {MAX_JOBS:,} jobs")
            return
        order = graphlib.TopologicalSorter(
            {name: [dep.job for dep in job.depends_on] for name, job in jobs.items()}
        )
        with suppress(graphlib.CycleError):
            order.prepare()
        unreached = dict(jobs)
        while ready := order.get_ready():
            for job in filter(None, (unreached.pop(name, None) for name in ready)):
                self._place(job)
            order.done(*ready)
        self._find_cycles(unreached)

    def _report(self, job: str, cause: str) -> None:
        self.faults.append((job, Fault(cause, "depends_on")))

    def _linked(
        self, jobs: Mapping[str, Job], faulty: Mapping[str, Job | None]
    ) -> tuple[dict[str, Job], dict[str, Job | None]]:
        linker, linked, unsound = Linker(self._groups, lambda _: 0), {}, dict(faulty)
        for name, job in jobs.items():
            try:
                linked[name] = linker.linked(job)
            except Fault as fault:
                self.faults.append((name, fault))
                unsound[name] = None
                if fault.too_large:
                    return {}, {}
        return linked, unsound

    def _find_upstreams(self, jobs: Mapping[str, Job | None], stored: Mapping[str, Entry]) -> None:
        told = set()
        for child, job in jobs.items():
            for name in (
                each.job for each in (job.depends_on if job else ()) if each.job not in jobs
            ):
                if entry := stored.get(name):
                    alone = replace(entry, job=replace(entry.job, depends_on=()))
                    self.catalog.apply(Revision([alone], []))
                elif name not in self._groups and ((job and job.group) or child, name) not in told:
                    told.add(((job and job.group) or child, name))
                    few = len(self.faults) < _MOST_SUGGESTIONS
                    known = [*self._groups, *jobs, *stored] if few else ()
                    hint = suggestion(name, known, "check its file along with this one")
                    self._report(child, f"no job is named {name!r}; {hint}")

    def _place(self, job: Job) -> None:
        if all(dependency.job in self.catalog.entries for dependency in job.depends_on):
            try:
                self.catalog.apply(self.catalog.plan([job], self._now, linked=True))
            except InvalidError as error:
                self._report(job.name, str(error))

    def _find_cycles(self, stuck: dict[str, Job]) -> None:
        for _ in range(_MOST_CYCLES):
            bare = [
                replace(
                    job,
                    expression=None,
                    depends_on=tuple(dep for dep in job.depends_on if dep.job in stuck),
                )
                for job in stuck.values()
            ]
            try:
                Catalog().plan(bare, self._now, linked=True)
            except CyclicDependencyError as cycle:
                self._report(cycle.path[0], cycle.cause)
                for name in cycle.path[1:]:
                    del stuck[name]
            else:
                return
