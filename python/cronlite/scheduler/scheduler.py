"""The scheduler: its parts joined, and the loop that lets each event run its course."""

from collections.abc import Callable, Iterable
from enum import Enum, auto

from cronlite.errors import ConflictError, NotFoundError
from cronlite.jobs.catalog import Catalog, Revision
from cronlite.jobs.entry import Entry
from cronlite.jobs.job import Notify, Pool
from cronlite.jobs.needs import needed_range, window_start
from cronlite.jobs.records import Ending, History, Notes, Progress, Run, Snapshot, Writes
from cronlite.jobs.result_file import Report
from cronlite.scheduler.agenda import Due
from cronlite.scheduler.alerts import Alerts
from cronlite.scheduler.backfills import Backfills, Lanes
from cronlite.scheduler.book import Book
from cronlite.scheduler.dispatch import Dispatcher
from cronlite.scheduler.lifecycle import PROBE, Lifecycle, Orders
from cronlite.scheduler.requests import Requests
from cronlite.scheduler.slots import Slots
from cronlite.scheduler.starters import Starters, trigger_of
from cronlite.scheduler.upstreams import Upstreams

STEP_BACK = 2.0
"""A clock that goes back by less than this just stands still for us until it has caught up."""

TIMERS_PER_STEP = 256
"""A burst is taken in steps, so that its first jobs start while its last are still being read."""


class Role(Enum):
    AGENT = auto()
    OWNER = auto()
    """Runs what people ask for, but fires no schedule and does no catch-up."""
    CLERK = auto()
    """Keeps the books while no agent runs, and starts nothing."""


