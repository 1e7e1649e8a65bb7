"""A clock that went back: slots that ran keep their records, and the others are due again."""

from contextlib import suppress

from cronlite.jobs.schedule.timetable import TIMETABLE_ERRORS
from cronlite.runs import causes
from cronlite.runs.run import Run
from cronlite.scheduler.agenda import Timer
from cronlite.scheduler.dispatch import Dispatcher
from cronlite.scheduler.slots import Slots
from cronlite.scheduler.tracker import Tracker
from cronlite.scheduler.upstreams import Upstreams


def rewind(
    tracker: Tracker, slots: Slots, upstreams: Upstreams, dispatcher: Dispatcher, now: float
) -> None:
    step = tracker.now - now
    tracker.horizon = max(tracker.horizon, int(tracker.now))
    tracker.now = now
    for run in _unstarted_ahead(tracker):
        upstreams.forget(run)
        dispatcher.withdraw(run)
        tracker.delete(run)
    _rewind_jobs(tracker, slots, step)
    _rewind_waits(tracker, step)
    dispatcher.pools.rewind(step)


def _unstarted_ahead(tracker: Tracker) -> list[Run]:
    """The records that now lie in the future, each cut from any part that does not."""
    now, ahead = int(tracker.now), []
    for record in tracker.history.unstarted_after(now):
        entry = tracker.catalog.entries.get(record.job)
        if entry is None or record.rules.repeats:
            continue
        run = tracker.current(record)
        with suppress(*TIMETABLE_ERRORS):
            if later := run if run.logical_time > now else tracker.split(entry, run, now):
                ahead.append(later)
    return ahead


def _rewind_jobs(tracker: Tracker, slots: Slots, step: float) -> None:
    revision = tracker.catalog.rewound(tracker.now)
    tracker.catalog.apply(revision)
    tracker.writes.revisions.append(revision)
    for name, entry in tracker.catalog.entries.items():
        progress = tracker.edit_progress(name)
        if progress.last_success_at is not None:
            progress.last_success_at = min(progress.last_success_at, tracker.now)
        if progress.remind_at is not None:
            progress.remind_at -= step
            tracker.agenda.set(Timer.REMINDER, name, progress.remind_at)
        if entry.has_slots:
            slots.reseek(entry)
        elif progress.next_slot is not None:
            progress.next_slot -= int(step)
            slots.arm(entry)


def _rewind_waits(tracker: Tracker, step: float) -> None:
    for run in tracker.open.values():
        work = run.work
        if work.wake_at is not None:
            tracker.sleep(run, work.wake_at - step)
        elif isinstance(run.cause, causes.InBacklog):
            tracker.agenda.set(Timer.RUN, run.id, tracker.now)
        if work.sensing_since is not None:
            work.sensing_since -= step
        if work.queued_at is not None:
            work.queued_at -= step
            tracker.unexamined.append(run)
        if work.undo:
            work.undo.requested_at -= step
        if spent := work.spent:
            spent.since = {budget: time - step for budget, time in spent.since.items()}
            spent.first_failed_at = spent.first_failed_at and spent.first_failed_at - step
        tracker.save(run)
