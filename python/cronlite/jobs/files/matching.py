"""What it takes to make an agent's jobs and pools match some files, for `check` and `apply`."""

import os
from collections.abc import Callable, Collection, Mapping

from msgspec.structs import replace

from cronlite.jobs.catalog import Catalog, Revision, SourceFile
from cronlite.jobs.entry import Entry
from cronlite.jobs.errors import FileProblem
from cronlite.jobs.files.job_file import JobSet
from cronlite.jobs.job import Job, Pool

FilePools = dict[str, tuple[str, Pool]]
"""Each pool that a job file defines, with that file, or with jobs.d for any file in it."""


class Match:
    """`wanted` takes the place of all that came from the sources for which `is_replaced` holds."""

    def __init__(
        self, catalog: Catalog, wanted: JobSet, is_replaced: Callable[[str], bool]
    ) -> None:
        self._catalog = catalog
        self._wanted = wanted
        self._is_replaced = is_replaced
        self._owners = {
            job.name: SourceFile(wanted.sources[job.name], job.paused) for job in wanted.jobs
        }
        self._changed: list[Job] = []
        self.conflicts: list[FileProblem] = []
        self.removed = {
            name
            for name, entry in catalog.entries.items()
            if entry.source and name not in self._owners and is_replaced(entry.source)
        }
        for job in wanted.jobs:
            self._compare(job, catalog.entries.get(job.name))

    def merge_pools(
        self,
        stored: FilePools,
        source: str,
        *,
        old_settings: Collection[str],
        settings: Mapping[str, Pool],
        settings_file: str,
    ) -> FilePools:
        """The pools of all files afterwards, given those of the settings before and afterwards."""
        pools = {name: held for name, held in stored.items() if not self._is_replaced(held[0])}
        for name, pool in self._wanted.pools.items():
            defined_in, other = pools.get(name) or (settings_file, settings.get(name))
            if other not in (None, pool) and os.path.exists(defined_in):
                cause = f"pool {name!r} is already defined otherwise, in {defined_in}"
                self.conflicts.append(FileProblem(source, None, None, cause))
            if other != pool:
                pools[name] = source, pool
        dropped = {*stored, *old_settings} - {*pools, *settings}
        for name, entry in self._catalog.entries.items() if dropped else ():
            if entry.job.pool in dropped and name not in self.removed and name not in self._owners:
                cause = f"cannot drop pool {entry.job.pool!r}: job {name!r} uses it"
                self.conflicts.append(FileProblem(source, None, None, cause))
        return pools

    def plan(self, now: float) -> Revision:
        return self._catalog.plan(self._changed, now, owners=self._owners, remove=self.removed)

    def _compare(self, job: Job, old: Entry | None) -> None:
        owner = self._owners[job.name]
        if old and old.source:
            if not self._is_replaced(old.source) and (cause := owned_by_file(old, "take over")):
                self.conflicts.append(
                    FileProblem(self._wanted.sources[job.name], None, None, cause)
                )
            if old.job.paused and not old.paused_in_file:  # A person paused it.
                job = replace(job, paused=True)
            if old.job == job and SourceFile(old.source, old.paused_in_file) == owner:
                return
        self._changed.append(job)


def owned_by_file(entry: Entry, verb: str, detail: str = "") -> str | None:
    """Why only its file may do this to a job. A file that is gone has no say."""
    if not (entry.source and os.path.exists(entry.source)):
        return None
    file = f"{entry.source}, {detail}" if detail else entry.source
    return (
        f"cannot {verb} job {entry.job.name!r}: it belongs to {file}; change it there, "
        "then `cronlite apply` that file, or `cronlite reload` if it is in jobs.d"
    )
