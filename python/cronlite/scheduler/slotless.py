"""Jobs that start themselves with no slots: `@reboot` and `@after`."""

import math

from cronlite.jobs.entry import Entry
from cronlite.jobs.schedule.expression import trigger_in
from cronlite.jobs.schedule.timetable import TIMETABLE_ERRORS
from cronlite.runs.origins import Origin, Request
from cronlite.runs.run import Run
from cronlite.scheduler.requests import Requests
from cronlite.scheduler.slots import Slots
from cronlite.scheduler.tracker import Tracker

LONGEST_WAIT_AFTER_FAILURE = 3600


def trigger_of(entry: Entry) -> tuple[str | None, int]:
    """`("reboot", 0)`, `("after", seconds)`, or `(None, 0)` for any other job."""
    found = None if entry.has_slots else trigger_in(entry.job.expression)
    return found or (None, 0)


class SlotlessJobs:
    def __init__(self, tracker: Tracker, slots: Slots, requests: Requests, boot_id: str) -> None:
        self._tracker = tracker
        self._slots = slots
        self._requests = requests
        self._boot_id = boot_id

    def enable(self, entry: Entry) -> None:
        """The job is new, resumed or newly so scheduled."""
        kind, interval = trigger_of(entry)
        progress = self._tracker.edit_progress(entry.job.name)
        progress.next_slot = progress.problem = None
        self._slots.arm(entry)
        if kind == "reboot":
            progress.boot_id = self._boot_id
        elif kind == "after":
            self._plan(entry, interval, self._tracker.now)

    def agent_started(self, entry: Entry) -> None:
        tracker = self._tracker
        if (
            trigger_of(entry)[0] != "reboot"
            or tracker.progress[entry.job.name].boot_id == self._boot_id
        ):
            return
        tracker.edit_progress(entry.job.name).boot_id = self._boot_id
        first, last = self.bounds(entry)
        if not entry.job.paused and first <= tracker.now <= last:
            self._start(entry, "reboot")

    def restored(self, entry: Entry) -> None:
        """Take it that the job has run, if it fell due after the backup was made."""
        progress, now = self._tracker.edit_progress(entry.job.name), self._tracker.now
        progress.boot_id = self._boot_id
        if progress.next_slot is not None and progress.next_slot <= now:
            interval = trigger_of(entry)[1]
            self._plan(entry, interval, now + interval)

    def fire(self, entry: Entry) -> None:
        """An `@after` job is due. The end of a run, this one or one under way, sets the next."""
        tracker, name = self._tracker, entry.job.name
        tracker.edit_progress(name).next_slot = None
        if (
            not entry.job.paused
            and not tracker.open_runs(name)
            and tracker.now <= self.bounds(entry)[1]
        ):
            self._start(entry, "interval")

    def run_ended(self, entry: Entry, run: Run) -> None:
        kind, interval = trigger_of(entry)
        if run.is_marked and self._tracker.progress[run.job].next_slot is not None:
            return
        if kind == "after":
            succeeded = run.state == "success" and not run.is_marked
            pause = 0 if succeeded else min(interval, LONGEST_WAIT_AFTER_FAILURE)
            self._plan(entry, interval, self._tracker.now + pause)

    def _start(self, entry: Entry, origin: Origin) -> None:
        run = self._requests.trigger(entry, Request(origin))[0]
        if entry.job.jitter:
            self._slots.delay_by_jitter(entry, run)

    def _plan(self, entry: Entry, interval: int, earliest: float) -> None:
        progress = self._tracker.edit_progress(entry.job.name)
        first, last = self.bounds(entry)
        due = max(int(earliest), first)
        if progress.last_success_at is not None:
            due = max(due, math.ceil(progress.last_success_at + interval))
        progress.next_slot = due if due <= last else None
        self._slots.arm(entry)

    def bounds(self, entry: Entry) -> tuple[int, float]:
        """When the job may start itself: never, if the zone of its bounds has gone."""
        try:
            starts_at, ends_at = entry.job.bounds(entry.zone)
        except TIMETABLE_ERRORS as error:
            self._slots.note_problem(entry, error)
            return 0, -math.inf
        return starts_at or 0, math.inf if ends_at is None else ends_at
