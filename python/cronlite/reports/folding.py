"""Showing the members of a group as one row."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from cronlite.reports.reading import Reading
from cronlite.store.queries.groups import groups_of

FEW = 3
"""In a list of what is wrong or under way, this many members are still worth a line each."""


class Fold(NamedTuple):
    """One row: a job, or several members of one group."""

    name: str
    group: str | None
    jobs: list[str]

    @property
    def members(self) -> int:
        """0 for a row that is one job."""
        return len(self.jobs) if self.name == self.group else 0

    def summary(self, reading: Reading, member: str, words: str) -> str:
        """To follow the group's name: how many members are meant, and what is said of one."""
        return f"({self.members:,} of {len(reading.several(self.name)):,} jobs): {member} {words}"


def fold(
    reading: Reading, jobs: Iterable[str], unfold: Collection[str] = (), *, over: int = 1
) -> list[Fold]:
    """Rows in the order of their first jobs. A group is folded if it has `over` so many of them.

    `unfold` names groups to leave open, and members to show beside the rest of theirs.
    """
    names = list(jobs)
    groups = groups_of(reading.db, names)
    gathered: dict[str, list[str]] = {}
    for job, group in groups.items():
        if group not in unfold and job not in unfold:
            gathered.setdefault(group, []).append(job)
    rows: dict[str, Fold] = {}
    for job in names:
        together = gathered.get(groups.get(job, ""), [])
        if len(together) > over and job not in unfold:
            rows.setdefault(groups[job], Fold(groups[job], groups[job], together))
        else:
            rows[job] = Fold(job, groups.get(job), [job])
    return list(rows.values())
