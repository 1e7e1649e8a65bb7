"""Holding runs for their upstreams, and letting them go when those end."""

from collections.abc import Callable

from cronlite.jobs.entry import Entry
from cronlite.jobs.job import Dependency, Job
from cronlite.runs.records import BACKFILL, CATCH_UP, LIVE, UPSTREAMS_MET, Notes, Run
from cronlite.runs.repairs import rerun_run
from cronlite.scheduler.agenda import Due
from cronlite.scheduler.tracker import Tracker
from cronlite.scheduler.verdict import Judge, may_decide


class Upstreams:
    def __init__(
        self,
        tracker: Tracker,
        blockers: set[str],
        awaits: Callable[[str, int], bool],
        *,
        firing: bool,
    ) -> None:
        self._tracker = tracker
        self._judge = Judge(tracker, awaits, firing=firing)
        self._awaits = awaits
        self._firing = firing
        self._blockers = blockers
        """The jobs that may have runs blocked behind them; those of others need no query."""
        self._waiters: dict[str, dict[int, set[int]]] = {}
        self._pending: dict[int, dict[tuple[str, int], Dependency]] = {}

    def let_pass(self, run: Run, entry: Entry) -> bool:
        """Whether the run may go on. If not, it is left waiting, blocked or skipped."""
        tracker = self._tracker
        self.forget(run)
        verdict = self._judge.verdict(run, entry)
        if verdict.skip:
            tracker.writes.inputs[run.id] = verdict.used
            tracker.close(run, "skipped", *verdict.skip)
        elif verdict.block:
            tracker.writes.inputs[run.id] = verdict.used
            self._block(run, *verdict.block)
        elif verdict.pending:
            self._pending[run.id] = verdict.pending
            for job, time in verdict.pending:
                self._waiters.setdefault(job, {}).setdefault(time, set()).add(run.id)
            self._name_the_wait(run)
        else:
            tracker.writes.inputs[run.id] = verdict.used
            run.blocker_job = run.blocker_time = None
            return True
        return False

    def _block(self, run: Run, job: str, time: int | None, reason: str, repair: str | None) -> None:
        run.blocker_job, run.blocker_time, run.repair = job, time, repair
        self._blockers.add(job)
        self._tracker.close(run, "blocked", "upstream", _advised(reason, repair))

    def run_ended(self, run: Run) -> None:
        self.forget(run)
        waiters = self._waiters.get(run.job)
        if waiters:
            times = [run.logical_time] if run.slots == 1 else list(waiters)
            for time in times:
                if run.logical_time <= time <= run.last_slot:
                    self._release(run, time)
        if run.job in self._blockers:
            self._revive(run)

    def recall(self, upstream: Run) -> list[Run]:
        """A run is open again: find and doubt the open runs that its old result let pass."""
        tracker = self._tracker
        users = (tracker.open.get(user.id) for user in tracker.history.users_of(upstream.id))
        recalled = [user for user in users if user and user.notes.stage >= UPSTREAMS_MET]
        for user in recalled:
            self._doubt(user)
        return recalled

    def dependencies_changed(self, job: Job) -> None:
        """An edit starts no past slot, so runs that a former upstream blocked await a rerun."""
        tracker, upstreams = self._tracker, {dependency.job for dependency in job.depends_on}
        for run in tracker.open_runs(job.name):
            if run.state == "waiting":
                self._doubt(run)
        for run in map(tracker.own, tracker.history.blocked_runs(job.name)):
            if run.blocker_job not in upstreams:
                run.repair = rerun_run(run.id)
                reason = f"it depended on {run.blocker_job}, which did not succeed"
                run.reason = _advised(reason, run.repair)
                tracker.save(run)

    def look_again(self, job: str, time: int | None = None) -> None:
        """Judge anew the runs that wait for a slot of `job`, or for any, though no run ended."""
        waiters = self._waiters.get(job, {})
        waiting = set().union(*waiters.values()) if time is None else waiters.get(time, set())
        self._tracker.unexamined += filter(None, map(self._tracker.open.get, sorted(waiting)))

    def forget(self, run: Run) -> None:
        for job, time in self._pending.pop(run.id, ()):
            self._stop_waiting(run.id, job, time)

    def blocked_behind(self, run: Run) -> list[Run]:
        if run.job not in self._blockers:
            return []
        found = self._tracker.history.blocked_by(run.job, run.logical_time, run.last_slot)
        return [self._tracker.own(blocked) for blocked in found]

    def _doubt(self, run: Run) -> None:
        run.notes.doubted = True
        self._tracker.save(run)

    def _release(self, upstream: Run, time: int) -> None:
        tracker, key = self._tracker, (upstream.job, time)
        for run_id in sorted(self._waiters.get(upstream.job, {}).get(time, ())):
            run, pending = tracker.open.get(run_id), self._pending[run_id]
            dependency = pending.pop(key)
            self._stop_waiting(run_id, *key)
            if run is None:
                continue
            if not upstream.notes.droppable and run.notes.droppable:
                run.notes.droppable = False
                tracker.save(run)
            # Judging only after the last upstream keeps a wide fan-in linear.
            if not pending:
                tracker.unexamined.append(run)
            elif may_decide(dependency, upstream):
                tracker.agenda.set(Due.RUN, run.id, tracker.now)  # Once, after all that is overdue.
            elif (run.blocker_job, run.blocker_time) == key:
                self._name_the_wait(run)

    def _revive(self, upstream: Run) -> None:
        tracker = self._tracker
        rank = BACKFILL if upstream.notes.rank == BACKFILL else CATCH_UP
        for run in self.blocked_behind(upstream):
            in_a_backfill = not run.manual and self._awaits(run.job, run.logical_time)
            if run.job in tracker.catalog.entries and not in_a_backfill:
                # Its backfill is done with it, and a catch-up would wait for an agent.
                disowned = run.origin == "backfill" or (
                    run.origin == "catch_up" and not self._firing
                )
                origin = "rerun" if disowned else run.origin
                tracker.reopen(run, origin, Notes(LIVE if run.manual else rank))

    def _name_the_wait(self, run: Run) -> None:
        job, time = run.blocker_job, run.blocker_time = next(iter(self._pending[run.id]))
        when = self._tracker.catalog.entries[job].time_text(time)
        self._tracker.hold(run, "upstream", f"waiting for upstream {job} for {when}")

    def _stop_waiting(self, run_id: int, job: str, time: int) -> None:
        times = self._waiters[job]
        times[time].discard(run_id)
        if not times[time]:
            del times[time]
            if not times:
                del self._waiters[job]


def _advised(reason: str, repair: str | None) -> str:
    return f"{reason}; to repair: {repair}" if repair else reason
