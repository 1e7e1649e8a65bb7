"""Who runs next: overlap, pools, priorities and the supply of workers.

A ready run gets a ticket, which waits in one queue at a time: for a worker, behind its job's other
runs (its line), or for room in its pool. A ticket that leaves a line or a pool queues for a worker
again, and all three limits are checked when a worker is free.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from cronlite.jobs.job import Job
from cronlite.runs import causes
from cronlite.runs.causes import Cause
from cronlite.runs.origins import Rank
from cronlite.runs.owed import STALLED_AFTER
from cronlite.runs.records import PoolUse
from cronlite.runs.run import Run
from cronlite.scheduler.agenda import Timer
from cronlite.scheduler.pools import Pools
from cronlite.scheduler.queues import Line, Queue, Ticket, seniority
from cronlite.scheduler.sensors import SensorLines
from cronlite.scheduler.tracker import Tracker

SECONDS_PER_PRIORITY = 300
"""Each level of priority is a head start of this long, so a low priority never starves."""

_HOLDERS_NAMED = 5


class _Hold(NamedTuple):
    """What a running attempt occupies, as it was when the attempt began."""

    job: str
    background: bool
    pool: str | None
    retry: bool


class Dispatcher:
    def __init__(
        self, tracker: Tracker, pool_uses: Mapping[str, PoolUse], probing: dict[int, str]
    ) -> None:
        self._workers = 0
        self._tracker = tracker
        self._tickets: dict[int, Ticket] = {}
        self._live, self._background, self._probes = (Queue(self._tickets) for _ in range(3))
        self._arrivals: dict[int, Ticket] = {}
        """Tickets that joined a worker queue since `take` last said why each one waits."""
        self._lines: dict[str, Line] = {}
        self._running: dict[int, _Hold] = {}
        self._in_background = 0
        self._further = 0
        """Running attempts beyond the first of each job."""
        self._held_by_further: dict[str, None] = {}
        """The jobs whose lines wait only because there are too many of those."""
        self._sensors = SensorLines(self._tickets, self._probes.push)
        self.probing = dict(probing)
        """The runs whose sensor is being looked at, with their jobs."""
        self.pools = Pools(tracker, pool_uses, self._tickets, self._enqueue)

    def set_workers(self, workers: int) -> None:
        self._workers = workers
        self._sensors.share = max(1, self._job_share // 8)

    @property
    def busy(self) -> bool:
        return bool(self._running or self.probing or self._tickets)

    @property
    def short_of_workers(self) -> bool:
        return bool(self._tickets) and len(self._running) >= self._workers

    def has(self, run: Run) -> bool:
        return run.id in self._tickets or run.id in self.probing

    def resume(self, run: Run) -> None:
        """Count in a run that was running or retrying before a restart."""
        self._line(run.job).active.add(run.id)
        if run.state == "running":
            pool = run.work.pool or self._pool_of(run)
            self._occupy(run, pool, retry=run.work.spent is not None)

    def offer(self, run: Run, job: Job, *, probe: bool = False) -> None:
        now = self._tracker.now
        if run.work.queued_at is None:
            run.work.queued_at = now
        order = now - job.priority * SECONDS_PER_PRIORITY
        retry = run.state == "retrying"
        ticket = Ticket(run.work.rank, order, run.logical_time, run.id, retry, probe)
        if probe:
            self._sensors.join(run.job, ticket)
        else:
            self._enqueue(ticket)

    def take(self) -> Iterator[tuple[Run, bool]]:
        """Each run to start now, and whether it is only its sensor's probe that starts."""
        while ticket := self._next_ticket():
            run = self._tracker.open[ticket.run_id]
            self._arrivals.pop(run.id, None)
            if ticket.probe:
                del self._tickets[run.id]
                self.probing[run.id], run.work.queued_at = run.job, None
                yield run, True
            elif self._has_its_turn(run, ticket) and self._fits_its_pool(run, ticket):
                self._begin(run)
                yield run, False
        while self._arrivals:
            arrivals, self._arrivals = self._arrivals, {}
            for ticket in sorted(arrivals.values()):
                self._leave_for_a_worker(ticket)

    def probe_ended(self, run_id: int) -> None:
        self._sensors.leave(self.probing.pop(run_id), run_id)

    def attempt_ended(self, run: Run) -> None:
        hold, line = self._running.pop(run.id), self._lines[run.job]
        self._in_background -= hold.background
        line.running -= 1
        self._further -= line.running > 0
        if hold.pool:
            self.pools.occupy(hold.pool, -1, retry=hold.retry)
        held, self._held_by_further = self._held_by_further, {}
        for name in held.keys() & self._lines.keys():
            self._wake_line(name, self._lines[name])

    def withdraw(self, run: Run) -> None:
        """Take a run out of the queues, and out of its job's turn unless it is to go on."""
        self._arrivals.pop(run.id, None)
        if self._tickets.pop(run.id, None):
            self._sensors.leave(run.job, run.id)
            if pool := self._pool_of(run):
                self.pools.wake(pool)
        line = self._lines.get(run.job)
        if line:
            line.live_waiting.discard(run.id)
            if run.state not in ("running", "retrying"):
                line.active.discard(run.id)
            self._wake_line(run.job, line)

    def shortage(self, run: Run) -> causes.Shortage | None:
        """The place that a queued run lacks, and the jobs that hold most of those places."""
        holds = self._running.values()
        if (ticket := self._tickets.get(run.id)) and ticket.probe:
            return causes.Shortage("sensor", _most(self.probing.values()))
        if isinstance(cause := run.cause, causes.AwaitingPool):
            jobs = (hold.job for hold in holds if hold.pool == cause.pool)
            return causes.Shortage("pool", _most(jobs), cause.pool)
        if isinstance(cause, causes.AwaitingWorker):
            return causes.Shortage("worker", _most(hold.job for hold in holds))
        return None

    def drop(self, run: Run, ahead: Run) -> None:
        """Skip a live slot because of another run of its job."""
        ahead.work.cost_a_slot = True
        self._tracker.save(ahead)
        line = self._lines.get(run.job)
        waited = ahead.state != "waiting" and bool(line and line.live_waiting)
        cause = causes.Overlapped(
            run.job, ahead.logical_time, ahead.id, ahead.state, waited, self.shortage(ahead)
        )
        self._tracker.apply(run, cause)
        self.withdraw(run)

    def _next_ticket(self) -> Ticket | None:
        if not self._tickets or len(self._running) + len(self.probing) >= self._workers:
            return None
        best, source = self._live.head(), self._live
        # Catch-up, backfills and sensors always leave room for live work.
        for queue, room in (
            (self._background, self._in_background < self._half),
            (self._probes, len(self.probing) < self._job_share),
        ):
            ticket = queue.head() if room else None
            if ticket and (best is None or ticket < best):
                best, source = ticket, queue
        return best and source.pop()

    def _leave_for_a_worker(self, ticket: Ticket) -> None:
        if self._tickets.get(ticket.run_id) is not ticket:
            return
        run = self._tracker.open[ticket.run_id]
        if self._has_its_turn(run, ticket) and self._fits_its_pool(run, ticket):
            self._wait(run, causes.AwaitingWorker(run.work.rank != Rank.LIVE))

    def _has_its_turn(self, run: Run, ticket: Ticket) -> bool:
        """Apply `overlap`. A run that may not go is skipped, or queued behind its job's others."""
        line = self._lines.get(run.job)
        if line is None:
            return True
        if run.work.droppable and not run.work.overlap_met and not self._survives(run, line):
            return False
        line = self._line(run.job)  # Dropping another run may have emptied it.
        obstacle, head = self._obstacle(run, line), line.queue.head()
        if not obstacle and (head is None or seniority(ticket) < seniority(head)):
            return True
        line.queue.push(self._reissue(ticket), seniority(ticket))
        self._wait(run, obstacle or causes.AwaitingPreviousRun())
        self._wake_line(run.job, line)
        if pool := self._pool_of(run):
            self.pools.wake(pool)
        return False

    def _survives(self, run: Run, line: Line) -> bool:
        """Unless every slot matters, at most one live slot of a job is ready and waiting."""
        runs, entry = self._tracker.open, self._tracker.catalog.entries[run.job]
        if entry.keeps_every_slot:
            return True
        full = len(line.active) >= self._limit(run)
        skips = full and entry.job.overlap == "skip"
        waiting = runs[min(line.live_waiting)] if line.live_waiting else None
        if not skips and waiting is None:
            return True
        if waiting and waiting.logical_time < run.logical_time <= (waiting.work.queued_at or 0):
            # They were held up and then freed together, and the later slot is worth more.
            self.drop(waiting, runs[min(line.active)] if full else run)
            if not skips:
                return True
        self.drop(run, waiting if waiting and not full else runs[min(line.active)])
        return False

    def _obstacle(self, run: Run, line: Line) -> Cause | None:
        if run.state != "retrying" and len(line.active) >= self._limit(run):
            return causes.AwaitingPreviousRun()
        if line.running and self._further >= self._half:
            self._held_by_further[run.job] = None
            return causes.AwaitingWorker()
        return None

    def _fits_its_pool(self, run: Run, ticket: Ticket) -> bool:
        pool = self._pool_of(run)
        obstacle = pool and self.pools.obstacle(pool, retry=ticket.retry)
        if pool and obstacle:
            self.pools.park(pool, self._reissue(ticket), retry=ticket.retry)
            self._wait(run, obstacle)
        return not obstacle

    def _wait(self, run: Run, cause: Cause) -> None:
        tracker, work = self._tracker, run.work
        # Overlap is judged only once, so a run that has begun to wait is late but never skipped.
        work.overlap_met = True
        if work.droppable and run.state == "waiting":
            self._line(run.job).live_waiting.add(run.id)
        if cause.kind != "previous_run" and not run.owed:
            tracker.agenda.set(Timer.RUN, run.id, (work.queued_at or 0) + STALLED_AFTER)
        tracker.apply(run, cause)

    def _begin(self, run: Run) -> None:
        del self._tickets[run.id]
        run.work.overlap_met, run.work.queued_at = True, None
        line = self._line(run.job)
        line.live_waiting.discard(run.id)
        line.active.add(run.id)
        pool, retry = self._pool_of(run), run.state == "retrying"
        run.work.pool = pool
        if pool and retry:
            self.pools.space_out(pool)
        self._occupy(run, pool, retry=retry)
        self._wake_line(run.job, line)

    def _occupy(self, run: Run, pool: str | None, *, retry: bool) -> None:
        hold = self._running[run.id] = _Hold(run.job, run.work.rank != Rank.LIVE, pool, retry)
        self._in_background += hold.background
        line = self._line(run.job)
        self._further += line.running > 0
        line.running += 1
        if pool:
            self.pools.occupy(pool, +1, retry=retry)

    def _wake_line(self, name: str, line: Line) -> None:
        """Queue the job's next run for a worker if its turn has come. Drop an idle line."""
        head = line.queue.head()
        if head is None:
            if not line.active and not line.live_waiting:
                del self._lines[name]
            return
        run = self._tracker.open.get(head.run_id)
        if run and name in self._tracker.catalog.entries and not self._obstacle(run, line):
            self._enqueue(line.queue.pop())

    def _enqueue(self, ticket: Ticket) -> None:
        self._tickets[ticket.run_id] = self._arrivals[ticket.run_id] = ticket
        (self._live if ticket.rank == Rank.LIVE else self._background).push(ticket)

    def _reissue(self, ticket: Ticket) -> Ticket:
        """A copy of the ticket. The old object, still in some heap, no longer counts."""
        fresh = self._tickets[ticket.run_id] = Ticket(*ticket)
        return fresh

    def _limit(self, run: Run) -> int:
        share, job = self._job_share, self._tracker.catalog.entries[run.job].job
        return share if job.overlap == "allow" else min(run.work.parallel, share)

    @property
    def _job_share(self) -> int:
        return max(1, self._workers // 4)

    @property
    def _half(self) -> int:
        return max(1, self._workers // 2)

    def _line(self, name: str) -> Line:
        line = self._lines.get(name)
        if line is None:
            line = self._lines[name] = Line(Queue(self._tickets))
        return line

    def _pool_of(self, run: Run) -> str | None:
        entry = self._tracker.catalog.entries.get(run.job)
        return entry.job.pool if entry else None


def _most(jobs: Iterable[str]) -> tuple[str, ...]:
    return tuple(job for job, _ in Counter(jobs).most_common(_HOLDERS_NAMED))
