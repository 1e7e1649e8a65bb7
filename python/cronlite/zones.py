"""Time zones by name: the host's rules first, then those of the `tzdata` package.

The engine is handed the very file that `zoneinfo` reads, so the two cannot disagree.
"""

import datetime
import io
import os
import re
import struct
import zoneinfo
from collections.abc import Callable
from functools import cache

from cronlite import _core
from cronlite.problems import ScheduleError

#: The name of the host's zone when it has no other.
LOCALTIME = "localtime"
LOCALTIME_FILE = "/etc/localtime"

_NAME = re.compile(r"[\w+-]{1,40}(/[\w+-]{1,40}){0,3}", re.ASCII)

# A rule in `TZ`, such as "CET-1CEST,M3.5.0,M10.5.0/3": see tzset(3).
_ABBREVIATION = r"(?:[A-Za-z]{3,}|<[-+A-Za-z0-9]{3,}>)"
_MINUTES = r"(?::[0-5]\d){0,2}"
_OFFSET = rf"[-+]?(?:[01]?\d|2[0-3]){_MINUTES}"
_CHANGE = rf"(?:M(?:[1-9]|1[0-2])\.[1-5]\.[0-6]|J(\d{{1,3}}))(?:/[-+]?\d{{1,2}}{_MINUTES})?"
_POSIX_START = rf"{_ABBREVIATION}[-+]?\d"
_POSIX_RULE = (
    rf"{_ABBREVIATION}{_OFFSET}"
    rf"(?:(?P<summer>{_ABBREVIATION})(?:{_OFFSET})?(?P<dates>,{_CHANGE},{_CHANGE})?)?"
)


class _HostZone(zoneinfo.ZoneInfo):
    """The host's nameless zone. A zone read from a file cannot otherwise be pickled."""

    def __reduce__(self) -> tuple[Callable[[str], datetime.tzinfo], tuple[str]]:
        return tzinfo, (LOCALTIME,)


def host_zone() -> str:
    """The name of the host's zone, from `TZ` or /etc/localtime; "localtime" if it has none."""
    setting = _host_setting()
    if _read_named(setting):
        return setting
    if os.path.isabs(setting):
        # The link itself names the zone as the admin chose it; its target may be an alias.
        link = os.readlink(setting) if os.path.islink(setting) else setting
        for path in (link, os.path.realpath(setting)):
            name = path.rpartition("zoneinfo/")[2].removeprefix("posix/")
            if _read_named(name):
                return name
    return LOCALTIME if re.match(_POSIX_START, setting) or _read_host() else "UTC"


def tzinfo(name: str) -> datetime.tzinfo:
    """The zone of that name. Raises ScheduleError, with the nearest name, if there is none."""
    return _core._tzinfo(name)


def forget_zones() -> None:
    """Read zone rules and the host's zone afresh. Existing schedules keep the rules they have."""
    _known_names.cache_clear()
    zoneinfo.ZoneInfo.clear_cache()
    _core._forget_zones()


def _rules(name: str) -> bytes | None:
    """For the engine: a zone's TZif data, which UTC does without."""
    if name == "UTC":
        return None
    if name == LOCALTIME:
        return _read_host()
    if data := _read_named(name):
        return data
    raise _unknown_zone(name)


def _tzinfo_for(name: str, rules: bytes | None) -> datetime.tzinfo:
    """For the engine: the tzinfo that its results carry."""
    if rules is None:
        return datetime.UTC
    if name == LOCALTIME:
        return _HostZone.from_file(io.BytesIO(rules), name)
    return zoneinfo.ZoneInfo(name)


def _name_of(zone: datetime.tzinfo) -> str | None:
    """The name that loads this very object. Any other zone is asked for its own offsets."""
    if isinstance(zone, zoneinfo.ZoneInfo) and zone.key:
        try:
            loaded = zoneinfo.ZoneInfo("UTC") if zone.key == "UTC" else tzinfo(zone.key)
            return zone.key if loaded is zone else None
        except ScheduleError:
            pass
    return None


def _host_setting() -> str:
    return os.environ.get("TZ", LOCALTIME_FILE).removeprefix(":")


def _read_tzif(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            magic = file.read(4)
            return magic + file.read() if magic == b"TZif" else None
    except OSError:
        return None


def _read_named(name: str) -> bytes | None:
    # The "right" zones count leap seconds, which Unix time does not.
    if not _NAME.fullmatch(name) or name == LOCALTIME or name.startswith("right/"):
        return None
    for folder in zoneinfo.TZPATH:
        if data := _read_tzif(os.path.join(folder, name)):
            return data
    from importlib.resources import files

    return _read_tzif(str(files("tzdata") / "zoneinfo" / name))


def _read_host() -> bytes | None:
    """The host's rules; None where the C library would fall back to UTC."""
    setting = _host_setting()
    if os.path.isabs(setting):
        return _read_tzif(setting)
    return _read_named(setting) or posix_rule_as_tzif(setting)


def posix_rule_as_tzif(rule: str) -> bytes | None:
    """A zone file with no transitions, and a rule such as "CET-1CEST,M3.5.0,M10.5.0/3"."""
    if not re.match(_POSIX_START, rule):
        return None
    found = re.fullmatch(_POSIX_RULE, rule, re.ASCII)
    # `zoneinfo` misplaces J59 and all days counted from 0, and glibc the days at a year's end.
    days = [int(day) for day in found.groups()[2:] if day] if found else []
    if not found or any(day == 59 or not 7 <= day <= 359 for day in days):
        advice = "name a zone such as Europe/Berlin, or write the dates like M3.5.0,M10.5.0/3"
        message = f"the rule {rule[:64]!r} in TZ is not supported; {advice}"
        raise ScheduleError(message, "unknown_zone", suggestion=advice)
    if found["summer"] and not found["dates"]:
        rule += ",M3.2.0,M11.1.0"  # What the C library assumes when the dates are left out.
    block = b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 0, 1, 4) + bytes(6) + b"UTC\0"
    return block + block + b"\n" + rule.encode() + b"\n"


@cache
def _known_names() -> dict[str, str]:
    """Each zone under its lower-case name and under its city alone."""
    names = sorted(zoneinfo.available_timezones() - {LOCALTIME}, reverse=True)
    cities = {name.rpartition("/")[2].lower(): name for name in names}
    return cities | {name.lower(): name for name in names}


def _unknown_zone(name: str) -> ScheduleError:
    from difflib import get_close_matches

    known = _known_names()
    wanted = name[:64].strip().lower().replace(" ", "_")
    # "Etc/GMT+2" looks like "UTC+2" but lies west of Greenwich, so an offset gets no near name.
    is_offset = re.fullmatch(r"(utc|gmt)?[-+][\d:]+", wanted)
    close = [] if is_offset else get_close_matches(wanted, known, n=1, cutoff=0.75)
    nearest = known[close[0]] if close else None
    advice = "use a name from the tz database, such as Europe/Berlin or UTC"
    fix = f"did you mean {nearest!r}?" if nearest else advice
    return ScheduleError(
        f"unknown time zone {name[:64]!r}; {fix}",
        "unknown_zone",
        replacement=nearest,
        suggestion=advice,
    )
