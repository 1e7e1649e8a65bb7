"""What a group's name in `depends_on` stands for: all its members, or the child's counterparts."""

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from cronlite.jobs.job import Dependency, Job
from cronlite.jobs.keys.inputs import input_faults
from cronlite.jobs.keys.kinds import Fault

MAX_LINKS = 500_000

_Values = tuple[str, ...]


def by_group(jobs: Iterable[Job]) -> dict[str, dict[str, Job]]:
    groups: dict[str, dict[str, Job]] = {}
    for job in jobs:
        if job.member:
            groups.setdefault(job.member.group, {})[job.name] = job
    return groups


class Linker:
    """`groups` has the members of each group, and `added_at` says since when each has existed."""

    def __init__(
        self, groups: Mapping[str, Mapping[str, Job]], added_at: Callable[[str], float]
    ) -> None:
        self._groups = groups
        self._added_at = added_at
        self._indexes: dict[tuple[str, _Values], dict[_Values, list[str]]] = {}
        self._made: dict[tuple[Dependency, _Values, _Values], list[Dependency]] = {}
        self._links = 0

    def linked(self, job: Job) -> Job:
        """The job with an entry for each member that it depends on. Raises Fault."""
        job = job.as_declared()
        if any(entry.job in self._groups for entry in job.depends_on):
            job = replace(job, depends_on=self._links_of(job))
        for fault in input_faults(job.inputs, job.depends_on, linked=True):
            raise fault
        return job

    def _links_of(self, job: Job) -> tuple[Dependency, ...]:
        links: dict[str, Dependency] = {}
        for entry in job.depends_on:
            for link in self._members(job, entry) if entry.job in self._groups else [entry]:
                if other := links.get(link.job):
                    group = link.group or other.group
                    cause = f"names {link.job!r} twice, once as one of {group!r}; keep one entry"
                    raise Fault(cause, "depends_on")
                links[link.job] = link
        self._links += len(links)
        if self._links > MAX_LINKS:
            raise Fault(
                f"each member of one group would wait for many of another, which makes over "
                f"{MAX_LINKS:,} links; put one job between the two groups",
                "depends_on",
                too_large=True,
            )
        return tuple(links.values())

    def _members(self, child: Job, entry: Dependency) -> list[Dependency]:
        group, own = entry.job, child.member.values if child.member else {}
        theirs = _values(next(iter(self._groups[group].values())))
        shared = tuple(name for name in theirs if name in own)
        key = entry, shared, tuple(own[name] for name in shared)
        if key not in self._made:
            names = self._index(group, shared).get(key[2])
            if names is None:
                values = " and ".join(f"{name} = {own[name]!r}" for name in shared)
                cause = f"{group!r} has no member with {values}; add the value there too"
                raise Fault(cause, "depends_on")
            began = min(map(self._added_at, names))
            self._made[key] = [
                replace(
                    entry,
                    job=name,
                    group=group,
                    counterpart=bool(shared),
                    joined_later=self._added_at(name) > began,
                )
                for name in names
            ]
        return self._made[key]

    def _index(self, group: str, shared: _Values) -> dict[_Values, list[str]]:
        if (group, shared) not in self._indexes:
            index = self._indexes[group, shared] = {}
            for name, member in sorted(self._groups[group].items()):
                values = _values(member)
                index.setdefault(tuple(values.get(each, "") for each in shared), []).append(name)
        return self._indexes[group, shared]


def _values(member: Job) -> dict[str, str]:
    return member.member.values if member.member else {}
