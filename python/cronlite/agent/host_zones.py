"""Keeping schedules true when the host's zone, its zone rules or a calendar change."""

import os
import zoneinfo
from contextlib import suppress

from cronlite import calendars, zones
from cronlite.agent.coordinator import Coordinator
from cronlite.jobs.entry import Entry
from cronlite.store.facts import read_fact, write_fact


def zone_folders() -> set[str]:
    return {os.path.dirname(_host_zone_file()), *zoneinfo.TZPATH}


def follow_zones(coordinator: Coordinator) -> None:
    """Move the slots to come, if the host's zone or its rules are not what they were."""
    fingerprint = _fingerprint()
    with coordinator.step() as scheduler:
        entries = coordinator.catalog.entries
        rules_changed = read_fact(coordinator.connection(), "zones", fingerprint) != fingerprint
        write_fact(coordinator.connection(), "zones", fingerprint)
        if rules_changed:
            zones.forget_zones()
            _forget_schedules(list(entries.values()))
        host_zone = zones.host_zone()
        moved = [
            entry.job
            for entry in entries.values()
            if entry.zone != host_zone
            and entry.job.timezone is None
            and (entry.job.expression or not entry.job.depends_on)
        ]
        if moved:
            scheduler.revise(
                coordinator.catalog.plan(moved, scheduler.tracker.now, refusable=False)
            )
        if rules_changed:
            scheduler.refresh(entries.values())


def follow_calendars(coordinator: Coordinator) -> None:
    """Read calendars again, and give jobs that could not be scheduled another try."""
    calendars.forget_calendars()
    with coordinator.step() as scheduler:
        progress = scheduler.tracker.progress
        entries = [
            entry
            for name, entry in coordinator.catalog.entries.items()
            if progress[name].problem or ((timing := entry.timetable.timing) and timing.calendar)
        ]
        _forget_schedules(entries)
        scheduler.refresh(entries)


def calendar_paths(coordinator: Coordinator) -> set[str]:
    eras = (era for entry in coordinator.catalog.entries.values() for era in entry.timetable.eras)
    named = {era.timing.calendar for era in eras if era.timing}
    return {name for name in named if name and os.path.isabs(name)}


def _forget_schedules(entries: list[Entry]) -> None:
    for entry in entries:
        entry.timetable.forget_schedules()


def _host_zone_file() -> str:
    setting = os.environ.get("TZ", "").removeprefix(":")
    return setting if os.path.isabs(setting) else zones.LOCALTIME_FILE


def _fingerprint() -> str:
    marks = [os.environ.get("TZ", "")]
    for path in (_host_zone_file(), *zoneinfo.TZPATH):
        with suppress(OSError):
            status = os.stat(path)
            marks.append(f"{status.st_ino} {status.st_mtime_ns}")
    return " ".join(marks)
