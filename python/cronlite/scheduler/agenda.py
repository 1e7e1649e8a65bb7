"""The priority queue of everything that is due at a set time."""

import heapq
from enum import IntEnum
from typing import Any


class Timer(IntEnum):
    SLOT = 0  # keyed by job name
    RUN = 1  # by run id
    POOL = 2  # by pool name
    LANE = 3  # by backfill id and job name
    DEADLINE = 4  # by run id
    REMINDER = 5  # by job name
    HOLD = 6  # by hold id


class Agenda:
    """One time for each kind and key. A superseded item stays in the heap and is ignored."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, Timer, int, Any]] = []
        self._times: list[dict[Any, float]] = [{} for _ in Timer]
        self._compact_at = 1024

    def set(self, kind: Timer, key: Any, time: float, priority: int = 0) -> None:
        times = self._times[kind]
        if times.get(key) != time:
            times[key] = time
            heapq.heappush(self._heap, (time, kind, -priority, key))
            if len(self._heap) > self._compact_at:
                self._compact()

    def cancel(self, kind: Timer, key: Any) -> None:
        self._times[kind].pop(key, None)

    def next_time(self) -> float | None:
        heap = self._heap
        while heap:
            time, kind, _, key = heap[0]
            if self._times[kind].get(key) == time:
                return time
            heapq.heappop(heap)
        return None

    def earliest(self) -> float | None:
        """A look at `next_time` that changes nothing, and so is safe from another thread."""
        return next((item[0] for item in self._heap[:1]), None)

    def pop_due(self, now: float) -> tuple[Timer, Any] | None:
        time = self.next_time()
        if time is None or time > now:
            return None
        _, kind, _, key = heapq.heappop(self._heap)
        del self._times[kind][key]
        return kind, key

    def _compact(self) -> None:
        times = self._times
        self._heap = list({item for item in self._heap if times[item[1]].get(item[3]) == item[0]})
        heapq.heapify(self._heap)
        self._compact_at = 2 * len(self._heap) + 1024
