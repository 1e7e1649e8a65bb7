"""Refusals that are particular to job definitions."""

from collections.abc import Iterable
from typing import NamedTuple

from cronlite.errors import InvalidError

_LONGEST_PATH_SHOWN = 50
_MOST_PROBLEMS_SHOWN = 100


class CyclicDependencyError(InvalidError):
    """Jobs wait for one another. Each name in `path` depends on the next; the last is the first."""

    def __init__(self, path: Iterable[str]) -> None:
        self.path = list(path)
        super().__init__(self.path)

    @property
    def cause(self) -> str:
        shown = self.path
        if len(shown) > _LONGEST_PATH_SHOWN:
            shown = [*shown[:10], f"({len(shown) - 20:,} more)", *shown[-10:]]
        return f"forms a cycle: {' -> '.join(shown)}; remove one of these links"

    def __str__(self) -> str:
        return f"depends_on {self.cause}"


class FileProblem(NamedTuple):
    file: str
    job: str | None
    key: str | None
    cause: str

    def __str__(self) -> str:
        job = None if self.job is None else f"job {self.job[:200]!r}"
        return ": ".join(filter(None, (self.file, job, self.key, self.cause)))


class FileError(InvalidError):
    """Everything that is wrong with a file or a set of them, one line for each problem."""

    def __init__(self, problems: Iterable[str | FileProblem]) -> None:
        self.found = list(problems)
        self.problems = list(map(str, self.found))
        super().__init__(self.problems)

    def __str__(self) -> str:
        shown = self.problems[:_MOST_PROBLEMS_SHOWN]
        if more := len(self.problems) - len(shown):
            shown.append(f"and {more:,} more; `cronlite check` lists them all")
        return "\n".join(shown)
