"""A run's way from due to ended: its gates, its attempts and its retries."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from cronlite.jobs.entry import Entry
from cronlite.jobs.job import Sensor
from cronlite.jobs.schedule.timetable import TIMETABLE_ERRORS
from cronlite.runs.endings import describe_ending
from cronlite.runs.records import SENSED, UPSTREAMS_MET, Ending, Run, encode
from cronlite.runs.result_file import Report
from cronlite.scheduler.agenda import Due
from cronlite.scheduler.alerts import Alerts
from cronlite.scheduler.dispatch import Dispatcher
from cronlite.scheduler.retries import GiveUp, Spent, classify, plan_retry
from cronlite.scheduler.slots import holiday_reason
from cronlite.scheduler.tracker import Tracker
from cronlite.scheduler.upstreams import Upstreams
from cronlite.units import format_duration

PROBE = 0
"""The attempt number of a sensor's probe, which leaves no record."""

_UNASKED = ("schedule", "catch_up", "reboot", "interval")


class Start(NamedTuple):
    entry: Entry
    run: Run
    attempt: int


@dataclass(slots=True)
class Orders:
    """What to do to processes, once the writes that go with it are durable."""

    starts: list[Start] = field(default_factory=list)
    kills: list[tuple[int, int]] = field(default_factory=list)


