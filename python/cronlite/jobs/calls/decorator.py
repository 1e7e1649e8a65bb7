"""`@job`. Each run imports its module again, so this only notes the keys, and imports nothing."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar, Unpack, overload

    from cronlite.jobs.typed_keys import FunctionKeys

    Function = TypeVar("Function", bound=Callable[..., object])

listeners: list[Callable[[Any], None]] = []
"""Told of each decorated function, while a job file is being imported."""

if TYPE_CHECKING:

    @overload
    def job(function: Function, /) -> Function: ...
    @overload
    def job(**keys: Unpack[FunctionKeys]) -> Callable[[Function], Function]: ...


def job(function: Any = None, /, **keys: Any) -> Any:
    """Make a function a job, with the keys of a job file. The function itself is unchanged.

        @job(expression="0 2 * * *", max_retries=3)
        def orders(run):
            return {"rows": 1200}

    `cronlite check`, `apply` and `try` take the file, and judge the keys.
    """

    def declare(function: Any) -> Any:
        if not callable(function):
            raise TypeError('name each value, as in @job(expression="0 2 * * *")')
        named = {"name": function.__name__, **keys}
        function.cronlite_jobs = (*declared_on(function), named)
        for listener in listeners:
            listener(function)
        return function

    return declare if function is None else declare(function)


def declared_on(function: object) -> tuple[dict[str, Any], ...]:
    """The keys of each `@job` on a function."""
    return getattr(function, "cronlite_jobs", ())
