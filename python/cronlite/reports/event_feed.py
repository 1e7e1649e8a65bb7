"""The latest events of runs, kept in memory for as long as someone asks for them."""

import os
import time
from collections import deque
from collections.abc import Iterable

from cronlite.runs.records import Announcement

KEPT = 10_000
KEPT_FOR = 120.0
"""Seconds after the last question. An agent that nobody listens to keeps nothing."""


class EventFeed:
    """Filled on the event loop, and read from any thread."""

    def __init__(self) -> None:
        self._name = os.urandom(4).hex()
        self._events: deque[tuple[int, Announcement]] = deque(maxlen=KEPT)
        self._count = 0
        self._wanted_until = 0.0

    def add(self, events: Iterable[Announcement]) -> None:
        wanted = time.monotonic() < self._wanted_until
        if not wanted:
            self._events.clear()
        for event in events:
            if wanted:
                self._events.append((self._count + 1, event))
            self._count += 1

    def after(self, mark: str | None, limit: int) -> tuple[list[Announcement], str, bool]:
        """The events after a mark, the mark after them, and whether some in between are gone."""
        self._wanted_until = time.monotonic() + KEPT_FOR
        count, kept = self._count, self._events.copy()
        if mark is None:
            return [], f"{self._name}-{count}", False
        name, _, number = mark.partition("-")
        ours = name == self._name and number.isdecimal() and len(number) < 20
        seen = int(number) if ours else 0
        found = [(number, event) for number, event in kept if number > seen][:limit]
        following = found[0][0] if found else count + 1
        last = found[-1][0] if found else count
        return (
            [event for _, event in found],
            f"{self._name}-{last}",
            not ours or following > seen + 1,
        )
