"""Turns raised alerts into messages, and carries each until its recipient has taken it.

A message leaves the store only after it was delivered, so a crash may repeat one but loses none.
"""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Protocol, Self, TypeVar

from cronlite.alerts.delivery import deliver
from cronlite.alerts.messages import SENT_TOGETHER, MessageWriter, bare
from cronlite.background import Background
from cronlite.errors import UnavailableError
from cronlite.jobs.catalog import Catalog
from cronlite.jobs.parts import ACCOUNT_PREFIX
from cronlite.jobs.recipients import label, obstacle, recipients_of, target_of
from cronlite.jobs.settings import Settings
from cronlite.reports import Reports
from cronlite.runs.records import Alert
from cronlite.store import outbox
from cronlite.wording import count

QUIET = 0.5
"""Alerts are gathered until there has been none for this long, so that one cause is one message."""
LONGEST_GATHERING = 10.0
BACK_OFF = (1, 4, 15, 60, 300, 900)
HOLDS_THE_LINE = 3
"""A message keeps later ones waiting for this many tries. The fault may lie in the message."""
KEEP_FOR = 3 * 86400
MOST_WAITING = 1000
AT_ONCE = 16
PARTING = 3.0
STORE_RETRY = 5.0

Result = TypeVar("Result")

log = logging.getLogger("cronlite")


class AlertSource(Protocol):
    """What the sender needs of the agent."""

    settings: Settings
    catalog: Catalog

    def snapshot(self) -> AbstractContextManager[sqlite3.Connection]: ...

    def transaction(self) -> AbstractContextManager[sqlite3.Connection]: ...


