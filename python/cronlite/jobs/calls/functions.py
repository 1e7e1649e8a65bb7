"""A decorated function as the keys of plain jobs."""

import inspect
from collections.abc import Container, Iterable, Iterator
from types import CodeType
from typing import Any

from cronlite.jobs.calls.decorator import declared_on
from cronlite.jobs.calls.target import target_of
from cronlite.jobs.conflicts import WORK_KEYS
from cronlite.jobs.job import Job
from cronlite.jobs.keys.kinds import Fault
from cronlite.jobs.keys.table import refusal

_SLOT_WORDS = ("logical_time", "previous_time", "CRONLITE_LOGICAL_", "CRONLITE_PREVIOUS_")


def jobs_of(function: Any, defaults: Container[str] = ()) -> Iterator[dict[str, Any]]:
    """Raises Fault if the function cannot be a job."""
    if not declared_on(function):
        raise Fault("it needs @job above it")
    target, implied = target_of(function), {}
    if summary := (inspect.getdoc(function) or "").partition("\n\n")[0]:
        implied["description"] = " ".join(summary.split())
    # The stored job shows only the function's name, so `catch_up` could not be derived from it.
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code and _uses_its_slot(code):
        implied["catch_up"] = "all"
    implied = {key: value for key, value in implied.items() if key not in defaults}
    for keys in declared_on(function):
        if other := next((key for key in WORK_KEYS if key in keys), None):
            raise Fault("the function is what it runs; for anything else use Job(...)", other)
        yield {**implied, **keys, "call": target}


def with_functions_as_jobs(definitions: Iterable[Any]) -> list[Any]:
    jobs: list[Any] = []
    for each in definitions:
        try:
            jobs += map(Job.parse, jobs_of(each)) if callable(each) else [each]
        except Fault as fault:
            raise refusal(f"function {getattr(each, '__name__', each)!r}", fault) from None
    return jobs


def _uses_its_slot(code: CodeType) -> bool:
    return any(
        _uses_its_slot(each) if isinstance(each, CodeType) else str(each).startswith(_SLOT_WORDS)
        for each in (*code.co_names, *code.co_consts)
    )
