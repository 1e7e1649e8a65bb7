"""The variables of a request. One that has no value stands for the value that it had before."""

from collections.abc import Iterable, Mapping

from cronlite.errors import InvalidError
from cronlite.jobs.entry import Entry
from cronlite.runs.environment import check_given_env

GivenEnv = Mapping[str, str | None]


def given_values(entries: list[Entry], env: GivenEnv | None) -> dict[str, str] | None:
    values = {name: value for name, value in (env or {}).items() if value is not None}
    one_of_each = {entry.job.declared_name: entry.job for entry in entries}
    given, *_ = (check_given_env(job, values) for job in one_of_each.values())
    return given


def kept_names(env: GivenEnv | None, earlier: Iterable[Mapping[str, str]]) -> list[str]:
    """Those that have no value, each of which must be among the `earlier` variables."""
    names = [name for name, value in (env or {}).items() if value is None]
    known = {name for each in earlier for name in each} if names else set()
    for name in names:
        if name not in known:
            raise _refusal(name, "these runs were last given none")
    return names


def kept_values(env: GivenEnv | None, earlier: list[dict[str, str]]) -> dict[str, str]:
    """For a request that gives all of its runs the same."""
    found = {}
    for name in kept_names(env, earlier):
        found[name], *others = {each[name] for each in earlier if name in each}
        if others:
            raise _refusal(name, "these runs were last given different ones")
    return found


def _refusal(name: str, cause: str) -> InvalidError:
    problem = f"{name} has no value, and {cause}; write {name}=VALUE"
    return InvalidError(f"env: {problem}").blame("env", problem)
