"""The order in which very many jobs account for a long gap, so that live slots do not wait."""

import heapq
import math
from collections.abc import Iterator

from cronlite.jobs.entry import Entry
from cronlite.jobs.schedule.timetable import TIMETABLE_ERRORS
from cronlite.scheduler.slots import GRACE, Slots
from cronlite.scheduler.tracker import Tracker

_ACCOUNTED_PER_STEP = 32


class OverdueJobs:
    """Those whose next live slot is soonest go first, and so are done before it comes."""

    def __init__(self, tracker: Tracker, slots: Slots) -> None:
        self._tracker = tracker
        self._slots = slots
        self._heap: list[tuple[float, int, str]] = []

    def __bool__(self) -> bool:
        return bool(self._heap)

    def put_off(self, name: str) -> bool:
        """Queue a job whose timer has rung, if its slot lies in a gap."""
        tracker = self._tracker
        entry, pending = tracker.catalog.entries[name], tracker.progress[name].next_slot
        if not entry.has_slots or pending is None or tracker.busy_since - pending <= GRACE:
            return False
        try:
            live = entry.timetable.next_after(int(tracker.busy_since))
        except TIMETABLE_ERRORS:
            return False
        heapq.heappush(self._heap, (live or math.inf, entry.depth, name))
        return True

    def take_some(self) -> Iterator[Entry]:
        """A job may have been removed or put on hold since it was queued."""
        for _ in range(min(len(self._heap), _ACCOUNTED_PER_STEP)):
            entry = self._tracker.catalog.entries.get(heapq.heappop(self._heap)[2])
            if entry and entry.has_slots and self._slots.may_fire(entry):
                yield entry