class AlertSender:
    """Runs on the event loop while entered. Anything slow is done on other threads."""

    def __init__(self, source: AlertSource, reports: Reports) -> None:
        self._source = source
        self._writer = MessageWriter(reports, source.snapshot)
        self._settings = source.settings
        self._background = Background("alerts", AT_ONCE)
        self._abort = threading.Event()
        self._raised_at: float | None = None
        self._gathering = self._leaving = False
        self._rounds: dict[str, asyncio.Event] = {}
        """For each recipient with messages waiting: set to have its round look again."""
        self._resting: set[str] = set()
        self._due: dict[int, float] = {}

    async def __aenter__(self) -> Self:
        with self._source.snapshot() as db:
            if outbox.has_raised_alerts(db):
                self.alert_raised()
            self._wake(outbox.recipients_waiting(db))
        return self

    async def __aexit__(self, *_: object) -> None:
        """Give what is under way a moment. The next agent takes up the rest."""
        deadline = time.monotonic() + PARTING
        self._leaving = True
        while self.is_busy() and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        self._abort.set()
        await self._background.close()

    def is_busy(self) -> bool:
        """Whether it is doing more than waiting to try again."""
        return self._gathering or len(self._rounds) > len(self._resting)

    def alert_raised(self) -> None:
        self._raised_at = time.monotonic()
        if not self._gathering and not self._abort.is_set():
            self._gathering = True
            self._background.start(self._gather())

    def follow_settings(self) -> None:
        """A reload may have mended a target, so everything is tried again at once."""
        if self._source.settings is not self._settings:
            self._settings = self._source.settings
            self._due.clear()
            self._wake(list(self._rounds))

    async def _gather(self) -> None:
        try:
            while self._raised_at is not None:
                latest = time.monotonic() + LONGEST_GATHERING
                while (left := min(self._raised_at + QUIET, latest) - time.monotonic()) > 0:
                    if self._leaving:
                        break
                    await asyncio.sleep(left)
                self._raised_at = None
                until, messages = await self._background.in_thread(self._compose)
                await self._write(
                    partial(outbox.post, until=until, messages=messages, now=time.time())
                )
                self._wake({recipient for recipient, _ in messages})
        finally:
            self._gathering = False

    def _compose(self) -> tuple[int, list[tuple[str, outbox.Message]]]:
        with self._source.snapshot() as db:
            alerts = outbox.raised_alerts(db)
        printed = {alert.run_id for alert in alerts.values() if alert.event == "output"}
        failed = {(alert.run_id, alert.at) for alert in alerts.values() if alert.event == "failure"}
        reachable: dict[str, bool] = {}
        groups: dict[tuple[str, str | int], list[Alert]] = {}
        for number, raised in alerts.items():
            if (alert := self._writer.still_true(raised)) is None:
                continue
            if alert.event == "output" and (alert.run_id, alert.at) in failed:
                continue  # The failure's message has the output.
            entry = self._source.catalog.entries.get(alert.job)
            job = alert.removed_job or (entry.job if entry else None)
            for recipient in recipients_of(job, self._settings):
                if recipient not in reachable:
                    # Like cron, drop local mail where none can be sent; `status` says so.
                    by_default = recipient.startswith(ACCOUNT_PREFIX)
                    reachable[recipient] = not (by_default and obstacle(recipient, self._settings))
                if reachable[recipient]:
                    key = alert.event if alert.event in SENT_TOGETHER else number
                    groups.setdefault((recipient, key), []).append(alert)
        messages = [(to, self._word(group, printed)) for (to, _), group in groups.items()]
        return max(alerts, default=0), messages

    def _word(self, alerts: list[Alert], printed: set[int | None]) -> outbox.Message:
        first = alerts[0]
        entry = self._source.catalog.entries.get(first.job)
        notify = (entry and entry.job.notify) or self._settings.notify
        try:
            if len(alerts) > 1:
                message = self._writer.several(alerts)
            else:
                message = self._writer.one(first, all_output=first.run_id in printed)
            if first.event in ("output", "failure"):
                message.document = self._writer.document(first, notify)
        except Exception:
            log.exception("an alert for %s goes out without its details", first.job)
            message = bare(first, [alert.summary for alert in alerts[1:100]])
        message.mail_from = notify.mail_from or self._settings.notify.mail_from
        return message

    def _wake(self, recipients: Iterable[str]) -> None:
        for recipient in recipients:
            if recipient not in self._rounds:
                self._rounds[recipient] = asyncio.Event()
                self._background.start(self._serve(recipient))
            self._rounds[recipient].set()
            self._resting.discard(recipient)

    async def _serve(self, recipient: str) -> None:
        woken = self._rounds[recipient]
        try:
            while woken.is_set():
                woken.clear()
                due = await self._round(recipient)
                if due is not None and not woken.is_set():
                    self._resting.add(recipient)
                    with suppress(TimeoutError):
                        await asyncio.wait_for(woken.wait(), due - time.monotonic())
                    self._wake([recipient])
        finally:
            del self._rounds[recipient]
            self._resting.discard(recipient)

    async def _round(self, recipient: str) -> float | None:
        """Try what is due, oldest first. Gives when to come back, if anything is left."""
        left = []
        for waiting in await self._worth_sending(recipient):
            tries = waiting.tries
            if self._due.get(waiting.id, 0) <= time.monotonic():
                if await self._send(recipient, waiting):
                    continue
                tries += 1
            left.append(self._due.get(waiting.id, 0))
            if tries < HOLDS_THE_LINE:
                break
        return min(left, default=None)

    async def _worth_sending(self, recipient: str) -> list[outbox.Waiting]:
        waiting = await self._query(partial(outbox.waiting_for, recipient=recipient))
        kept, why = [], "it is no longer a target"
        if target_of(recipient, self._settings):
            # Only what has been tried expires: the host may have been off for the whole time.
            cutoff = time.time() - KEEP_FOR
            kept = [
                each for each in waiting if each.created_at > cutoff or each.tries < len(BACK_OFF)
            ]
            kept, why = kept[-MOST_WAITING:], "it has not been taking them"
        if dropped := {each.id for each in waiting} - {each.id for each in kept}:
            lost = count(len(dropped), "alert")
            log.error("gave up on %s for %s: %s", lost, label(recipient), why)
            await self._remove(dropped)
        return kept

    async def _send(self, recipient: str, waiting: outbox.Waiting) -> bool:
        message = await self._query(partial(outbox.read_message, message_id=waiting.id))
        settings = self._settings
        error = await self._background.in_thread(deliver, recipient, message, settings, self._abort)
        if error is None:
            await self._remove([waiting.id])
            return True
        pause = BACK_OFF[min(waiting.tries, len(BACK_OFF) - 1)]
        if settings is self._settings:
            self._due[waiting.id] = time.monotonic() + pause
        log.warning("cannot alert %s: %s; trying again in %d s", label(recipient), error, pause)
        await self._write(partial(outbox.note_failure, message_id=waiting.id, error=error))
        return False

    async def _remove(self, ids: Iterable[int]) -> None:
        for message_id in ids:
            self._due.pop(message_id, None)
        await self._write(partial(outbox.remove_messages, ids=ids))

    async def _query(self, question: Callable[[sqlite3.Connection], Result]) -> Result:
        def ask() -> Result:
            with self._source.snapshot() as db:
                return question(db)

        return await self._background.in_thread(ask)

    async def _write(self, change: Callable[[sqlite3.Connection], None]) -> None:
        while True:
            with suppress(UnavailableError):
                with self._source.transaction() as db:
                    change(db)
                return
            await asyncio.sleep(STORE_RETRY)
