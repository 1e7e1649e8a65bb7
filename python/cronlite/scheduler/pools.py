"""Pools: limits that several jobs share."""

from collections.abc import Callable, Mapping

from cronlite.jobs.job import Pool
from cronlite.runs.records import PoolUse
from cronlite.scheduler.agenda import Due
from cronlite.scheduler.queues import PoolLine, Queue, Ticket
from cronlite.scheduler.tracker import Tracker

_DAY = 86_400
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

    def configure(self, limits: Mapping[str, Pool]) -> None:
        self._limits = limits
        self.call_all()

    def call_all(self) -> None:
        for name in self._lines:
            self.call(name)

    def obstacle(self, name: str, *, retry: bool) -> str | None:
        """Why an attempt cannot start in the pool now, if it cannot."""
        limits, line = self._limits.get(name, _UNLIMITED), self._line(name)
        if limits.slots is not None and line.running >= limits.slots:
            return f"pool {name} is full"
        if retry and limits.retry_slots is not None and line.retrying >= limits.retry_slots:
            return f"pool {name} has no free retry slot"
        if retry and line.use.next_retry_at > self._tracker.now:
            self._tracker.agenda.set(Due.POOL, name, line.use.next_retry_at)
            return f"pool {name} is spacing out its retries"
        return None

    def park(self, name: str, ticket: Ticket, *, retry: bool) -> None:
        line = self._line(name)
        (line.retries if retry else line.first_tries).push(ticket)

    def call(self, name: str) -> None:
        """Send on the best waiting first try and retry, where there is room."""
        line = self._line(name)
        for queue, retry in ((line.first_tries, False), (line.retries, True)):
            if queue.head() and self.obstacle(name, retry=retry) is None:
                self._requeue(queue.pop())

    def occupy(self, name: str, change: int, *, retry: bool) -> None:
        line = self._line(name)
        line.running += change
        line.retrying += change * retry
        self.call(name)

    def space_out(self, name: str) -> None:
        """A retry is starting: keep the next one to the pool's rate."""
        rate = self._limits.get(name, _UNLIMITED).retries_per_minute
        if rate:
            self.hold_retries(name, self._tracker.now + 60 / rate)

    def hold_retries(self, name: str, until: float) -> None:
        use = self._tracker.writes.pools[name] = self._line(name).use
        use.next_retry_at = max(use.next_retry_at, until)

    def spend_retry(self, name: str) -> bool:
        """Take one retry from the pool's budget, if it has any left."""
        budget, now = self._limits.get(name, _UNLIMITED).retry_budget, self._tracker.now
        if budget is None:
            return True
        use = self._tracker.writes.pools[name] = self._line(name).use
        use.retried_at = [time for time in use.retried_at if time > now - _DAY]
        if len(use.retried_at) >= budget:
            return False
        use.retried_at.append(now)
        return True

    def rewind(self, step: float) -> None:
        for name, line in self._lines.items():
            use = self._tracker.writes.pools[name] = line.use
            use.next_retry_at -= step
            use.retried_at = [time - step for time in use.retried_at]
            self.call(name)

    def _line(self, name: str) -> PoolLine:
        if name not in self._lines:
            self._lines[name] = self._new_line(PoolUse())
        return self._lines[name]

    def _new_line(self, use: PoolUse) -> PoolLine:
        return PoolLine(Queue(self._tickets), Queue(self._tickets), use)
