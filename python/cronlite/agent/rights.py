"""What one caller may see and do."""

from collections.abc import Iterable
from typing import NamedTuple, get_args

from cronlite.errors import ForbiddenError
from cronlite.jobs.access import Role
from cronlite.jobs.catalog import Catalog
from cronlite.reports.sight import Sight

_RANKS: dict[Role | None, int] = {role: rank for rank, role in enumerate((None, *get_args(Role)))}


class Rights(NamedTuple):
    actor: str
    """The caller's name in the record."""
    role: Role | None
    """Over all jobs."""
    operated: frozenset[str] = frozenset()
    """The jobs that name the caller among their `operators`."""

    def has(self, role: Role) -> bool:
        return _RANKS[self.role] >= _RANKS[role]

    def may_operate(self, job: str) -> bool:
        return job in self.operated or self.has("operate")

    def operated_downstream(self, catalog: Catalog) -> set[str]:
        """Those of `operated` behind which every job is operated too."""
        whole: set[str] = set()
        entries = [catalog.entries[name] for name in self.operated & catalog.entries.keys()]
        for entry in sorted(entries, key=lambda entry: entry.depth, reverse=True):
            if whole.issuperset(catalog.children(entry.job.name)):
                whole.add(entry.job.name)
        return whole

    @property
    def sight(self) -> Sight:
        return Sight(None if self.role else self.operated, private=self.has("owner"))

    def require(self, role: Role, doing: str) -> None:
        """A job's operator passes for any role but the owner's, and is held to those jobs later."""
        if self.has(role) or (self.operated and role != "owner"):
            return
        if role == "owner":
            raise ForbiddenError(
                f"{doing} is only for the agent's owner, and not for {self.actor}; "
                "use `sudo cronlite`, or `cronlite --user` for an agent of your own"
            )
        raise ForbiddenError(f"{doing} needs the role {role}, and {self.actor} has {self.role}")

    def require_operator(self, jobs: Iterable[str], refusal: str) -> None:
        if not self.has("operate") and not self.operated.issuperset(jobs):
            raise ForbiddenError(f"{self.actor} is not an operator of {refusal}")


OWNER = Rights("the agent's owner", "owner")
