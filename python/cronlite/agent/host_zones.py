"""Keeping schedules true when the host's zone, its zone rules or a calendar change."""

import os
import zoneinfo
from contextlib import suppress

from cronlite import calendars, zones
from cronlite.agent.core import Core
from cronlite.jobs.entry import Entry
from cronlite.store.facts import read_fact, write_fact


def zone_folders() -> set[str]:
    return {os.path.dirname(_host_zone_file()), *zoneinfo.TZPATH}


def follow_zones(core: Core) -> None:
    """If zones have changed since the store last saw them, move the slots that are to come."""
    fingerprint = _fingerprint()
    with core.snapshot() as db:
        if read_fact(db, "zones") == fingerprint:
            return
    zones.forget_zones()
    with core.step() as scheduler:
        entries = core.catalog.entries.values()
        host_zone = zones.host_zone()
        moved = [
            entry.job
            for entry in entries
            if entry.job.timezone is None
            and entry.zone != host_zone
            and (entry.job.expression or not entry.job.depends_on)
        ]
        _forget_schedules(list(entries))
        scheduler.revise(core.catalog.plan(moved, scheduler.book.now))
        scheduler.refresh(core.catalog.entries.values())
        write_fact(core.connection(), "zones", fingerprint)


def follow_calendars(core: Core) -> None:
    """Read calendars again, and give jobs that could not be scheduled another try."""
    calendars.forget_calendars()
    with core.step() as scheduler:
        progress = scheduler.book.progress
        entries = [
            entry
            for name, entry in core.catalog.entries.items()
            if progress[name].problem or ((timing := entry.timetable.timing) and timing.calendar)
        ]
        _forget_schedules(entries)
        scheduler.refresh(entries)


def _forget_schedules(entries: list[Entry]) -> None:
    for entry in entries:
        entry.timetable.forget_schedules()


def _host_zone_file() -> str:
    setting = os.environ.get("TZ", "").removeprefix(":")
    return setting if os.path.isabs(setting) else zones.LOCALTIME_FILE


def _fingerprint() -> str:
    marks = [zones.host_zone(), os.environ.get("TZ", "")]
    for path in (_host_zone_file(), *zoneinfo.TZPATH):
        with suppress(OSError):
            status = os.stat(path)
            marks.append(f"{status.st_ino} {status.st_mtime_ns}")
    return " ".join(marks)
