"""Holding runs for their upstreams, and letting them go when those end."""

from collections.abc import Callable

from msgspec.structs import replace

from cronlite.jobs.entry import Entry
from cronlite.jobs.job import Dependency, Job
from cronlite.runs import causes
from cronlite.runs.origins import CATCHING_UP, Rank, Request
from cronlite.runs.repairs import rerun_run
from cronlite.runs.run import Run
from cronlite.scheduler.agenda import Timer
from cronlite.scheduler.tracker import Ended, Tracker
from cronlite.scheduler.verdict import Awaited, Judge, Verdict, may_decide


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
        self.judge = Judge(tracker, awaits, firing=firing)
        self._awaits = awaits
        self._firing = firing
        self._blockers = blockers
        """The jobs that may have runs blocked behind them. Other jobs' ends need no query."""
        self._waiters: dict[str, dict[Awaited, set[int]]] = {}
        self._pending: dict[int, dict[Awaited, Dependency]] = {}

    def let_pass(self, run: Run, entry: Entry) -> bool:
        """Whether the run may go on. If not, it is left waiting, blocked or skipped."""
        tracker = self._tracker
        self.forget(run)
        verdict = self.judge.verdict(run, entry)
        if run.work.ignores_upstreams:
            verdict = Verdict(used=verdict.used, pins=verdict.pins)
        if verdict.pins:
            run.pins = (run.pins or {}) | verdict.pins
        for upstream, first, last in verdict.to_catch_up:
            if record := tracker.slot_record(upstream.job.name, first):
                tracker.reopen(tracker.carve(upstream, record, first, last), CATCHING_UP)
        end = verdict.skip or verdict.block
        if verdict.pending and not end:
            self._pending[run.id] = verdict.pending
            for key in verdict.pending:
                self._waiters.setdefault(key[0], {}).setdefault(key, set()).add(run.id)
            self._name_the_wait(run)
            return False
        tracker.writes.inputs[run.id] = [used.id for used in verdict.used]
        run.work.has_inputs = any(used.outputs_from for used in verdict.used)
        if end:
            tracker.apply(run, end)
        return end is None

    def run_ended(self, ended: Ended) -> None:
        run = ended.run
        self.forget(run)
        waiters = self._waiters.get(run.job)
        if waiters:
            keys = [(run.job, run.logical_time, run.manual)] if run.slots == 1 else list(waiters)
            for key in keys:
                if run.logical_time <= key[1] <= run.last_slot:
                    self._release(ended, key)
        if isinstance(cause := run.cause, causes.Blocked) and not run.is_open:
            self._blockers.add(cause.job)
            if ended.called_off and not self._still_blocked(run, cause):
                self.unblock(run, Rank.CATCH_UP)
        if run.job in self._blockers and not ended.called_off:
            for blocked in self.blocked_behind(run):
                if blocked.job in self._tracker.catalog.entries:
                    self.unblock(blocked, max(ended.work.rank, Rank.CATCH_UP), run.request_env)

    def unblock(self, run: Run, rank: Rank, env: dict[str, str] | None = None) -> None:
        """Open a blocked run to be judged again, unless a backfill is about to.

        It gets the `env` of the request that frees it.
        """
        if not run.manual and self._awaits(run.job, run.logical_time):
            return
        if env:
            run.request_env = (run.request_env or {}) | env
        request = run.request
        # Its backfill has counted it already, and a catch-up would wait for a scheduling agent.
        if request.backfill_id or (run.rules.needs_scheduling_agent and not self._firing):
            request = Request("rerun", request.actor)
        self._tracker.reopen(run, request).work.rank = Rank.LIVE if run.manual else rank

    def recall(self, upstream: Run) -> list[Run]:
        """A run is open again, so the open runs that counted on its old result must wait anew."""
        tracker = self._tracker
        users = (tracker.open.get(user.id) for user in tracker.history.users_of(upstream.id))
        recalled = [user for user in users if user and user.work.upstreams_met]
        for run in recalled:
            self._must_meet_again(run)
        return recalled

    def dependencies_changed(self, job: Job) -> None:
        """An edit starts no past slot, so runs that a former upstream blocked await a rerun."""
        tracker, upstreams = self._tracker, {dependency.job for dependency in job.depends_on}
        for run in tracker.open_runs(job.name):
            if run.state == "waiting":
                self._must_meet_again(run)
        for run in map(tracker.current, tracker.history.blocked_runs(job.name)):
            if isinstance(run.cause, causes.Blocked) and run.cause.job not in upstreams:
                repair = rerun_run(run.job, run.id)
                tracker.apply(run, replace(run.cause, fault="dropped", repair=repair, more=0))

    def look_again(self, job: str, time: int | None = None) -> None:
        """Judge anew the runs that wait for a slot of `job`, or for any, though no run ended."""
        waiters = self._waiters.get(job, {})
        waiting = (
            set().union(*waiters.values()) if time is None else waiters.get((job, time, 0), set())
        )
        self._tracker.unexamined += filter(None, map(self._tracker.open.get, sorted(waiting)))

    def forget(self, run: Run) -> None:
        for key in self._pending.pop(run.id, ()):
            self._stop_waiting(run.id, key)

    def blocked_behind(self, run: Run) -> list[Run]:
        if run.job not in self._blockers:
            return []
        found = self._tracker.history.blocked_behind(run)
        return [self._tracker.current(blocked) for blocked in found]

    def _still_blocked(self, run: Run, cause: causes.Blocked) -> bool:
        upstream = self._tracker.history.latest_run(cause.job, cause.time)
        mended = upstream and upstream.changed_at >= run.changed_at and not upstream.is_open
        return not mended and run.job in self._tracker.catalog.entries

    def _must_meet_again(self, run: Run) -> None:
        run.work.upstreams_met = False
        self._tracker.save(run)

    def _release(self, ended: Ended, key: Awaited) -> None:
        tracker, upstream = self._tracker, ended.run
        for run_id in sorted(self._waiters.get(upstream.job, {}).get(key, ())):
            run, pending = tracker.open.get(run_id), self._pending[run_id]
            dependency = pending.pop(key)
            self._stop_waiting(run_id, key)
            if run is None:
                continue
            if (
                (by := ended.called_off)
                and by.event == "cancel"
                and run.work.undo
                and run.request == ended.request
            ):
                # It was asked for only to follow the new result, and there will be none.
                tracker.apply(run, by)
                continue
            if not ended.work.droppable and run.work.droppable:
                run.work.droppable = False
                tracker.save(run)
            # Judging only after the last upstream keeps a wide fan-in linear.
            if not pending:
                tracker.unexamined.append(run)
            elif may_decide(dependency, upstream):
                # By timer, so that many upstreams that end together cost one verdict.
                tracker.agenda.set(Timer.RUN, run.id, tracker.now)
            elif (*run.blocker, run.blocker_id) == key:
                self._name_the_wait(run)

    def _name_the_wait(self, run: Run) -> None:
        # Members mostly end in order, so naming the last spares a write for each of the others.
        pending = self._pending[run.id]
        last = next(reversed(pending))
        named = last if pending[last].group else next(iter(pending))
        self._tracker.apply(run, causes.AwaitingUpstream(*named))

    def _stop_waiting(self, run_id: int, key: Awaited) -> None:
        waiters = self._waiters[key[0]]
        waiters[key].discard(run_id)
        if not waiters[key]:
            del waiters[key]
            if not waiters:
                del self._waiters[key[0]]