class Scheduler:
    """Call `observe` with the time, then any events or commands, then `advance`.

    What it decides gathers in `writes`; `take_orders` must wait until those are durable.
    """

    def __init__(
        self,
        catalog: Catalog,
        history: History,
        writes: Writes,
        snapshot: Snapshot,
        *,
        role: Role,
        boot_id: str,
        random: Callable[[], float],
    ) -> None:
        self.role = role
        firing = role is Role.AGENT
        book = self.book = Book(catalog, history, writes, snapshot)
        lanes = self._lanes = Lanes(snapshot.lanes)
        self._alerts = Alerts(book, Notify())
        self._slots = Slots(book, self._alerts, firing=firing)
        self._upstreams = Upstreams(book, snapshot.blockers, lanes.awaits, firing=firing)
        self._dispatcher = Dispatcher(book, snapshot.pools)
        self._lifecycle = Lifecycle(book, self._upstreams, self._dispatcher, self._alerts, random)
        self.requests = Requests(book, self._upstreams)
        self._starters = Starters(book, self._slots, self.requests, boot_id)
        self.backfills = Backfills(
            book, snapshot, lanes, self._upstreams, self._lifecycle, self._alerts
        )
        self._resume(snapshot)

    def configure(self, workers: int, pools: dict[str, Pool], notify: Notify) -> None:
        changed = self._dispatcher.workers not in (0, workers)
        self._dispatcher.workers = workers
        self._dispatcher.pools.configure(pools)
        self._alerts.default = notify
        if changed:
            self._reconsider(list(self.book.open.values()))

    def observe(self, now: float) -> None:
        if now < self.book.now - STEP_BACK:
            self._rewind(now)
        self.book.now = max(now, self.book.now)

    def agent_started(self) -> None:
        for entry in self.book.catalog.entries.values():
            if not entry.has_slots:
                self._starters.agent_started(entry)

    def attempt_ended(self, ending: Ending, report: Report) -> None:
        if ending.number == PROBE:
            self._lifecycle.probe_ended(ending)
        else:
            self._lifecycle.attempt_ended(ending, report)

    def revise(self, revision: Revision) -> None:
        """Put a change to the jobs into effect."""
        book, catalog = self.book, self.book.catalog
        before = [catalog.entries.get(entry.job.name) for entry in revision.entries]
        for old, entry in zip(before, revision.entries, strict=True):
            if (
                old
                and old.has_slots
                and (old.job.paused != entry.job.paused or not entry.has_slots)
            ):
                # Slots so far belong to the job as it was.
                self._slots.fire(old)
        self.settle()
        for name in revision.removed:
            self.backfills.job_removed(name)
        catalog.apply(revision)
        book.writes.revisions.append(revision)
        for name in revision.removed:
            book.forget(name)
            self._reconsider(book.open_runs(name))
        for old, entry in zip(before, revision.entries, strict=True):
            self._reschedule(old, entry)
            self._reconsider(book.open_runs(entry.job.name))

    def refresh(self, entries: Iterable[Entry]) -> None:
        """Find these jobs' next slots again: their zone's rules or their calendar have changed."""
        for entry in entries:
            if entry.has_slots:
                self._slots.reseek(entry)

    def cancel(self, run_id: int, actor: str) -> None:
        run = self.require_run(run_id)
        if run.state == "blocked":
            self.book.reopen(run, run.origin, Notes())
        elif run.id not in self.book.open:
            raise ConflictError(f"run {run.id} of {run.job} has already ended as {run.state}")
        self._lifecycle.cancel(run, actor)

    def require_run(self, run_id: int) -> Run:
        run = self.book.run(run_id) if 0 < run_id < 2**63 else None
        if run is None:
            raise NotFoundError(f"no run has the id {run_id}; `cronlite history` lists them")
        return run

    def advance(self) -> None:
        """Do what is due. If `next_wake` is then not in the future, there is more."""
        book = self.book
        self.settle()
        if self.role is Role.CLERK:
            return
        for _ in range(TIMERS_PER_STEP):
            due = book.agenda.pop_due(book.now)
            if due is None:
                break
            self._handle(*due)
            self.settle()
        self._lifecycle.start_what_can()
        while book.ended:
            self.settle()
            self._lifecycle.start_what_can()

    def settle(self) -> None:
        """Let every end take effect. A commit must not come in between: it would be lost."""
        book = self.book
        while book.ended or book.unexamined:
            if book.ended:
                self._spread(*book.ended.popleft())
                continue
            run = book.unexamined.popleft()
            if run.state in ("waiting", "retrying") and book.open.get(run.id) is run:
                entry = self._lifecycle.still_wanted(run)
                if entry and self._may_run(run):
                    self._lifecycle.examine(run, entry)

    def take_orders(self) -> Orders:
        orders, self._lifecycle.orders = self._lifecycle.orders, Orders()
        return orders

    def next_wake(self) -> float | None:
        return None if self.role is Role.CLERK else self.book.agenda.next_time()

    @property
    def has_work(self) -> bool:
        """Whether anything is under way that needs no schedule in order to go on."""
        sleeping = (
            run.wake_at is not None and self._may_run(run) for run in self.book.open.values()
        )
        return self._dispatcher.busy or bool(self.backfills.running) or any(sleeping)

    def oldest_needed(self, name: str) -> int | None:
        """The earliest logical time of a job that a dependent or a backfill may yet need."""
        book = self.book
        times = [lane.slots[0] for lane in self._lanes.of_job(name)]
        upstream = book.catalog.entries.get(name)
        for child_name, dependency in book.catalog.children(name).items():
            child, next_slot = book.catalog.entries[child_name], book.progress[child_name].next_slot
            slots = [run.logical_time for run in book.open_runs(child_name)]
            slot = min(int(book.now) if next_slot is None else next_slot, *slots, 2**62)
            span = upstream and needed_range(child, dependency, upstream, slot)
            if span:
                times.append(span[0])
            else:
                start = window_start(child, slot) if dependency.window == "all" else slot
                latest = book.history.latest_run(name, start)
                times.append(latest.logical_time if latest else start)
        return min(times, default=None)

    def _may_run(self, run: Run) -> bool:
        if self.role is Role.OWNER:
            return run.origin != "catch_up" or run.attempts > 0
        return self.role is Role.AGENT

    def _resume(self, snapshot: Snapshot) -> None:
        book = self.book
        for entry in book.catalog.entries.values():
            self._slots.arm(entry)
        for run in snapshot.open_runs:
            if run.state != "waiting":
                self._dispatcher.resume(run)
            if run.state == "running" and run.notes.cancelled_by:
                self._lifecycle.orders.kills.append((run.id, run.attempts))
        # A backlog is woken by the run ahead of it.
        behind = {run.notes.next_in_backlog for run in snapshot.open_runs}
        runs = [run for run in book.unexamined if run.id not in behind]
        book.unexamined.clear()
        book.unexamined += runs
        for run_id, time in snapshot.deadlines:
            book.agenda.set(Due.DEADLINE, run_id, time)

    def _handle(self, kind: Due, key: str | int | tuple[int, str]) -> None:
        book = self.book
        match kind, key:
            case Due.SLOT, str(name):
                entry = book.catalog.entries[name]
                (self._slots.fire if entry.has_slots else self._starters.fire)(entry)
            case Due.RUN, int(run_id) if run_id in book.open:
                book.unexamined.append(book.open[run_id])
            case Due.POOL, str(name):
                self._dispatcher.pools.call(name)
            case Due.LANE, (int(backfill_id), str(name)):
                self.backfills.open_next(backfill_id, name)
            case Due.DEADLINE, int(run_id):
                run = book.run(run_id)
                if run and run.deadline_at is not None:
                    self._alerts.deadline_passed(run)

    def _spread(self, run: Run, new_slots: int) -> None:
        book = self.book
        if run.id in book.open:
            return
        self._dispatcher.withdraw(run)
        self._upstreams.run_ended(run)
        self.backfills.run_ended(run)
        if run.notes.next_in_backlog:
            book.agenda.set(Due.RUN, run.notes.next_in_backlog, book.now)
        entry = book.catalog.entries.get(run.job)
        if entry and new_slots:
            self._alerts.run_ended(entry, run, new_slots)
            if not entry.has_slots:
                self._starters.run_ended(entry, run)

    def _reconsider(self, runs: list[Run]) -> None:
        for run in runs:
            if run.state != "running":
                self._dispatcher.withdraw(run)
                self.book.unexamined.append(run)

    def _reschedule(self, old: Entry | None, entry: Entry) -> None:
        book, job = self.book, entry.job
        if old is None:
            book.progress[job.name] = Progress(job.name)
        progress = book.advance(job.name)
        if not job.paused:
            progress.paused_slots = 0
        if entry.has_slots:
            if old and not old.has_slots:
                progress.next_slot = None
            self._slots.reseek(entry)
            return
        keys = ("paused", "starts_at", "ends_at")
        same = old and all(getattr(old.job, key) == getattr(job, key) for key in keys)
        if not (old and same and not old.has_slots and trigger_of(old) == trigger_of(entry)):
            progress.next_slot = progress.problem = None
            self._slots.arm(entry)
            self._starters.enable(entry)

    def _rewind(self, now: float) -> None:
        """The clock went back. What ran stays; what was only written off is due again."""
        self.settle()
        book, catalog = self.book, self.book.catalog
        step, second = book.now - now, int(now)
        book.horizon = max(book.horizon, int(book.now))
        book.now = now
        self._withdraw_after(second)
        revision = catalog.rewound(now)
        catalog.apply(revision)
        book.writes.revisions.append(revision)
        for name, entry in catalog.entries.items():
            progress = book.advance(name)
            if progress.last_success_at is not None:
                progress.last_success_at = min(progress.last_success_at, now)
            if entry.has_slots:
                self._slots.reseek(entry)
            elif progress.next_slot is not None:
                progress.next_slot -= int(step)
                self._slots.arm(entry)
        for run in book.open.values():
            if run.wake_at is not None:
                book.sleep(run, run.wake_at - step)
            elif run.slots > 1:
                book.agenda.set(Due.RUN, run.id, now)
            if run.notes.sensing_since is not None:
                run.notes.sensing_since -= step
                book.save(run)
        self._dispatcher.pools.rewind(step)
        self.backfills.wake_all()

    def _withdraw_after(self, time: int) -> None:
        book = self.book
        for record in book.history.unstarted_after(time):
            run: Run | None = book.own(record)
            entry = book.catalog.entries.get(record.job)
            if entry is None or record.origin in ("rerun", "backfill"):
                continue
            if run and run.logical_time <= time:
                run = book.split(entry, run, time)
            if run:
                self._upstreams.forget(run)
                self._dispatcher.withdraw(run)
                book.withdraw(run)
