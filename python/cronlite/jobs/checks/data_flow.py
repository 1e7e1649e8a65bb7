"""Jobs that read what another writes, with nothing to say which of the two goes first."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cronlite.jobs.job import Job

_AT_ONCE = 4096
"""Each job gets a bit for each write. With this many in a pass, the masks stay small."""


class UnorderedRead(NamedTuple):
    reader: Job
    data: str
    writer: str
    """A job, or a group whose members write the same thing."""

    @property
    def cause(self) -> str:
        return (
            f"{self.writer} writes {self.data!r}, but this job does not depend on it, and so may "
            f"read it too early; add {self.writer!r} to depends_on"
        )


def unordered_reads(parents_first: Sequence[Job]) -> list[UnorderedRead]:
    """A writer that runs behind the reader is in order too. Of a template, one member is named."""
    readers: dict[str, list[Job]] = {}
    for job in parents_first:
        for data in job.reads:
            readers.setdefault(data, []).append(job)
    writers: dict[tuple[str, str], list[str]] = {}
    for job in parents_first if readers else ():
        for data in filter(readers.__contains__, job.writes):
            writers.setdefault((data, job.declared_name), []).append(job.name)
    writes, found = list(writers.items()), dict[tuple[str, str, str], UnorderedRead]()
    for start in range(0, len(writes), _AT_ONCE):
        some = writes[start : start + _AT_ONCE]
        in_order = _in_order_with(parents_first, (names for _, names in some))
        for bit, ((data, owner), names) in enumerate(some):
            for reader in readers[data]:
                if not in_order[reader.name] >> bit & 1:
                    key = reader.declared_name, owner, "" if reader.member else data
                    writer = owner if names[1:] else names[0]
                    found.setdefault(key, UnorderedRead(reader, data, writer))
    return list(found.values())


def _in_order_with(jobs: Sequence[Job], writers: Iterable[list[str]]) -> dict[str, int]:
    """For each job, a bit for each set of writers of which one is itself, above it or below it."""
    above = dict.fromkeys((job.name for job in jobs), 0)
    for bit, names in enumerate(writers):
        for name in names:
            above[name] |= 1 << bit
    below = dict(above)
    for child, parent in _links(jobs, above):
        above[child] |= above[parent]
    for child, parent in _links(reversed(jobs), above):
        below[parent] |= below[child]
    return {name: mask | below[name] for name, mask in above.items()}


def _links(jobs: Iterable[Job], known: dict[str, int]) -> Iterator[tuple[str, str]]:
    return ((job.name, each.job) for job in jobs for each in job.depends_on if each.job in known)
