"""The places in which sensors look, shared fairly between jobs."""

from collections import deque
from collections.abc import Callable

from cronlite.scheduler.queues import Ticket


class SensorLines:
    """Lets only a few of each job's probes ask for a place at once. The rest wait here in turn."""

    def __init__(self, tickets: dict[int, Ticket], enqueue: Callable[[Ticket], None]) -> None:
        self.share = 1
        self._tickets = tickets
        self._enqueue = enqueue
        self._admitted: dict[str, set[int]] = {}
        self._waiting: dict[str, deque[Ticket]] = {}

    def join(self, job: str, ticket: Ticket) -> None:
        self._tickets[ticket.run_id] = ticket
        self._waiting.setdefault(job, deque()).append(ticket)
        self._admit(job)

    def leave(self, job: str, run_id: int) -> None:
        if run_id in self._admitted.get(job, ()):
            self._admitted[job].remove(run_id)
            self._admit(job)

    def _admit(self, job: str) -> None:
        admitted, waiting = self._admitted.setdefault(job, set()), self._waiting.get(job)
        while waiting and len(admitted) < self.share:
            ticket = waiting.popleft()
            if self._tickets.get(ticket.run_id) is ticket:
                admitted.add(ticket.run_id)
                self._enqueue(ticket)
        if not waiting:
            self._waiting.pop(job, None)
        if not admitted:
            del self._admitted[job]
