"""`check`: every error and warning in job files that can be found without an agent."""

import graphlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

from msgspec.structs import replace

from cronlite.errors import InvalidError
from cronlite.jobs.catalog import MAX_JOBS, Catalog, Revision
from cronlite.jobs.checks.host import host_problems, missing_programs
from cronlite.jobs.checks.warnings import warnings_about
from cronlite.jobs.entry import Entry
from cronlite.jobs.errors import CyclicDependencyError
from cronlite.jobs.files.job_file import FileProblem, JobFileReader, job_files_in
from cronlite.jobs.files.toml_file import read_toml
from cronlite.jobs.job import Job
from cronlite.jobs.keys.kinds import Fault
from cronlite.jobs.keys.table import read_table
from cronlite.jobs.settings import Settings
from cronlite.spelling import suggestion

_MOST_CYCLES = 20
_MOST_SUGGESTIONS = 20


class AgentContents(NamedTuple):
    """What this host's agent has besides the files."""

    settings: Settings
    pools: Iterable[str]
    find_job: Callable[[str], Entry | None]


class FileFinding(NamedTuple):
    severity: Literal["error", "warning"]
    problem: FileProblem


class Review:
    """Reviews files as one set. Without `agent`, nothing about this host counts."""

    def __init__(self, paths: Iterable[str], now: float, agent: AgentContents | None) -> None:
        self._now = now
        self._agent = agent
        self._reader = reader = JobFileReader()
        self._given: dict[str, str] = {}
        self.findings: list[FileFinding] = []
        for path in paths:
            if os.path.basename(path) == "config.toml":
                self._review_settings(path)
                continue
            for file in job_files_in(path) if os.path.isdir(path) else [path]:
                if os.path.abspath(file) not in self._given:
                    self._given[os.path.abspath(file)] = file
                    reader.read(file)
        self.jobs = {job.name: job for job in reader.found.jobs}
        self.job_count = len(self.jobs.keys() | reader.faulty)
        self.findings += [FileFinding("error", problem) for problem in reader.problems]
        self._catalog = Catalog()
        self._review_graph()
        for job in self.jobs.values():
            self._review_job(job)

    def _review_settings(self, path: str) -> None:
        try:
            settings = read_table(Settings, read_toml(path))
        except Fault as fault:
            self.findings.append(
                FileFinding("error", FileProblem(path, None, fault.key, fault.cause))
            )
        else:
            if self._agent:
                self._agent = self._agent._replace(settings=settings)

    def _report(self, job: str, key: str | None, cause: str, *, is_error: bool = True) -> None:
        problem = FileProblem(self._given[self._reader.found.sources[job]], job, key, cause)
        self.findings.append(FileFinding("error" if is_error else "warning", problem))

    def _review_job(self, job: Job) -> None:
        entry = self._catalog.entries.get(job.name)
        inherited = entry.catch_up if entry and entry.has_slots else None
        warnings = list(warnings_about(job, self._now, inherited))
        if agent := self._agent:
            unknown = agent.settings.unknown_names(job, {*self._reader.found.pools, *agent.pools})
            problems = [*host_problems(job), *((fault.key, fault.cause) for fault in unknown)]
            for key, cause in problems:
                self._report(job.name, key, cause)
            if not any(key in ("user", "working_dir") for key, _ in problems):
                warnings += missing_programs(job)
        for warning in warnings:
            self._report(job.name, warning.key, warning.text, is_error=warning.is_error)

    def _review_graph(self) -> None:
        self._find_outside_upstreams()
        with suppress(InvalidError):
            self._catalog.apply(self._catalog.plan(self.jobs.values(), self._now))
            return
        if len(self.jobs) > MAX_JOBS:
            last = next(reversed(self.jobs))
            self._report(last, None, f"an agent holds at most {MAX_JOBS:,} jobs")
            return
        # A plan stops at its first fault, so the others are found by placing one job at a time.
        order = graphlib.TopologicalSorter(
            {name: [dep.job for dep in job.depends_on] for name, job in self.jobs.items()}
        )
        with suppress(graphlib.CycleError):
            order.prepare()
        unreached = dict(self.jobs)
        while ready := order.get_ready():
            for job in filter(None, (unreached.pop(name, None) for name in ready)):
                self._place(job)
            order.done(*ready)
        self._report_cycles(unreached)

    def _find_outside_upstreams(self) -> None:
        misses = 0
        for job in self.jobs.values():
            for name in (dependency.job for dependency in job.depends_on):
                if name in self.jobs or name in self._reader.faulty or self._take_from_store(name):
                    continue
                misses += 1
                known = self.jobs if misses <= _MOST_SUGGESTIONS else ()
                hint = suggestion(name, known, "check its file along with this one")
                self._report(job.name, "depends_on", f"no job is named {name!r}; {hint}")

    def _take_from_store(self, name: str) -> bool:
        """Take an upstream from the store, unless one of these files once held it."""
        entry = self._agent.find_job(name) if self._agent else None
        if entry is None or entry.source in self._given:
            return False
        self._catalog.apply(Revision([replace(entry, job=replace(entry.job, depends_on=()))], []))
        return True

    def _place(self, job: Job) -> None:
        if all(dependency.job in self._catalog.entries for dependency in job.depends_on):
            try:
                self._catalog.apply(self._catalog.plan([job], self._now))
            except InvalidError as error:
                self._report(job.name, "depends_on", str(error))

    def _report_cycles(self, stuck: dict[str, Job]) -> None:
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
                Catalog().plan(bare, self._now)
            except CyclicDependencyError as cycle:
                self._report(cycle.path[0], "depends_on", cycle.cause)
                for name in cycle.path[1:]:
                    del stuck[name]
            else:
                return
