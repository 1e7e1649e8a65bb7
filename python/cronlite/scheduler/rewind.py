"""A clock that went back: what ran stays, and what was only written off is due again."""

from contextlib import suppress

from cronlite.jobs.records import Run
from cronlite.scheduler.agenda import Due
from cronlite.scheduler.book import Book
from cronlite.scheduler.dispatch import Dispatcher
from cronlite.scheduler.slots import TIMETABLE_ERRORS, Slots
from cronlite.scheduler.upstreams import Upstreams


def rewind(
    book: Book, slots: Slots, upstreams: Upstreams, dispatcher: Dispatcher, now: float
) -> None:
    step = book.now - now
    book.horizon = max(book.horizon, int(book.now))
    book.now = now
    for run in _unstarted_ahead(book):
        upstreams.forget(run)
        dispatcher.withdraw(run)
        book.withdraw(run)
    _rewind_jobs(book, slots, step)
    _rewind_waits(book, step)
    dispatcher.pools.rewind(step)


def _unstarted_ahead(book: Book) -> list[Run]:
    """The records that now lie in the future, each cut from any part that does not."""
    now, ahead = int(book.now), []
    for record in book.history.unstarted_after(now):
        entry = book.catalog.entries.get(record.job)
        if entry is None or record.origin in ("rerun", "backfill"):
            continue
        run = book.own(record)
        with suppress(*TIMETABLE_ERRORS):
            if later := run if run.logical_time > now else book.split(entry, run, now):
                ahead.append(later)
    return ahead


def _rewind_jobs(book: Book, slots: Slots, step: float) -> None:
    revision = book.catalog.rewound(book.now)
    book.catalog.apply(revision)
    book.writes.revisions.append(revision)
    for name, entry in book.catalog.entries.items():
        progress = book.advance(name)
        if progress.last_success_at is not None:
            progress.last_success_at = min(progress.last_success_at, book.now)
        if entry.has_slots:
            slots.reseek(entry)
        elif progress.next_slot is not None:
            progress.next_slot -= int(step)
            slots.arm(entry)


def _rewind_waits(book: Book, step: float) -> None:
    for run in book.open.values():
        if run.wake_at is not None:
            book.sleep(run, run.wake_at - step)
        elif run.slots > 1:
            book.agenda.set(Due.RUN, run.id, book.now)
        if run.notes.sensing_since is not None:
            run.notes.sensing_since -= step
            book.save(run)
