"""Whether a run's upstreams let it go: the dependency rules, applied to the records."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from cronlite.jobs.entry import Entry
from cronlite.jobs.job import Dependency
from cronlite.jobs.schedule.needs import needed_range, window_start
from cronlite.runs.records import CATCH_UP, DELIBERATE_SKIPS, OPEN_STATES, Cause, Notes, Run
from cronlite.runs.repairs import backfill_range, rerun_run, rerun_slot
from cronlite.scheduler.tracker import Tracker

WIDEST_WINDOW = 100_000


class Standing(Enum):
    """Where an upstream slot stands."""

    PENDING = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    PASSED = auto()  # skipped on purpose
    UNFILLED = auto()  # blocked, missed, cancelled, paused or lost to overlap
    ABSENT = auto()


class Need(NamedTuple):
    time: int
    standing: Standing
    record: Run | None


class Block(NamedTuple):
    job: str
    time: int | None
    reason: str
    repair: str | None


@dataclass(slots=True)
class Verdict:
    """A skip outranks a block, and a block a wait. With none of them the run may go."""

    skip: tuple[Cause, str] | None = None
    block: Block | None = None
    pending: dict[tuple[str, int], Dependency] = field(default_factory=dict)
    used: list[int] = field(default_factory=list)


def standing_of(run: Run) -> Standing:
    if run.state in OPEN_STATES:
        return Standing.PENDING
    if run.state == "success":
        return Standing.SUCCEEDED
    if run.state == "failed":
        return Standing.FAILED
    if run.state == "skipped" and run.cause in DELIBERATE_SKIPS:
        return Standing.PASSED
    return Standing.UNFILLED


def is_met(dependency: Dependency, standing: Standing) -> bool:
    """Whether one slot does its part. For `on = "failure"` only all slots together can say."""
    if dependency.on == "done":
        return standing not in (Standing.PENDING, Standing.ABSENT)
    return dependency.on == "success" and (
        standing is Standing.SUCCEEDED
        or (standing is Standing.PASSED and dependency.window == "all")
    )


def may_decide(dependency: Dependency, upstream: Run) -> bool:
    """Whether this run's end can settle a verdict while other upstream runs are still awaited."""
    if dependency.on == "failure":
        return dependency.window == "latest" and upstream.state != "failed"
    return not is_met(dependency, standing_of(upstream))


class Judge:
    def __init__(
        self, tracker: Tracker, awaits: Callable[[str, int], bool], *, firing: bool
    ) -> None:
        """`awaits` says whether a backfill has yet to reach a job's slot."""
        self._tracker = tracker
        self._awaits = awaits
        self._firing = firing

    def verdict(self, run: Run, entry: Entry) -> Verdict:
        verdict = Verdict()
        pins = run.notes.pins
        for dependency in entry.job.depends_on:
            upstream = self._tracker.catalog.entries[dependency.job]
            if pins is not None:
                if dependency.job in pins:
                    self._judge_pinned(verdict, pins, dependency, upstream)
            elif upstream.timetable.timing_at(run.logical_time) is None:
                self._judge_slotless(verdict, run, entry, dependency, upstream)
            else:
                self._judge_slots(verdict, run, entry, dependency, upstream)
        return verdict

    def _judge_pinned(
        self, verdict: Verdict, pins: dict[str, int], dependency: Dependency, upstream: Entry
    ) -> None:
        tracker, name = self._tracker, dependency.job
        record = tracker.run(pins[name], name) if pins[name] else None
        record = record or tracker.history.latest_run(name)
        if record is None:
            block = Block(name, None, f"{name} has never run", f"cronlite trigger {name}")
            verdict.block = verdict.block or block
            return
        if record.slots == 1:
            pins[name] = record.id
        _weigh(verdict, dependency, upstream, [_need(record)])

    def _judge_slotless(
        self, verdict: Verdict, run: Run, entry: Entry, dependency: Dependency, upstream: Entry
    ) -> None:
        history, name, time = self._tracker.history, dependency.job, run.logical_time
        if dependency.window == "all":
            records = history.runs_between(name, window_start(entry, time), time)
            _weigh(verdict, dependency, upstream, [_need(record) for record in records])
            return
        record = history.latest_run(name, time)
        if record is None and run.origin in ("rerun", "backfill"):
            record = history.latest_run(name)
        if record is None:
            repair = f"cronlite trigger {name} && {rerun_run(run.id)}"
            verdict.block = verdict.block or Block(name, time, f"{name} had never run", repair)
        else:
            _weigh(verdict, dependency, upstream, [_need(record)])

    def _judge_slots(
        self, verdict: Verdict, run: Run, entry: Entry, dependency: Dependency, upstream: Entry
    ) -> None:
        name, time, timetable = dependency.job, run.logical_time, upstream.timetable
        if dependency.window == "latest" and timetable.has_ended(time):
            if dependency.on != "done":
                verdict.skip = "upstream", f"the schedule of {name} has ended"
            return
        span = needed_range(entry, dependency, upstream, time)
        if span is None:
            if dependency.window == "all":
                _weigh(verdict, dependency, upstream, [])
            else:
                reason = f"{name} has no slot at or before {upstream.time_text(time)}"
                verdict.block = verdict.block or Block(name, time, reason, None)
            return
        first, last = span
        slots = [last] if first == last else timetable.slots(first, last, WIDEST_WINDOW + 1)
        if len(slots) > WIDEST_WINDOW:
            reason = f"its window holds over {WIDEST_WINDOW:,} slots of {name}"
            verdict.block = verdict.block or Block(name, time, reason, None)
            return
        records = iter(self._tracker.slot_records(name, first, last))
        record = next(records, None)
        needs = []
        for slot in slots:
            while record and record.last_slot < slot:
                record = next(records, None)
            covering = record if record and record.logical_time <= slot else None
            needs.append(self._slot_need(run, upstream, slot, covering))
        self._catch_up(run, dependency, upstream, needs)
        _weigh(verdict, dependency, upstream, needs)

    def _slot_need(self, run: Run, upstream: Entry, slot: int, record: Run | None) -> Need:
        tracker, name = self._tracker, upstream.job.name
        standing = standing_of(record) if record else Standing.ABSENT
        if standing is Standing.SUCCEEDED and run.origin != "backfill":
            return Need(slot, standing, record)
        if self._awaits(name, slot) and not (record and self._pulls(run, upstream, record)):
            standing = Standing.PENDING
        elif standing in (Standing.UNFILLED, Standing.ABSENT) and upstream.timetable.holiday(slot):
            standing, record = Standing.PASSED, None
        elif standing is Standing.ABSENT:
            progress = tracker.progress[name]
            unfired = progress.next_slot is not None and progress.next_slot <= slot
            if unfired and self._firing and not progress.problem:
                standing = Standing.PENDING
            elif run.attempts and (until := tracker.history.pruned_until(name)) and slot <= until:
                # This run has run before, so the slot was met when it still had its record.
                standing = Standing.SUCCEEDED
        return Need(slot, standing, record)

    def _pulls(self, run: Run, upstream: Entry, record: Run) -> bool:
        return (
            record.state == "missed"
            and run.origin in ("schedule", "catch_up")
            and upstream.catch_up != "none"
            and not upstream.job.paused
            and self._firing
        )

    def _catch_up(
        self, run: Run, dependency: Dependency, upstream: Entry, needs: list[Need]
    ) -> None:
        """Open the missed upstream slots that a scheduled run needs."""
        wanted = [
            index
            for index, (_, standing, record) in enumerate(needs)
            if standing is Standing.UNFILLED and record and self._pulls(run, upstream, record)
        ]
        for index in wanted if dependency.on != "failure" else ():
            slot = needs[index].time
            needs[index] = _need(
                self._tracker.fill_slot(upstream, slot, "catch_up", Notes(CATCH_UP))
            )


