"""Counting how each job's runs end, and deciding what people are told."""

from cronlite.jobs.entry import Entry
from cronlite.jobs.job import Notify
from cronlite.runs.attempts import Outcome
from cronlite.runs.records import Alert, AlertEvent, Backfill
from cronlite.runs.run import Run, Standing
from cronlite.scheduler.tracker import Ended, Tracker


class Alerts:
    def __init__(self, tracker: Tracker, default: Notify) -> None:
        self._tracker = tracker
        self.default = default

    def run_ended(self, entry: Entry, ended: Ended) -> None:
        run, slots = ended.run, ended.run.slots
        progress = self._tracker.edit_progress(run.job)
        if run.state == "success":
            progress.succeeded += 1
            self._succeeded(entry, run)
        elif run.state == "failed":
            progress.failed += 1
            self._failed(entry, run)
        elif run.state == "skipped":
            progress.skipped += slots
            self._skipped(entry, run)
        elif run.state == "missed":
            progress.missed += slots
        elif run.state == "cancelled":
            progress.cancelled += slots
        if run.state in ("success", "failed") and not ended.work.cost_a_slot:
            progress.overrunning = 0

    def attempt_ended(self, entry: Entry, run: Run, outcome: Outcome) -> None:
        if run.deadline_at is not None and outcome.finished_at > run.deadline_at:
            self.deadline_passed(run)
        if outcome.output_bytes and run.rules.alerts and self._wants(entry, "output"):
            self._raise("output", run, f"{_title(entry, run)} wrote output")

    def deadline_passed(self, run: Run) -> None:
        watched = run.deadline_at or 0
        self._tracker.set_deadline(run, None)
        entry = self._tracker.catalog.entries.get(run.job)
        if entry is None or entry.job.deadline is None:
            return
        if run.due_at + entry.job.deadline > watched:  # An edit has given it longer.
            self._tracker.watch_deadline(entry, run)
            return
        run.overdue = 1
        if self._wants(entry, "deadline"):
            standing = f"{run.state}: {run.reason}" if run.reason else run.state
            self._raise("deadline", run, f"{_title(entry, run)} missed its deadline ({standing})")

    def missed(self, entry: Entry, records: list[Run]) -> None:
        if not self._wants(entry, "missed"):
            return
        slots = sum(run.slots for run in records)
        first, last = (
            entry.time_text(records[0].logical_time),
            entry.time_text(records[-1].last_slot),
        )
        which = f"its slot at {first}" if slots == 1 else f"{slots:,} slots, {first} to {last}"
        self._raise("missed", records[-1], f"{entry.job.name} missed {which}")

    def cannot_schedule(self, entry: Entry, problem: str) -> None:
        if self._wants(entry, "missed"):
            summary = f"{entry.job.name} cannot be scheduled: {problem}"
            self._tracker.writes.alerts.append(
                Alert("missed", entry.job.name, self._tracker.now, summary)
            )

    def backfill_failed(self, backfill: Backfill) -> None:
        entry = self._tracker.catalog.entries.get(backfill.job)
        if entry and (self._wants(entry, "failure") or self._wants(entry, "every_failure")):
            summary = f"backfill {backfill.id} of {backfill.job} failed: {backfill.reason}"
            alert = Alert("backfill", backfill.job, self._tracker.now, summary, None, backfill.id)
            self._tracker.writes.alerts.append(alert)

    def _succeeded(self, entry: Entry, run: Run) -> None:
        tracker = self._tracker
        if run.deadline_at is not None:
            tracker.set_deadline(run, None)
        if entry.catch_up == "none":
            tracker.writes.made_up_for.append((run.job, run.logical_time))
        if not run.rules.alerts:
            return
        progress = tracker.edit_progress(run.job)
        if progress.alerted and self._wants(entry, "recovery"):
            self._raise("recovery", run, f"{_title(entry, run)} succeeded: the job has recovered")
        progress.failures_in_a_row = progress.alerted = 0

    def _failed(self, entry: Entry, run: Run) -> None:
        if not run.rules.alerts:
            return
        progress = self._tracker.edit_progress(run.job)
        progress.failures_in_a_row += 1
        streak = progress.failures_in_a_row
        enough = streak >= self._notify(entry).after or run.last_failure == "disk_full"
        first = not progress.alerted and self._wants(entry, "failure")
        progress.alerted |= enough
        if enough and (first or self._wants(entry, "every_failure")):
            row = f" ({streak} runs in a row)" if streak > 1 else ""
            self._raise("failure", run, f"{_title(entry, run)} failed{row}: {run.reason}")

    def _skipped(self, entry: Entry, run: Run) -> None:
        progress = self._tracker.edit_progress(run.job)
        if run.standing is Standing.SKIPPED and run.deadline_at is not None:
            self._tracker.set_deadline(run, None)
        if run.cause.kind == "overlap" and not progress.overrunning:
            progress.overrunning = 1
            if self._wants(entry, "overrun"):
                self._raise("overrun", run, f"{_title(entry, run)} was skipped: {run.reason}")

    def _notify(self, entry: Entry) -> Notify:
        return entry.job.notify or self.default

    def _wants(self, entry: Entry, event: str) -> bool:
        return event in self._notify(entry).on

    def _raise(self, event: AlertEvent, run: Run, summary: str) -> None:
        self._tracker.writes.alerts.append(
            Alert(event, run.job, self._tracker.now, summary, run.id)
        )


def _title(entry: Entry, run: Run) -> str:
    return f"{run.job} for {entry.time_text(run.last_slot)}"
