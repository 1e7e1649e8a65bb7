"""systemd's timers, as the manager has loaded them: with their drop-ins, and their state."""

import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from cronlite.host import manager

_SHOWN = (
    *("Id", "Description", "LoadState", "ActiveState", "UnitFileState", "FragmentPath", "Unit"),
    *("TimersCalendar", "TimersMonotonic", "NextElapseUSecMonotonic", "LastTriggerUSecMonotonic"),
    *("Persistent", "RandomizedDelayUSec", "FixedRandomDelay"),
)
_ENTRY = re.compile(r"\{ (\w+)=(.*) ; next_elapse=(.*) \}")
_SECONDS_IN = {
    "y": 31557600,
    "month": 2629800,
    "w": 604800,
    "d": 86400,
    "h": 3600,
    "min": 60,
    "s": 1,
    "ms": 1e-3,
    "us": 1e-6,
}


class SystemdTimer(NamedTuple):
    name: str
    unit: str
    calendar: list[str]
    spans: list[tuple[str, float]]
    """Such as `("OnBootSec", 900)`."""
    random_delay: float
    next_slot: float | None
    """The first slot that it has not fired for, in Unix seconds. During a delay it is past."""
    shown: manager.Properties

    @property
    def active(self) -> bool:
        return self.shown["ActiveState"] == "active"


def read_timers(names: Sequence[str]) -> list[SystemdTimer]:
    return sorted(map(_timer, manager.show(names, *_SHOWN)), key=lambda timer: timer.name)


def active_timers() -> list[SystemdTimer]:
    return [timer for timer in read_timers(["*.timer"]) if timer.active]


def _timer(shown: manager.Properties) -> SystemdTimer:
    # systemd lists entries in the reverse of their order in the file.
    calendar = _ENTRY.findall(shown["TimersCalendar"])[::-1]
    spans = _ENTRY.findall(shown["TimersMonotonic"])[::-1]
    slots = [
        datetime.strptime(at[4:], "%Y-%m-%d %H:%M:%S UTC").replace(tzinfo=UTC).timestamp()
        for _, _, at in calendar
        if at.endswith(" UTC")
    ]
    if since_boot := _seconds(shown["NextElapseUSecMonotonic"]):
        slots.append(time.time() - time.monotonic() + since_boot)
    return SystemdTimer(
        name=shown["Id"],
        unit=shown["Unit"],
        calendar=[expression for _, expression, _ in calendar],
        spans=[(key.replace("USec", "Sec"), _seconds(span)) for key, span, _ in spans],
        random_delay=_seconds(shown["RandomizedDelayUSec"]),
        next_slot=min(slots, default=None),
        shown=shown,
    )


def _seconds(span: str) -> float:
    """Of a span as systemd prints it, such as `1h 40min`."""
    return sum(float(n) * _SECONDS_IN[unit] for n, unit in re.findall(r"([0-9.]+)([a-z]+)", span))