class Lifecycle:
    def __init__(
        self,
        tracker: Tracker,
        upstreams: Upstreams,
        dispatcher: Dispatcher,
        alerts: Alerts,
        random: Callable[[], float],
    ) -> None:
        self._tracker = tracker
        self._upstreams = upstreams
        self._dispatcher = dispatcher
        self._alerts = alerts
        self._random = random
        self.orders = Orders()

    def still_wanted(self, run: Run) -> Entry | None:
        """The run's job, unless its removal or pause has ended the run before it began."""
        entry = self._tracker.catalog.entries.get(run.job)
        if entry is None:
            self._tracker.close(run, "cancelled", "removed", "the job was removed")
        elif entry.job.paused and run.origin in _UNASKED and not run.attempts:
            self._tracker.close(run, "skipped", "paused", "the job was paused")
        else:
            return entry
        return None

    def examine(self, run: Run, entry: Entry) -> None:
        """Take a run through its gates as far as it can go. Doing so twice does no harm."""
        tracker = self._tracker
        if self._dispatcher.has(run):
            return
        if run.wake_at is not None and run.wake_at > tracker.now:
            tracker.agenda.set(Due.RUN, run.id, run.wake_at)
            return
        run.wake_at = None
        try:
            entry.require_zone()
            if run.notes.stage < UPSTREAMS_MET or run.notes.doubted:
                if not self._is_due(run, entry):
                    return
                run.notes.stage, run.notes.doubted = max(run.notes.stage, UPSTREAMS_MET), False
        except TIMETABLE_ERRORS as error:
            reason = f"its slots or its upstreams' cannot be worked out: {error}"
            tracker.close(run, "failed", "upstream", reason)
            return
        sensor = entry.job.wait_for
        sensing = sensor is not None and run.notes.stage < SENSED
        if sensor and sensing and run.notes.sensing_since is None:
            run.notes.sensing_since = tracker.now
            tracker.hold(run, "sensor", f"waiting for {_sensed(sensor)}")
        self._dispatcher.offer(run, entry.job, probe=sensing)

    def reconsider(self, run: Run) -> None:
        """Have a run examined afresh, wherever it is waiting."""
        if run.state != "running":
            self._upstreams.forget(run)
            self._dispatcher.withdraw(run)
            self._tracker.unexamined.append(run)

    def start_what_can(self) -> None:
        tracker = self._tracker
        for run, probe in self._dispatcher.take():
            entry = tracker.catalog.entries[run.job]
            if not probe:
                run.attempts += 1
                run.notes.before = None
                tracker.move(run, "running")
                command = encode(entry.job.command)
                tracker.writes.starts.append((run.id, run.attempts, tracker.now, command))
            self.orders.starts.append(Start(entry, run, PROBE if probe else run.attempts))

    def probe_ended(self, ending: Ending) -> None:
        tracker = self._tracker
        if ending.run_id not in self._dispatcher.probing:
            return  # Ordered before a restart; the run has looked again since.
        self._dispatcher.probe_ended(ending.run_id)
        run = tracker.open.get(ending.run_id)
        if run is None:
            return
        tracker.unexamined.append(run)
        entry = tracker.catalog.entries.get(run.job)
        sensor, since = entry.job.wait_for if entry else None, run.notes.sensing_since
        if sensor is None or since is None:
            return
        if ending.failure is None and ending.stopped_by is None:
            run.notes.stage = SENSED
            tracker.save(run)
            return
        # Exit 1 is the usual "not yet"; anything else may be a sensor that can never pass.
        odd = "" if ending.exit_code == 1 else f" (last look: {_describe(ending)})"
        if tracker.now >= since + sensor.timeout:
            waited = format_duration(sensor.timeout)
            tracker.close(run, "failed", "sensor", f"waited {waited} for {_sensed(sensor)}{odd}")
        else:
            tracker.hold(run, "sensor", f"waiting for {_sensed(sensor)}{odd}")
            tracker.sleep(run, min(tracker.now + sensor.every, since + sensor.timeout))

    def attempt_ended(self, ending: Ending, report: Report) -> None:
        tracker = self._tracker
        run = tracker.open.get(ending.run_id)
        if run is None or run.state != "running" or run.attempts != ending.number:
            return  # Recorded before; a runner repeats itself until it hears so.
        self._dispatcher.attempt_ended(run)
        entry = tracker.catalog.entries.get(run.job)
        _settle_failure(entry, ending, report)
        tracker.writes.endings.append(ending)
        run.notes.last_failure = ending.failure
        if entry:
            self._alerts.attempt_ended(entry, run, ending)
        canceller = run.notes.cancelled_by
        if canceller and (ending.failure or ending.stopped_by):
            tracker.close(run, "cancelled", "person", f"cancelled by {canceller}")
        elif ending.failure and entry:
            self._retry_or_fail(run, entry, ending, report)
        elif ending.failure:
            tracker.close(run, "failed", "attempt", _describe(ending))
        elif report.skip is not None:
            tracker.close(run, "skipped", "reported", report.skip or "the job said to skip")
        else:
            tracker.close(run, "success")
            if entry:
                progress = tracker.advance(run.job)
                progress.last_success_at = ending.started_at or ending.finished_at
                progress.last_duration = ending.finished_at - progress.last_success_at

    def cancel(self, run: Run, actor: str) -> None:
        tracker = self._tracker
        if run.state == "running":
            run.notes.cancelled_by = actor
            tracker.move(run, "running", "person", f"being cancelled by {actor}", actor)
            self.orders.kills.append((run.id, run.attempts))
            return
        if run.id in self._dispatcher.probing:
            self.orders.kills.append((run.id, PROBE))
        tracker.close(run, "cancelled", "person", f"cancelled by {actor}", actor)

    def _is_due(self, run: Run, entry: Entry) -> bool:
        tracker = self._tracker
        if run.slots > 1:
            # A long catch-up stays one record, and gives up one slot at a time.
            rest = tracker.split(entry, run, run.logical_time)
            if rest:
                run.notes.next_in_backlog = rest.id
                tracker.hold(rest, "backlog", "waiting to be caught up, oldest first")
        if run.origin in ("schedule", "catch_up") and not run.attempts:
            holiday = entry.timetable.holiday(run.logical_time)
            if holiday:
                tracker.close(run, "skipped", "holiday", holiday_reason(holiday))
                return False
        if entry.job.depends_on:
            return self._upstreams.let_pass(run, entry)
        self._upstreams.forget(run)
        run.blocker_job = run.blocker_time = None
        return True

    def _retry_or_fail(self, run: Run, entry: Entry, ending: Ending, report: Report) -> None:
        tracker, job, pools = self._tracker, entry.job, self._dispatcher.pools
        ended_at = min(tracker.now, ending.finished_at)
        spent = msgspec.convert(run.notes.spent or {}, Spent)
        failure = ending.failure or "exit"
        plan = plan_retry(job, failure, report.retry_after, spent, ended_at, self._random)
        run.notes.spent = msgspec.to_builtins(spent)
        if job.pool and report.retry_after and failure != "not_ready":
            pools.hold_retries(job.pool, ended_at + report.retry_after)
        spends = not isinstance(plan, GiveUp) and not plan.waiting
        if spends and job.pool and not pools.spend_retry(job.pool):
            plan = GiveUp(f"pool {job.pool} has spent its retry budget")
        what = _describe(ending)
        if isinstance(plan, GiveUp):
            tracker.close(
                run, "failed", "attempt", f"{what}; {plan.reason}" if plan.reason else what
            )
            return
        when = entry.time_text(plan.at)
        if plan.waiting:
            tracker.move(run, "waiting", "not_ready", f"the job is not ready; next look at {when}")
            self._dispatcher.withdraw(run)
        else:
            tracker.move(
                run, "retrying", "attempt", f"{what}; attempt {run.attempts + 1} at {when}"
            )
        tracker.sleep(run, plan.at)


def _settle_failure(entry: Entry | None, ending: Ending, report: Report) -> None:
    """Give the attempt its class, from what the runner saw and what the job reported."""
    reported = report.failure is not None or (report.http_status or 0) >= 400
    if ending.failure is None and ending.stopped_by == "shutdown":
        ending.failure = "signal"  # A job that exits 0 on TERM has not done its work.
    if entry and (ending.failure or reported):
        ending.failure = classify(entry.job, ending.failure or "exit", ending.exit_code, report)
    notes = [ending.detail, report.http_status and reported and f"HTTP {report.http_status}"]
    if report.problem and report.problem not in (ending.detail or ""):
        notes.append(report.problem)
    ending.detail = "; ".join(note for note in notes if note) or None


def _describe(ending: Ending) -> str:
    if ending.failure == "check" and ending.detail:
        return ending.detail
    summary = describe_ending(ending.failure, ending.stopped_by, ending.exit_code, ending.signal)
    return f"{summary}: {ending.detail}" if ending.detail else summary


def _sensed(sensor: Sensor) -> str:
    return f"sensor path {sensor.path}" if sensor.path else "its sensor command to succeed"
