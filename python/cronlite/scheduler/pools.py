"""Pools: limits that several jobs share."""

from collections.abc import Callable, Mapping

from cronlite.jobs.job import Pool
from cronlite.runs import causes
from cronlite.runs.records import PoolUse
from cronlite.scheduler.agenda import Timer
from cronlite.scheduler.queues import PoolLine, Queue, Ticket
from cronlite.scheduler.tracker import Tracker

_DAY = 86_400
_SLOTS_REMEMBERED = 256
_UNLIMITED = Pool()


class Pools:
    def __init__(
        self,
        tracker: Tracker,
        uses: Mapping[str, PoolUse],
        tickets: dict[int, Ticket],
        requeue: Callable[[Ticket], None],
    ) -> None:
        self._tracker = tracker
        self._tickets = tickets
        self._requeue = requeue
        self._limits: Mapping[str, Pool] = {}
        self._lines = {name: self._new_line(use) for name, use in uses.items()}
        self._retries: dict[tuple[str, int], int] = {}
        """By pool and logical time: a cache of history, so that a wide failure costs one query."""

    def configure(self, limits: Mapping[str, Pool]) -> None:
        self._limits = limits
        self.wake_all()

    def wake_all(self) -> None:
        """The pools or their jobs have changed."""
        self._retries.clear()
        for name in self._lines:
            self.wake(name)

    def obstacle(self, name: str, *, retry: bool) -> causes.AwaitingPool | None:
        """Why an attempt cannot start in the pool now, if it cannot."""
        limits, line = self._limits.get(name, _UNLIMITED), self._line(name)
        if limits.slots is not None and line.running >= limits.slots:
            return causes.AwaitingPool(name)
        if retry and limits.retry_slots is not None and line.retrying >= limits.retry_slots:
            return causes.AwaitingPool(name, "retry_slots")
        if retry and line.use.next_retry_at > self._tracker.now:
            self._tracker.agenda.set(Timer.POOL, name, line.use.next_retry_at)
            return causes.AwaitingPool(name, "retry_rate")
        return None

    def park(self, name: str, ticket: Ticket, *, retry: bool) -> None:
        line = self._line(name)
        (line.retries if retry else line.first_tries).push(ticket)

    def wake(self, name: str) -> None:
        """Queue the next first try and the next retry for a worker, where the pool has room."""
        line = self._line(name)
        for queue, retry in ((line.first_tries, False), (line.retries, True)):
            if queue.head() and self.obstacle(name, retry=retry) is None:
                self._requeue(queue.pop())

    def occupy(self, name: str, change: int, *, retry: bool) -> None:
        line = self._line(name)
        line.running += change
        line.retrying += change * retry
        self.wake(name)

    def space_out(self, name: str) -> None:
        """A retry is starting: keep the next one to the pool's rate."""
        rate = self._limits.get(name, _UNLIMITED).retries_per_minute
        if rate:
            self.hold_retries(name, self._tracker.now + 60 / rate)

    def hold_retries(self, name: str, until: float) -> None:
        use = self._tracker.writes.pools[name] = self._line(name).use
        use.next_retry_at = max(use.next_retry_at, until)

    def spend_retry(self, name: str, logical_time: int) -> causes.GaveUp | None:
        """Take one retry from the pool's budgets, or say which has none left."""
        limits, now = self._limits.get(name, _UNLIMITED), self._tracker.now
        per_slot = limits.retry_budget_per_slot
        if per_slot is not None and self._retries_for(name, logical_time) >= per_slot:
            return causes.GaveUp("slot_budget")
        if limits.retry_budget is not None:
            use = self._tracker.writes.pools[name] = self._line(name).use
            use.retried_at = [time for time in use.retried_at if time > now - _DAY]
            if len(use.retried_at) >= limits.retry_budget:
                return causes.GaveUp("pool_budget")
            use.retried_at.append(now)
        if per_slot is not None:
            self._retries[name, logical_time] += 1
        return None

    def rewind(self, step: float) -> None:
        for name, line in self._lines.items():
            use = self._tracker.writes.pools[name] = line.use
            use.next_retry_at -= step
            use.retried_at = [time - step for time in use.retried_at]
            self.wake(name)

    def _retries_for(self, name: str, logical_time: int) -> int:
        if (name, logical_time) not in self._retries:
            if len(self._retries) >= _SLOTS_REMEMBERED:
                del self._retries[next(iter(self._retries))]
            entries = self._tracker.catalog.entries
            self._retries[name, logical_time] = sum(
                retries
                for job, retries in self._tracker.history.retries_at(logical_time).items()
                if job in entries and entries[job].job.pool == name
            )
        return self._retries[name, logical_time]

    def _line(self, name: str) -> PoolLine:
        if name not in self._lines:
            self._lines[name] = self._new_line(PoolUse())
        return self._lines[name]

    def _new_line(self, use: PoolUse) -> PoolLine:
        return PoolLine(Queue(self._tickets), Queue(self._tickets), use)
