"""Client methods that take their signatures from the reports, without importing them."""

from __future__ import annotations

from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, cast

from cronlite.api.calls import Caller, path_part

if TYPE_CHECKING:
    from cronlite.reports import Reports

Parameters = ParamSpec("Parameters")
View = TypeVar("View")


class Read(Generic[Parameters, View]):
    # `address` holds the report's one positional parameter, if any, in its path or as its query.
    # `report` picks the report for type checkers and `help`. `key` is as for a `Route`.
    def __init__(
        self, address: str, report: Callable[[Reports], Callable[Parameters, View]], key: str = ""
    ) -> None:
        self._path = address.partition("?")[0]
        self._first = address.partition("{")[2].partition("}")[0]
        self._report = report
        self._key = key

    def __set_name__(self, owner: type, name: str) -> None:
        self.__name__ = name

    def __get__(self, client: Caller | None, owner: type) -> Callable[Parameters, View]:
        return cast("Callable[..., View]", self if client is None else MethodType(self, client))

    def __call__(self, client: Caller, /, *args: Any, **query: Any) -> Any:
        if len(args) > bool(self._first and self._first not in query):
            raise TypeError(f"{self.__name__}() got too many positional arguments")
        if args:
            query[self._first] = args[0]
        path = self._path
        if "{" in path:
            if self._first not in query:
                raise TypeError(f"{self.__name__}() needs the argument {self._first!r}")
            path = path.format_map({self._first: path_part(query.pop(self._first))})
        answer = client._get(path, **query)
        return answer[self._key] if self._key else answer

    @property
    def __wrapped__(self) -> Callable[Parameters, View]:
        from cronlite.reports import Reports

        return self._report(cast("Reports", Reports))

    @property
    def __doc__(self) -> str | None:  # type: ignore[override]
        return self.__wrapped__.__doc__
