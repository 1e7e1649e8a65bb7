"""Checking that this host can run a job, without the event loop touching the job's paths."""

from collections.abc import Callable
from typing import TypeVar

from cronlite.errors import CronliteError
from cronlite.host.stalls import map_until_stalled
from cronlite.jobs.checks.host import HostNeeds, needs_of, unmet_needs
from cronlite.jobs.job import Job

Result = TypeVar("Result")
_Findings = dict[HostNeeds, list[tuple[str, str]]]


class _NotLookedAt(CronliteError):
    def __init__(self, needs: list[HostNeeds]) -> None:
        self.needs = needs


class HostChecks:
    """A command learns which jobs it changes only within its step. So there it is turned back,
    their paths are looked at on a thread, and the command is given again.
    """

    def __init__(self) -> None:
        self._findings: _Findings | None = None
        """None outside `run`: at the agent's start, or with no agent, there is no loop to spare."""

    async def run(self, command: Callable[[], Result]) -> Result:
        import asyncio  # Not at the top: a command with no agent would wait for it to load.

        findings: _Findings = {}
        while True:
            self._findings = findings
            try:
                return command()
            except _NotLookedAt as missing:
                needs = missing.needs
            finally:
                self._findings = None
            findings |= await asyncio.to_thread(_look_at, needs)

    def first_refusal(self, jobs: list[Job]) -> tuple[Job, str] | None:
        """The first job that could not start here, and why. Call before changing anything."""
        wanting: dict[HostNeeds, Job] = {}
        for job in jobs:
            wanting.setdefault(needs_of(job), job)
        wanting.pop(HostNeeds(), None)
        findings = self._findings
        if findings is None:
            findings = _look_at(list(wanting))
        elif missing := [needs for needs in wanting if needs not in findings]:
            raise _NotLookedAt(missing)
        for needs, job in wanting.items():
            for key, problem in findings[needs]:
                return job, f"job {job.name!r}: {key}: {problem}"
        return None


def _look_at(needs: list[HostNeeds]) -> _Findings:
    """A stall refuses nothing. If it lasts, the job's attempts will say so."""
    found = map_until_stalled(unmet_needs, needs) if needs else []
    return {each: [] for each in needs} | dict(zip(needs, found, strict=False))
