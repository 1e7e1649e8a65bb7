"""Turns raised alerts into messages, and carries each until its recipient has taken it.

A message leaves the store only after it was delivered, so a crash may repeat one but loses none.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Protocol, Self

from msgspec.structs import replace

from cronlite.alerts.delivery import deliver
from cronlite.alerts.group_waits import GroupWaits
from cronlite.alerts.messages import SENT_BY_GROUP, SENT_TOGETHER, MessageWriter, bare
from cronlite.alerts.outbox import Outbox, OutboxStore
from cronlite.background import Background
from cronlite.jobs.catalog import Catalog
from cronlite.jobs.parts import ACCOUNT_PREFIX
from cronlite.jobs.recipients import label, obstacle, recipients_of, target_of
from cronlite.jobs.settings import Settings
from cronlite.reports import Reports
from cronlite.runs.owed import REMINDED_AFTER
from cronlite.runs.records import Alert
from cronlite.store import outbox
from cronlite.store.queries.groups import groups_of, members_at_work
from cronlite.wording import count

QUIET = 0.5
"""Alerts are gathered until there has been none for this long, so that one cause is one message."""
LONGEST_GATHERING = 10.0
BACK_OFF = (1, 4, 15, 60, 300, 900)
HOLDS_THE_LINE = 3
"""After this many tries the fault may lie in a message, so those of other jobs pass it."""
KEEP_FOR = 3 * 86400
MOST_WAITING = 1000
AT_ONCE = 16
PARTING = 3.0
AFTER_AN_ERROR = 2.0
OUTAGES_FORGOTTEN_AFTER = 3600
_SHORTENED = "The target did not take the whole message. `cronlite status` has the details."

log = logging.getLogger("cronlite")


class AlertSource(OutboxStore, Protocol):
    """What the sender needs of the agent."""

    settings: Settings
    catalog: Catalog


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
        self._group_waits = GroupWaits()
        self._rounds: dict[str, asyncio.Event] = {}
        """For each recipient with messages waiting: set to have its round look again."""
        self._resting: set[str] = set()
        self._outbox = Outbox(source, self._background)
        self._store_is_down = self._in_an_outage = False
        self._store_failed_at = self._told_at = 0.0
        self._outages = 0

    async def __aenter__(self) -> Self:
        with self._source.snapshot() as db:
            if outbox.has_raised_alerts(db):
                self.alert_raised()
        self._wake(self._outbox.waiting)
        return self

    async def __aexit__(self, *_: object) -> None:
        """Give what is under way a moment. The next agent takes up the rest."""
        deadline = time.monotonic() + PARTING
        self._leaving = True
        while self.is_busy() and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        self._abort.set()
        await self._background.close()
        self._outbox.flush()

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
            for line in self._outbox.waiting.values():
                for waiting in line:
                    waiting.due = 0
            self._wake(list(self._rounds))

    def follow_store(self, problem: str | None) -> None:
        """Call with why the store cannot be written, and with None when it has been."""
        self._store_is_down = problem is not None
        if problem is None:
            return
        now = time.monotonic()
        if not self._in_an_outage:
            self._in_an_outage = True
            recent = now - self._store_failed_at < OUTAGES_FORGOTTEN_AFTER
            self._outages = self._outages + 1 if self._outages and recent else 1
            self._tell_of_the_store(problem)
            self._background.start(self._await_recovery())
        elif now - self._told_at >= REMINDED_AFTER:
            self._tell_of_the_store(f"still {problem}")
        self._store_failed_at = now

    async def _await_recovery(self) -> None:
        # Longer each time, or a disk that hovers at full would send a pair every few seconds.
        calm = BACK_OFF[min(self._outages, len(BACK_OFF)) - 1]
        while self._store_is_down or time.monotonic() < self._store_failed_at + calm:
            await asyncio.sleep(QUIET)
        self._in_an_outage = False
        self._tell_of_the_store("the database can be written again, and jobs are running")
        self.alert_raised()  # Going on from the store may have raised some.

    def _tell_of_the_store(self, summary: str) -> None:
        """Every job is concerned, so their own targets stand in if the default ones cannot."""
        self._told_at = time.monotonic()
        settings, entries = self._settings, self._source.catalog.entries.values()
        recipients = [to for to in recipients_of(None, settings) if not obstacle(to, settings)]
        if not recipients:
            named = {to for each in entries if each.job.notify for to in each.job.notify.to or ()}
            recipients = [to for to in sorted(named) if not obstacle(to, settings)]
        message = self._word([Alert("agent", "", time.time(), summary)], set())
        self._post([(recipient, message) for recipient in recipients])

    def _post(
        self, messages: list[tuple[str, outbox.Message]], alerts: Collection[int] = ()
    ) -> None:
        self._outbox.post(messages, alerts)
        news: dict[str, set[str | None]] = {}
        for recipient, message in messages:
            news.setdefault(recipient, set()).add(message.job)
        # What a new message must wait for is tried at once.
        for recipient, jobs in news.items():
            for waiting in self._outbox.waiting[recipient]:
                if _keeps_order_with(waiting, jobs):
                    waiting.due = 0
        self._wake(news)

    async def _gather(self) -> None:
        try:
            while self._raised_at is not None:
                latest = time.monotonic() + LONGEST_GATHERING
                while (left := min(self._raised_at + QUIET, latest) - time.monotonic()) > 0:
                    if self._leaving:
                        break
                    await asyncio.sleep(left)
                self._raised_at = None
                await self._outbox.written.wait()  # Or it would read the last alerts again.
                try:
                    taken, messages, some_wait = await self._background.in_thread(self._compose)
                except Exception as error:
                    log.error("cannot read the alerts, and will try again: %s", error)
                    self._raised_at = time.monotonic()
                    await asyncio.sleep(AFTER_AN_ERROR)
                else:
                    if taken:
                        self._post(messages, taken)
                    if some_wait:
                        self._raised_at = self._raised_at or time.monotonic()
        finally:
            self._gathering = False

    def _compose(self) -> tuple[list[int], list[tuple[str, outbox.Message]], bool]:
        """The alerts that are due, their messages, and whether others wait for their groups."""
        with self._source.snapshot() as db:
            raised = outbox.raised_alerts(db)
            group_of = groups_of(db, {alert.job for alert in raised.values()})
            events = ((group_of[a.job], a.event) for a in raised.values() if a.job in group_of)
            waiting = self._group_waits.waiting(
                events, time.monotonic(), lambda g: not self._leaving and members_at_work(db, g)
            )
        due = {n: alert for n, alert in raised.items() if group_of.get(alert.job) not in waiting}
        return list(due), self._messages(due, group_of), bool(waiting)

    def _messages(
        self, alerts: dict[int, Alert], group_of: dict[str, str]
    ) -> list[tuple[str, outbox.Message]]:
        printed = {alert.run_id for alert in alerts.values() if alert.event == "output"}
        failed = {(alert.run_id, alert.at) for alert in alerts.values() if alert.event == "failure"}
        missed = {(a.job, a.at): n for n, a in alerts.items() if a.event == "missed" and a.run_id}
        reachable: dict[str, bool] = {}
        groups: dict[tuple[str, int], list[Alert]] = {}
        """By recipient and the number of their first alert."""
        of_event: dict[tuple[str, str, str | None], int] = {}
        of_job: dict[tuple[str, str], int] = {}
        for number, raised in alerts.items():
            if (
                raised.event == "missed"
                and raised.run_id
                and missed[raised.job, raised.at] != number
            ):
                continue  # One alert speaks of all the slots that a job missed in a step.
            if (alert := self._writer.still_true(raised)) is None:
                continue
            if alert.event == "output" and (alert.run_id, alert.at) in failed:
                continue  # The failure's message has the output.
            entry = self._source.catalog.entries.get(alert.job)
            job = alert.removed_job or (entry.job if entry else None)
            # A failure whose whole output is wanted keeps a message of its own.
            by_group = alert.event in SENT_BY_GROUP and alert.run_id not in printed
            group = group_of.get(alert.job) if by_group else None
            for recipient in recipients_of(job, self._settings):
                if recipient not in reachable:
                    # Like cron, drop local mail where none can be sent; `status` says so.
                    by_default = recipient.startswith(ACCOUNT_PREFIX)
                    reachable[recipient] = not (by_default and obstacle(recipient, self._settings))
                if reachable[recipient]:
                    first = of_event.get((recipient, alert.event, group), 0)
                    overtakes = first < of_job.get((recipient, alert.job), 1)
                    if overtakes or not (group or alert.event in SENT_TOGETHER):
                        first = of_event[recipient, alert.event, group] = number
                    of_job[recipient, alert.job] = first
                    groups.setdefault((recipient, first), []).append(alert)
        return [(to, self._word(together, printed)) for (to, _), together in groups.items()]

    def _word(self, alerts: list[Alert], printed: set[int | None]) -> outbox.Message:
        first = alerts[0]
        entry = self._source.catalog.entries.get(first.job)
        notify = (entry and entry.job.notify) or self._settings.notify
        try:
            if len(alerts) > 1 and first.event in SENT_BY_GROUP:
                message = self._writer.of_group((entry and entry.job.group) or first.job, alerts)
            elif len(alerts) > 1:
                message = self._writer.several(alerts)
            else:
                message = self._writer.one(first, all_output=first.run_id in printed)
            if first.event in ("output", "failure") and len(alerts) == 1:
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
                try:
                    due = await self._round(recipient)
                except Exception as error:
                    log.error("cannot alert %s, and will try again: %s", label(recipient), error)
                    due = time.monotonic() + AFTER_AN_ERROR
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
        line, left = self._worth_sending(recipient), []
        held: set[str | None] = set()
        """The jobs that have an earlier message waiting."""
        for position, waiting in enumerate(line, 1):
            if not _keeps_order_with(waiting, held):
                if waiting.due <= time.monotonic():
                    behind = {each.job for each in line[position:]} if waiting.tries else set()
                    if await self._send(recipient, waiting, _keeps_order_with(waiting, behind)):
                        continue
                left.append(waiting.due)
                if waiting.tries < HOLDS_THE_LINE:
                    break
            held.add(waiting.job)
        return min(left, default=None)

    def _worth_sending(self, recipient: str) -> list[outbox.Waiting]:
        waiting = self._outbox.waiting[recipient]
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
            self._outbox.remove(recipient, dropped)
        return kept

    async def _send(self, recipient: str, waiting: outbox.Waiting, holds_others: bool) -> bool:
        whole, settings = await self._outbox.read(waiting), self._settings
        forms = [whole]
        if holds_others and waiting.tries >= HOLDS_THE_LINE:
            forms.append(replace(whole, body=f"{whole.subject}\n\n{_SHORTENED}\n", document=None))
        for form in forms:
            error = await self._background.in_thread(
                deliver, recipient, form, settings, self._abort
            )
            if error is None:
                self._outbox.remove(recipient, [waiting.id])
                return True
            failure = error
        pause = BACK_OFF[min(waiting.tries, len(BACK_OFF) - 1)]
        if settings is self._settings:
            waiting.due = time.monotonic() + pause
        log.warning("cannot alert %s: %s; trying again in %d s", label(recipient), failure, pause)
        self._outbox.note_failure(waiting, failure)
        return False


def _keeps_order_with(waiting: outbox.Waiting, jobs: set[str | None]) -> bool:
    """A message with no job may speak of any."""
    return bool(jobs) and (waiting.job is None or waiting.job in jobs or None in jobs)
