"""Changing the set of jobs: check the change, work out its plan, and store it."""

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from msgspec.structs import replace

from cronlite.agent.coordinator import Coordinator
from cronlite.errors import ConflictError, InvalidError
from cronlite.host.cgroups import memory_limit_problem
from cronlite.jobs.catalog import Revision, SourceFile
from cronlite.jobs.checks.host import check_on_host
from cronlite.jobs.entry import Entry
from cronlite.jobs.files.job_file import JobSet
from cronlite.jobs.job import Job, Pool
from cronlite.jobs.keys.table import refusal
from cronlite.jobs.schedule.timetable import TIMETABLE_ERRORS
from cronlite.jobs.settings import Settings
from cronlite.reports.views.jobs import JobChange, Plan
from cronlite.store.jobs import log_job_changes, write_pools

FilePools = dict[str, tuple[str, Pool]]


class JobChanges:
    """Call within a step. Every check comes before the first change."""

    def __init__(
        self, coordinator: Coordinator, actor: str, settings: Settings | None = None
    ) -> None:
        self._coordinator = coordinator
        self._actor = actor
        self._settings = settings or coordinator.settings
        self._now = coordinator.scheduler.tracker.now

    def put(self, jobs: list[Job], *, remove: Collection[str] = (), dry_run: bool = False) -> Plan:
        catalog = self._coordinator.catalog
        self._check(jobs, self._coordinator.file_pools, {})
        return self._apply_revision(catalog.plan(jobs, self._now, remove=remove), jobs, dry_run)

    def set_paused(self, names: Collection[str], *, paused: bool) -> None:
        self._apply_revision(
            self._coordinator.catalog.paused(names, paused=paused), [], dry_run=False
        )

    def match(
        self,
        wanted: JobSet,
        source: str,
        is_replaced: Callable[[str], bool],
        *,
        dry_run: bool = False,
    ) -> Plan:
        """Make the jobs and pools of the files for which `is_replaced` holds match `wanted`."""
        coordinator, entries = self._coordinator, self._coordinator.catalog.entries
        owners = {job.name: SourceFile(wanted.sources[job.name], job.paused) for job in wanted.jobs}
        jobs = []
        for job in wanted.jobs:
            if old := entries.get(job.name):
                if old.source and not is_replaced(old.source):
                    require_unowned(old, "take over")
                if old.source and job.paused == old.paused_in_file != old.job.paused:
                    job = replace(job, paused=old.job.paused)
                if (
                    old.job == job
                    and SourceFile(old.source, old.paused_in_file) == owners[job.name]
                ):
                    continue
            jobs.append(job)
        gone = {
            n for n, e in entries.items() if e.source and n not in owners and is_replaced(e.source)
        }
        pools = self._merge_pools(wanted.pools, source, is_replaced, gone | owners.keys())
        self._check(wanted.jobs, pools, wanted.sources)
        revision = coordinator.catalog.plan(jobs, self._now, owners=owners, remove=gone)
        plan = self._apply_revision(revision, wanted.jobs, dry_run)
        if not dry_run and pools != coordinator.file_pools:
            write_pools(coordinator.connection(), pools)
            coordinator.file_pools = pools
            coordinator.configure()
        return plan

    def _merge_pools(
        self,
        wanted: Mapping[str, Pool],
        source: str,
        is_replaced: Callable[[str], bool],
        replaced_jobs: Collection[str],
    ) -> FilePools:
        coordinator, settings = self._coordinator, self._settings
        pools = {
            name: held for name, held in coordinator.file_pools.items() if not is_replaced(held[0])
        }
        for name, pool in wanted.items():
            defined_in, other = pools.get(name) or (
                coordinator.places.settings,
                settings.pools.get(name),
            )
            if other not in (None, pool) and os.path.exists(defined_in):
                raise ConflictError(f"pool {name!r} is already defined otherwise, in {defined_in}")
            if other != pool:
                pools[name] = source, pool
        dropped = {*coordinator.file_pools, *coordinator.settings.pools} - {*pools, *settings.pools}
        for name, entry in coordinator.catalog.entries.items() if dropped else ():
            if entry.job.pool in dropped and name not in replaced_jobs:
                raise ConflictError(f"cannot drop pool {entry.job.pool!r}: job {name!r} uses it")
        return pools

    def _check(self, jobs: list[Job], file_pools: FilePools, files: Mapping[str, str]) -> None:
        entries = self._coordinator.catalog.entries
        memory_checked = False
        for job in jobs:
            old = entries.get(job.name)
            if old and old.job.paused != job.paused and replace(old.job, paused=job.paused) == job:
                continue  # Whatever else is wrong, a job can be paused.
            try:
                for fault in self._settings.unknown_names(job, file_pools):
                    raise refusal(f"job {job.name!r}", fault)
                if old and old.job == job:
                    continue
                check_on_host(job)
            except InvalidError as error:
                if job.name in files:
                    raise InvalidError(f"{files[job.name]}: {error}") from None
                raise
            if job.memory_max and not memory_checked:
                if problem := memory_limit_problem():
                    raise InvalidError(
                        f"job {job.name!r}: memory_max cannot be enforced: {problem}"
                    )
                memory_checked = True

    def _apply_revision(self, revision: Revision, offered: list[Job], dry_run: bool) -> Plan:
        coordinator, entries = self._coordinator, self._coordinator.catalog.entries
        pairs: list[tuple[Entry | None, Entry | None]] = [
            *((entries.get(entry.job.name), entry) for entry in revision.entries),
            *((entries[name], None) for name in revision.removed),
        ]
        changes = [change for old, new in pairs if (change := self._describe(old, new))]
        if not dry_run and pairs:
            coordinator.scheduler.revise(revision)
            actions = [action for change in changes for action in _actions(change, entries)]
            log_job_changes(coordinator.connection(), actions, self._now, self._actor)
        unchanged = {job.name for job in offered} - {change["job"] for change in changes}
        return Plan(changes=changes, unchanged=len(unchanged), dry_run=dry_run)

    def _describe(self, old: Entry | None, new: Entry | None) -> JobChange | None:
        keys: list[str] = []
        if old and new:
            fields = Job.__struct_fields__ if old.job != new.job else ()
            keys = [key for key in fields if getattr(old.job, key) != getattr(new.job, key)]
            if not keys and old.timetable is new.timetable:
                return None
        either = new or old
        assert either is not None
        return JobChange(
            job=either.job.name,
            action="change" if old and new else "add" if new else "remove",
            keys=keys,
            next_run=self._next_run(new),
            previous_next_run=self._next_run(old),
        )

    def _next_run(self, entry: Entry | None) -> str | None:
        with suppress(*TIMETABLE_ERRORS):
            if entry and not entry.job.paused:
                slot = entry.timetable.next_working(int(self._now))
                return None if slot is None else entry.stamp(slot)
        return None


def require_unowned(entry: Entry, verb: str) -> None:
    """Refuse to change a job that a file defines, unless that file is gone."""
    if entry.source and os.path.exists(entry.source):
        raise ConflictError(
            f"cannot {verb} job {entry.job.name!r}: it belongs to {entry.source}; change it there, "
            "then `cronlite apply` that file, or `cronlite reload` if it is in jobs.d"
        )


def _actions(change: JobChange, entries: Mapping[str, Entry]) -> list[tuple[str, str]]:
    name, keys = change["job"], change["keys"]
    if change["action"] == "remove":
        return [(name, "removed")]
    actions = ["added"] if change["action"] == "add" else ["edited"] if keys != ["paused"] else []
    paused = entries[name].job.paused
    if "paused" in keys or (change["action"] == "add" and paused):
        actions.append("paused" if paused else "resumed")
    return [(name, action) for action in actions]
