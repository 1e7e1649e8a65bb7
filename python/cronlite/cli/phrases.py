"""Times, sizes, counts and states, as people read them."""

import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from cronlite.cli.output import Style, Styled, styled
from cronlite.wording import count as count
from cronlite.wording import duration as duration
from cronlite.wording import listing as listing
from cronlite.wording import pairs as pairs

if TYPE_CHECKING:
    from cronlite.reports.views.runs import RunBrief

_STATE_STYLES: dict[str, Style] = {
    "success": "green",
    "failed": "red",
    "blocked": "magenta",
    "missed": "yellow",
    "retrying": "yellow",
    "running": "cyan",
    "waiting": "blue",
}
_OUTCOMES = {
    "success": "succeeded",
    "failed": "failed",
    "cancelled": "was cancelled",
    "skipped": "was skipped",
    "missed": "was missed",
}


def group(name: str, members: int) -> str:
    """`extract (40 jobs)`, or the name alone for one job."""
    return f"{name} ({count(members, 'job')})" if members else name


def tally(states: Mapping[str, int]) -> str:
    """`2 failed, 38 success`."""
    return ", ".join(f"{number:,} {name}" for name, number in sorted(states.items()))


def standing(run: "RunBrief | None", states: Mapping[str, int]) -> Styled:
    """A run's state, or how a group's runs stand in the colour of the worst."""
    shown = state(run["state"] if run else "")
    return styled(tally(states), shown.style) if states else shown


def moment(when: str | datetime, *, weekday: bool = False, seconds: bool = False) -> str:
    """`2027-03-02 02:00 CET`: by the zone's name where it is known, else by its offset."""
    if isinstance(when, str):
        when = datetime.fromisoformat(when)
    clock = when.time().isoformat("seconds" if seconds or when.second else "minutes")
    day = f"{when:%a} " if weekday else ""
    return f"{day}{when.date()} {clock} {_zone_label(when)}"


def _zone_label(when: datetime) -> str:
    name = when.tzname() or ""
    if name.isalpha():
        return name
    here = time.localtime(when.timestamp())
    offset = when.utcoffset()
    if offset is not None and offset.total_seconds() == here.tm_gmtoff:
        return here.tm_zone
    return when.isoformat(timespec="seconds")[19:]


def relative(when: str | datetime, now: str | None = None) -> str:
    """`in 3h 20m`, or `5m ago`."""
    ahead = timestamp(when) - (time.time() if now is None else timestamp(now))
    if abs(ahead) < 1:
        return "now"
    length = duration(round(abs(ahead)))
    return f"in {length}" if ahead > 0 else f"{length} ago"


def moment_and_distance(when: str) -> str:
    """`Tue 2027-03-02 02:00 CET (in 3h 20m)`."""
    return f"{moment(when, weekday=True)} ({relative(when)})"


def timestamp(when: str | datetime) -> float:
    return (datetime.fromisoformat(when) if isinstance(when, str) else when).timestamp()


def size(amount: float | None) -> str:
    if amount is None:
        return ""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if amount < 1024:
            return f"{amount:.{0 if unit == 'B' or amount >= 10 else 1}f} {unit}"
        amount /= 1024
    return f"{amount:.1f} TiB"


def command_line(command: str | Sequence[str]) -> str:
    """A job's command as it would be typed."""
    import shlex

    return command if isinstance(command, str) else shlex.join(command)


def state(name: str) -> Styled:
    return styled(name, _STATE_STYLES.get(name, "dim"))


def run_cells(run: "RunBrief") -> tuple[int, str, str, Styled]:
    return run["id"], run["job"], moment(run["logical_time"]), state(run["state"])


def outcome(name: str) -> Styled:
    """A state as it follows a subject: "backup succeeded", "report is blocked"."""
    return styled(_OUTCOMES.get(name, f"is {name}"), state(name).style)


def file_name(path: str | None) -> str:
    return (path or "").rpartition("/")[2]
