"""Members of a group fail one by one. Their alerts wait for each other, to go as one message."""

import math
from collections.abc import Callable, Iterable

FIRST_WAIT = 10.0
"""The longest that a group's first alert waits for the members that are still at work."""
BETWEEN_MESSAGES = 600.0
"""While members are at work, the least time from one message of an event to the next."""

_AWAITED = ("failure", "recovery", "blocked")


class GroupWaits:
    def __init__(self) -> None:
        self._due: dict[tuple[str, str], float] = {}
        self._sent: dict[tuple[str, str], float] = {}

    def waiting(
        self, raised: Iterable[tuple[str, str]], now: float, is_at_work: Callable[[str], bool]
    ) -> set[str]:
        """Given each alert's group and event: the groups whose alerts are not to be sent yet."""
        self._sent = {key: at for key, at in self._sent.items() if at + BETWEEN_MESSAGES > now}
        self._due = {
            key: self._due.get(key)
            or max(now + FIRST_WAIT, self._sent.get(key, -math.inf) + BETWEEN_MESSAGES)
            for key in set(raised)
            if key[1] in _AWAITED
        }
        overdue = {group for (group, _), due in self._due.items() if due <= now}
        waiting = set(filter(is_at_work, {group for group, _ in self._due} - overdue))
        for key in [key for key in self._due if key[0] not in waiting]:
            del self._due[key]
            self._sent[key] = now
        return waiting
