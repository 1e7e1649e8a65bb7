"""The messages that wait. They are kept in memory too, so they go out while the store is full."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Protocol

from cronlite.background import Background
from cronlite.errors import UnavailableError
from cronlite.store import outbox as stored
from cronlite.store.outbox import Message, Waiting

STORE_RETRY = 1.0


class OutboxStore(Protocol):
    def snapshot(self) -> AbstractContextManager[sqlite3.Connection]: ...

    def transaction(self) -> AbstractContextManager[sqlite3.Connection]: ...


class Outbox:
    """For the event loop. Each change is written at once, or else as soon as the store takes it."""

    def __init__(self, store: OutboxStore, background: Background) -> None:
        self._store = store
        self._background = background
        with store.snapshot() as db:
            self.waiting = stored.waiting_messages(db)
            """By recipient, oldest first."""
        self.written = asyncio.Event()
        self.written.set()
        self._last_id = max((line[-1].id for line in self.waiting.values()), default=0)
        self._changes: list[Callable[[sqlite3.Connection], None]] = []
        self._unwritten: dict[int, Message] = {}

    def post(self, messages: Iterable[tuple[str, Message]], alerts: Collection[int] = ()) -> None:
        """Add messages, in place of the raised alerts with these ids."""
        now, rows = time.time(), []
        for recipient, message in messages:
            self._last_id += 1
            self.waiting.setdefault(recipient, []).append(Waiting(self._last_id, now, message.job))
            self._unwritten[self._last_id] = message
            rows.append((self._last_id, recipient, message))
        self._write(partial(stored.post, alerts=alerts, messages=rows, now=now))

    async def read(self, waiting: Waiting) -> Message:
        def from_the_store() -> Message:
            with self._store.snapshot() as db:
                return stored.read_message(db, waiting.id)

        return self._unwritten.get(waiting.id) or await self._background.in_thread(from_the_store)

    def note_failure(self, waiting: Waiting, error: str) -> None:
        waiting.tries += 1
        self._write(partial(stored.note_failure, message_id=waiting.id, error=error))

    def remove(self, recipient: str, ids: Collection[int]) -> None:
        self.waiting[recipient] = [each for each in self.waiting[recipient] if each.id not in ids]
        self._write(partial(stored.remove_messages, ids=ids))

    def flush(self) -> bool:
        with suppress(UnavailableError):
            if self._changes:
                with self._store.transaction() as db:
                    for change in self._changes:
                        change(db)
            self._changes.clear()
            self._unwritten.clear()
            self.written.set()
        return not self._changes

    def _write(self, change: Callable[[sqlite3.Connection], None]) -> None:
        self._changes.append(change)
        if self.written.is_set():
            self.written.clear()
            if not self.flush():
                self._background.start(self._keep_flushing())

    async def _keep_flushing(self) -> None:
        while not self.flush():
            await asyncio.sleep(STORE_RETRY)
