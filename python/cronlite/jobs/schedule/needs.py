"""Which slots of one job another job's slot depends on, and the other way round."""

import math

from cronlite.jobs.entry import Entry
from cronlite.jobs.job import Dependency


def window_start(child: Entry, slot: int) -> int:
    """The first second of what `window = "all"` covers for the child's `slot`."""
    previous = child.timetable.latest_working(slot - 1)
    return slot if previous is None else previous + 1


def excused_until(dependency: Dependency, upstream: Entry) -> float:
    """A child needs no run for the slots up to this time: the upstream had not joined its group."""
    return upstream.created_at if dependency.joined_later else -math.inf


def needed_range(
    child: Entry, dependency: Dependency, upstream: Entry, slot: int
) -> tuple[int, int] | None:
    """The first and last of the upstream's slots that the child's `slot` needs, if any."""
    last = upstream.timetable.latest(slot)
    if last is None:
        return None
    if dependency.window == "latest":
        return last, last
    first = upstream.timetable.next_after(window_start(child, slot) - 1)
    return None if first is None or first > last else (first, last)


def dependent_range(
    child: Entry, dependency: Dependency, upstream: Entry, first: int, last: int, now: int
) -> tuple[int, int]:
    """The times of the child's slots, up to `now`, that need an upstream slot in the range."""
    if dependency.window == "latest":
        following = upstream.timetable.next_after(last)
        return first, now if following is None else min(following - 1, now)
    covering = child.timetable.next_working(last - 1)
    return first, now if covering is None else min(covering, now)