def _need(record: Run) -> Need:
    return Need(record.last_slot, standing_of(record), record)


def _weigh(verdict: Verdict, dependency: Dependency, upstream: Entry, needs: list[Need]) -> None:
    name = dependency.job
    verdict.used += [need.record.id for need in needs if need.record]
    pending = [need for need in needs if need.standing is Standing.PENDING]
    verdict.pending.update({(name, need.time): dependency for need in pending})
    if dependency.on == "failure":
        if pending or any(need.standing is Standing.FAILED for need in needs):
            return
        unmet = [need for need in needs if need.standing in (Standing.UNFILLED, Standing.ABSENT)]
        if not unmet:
            verdict.skip = "not_needed", f"{name} did not fail"
    else:
        unmet = [
            need
            for need in needs
            if need.standing is not Standing.PENDING and not is_met(dependency, need.standing)
        ]
        if unmet and unmet[0].standing is Standing.PASSED:
            verdict.skip = "upstream", _passed_on(upstream, unmet[0])
            return
    if unmet and verdict.block is None:
        verdict.block = _block(upstream, unmet)


def _passed_on(upstream: Entry, need: Need) -> str:
    name, record = upstream.job.name, need.record
    if record is None:
        return f"{name} was skipped for a holiday: {upstream.timetable.holiday(need.time)}"
    # Only the first link gives the cause, or reasons would grow with the length of a chain.
    why = "" if record.cause == "upstream" else f": {record.reason}"
    return f"{name} was skipped{why}"


def _block(upstream: Entry, unmet: list[Need]) -> Block:
    name, (time, _, record) = upstream.job.name, unmet[0]
    repair: str | None = rerun_slot(name, upstream.stamp(time))
    if record is None:
        before = time <= upstream.created_at
        what = "is from before that job existed" if before else "has no run"
    elif record.state == "blocked":
        what, repair = "is blocked", record.repair
    elif record.state == "skipped":
        what = "was paused" if record.cause == "paused" else "was lost to overlap"
    else:
        what = "failed" if record.state == "failed" else f"was {record.state}"
        if record.manual:
            repair = rerun_run(record.id)
    if len(unmet) > 1:
        what += f", and {len(unmet) - 1:,} more of its slots did not succeed"
        if upstream.has_slots:
            repair = backfill_range(upstream, time, unmet[-1].time)
    return Block(name, time, f"{name} for {upstream.time_text(time)} {what}", repair)
