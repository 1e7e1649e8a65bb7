"""The queues in which runs that are ready wait their turn."""

import heapq
from dataclasses import dataclass, field
from typing import NamedTuple

from cronlite.runs.records import PoolUse


class Ticket(NamedTuple):
    """A ready run's place. Tickets sort best first."""

    rank: int
    order: float
    logical_time: int
    run_id: int
    retry: bool
    probe: bool


class Queue:
    """A heap of tickets. One that is no longer the object in `valid` has been withdrawn."""

    __slots__ = ("_heap", "_valid")

    def __init__(self, valid: dict[int, Ticket]) -> None:
        self._heap: list[tuple[tuple[float, ...], Ticket]] = []
        self._valid = valid

    def push(self, ticket: Ticket, key: tuple[float, ...] | None = None) -> None:
        heapq.heappush(self._heap, (key or ticket, ticket))

    def head(self) -> Ticket | None:
        heap = self._heap
        while heap:
            ticket = heap[0][1]
            if self._valid.get(ticket.run_id) is ticket:
                return ticket
            heapq.heappop(heap)
        return None

    def pop(self) -> Ticket:
        """Take the ticket that `head` has just given."""
        return heapq.heappop(self._heap)[1]


def seniority(ticket: Ticket) -> tuple[int, ...]:
    """The order among one job's runs: retries, then live work, then oldest first."""
    return not ticket.retry, ticket.rank, ticket.logical_time, ticket.run_id


@dataclass(slots=True)
class Line:
    """One job's runs that are under way, and those that wait for them."""

    queue: Queue
    active: set[int] = field(default_factory=set)
    """Running or retrying."""
    running: int = 0
    live_waiting: set[int] = field(default_factory=set)


@dataclass(slots=True)
class PoolLine:
    """A pool's attempts, and the first tries and retries that wait for room in it."""

    first_tries: Queue
    retries: Queue
    use: PoolUse
    running: int = 0
    retrying: int = 0
