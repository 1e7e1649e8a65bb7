"""Times, sizes, counts and states, as people read them."""

import time
from collections.abc import Sequence
from datetime import datetime

from cronlite.cli.output import Style, Styled, styled

_STATE_STYLES: dict[str, Style] = {
    "success": "green",
    "failed": "red",
    "blocked": "magenta",
    "missed": "yellow",
    "retrying": "yellow",
    "running": "cyan",
    "waiting": "blue",
}
_TIME_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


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


def timestamp(when: str | datetime) -> float:
    return (datetime.fromisoformat(when) if isinstance(when, str) else when).timestamp()


def duration(seconds: float | None) -> str:
    """The two largest units: `850ms`, `2.5s`, `3m 20s`, `2d 4h`. Nothing, if it is unknown."""
    if seconds is None:
        return ""
    if 0 < seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    rest = round(seconds)
    amounts = []
    for unit, length in _TIME_UNITS:
        amount, rest = divmod(rest, length)
        if amount or amounts:
            amounts.append((amount, unit))
    return " ".join(f"{amount}{unit}" for amount, unit in amounts[:2] if amount)


def size(amount: float | None) -> str:
    if amount is None:
        return ""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if amount < 1024:
            return f"{amount:.{0 if unit == 'B' or amount >= 10 else 1}f} {unit}"
        amount /= 1024
    return f"{amount:.1f} TiB"


def count(number: int, noun: str) -> str:
    """`1 job`, `2,000 jobs`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Sequence[str], most: int = 5) -> str:
    """`a, b and c`, or `a, b, c and 7 more`."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def state(name: str) -> Styled:
    return styled(name, _STATE_STYLES.get(name, "dim"))
