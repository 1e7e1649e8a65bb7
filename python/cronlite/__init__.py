"""cronlite: a job scheduler for one Linux host, and the cron engine under it."""

from cronlite._core import (
    ClockChange,
    Firings,
    Integers,
    Schedule,
    ScheduleSet,
    Times,
    __version__,
    explain,
    next_run,
    next_runs,
)
from cronlite.problems import ScheduleError, ScheduleWarning

TYPE_CHECKING = False  # Importing `typing` would cost more than the rest of this package.
if TYPE_CHECKING:
    from cronlite.api.client import Client
    from cronlite.api.embedded import Agent
    from cronlite.calendars import Calendar
    from cronlite.jobs.calls.caller import JobRun
    from cronlite.jobs.calls.decorator import job
    from cronlite.jobs.errors import CyclicDependencyError
    from cronlite.jobs.job import Job
    from cronlite.jobs.retry import RetryPolicy
    from cronlite.runs.result_file import report

__all__ = [
    "Agent",
    "Calendar",
    "Client",
    "ClockChange",
    "CyclicDependencyError",
    "Firings",
    "Integers",
    "Job",
    "JobRun",
    "RetryPolicy",
    "Schedule",
    "ScheduleError",
    "ScheduleSet",
    "ScheduleWarning",
    "Times",
    "__version__",
    "explain",
    "job",
    "next_run",
    "next_runs",
    "report",
]

_LAZY_MODULES = {
    "Agent": "cronlite.api.embedded",
    "Calendar": "cronlite.calendars",
    "Client": "cronlite.api.client",
    "CyclicDependencyError": "cronlite.jobs.errors",
    "Job": "cronlite.jobs.job",
    "JobRun": "cronlite.jobs.calls.caller",
    "RetryPolicy": "cronlite.jobs.retry",
    "job": "cronlite.jobs.calls.decorator",
    "report": "cronlite.runs.result_file",
}

if not TYPE_CHECKING:  # Hidden from type checkers, so that they still catch a misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module 'cronlite' has no attribute {name!r}")
        from importlib import import_module

        value = globals()[name] = getattr(import_module(_LAZY_MODULES[name]), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
