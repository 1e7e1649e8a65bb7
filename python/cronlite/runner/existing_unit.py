"""Runs an attempt by starting the job's `unit`.

A small transient service wants the unit and waits for it. While that one exists, systemd does not
forget how the unit ended, and an agent can find the unit if the runner dies.
"""

import shlex
import time
from collections.abc import Callable, Sequence

from cronlite.errors import InvalidError, UnavailableError
from cronlite.host import manager
from cronlite.host.manager import Properties
from cronlite.runner.context import RunnerContext
from cronlite.runner.descendants import Descendants
from cronlite.runner.executor import AttemptState
from cronlite.runner.service import Service
from cronlite.runner.unit_journal import UnitOutput


class ExistingUnit(Service):
    def __init__(
        self,
        state: AttemptState,
        context: RunnerContext,
        descendants: Descendants,
        write: Callable[[bytes], None],
    ) -> None:
        super().__init__(state, context, descendants)
        self._write = write

    def run(self, command: str | Sequence[str], stdin: str | None) -> int | None:
        before = self._show(self._state.launch.unit or "")
        if before is None:
            raise OSError("systemd does not answer")
        unit = before["Id"]  # The journal knows it by no alias.
        _require_loaded(unit)
        if before["SubState"] == "exited":
            raise InvalidError(
                f"{unit} has RemainAfterExit and is still active, so a start would do nothing"
            )
        since = time.monotonic() * 1e6
        with UnitOutput(unit, self._write) as output:
            self._readers[output.descriptor] = output.read
            self._watched = unit
            escaped = unit.replace("\\", "\\\\")
            wait = [f"Wants={escaped}", f"After={escaped}"]
            self._start(self._new_unit("unit"), wait, ["/bin/true"], "")
            end = self._await_end(unit)
            self._watched = None
        return self._verdict(end, since)

    def _verdict(self, end: Properties, since: float) -> int | None:
        """The unit's own rules, such as SuccessExitStatus, say whether it succeeded."""

        def happened(event: str) -> bool:
            return int(end[f"{event}TimestampMonotonic"] or 0) >= since

        unit, result, stopped = end["Id"], end["Result"], self._state.stopped_by
        if happened("ExecMainExit"):
            if result == "success" and not stopped:
                self._ends.append(end)
                return 0
            if result not in ("exit-code", "signal") and not stopped:
                self._state.notes.append(f"{unit} failed with the result {result}")
            return self._status(end)
        if stopped:
            return None
        unmet = happened("Condition") and end["ConditionResult"] == "no"
        if unmet or (happened("StateChange") and result == "exec-condition"):
            self._state.skipped = f"a condition of {unit} was not met"
            return None
        if happened("StateChange") and result == "success":
            return 0  # It has no main process.
        why = f"failed with the result {result}" if result != "success" else "was not started"
        raise self._never_ran(
            f"{unit} {why}; see its status, and that of the units that it requires"
        )


def _require_loaded(unit: str) -> None:
    """systemd starts a unit that is only wanted even if one that it requires is missing."""
    seen, units = {unit}, [unit]
    while units:
        try:
            found = manager.show(units, "Id", "LoadState", "ActiveState", "Requires", "BindsTo")
        except UnavailableError as error:
            raise OSError(str(error)) from None
        needed = set()
        for shown in found:
            if shown["ActiveState"] != "active":
                if problem := manager.load_problem(shown["Id"], shown):
                    raise InvalidError(problem)
                needed.update(shlex.split(f"{shown['Requires']} {shown['BindsTo']}"))
        units = sorted(needed - seen)
        seen |= needed
