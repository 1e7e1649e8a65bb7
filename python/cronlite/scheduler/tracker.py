"""The runs in play. Every change of a run's state happens here."""

from collections import deque

from msgspec.structs import replace

from cronlite.jobs.catalog import Catalog
from cronlite.jobs.entry import Entry
from cronlite.runs.records import (
    OPEN_STATES,
    Cause,
    History,
    Notes,
    Origin,
    Progress,
    Run,
    Snapshot,
    State,
    Writes,
)
from cronlite.scheduler.agenda import Agenda, Due

# An ended run can only be opened again, as `waiting`. From there a backfill that is called off
# may put it back as it was, which is the one way to `success` that skips `running`.
_MAY_BECOME: dict[State, set[State]] = {
    "waiting": {
        "waiting",
        "running",
        "blocked",
        "skipped",
        "missed",
        "failed",
        "cancelled",
        "success",
    },
    "running": {"running", "success", "failed", "retrying", "waiting", "skipped", "cancelled"},
    "retrying": {"retrying", "running", "cancelled", "blocked", "skipped", "failed"},
}


class Tracker:
    """The state that the scheduler's parts share, and the queues by which they meet."""

    def __init__(
        self, catalog: Catalog, history: History, writes: Writes, snapshot: Snapshot
    ) -> None:
        self.catalog = catalog
        self.history = history
        self.writes = writes
        self.agenda = Agenda()
        self.now = snapshot.clock
        self.busy_since = snapshot.clock
        """When work began on all that is due. A slot's wait since then is load, not absence."""
        self.horizon = snapshot.horizon
        """No slot after this has a record before it is fired, which spares firing a look."""
        self.progress = {progress.job: progress for progress in snapshot.progress}
        self.open: dict[int, Run] = {}
        self.unexamined: deque[Run] = deque()
        """Open runs that may be able to go on."""
        self.ended: deque[tuple[Run, int]] = deque()
        """Runs whose end has yet to take effect on others, with how many slots are news."""
        self.reopened: deque[Run] = deque()
        """Runs whose old result others may still count on."""
        self._open_by_job: dict[str, dict[tuple[int, int], Run]] = {}
        self._last_ended: dict[str, Run] = {}
        self._last_id = snapshot.last_run_id
        for run in snapshot.open_runs:
            self._index(run)
            self.unexamined.append(run)

    def open_runs(self, job: str) -> list[Run]:
        return list(self._open_by_job.get(job, {}).values())

    def run(self, run_id: int, job: str = "") -> Run | None:
        """Naming its `job` spares the look in history for a run that has just ended."""
        if (recent := self._last_ended.get(job)) and recent.id == run_id:
            return recent
        run = self.open.get(run_id) or self.history.run(run_id)
        return run and self.own(run)

    def slot_records(self, job: str, first: int, last: int) -> list[Run]:
        if first == last:
            run = self._open_by_job.get(job, {}).get((first, 0)) or self._last_ended.get(job)
            if run and not run.manual and run.logical_time <= first <= run.last_slot:
                return [run]
        return [self.own(run) for run in self.history.slot_records(job, first, last)]

    def slot_record(self, job: str, slot: int) -> Run | None:
        found = self.slot_records(job, slot, slot)
        return found[0] if found else None

    def own(self, run: Run) -> Run:
        """The one object for a run that came from history, so that no change is made to a copy."""
        held = self.open.get(run.id) or self._last_ended.get(run.job)
        return held if held and held.id == run.id else run

    def open_slots(
        self, job: str, origin: Origin, notes: Notes, first: int, last: int, slots: int = 1
    ) -> Run:
        self._last_id += 1
        run = Run(
            self._last_id, job, first, 0, last, slots, origin, self.now, self.now, notes=notes
        )
        self._take_up(run)
        return run

    def open_manual(self, job: str, origin: Origin, notes: Notes) -> Run:
        self._last_id += 1
        run_id, time = self._last_id, int(self.now)
        run = Run(run_id, job, time, run_id, time, 1, origin, self.now, self.now, notes=notes)
        self._take_up(run)
        return run

    def fill_slot(self, entry: Entry, slot: int, origin: Origin, notes: Notes) -> Run:
        """Open the run of a past slot that is not open, whatever record it has."""
        record = self.slot_record(entry.job.name, slot)
        if record is None:
            self.horizon = max(self.horizon, slot)
            return self.open_slots(entry.job.name, origin, notes, slot, slot)
        return self.reopen(self.carve(entry, record, slot), origin, notes)

    def reopen(self, run: Run, origin: Origin, notes: Notes) -> Run:
        """Open an ended run again, with fresh budgets."""
        old = run.notes
        notes.env, notes.pins, notes.last_failure = old.env, old.pins, old.last_failure
        run.origin, run.notes, run.attention = origin, notes, 0
        run.blocker_job = run.blocker_time = run.repair = None
        self._take_up(run)
        if self.catalog.children(run.job):
            self.reopened.append(run)
        return run

    def move(
        self,
        run: Run,
        state: State,
        cause: Cause | None = None,
        reason: str | None = None,
        actor: str | None = None,
    ) -> None:
        if state not in _MAY_BECOME.get(run.state, ()):
            raise AssertionError(f"run {run.id} cannot go from {run.state} to {state}")
        run.state, run.cause, run.reason, run.changed_at = state, cause, reason, self.now
        self.writes.runs[run.id] = run
        self.writes.changes.append((run.id, self.now, state, cause, reason, actor))

    def hold(self, run: Run, cause: Cause, reason: str) -> None:
        """Say why an open run is not running. Only a new cause counts as a change of state."""
        if cause != run.cause:
            self.move(run, run.state, cause, reason)
        elif reason != run.reason:
            run.reason = reason
            self.save(run)

    def sleep(self, run: Run, until: float) -> None:
        run.wake_at = until
        self.agenda.set(Due.RUN, run.id, until)
        self.save(run)

    def close(
        self,
        run: Run,
        state: State,
        cause: Cause | None = None,
        reason: str | None = None,
        actor: str | None = None,
        *,
        news: bool = True,
    ) -> None:
        self.move(run, state, cause, reason, actor)
        run.wake_at = None
        run.attention = int(state in ("failed", "missed"))
        if state != "blocked" and cause != "overlap":
            run.blocker_job = run.blocker_time = None
        self._put_down(run)
        if self.catalog.children(run.job):
            self._last_ended[run.job] = run
        self.ended.append((run, run.slots if news else 0))

    def acknowledge(self, run: Run, actor: str) -> None:
        if run.attention:
            run.attention = 0
            self.save(run)
            self.writes.changes.append(
                (run.id, self.now, run.state, "person", "acknowledged", actor)
            )

    def withdraw(self, run: Run) -> None:
        """Delete a record as if it had never been made."""
        if run.id in self.open:
            self._put_down(run)
        self._last_ended.pop(run.job, None)
        self.agenda.cancel(Due.DEADLINE, run.id)
        self.writes.withdrawn.append(run.id)

    def carve(self, entry: Entry, record: Run, slot: int) -> Run:
        """The record of `slot` alone, cut out of its stretch if it is part of one."""
        if slot > record.logical_time:
            record = self.split(entry, record, slot - 1) or record
        if record.last_slot > slot:
            self.split(entry, record, slot)
        return record

    def split(self, entry: Entry, stretch: Run, until: int) -> Run | None:
        """End a stretch at `until`. Its later slots, if any, get a record of their own."""
        timetable = entry.timetable
        first, latest = timetable.next_after(until), timetable.latest(until)
        last = stretch.last_slot
        kept = max(1, timetable.count(stretch.logical_time, until))
        slots = stretch.slots - kept
        stretch.last_slot = max(stretch.logical_time, latest or stretch.logical_time)
        stretch.slots = kept
        self.save(stretch)
        if first is None or first > last:
            return None
        self._last_id += 1
        rest = replace(
            stretch,
            id=self._last_id,
            logical_time=first,
            last_slot=last,
            slots=1 if first == last else max(2, slots),
            notes=replace(stretch.notes),
        )
        self.save(rest)
        self.writes.changes.append(
            (rest.id, rest.changed_at, rest.state, rest.cause, rest.reason, None)
        )
        if rest.deadline_at is not None:
            self.set_deadline(rest, rest.deadline_at)
            self.set_deadline(stretch, None)
        if rest.state in OPEN_STATES:
            self._index(rest)
        return rest

    def watch_deadline(self, entry: Entry, run: Run) -> None:
        if entry.job.deadline is not None:
            self.set_deadline(run, run.due_at + entry.job.deadline)

    def set_deadline(self, run: Run, time: float | None) -> None:
        run.deadline_at = time
        self.save(run)
        if time is None:
            self.agenda.cancel(Due.DEADLINE, run.id)
        else:
            self.agenda.set(Due.DEADLINE, run.id, time)

    def save(self, run: Run) -> None:
        self.writes.runs[run.id] = run

    def advance(self, job: str) -> Progress:
        """A job's progress, for the caller to change."""
        progress = self.writes.progress[job] = self.progress[job]
        return progress

    def forget(self, job: str) -> None:
        del self.progress[job]
        self.writes.progress.pop(job, None)
        self._last_ended.pop(job, None)
        self.agenda.cancel(Due.SLOT, job)

    def _take_up(self, run: Run) -> None:
        run.state, run.cause, run.reason = "waiting", None, "due"
        self._index(run)
        self.save(run)
        self.unexamined.append(run)

    def _index(self, run: Run) -> None:
        self.open[run.id] = run
        self._open_by_job.setdefault(run.job, {})[run.logical_time, run.manual] = run

    def _put_down(self, run: Run) -> None:
        del self.open[run.id]
        siblings = self._open_by_job[run.job]
        del siblings[run.logical_time, run.manual]
        if not siblings:
            del self._open_by_job[run.job]
        self.agenda.cancel(Due.RUN, run.id)
