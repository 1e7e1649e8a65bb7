"""Who runs next: overlap, pools, priorities and the supply of workers."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cronlite.jobs.job import Job
from cronlite.runs import causes
from cronlite.runs.causes import Cause
from cronlite.runs.origins import Rank
from cronlite.runs.records import PoolUse
from cronlite.runs.run import Run
from cronlite.scheduler.pools import Pools
from cronlite.scheduler.queues import Line, Queue, Ticket, seniority
from cronlite.scheduler.tracker import Tracker

SECONDS_PER_PRIORITY = 300
"""Each level of priority is a head start of this long, so a low priority never starves."""


class _Hold(NamedTuple):
    """What a running attempt occupies, as it was when the attempt began."""

    background: bool
    pool: str | None
    retry: bool


class Dispatcher:
    def __init__(
        self, tracker: Tracker, pool_uses: Mapping[str, PoolUse], probing: set[int]
    ) -> None:
        self.workers = 0
        self._tracker = tracker
        self._tickets: dict[int, Ticket] = {}
        self._live, self._background, self._probes = (Queue(self._tickets) for _ in range(3))
        self._arrivals: dict[int, Ticket] = {}
        """Tickets that joined a worker queue since `take` last said why each one waits."""
        self._lines: dict[str, Line] = {}
        self._running: dict[int, _Hold] = {}
        self._in_background = 0
        self.probing = set(probing)
        self.pools = Pools(tracker, pool_uses, self._tickets, self._enqueue)

    @property
    def busy(self) -> bool:
        return bool(self._running or self.probing or self._tickets)

    @property
    def short_of_workers(self) -> bool:
        return bool(self._tickets) and len(self._running) >= self.workers

    def has(self, run: Run) -> bool:
        return run.id in self._tickets or run.id in self.probing

    def resume(self, run: Run) -> None:
        """Count in a run that was running or retrying before a restart."""
        self._line(run.job).active.add(run.id)
        if run.state == "running":
            self._occupy(run, self._pool_of(run), retry=run.work.spent is not None)

    def offer(self, run: Run, job: Job, *, probe: bool = False) -> None:
        order = self._tracker.now - job.priority * SECONDS_PER_PRIORITY
        self._enqueue(Ticket(run.work.rank, order, run.logical_time, run.id, probe))

    def take(self) -> Iterator[tuple[Run, bool]]:
        """Each run to start now, and whether it is only its sensor's probe that starts."""
        while ticket := self._next_ticket():
            run = self._tracker.open[ticket.run_id]
            self._arrivals.pop(run.id, None)
            if ticket.probe:
                del self._tickets[run.id]
                self.probing.add(run.id)
                yield run, True
            elif self._has_its_turn(run, ticket) and self._fits_its_pool(run, ticket):
                self._begin(run)
                yield run, False
        while self._arrivals:
            arrivals, self._arrivals = self._arrivals, {}
            for ticket in sorted(arrivals.values()):
                self._leave_for_a_worker(ticket)

    def probe_ended(self, run_id: int) -> None:
        self.probing.discard(run_id)

    def attempt_ended(self, run: Run) -> None:
        hold = self._running.pop(run.id)
        self._in_background -= hold.background
        if hold.pool:
            self.pools.occupy(hold.pool, -1, retry=hold.retry)

    def withdraw(self, run: Run) -> None:
        """Take a run out of the queues, and out of its job's turn unless it is to go on."""
        self._arrivals.pop(run.id, None)
        if self._tickets.pop(run.id, None) and (pool := self._pool_of(run)):
            self.pools.wake(pool)
        line = self._lines.get(run.job)
        if line:
            line.live_waiting.discard(run.id)
            if run.state not in ("running", "retrying"):
                line.active.discard(run.id)
            self._wake_line(run.job, line)

    def _next_ticket(self) -> Ticket | None:
        if not self._tickets or len(self._running) + len(self.probing) >= self.workers:
            return None
        best, source = self._live.head(), self._live
        # Catch-up, backfills and sensors always leave room for live work.
        for queue, room in (
            (self._background, self._in_background < max(1, self.workers // 2)),
            (self._probes, len(self.probing) < self._job_share),
        ):
            ticket = queue.head() if room else None
            if ticket and (best is None or ticket < best):
                best, source = ticket, queue
        return best and source.pop()

    def _leave_for_a_worker(self, ticket: Ticket) -> None:
        if ticket.probe or self._tickets.get(ticket.run_id) is not ticket:
            return
        run = self._tracker.open[ticket.run_id]
        if self._has_its_turn(run, ticket) and self._fits_its_pool(run, ticket):
            self._wait(run, causes.AwaitingWorker(run.work.rank != Rank.LIVE))

    def _has_its_turn(self, run: Run, ticket: Ticket) -> bool:
        """Apply `overlap`. A run that may not go is skipped, or queued behind its job's others."""
        line = self._lines.get(run.job)
        if line is None or run.state == "retrying":
            return True
        job = self._job_of(run)
        full = len(line.active) >= self._limit(run, job)
        head = line.queue.head()
        if not full and (head is None or seniority(ticket) < seniority(head)):
            return True
        judged = run.work.overlap_met or not run.work.droppable
        if full and not judged and (job.overlap == "skip" or line.live_waiting):
            self._drop(run, line)
            return False
        line.queue.push(self._reissue(ticket), seniority(ticket))
        self._wait(run, causes.AwaitingPreviousRun())
        self._wake_line(run.job, line)
        if job.pool:
            self.pools.wake(job.pool)
        return False

    def _fits_its_pool(self, run: Run, ticket: Ticket) -> bool:
        pool, retry = self._job_of(run).pool, run.state == "retrying"
        obstacle = pool and self.pools.obstacle(pool, retry=retry)
        if pool and obstacle:
            self.pools.park(pool, self._reissue(ticket), retry=retry)
            self._wait(run, obstacle)
        return not obstacle

    def _drop(self, run: Run, line: Line) -> None:
        tracker = self._tracker
        ahead = tracker.open[min(line.active)]
        ahead.work.cost_a_slot = True
        tracker.save(ahead)
        waited = bool(line.live_waiting)
        tracker.apply(
            run, causes.Overlapped(run.job, ahead.logical_time, ahead.id, ahead.state, waited)
        )
        self.withdraw(run)

    def _wait(self, run: Run, cause: Cause) -> None:
        # Overlap is judged only once, so load can make a run late but not skip it.
        run.work.overlap_met = True
        if run.work.droppable and run.state == "waiting":
            self._line(run.job).live_waiting.add(run.id)
        self._tracker.apply(run, cause)

    def _begin(self, run: Run) -> None:
        del self._tickets[run.id]
        run.work.overlap_met = True
        line = self._line(run.job)
        line.live_waiting.discard(run.id)
        line.active.add(run.id)
        pool, retry = self._job_of(run).pool, run.state == "retrying"
        if pool and retry:
            self.pools.space_out(pool)
        self._occupy(run, pool, retry=retry)
        self._wake_line(run.job, line)

    def _occupy(self, run: Run, pool: str | None, *, retry: bool) -> None:
        hold = self._running[run.id] = _Hold(run.work.rank != Rank.LIVE, pool, retry)
        self._in_background += hold.background
        if pool:
            self.pools.occupy(pool, +1, retry=retry)

    def _wake_line(self, name: str, line: Line) -> None:
        """Queue the job's next run for a worker if its turn has come. Drop an idle line."""
        head = line.queue.head()
        if head is None:
            if not line.active and not line.live_waiting:
                del self._lines[name]
            return
        run, entry = self._tracker.open.get(head.run_id), self._tracker.catalog.entries.get(name)
        if run and entry and len(line.active) < self._limit(run, entry.job):
            self._enqueue(line.queue.pop())

    def _enqueue(self, ticket: Ticket) -> None:
        self._tickets[ticket.run_id] = self._arrivals[ticket.run_id] = ticket
        by_rank = self._live if ticket.rank == Rank.LIVE else self._background
        (self._probes if ticket.probe else by_rank).push(ticket)

    def _reissue(self, ticket: Ticket) -> Ticket:
        """A copy of the ticket. The old object, still in some heap, no longer counts."""
        fresh = self._tickets[ticket.run_id] = Ticket(*ticket)
        return fresh

    def _limit(self, run: Run, job: Job) -> int:
        share = self._job_share
        return share if job.overlap == "allow" else min(run.work.parallel, share)

    @property
    def _job_share(self) -> int:
        return max(1, self.workers // 4)

    def _line(self, name: str) -> Line:
        line = self._lines.get(name)
        if line is None:
            line = self._lines[name] = Line(Queue(self._tickets))
        return line

    def _job_of(self, run: Run) -> Job:
        return self._tracker.catalog.entries[run.job].job

    def _pool_of(self, run: Run) -> str | None:
        entry = self._tracker.catalog.entries.get(run.job)
        return entry.job.pool if entry else None
