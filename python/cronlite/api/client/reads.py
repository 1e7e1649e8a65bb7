"""Client methods that take their signatures from the reports, without importing them."""

from __future__ import annotations

from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, cast

from cronlite.api.client.base import BaseClient, path_part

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
        self.path = address.partition("?")[0]
        self._first = address.partition("{")[2].partition("}")[0]
        self._report = report
        self.key = key

    def __set_name__(self, owner: type, name: str) -> None:
        self.__name__ = name

    def __get__(self, client: BaseClient | None, owner: type) -> Callable[Parameters, View]:
        return cast("Callable[..., View]", self if client is None else MethodType(self, client))

    def __call__(self, client: BaseClient, /, *args: Any, **query: Any) -> Any:
        if len(args) > bool(self._first and self._first not in query):
            raise TypeError(f"{self.__name__}() got too many positional arguments")
        if args:
            query[self._first] = args[0]
        path = self.path
        if "{" in path:
            if self._first not in query:
                raise TypeError(f"{self.__name__}() needs the argument {self._first!r}")
            path = path.format_map({self._first: path_part(query.pop(self._first))})
        answer = client._get(path, **query)
        return answer[self.key] if self.key else answer

    @property
    def __wrapped__(self) -> Callable[Parameters, View]:
        from cronlite.reports import Reports

        return self._report(cast("Reports", Reports))

    @property
    def __doc__(self) -> str | None:  # type: ignore[override]
        return self.__wrapped__.__doc__


class Reads(BaseClient):
    """Each of these is also a route of the server."""

    jobs = Read("jobs", lambda reports: reports.jobs)
    job = Read("jobs/{name}", lambda reports: reports.job)
    job_names = Read("names?{prefix}", lambda reports: reports.job_names, key="names")
    search = Read("search?{text}", lambda reports: reports.search)
    selected = Read("selected?{name}", lambda reports: reports.selected, key="names")
    export = Read("export?{names}", lambda reports: reports.export)
    runs = Read("runs", lambda reports: reports.runs)
    run = Read("runs/{run_id}", lambda reports: reports.run)
    find_run = Read("runs/find?{target}", lambda reports: reports.find_run, key="id")
    find_runs = Read("runs/find-all?{target}", lambda reports: reports.find_runs, key="ids")
    failures = Read("failures", lambda reports: reports.failures)
    holds = Read("holds", lambda reports: reports.holds, "holds")
    backfill = Read("backfills/{backfill_id}", lambda reports: reports.backfill)
    backfills = Read("backfills", lambda reports: reports.backfills)
    status = Read("status", lambda reports: reports.status)
    status_at = Read("status/at?{at}", lambda reports: reports.status_at)
    why = Read("jobs/{job}/why", lambda reports: reports.why)
    why_run = Read("runs/{run_id}/why", lambda reports: reports.why_run)
    stats = Read("stats", lambda reports: reports.stats)
    upcoming = Read("upcoming", lambda reports: reports.upcoming)
    graph = Read("graph?{job}", lambda reports: reports.graph)
    pipelines = Read("pipelines", lambda reports: reports.pipelines)
    grid = Read("jobs/{job}/grid", lambda reports: reports.grid)
    timeline = Read("timeline", lambda reports: reports.timeline)
    health = Read("health", lambda reports: reports.health)

    def metrics(self) -> str:
        """Prometheus's text format."""
        return self._fetch("/metrics").body.decode()
