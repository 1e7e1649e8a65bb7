"""Did it run, why not, and what repairs it."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from cronlite.agent.reports.absence import absence
from cronlite.agent.reports.chain import (
    Link,
    follow,
    label,
    link_of,
    paused_by,
    plain_reason,
    slot_link,
    words_of,
)
from cronlite.agent.reports.jobs import explanation, next_runs
from cronlite.agent.reports.reading import Reading
from cronlite.agent.reports.repairs import repair_run, repair_slot, start_command, went_wrong
from cronlite.agent.reports.stats import usual_duration
from cronlite.agent.views import Why, WhyStep
from cronlite.agent.wording import count, duration
from cronlite.jobs.entry import Entry
from cronlite.jobs.records import OPEN_STATES, Run
from cronlite.scheduler.slots import TIMETABLE_ERRORS
from cronlite.store.queries import runs as queries
from cronlite.store.queries.figures import state_counts, worst_in
from cronlite.store.queries.jobs import last_change, progress_of
from cronlite.store.queries.trouble import dead_letters

_LINES = 15
_LOG_END = 4096
_FIRST_LINKS, _LAST_LINKS = 4, 4
_NEAR = 3 * 3600
_OUTPUT_STATES = ("failed", "retrying", "running", "cancelled")


def of_job(reading: Reading, job: str, at: str | None) -> Why:
    reading.require_known(job)
    entry = reading.entry(job)
    span = None if at is None else reading.parse(at, job)
    notes: list[str] = []
    try:
        if entry is None:
            link = _on_record(reading, job, span)
        elif span is None:
            link = _latest(reading, entry, notes)
        else:
            link = _asked_for(reading, entry, *span, notes)
        if entry and (around := span or (link.time and (link.time, link.time))):
            notes += _clock_changes(reading, entry, *around)
    except TIMETABLE_ERRORS as error:
        link = Link(job, None, "not_recorded", None, f"cannot be scheduled: {error}")
        if span and reading.history.latest_run(job, int(span[1])):
            notes.append(f"{job} {link.words}.")
            link = _on_record(reading, job, span)
    if span is None:
        notes += _other_trouble(reading, link)
    return _answer(reading, link, notes)


def of_run(reading: Reading, run_id: int) -> Why:
    return _answer(reading, link_of(reading.require_run(run_id)), [])


def steps_of(reading: Reading, chain: list[Link]) -> list[WhyStep]:
    """The chain in words. A slot is named only where it differs from the link before."""
    left_out = len(chain) - _FIRST_LINKS - _LAST_LINKS
    if left_out > 1:
        gap = Link(f"{left_out:,} more jobs", None, chain[_FIRST_LINKS].state, None, "in between")
        chain = [*chain[:_FIRST_LINKS], gap, *chain[-_LAST_LINKS:]]
    steps: list[WhyStep] = []
    named = None
    for link in chain:
        which = label(reading, link)
        subject = link.job if which in (None, named) else f"{link.job} for {which}"
        if steps and steps[-1]["job"] == link.job:
            subject = f"its previous run, for {which},"
        named = which or named
        steps.append(
            {
                "job": link.job,
                "logical_time": reading.maybe_stamp(link.time, link.job),
                "run_id": link.run.id if link.run else None,
                "state": link.state,
                "text": f"{subject} {words_of(reading, link, explained=link is not chain[-1])}",
            }
        )
    return steps


def _answer(reading: Reading, link: Link, notes: list[str]) -> Why:
    chain = follow(reading, link)
    steps, root, entry = steps_of(reading, chain), chain[-1], reading.entry(link.job)
    output = _output(reading, root.run) if root.run and root.state in _OUTPUT_STATES else None
    next_slot = progress_of(reading.db, link.job).next_slot
    upcoming = next_runs(entry, next_slot, reading.now, 1) if entry else []
    repair = _repair(reading, chain)
    if link.state in OPEN_STATES and reading.agent is None:
        notes.append("No agent is running, so this is how it last stood, and nothing moves on.")
        repair = start_command(reading)
    wrong = went_wrong(link.run) if link.run else link.state == "not_recorded"
    return {
        "job": link.job,
        "logical_time": steps[0]["logical_time"],
        "run_id": steps[0]["run_id"],
        "state": link.state,
        "ok": not wrong,
        "summary": ": ".join(step["text"] for step in steps),
        "chain": steps,
        "notes": [*_run_notes(reading, chain), *_job_notes(reading, link), *notes],
        "output": output,
        "output_run_id": root.run.id if output and root.run else None,
        "repair": repair,
        "next_run": reading.stamp(upcoming[0], link.job) if upcoming else None,
    }


def _latest(reading: Reading, entry: Entry, notes: list[str]) -> Link:
    job = entry.job.name
    slot, run = entry.timetable.latest(int(reading.now)), reading.history.latest_run(job)
    if problem := progress_of(reading.db, job).problem:
        return Link(job, None, "not_recorded", None, f"cannot be scheduled: {problem}")
    if slot is not None and slot > entry.created_at and (run is None or run.last_slot < slot):
        return slot_link(reading, entry, slot)
    if run is not None:
        return link_of(run, run.last_slot)
    upcoming = next_runs(entry, None, reading.now, 1)
    if upcoming:
        words = f"has not run yet: it is first due at {reading.said(upcoming[0], job)}"
        return Link(job, None, "never_ran", None, words)
    if entry.has_slots:
        words = "has never run" if entry.job.paused else "has never run, and has no slot to come"
        return Link(job, None, "never_ran", None, words)
    notes.append(f"`cronlite trigger {job}` runs it now.")
    return Link(job, None, "never_ran", None, f"has never run: it runs {_when(entry)}")


def _asked_for(reading: Reading, entry: Entry, first: float, last: float, notes: list[str]) -> Link:
    job, timetable = entry.job.name, entry.timetable
    whole_day = first < last
    asked = (
        f"on {reading.said(first, job).split()[0]}"
        if whole_day
        else f"at {reading.said(first, job)}"
    )
    until = int(min(last, reading.now))
    slot, run = timetable.latest(until), reading.history.latest_run(job, until)
    if first > reading.now or (
        whole_day and (slot or 0) < first and timetable.count(until + 1, int(last))
    ):
        return _yet_to_come(reading, entry, int(first), asked)
    if whole_day:
        found = _worst_of_day(reading, entry, int(first), until, notes)
        if found or (slot is not None and slot >= first):
            return found or slot_link(reading, entry, slot or 0)
    elif slot == until:
        return slot_link(reading, entry, slot)
    elif triggered := _triggered_in_minute(reading, job, until):
        return link_of(triggered)
    previous = None
    if run is not None and (slot is None or run.last_slot > slot) and run.slots == 1:
        previous = link_of(run)
    elif slot is not None:
        previous = slot_link(reading, entry, slot)
    if previous and not whole_day and _stands_for(reading, previous, until):
        notes.append(f"It was not due {asked} itself; this is its latest run before then.")
        return previous
    if previous and previous.state != "before_job":
        words = words_of(reading, previous, explained=False)
        notes.append(f"Its latest run before then, for {label(reading, previous)}, {words}.")
    return _not_due(reading, entry, first, until, asked)


def _stands_for(reading: Reading, previous: Link, time: int) -> bool:
    """Whether someone who asks about `time` means this earlier run."""
    job, logical_time, run = previous.job, previous.time or 0, previous.run
    same_day = reading.said(logical_time, job)[:10] == reading.said(time, job)[:10]
    was_open = run is not None and (
        run.state in OPEN_STATES or run.created_at <= time <= run.changed_at
    )
    return same_day or was_open or time - logical_time <= _NEAR


def _triggered_in_minute(reading: Reading, job: str, time: int) -> Run | None:
    runs = reading.history.runs_between(job, time, time + (0 if time % 60 else 59))
    return next((run for run in runs if run.manual), None)


def _worst_of_day(
    reading: Reading, entry: Entry, first: int, last: int, notes: list[str]
) -> Link | None:
    job = entry.job.name
    worst = worst_in(reading.db, [(job, first, last, not entry.has_slots)]).get(0)
    slot = entry.timetable.latest(last)
    if worst is None and (slot is None or slot < first):
        worst = worst_in(reading.db, [(job, first, last, True)]).get(0)
    if worst is None:
        return None
    states = Counter(state_counts(reading.db, job, first, last))
    if states.total() > 1:
        tally = ", ".join(f"{number:,} {state}" for state, number in states.most_common())
        notes.append(f"Its runs that day: {tally}. Give a time to ask about another.")
    run = reading.require_run(worst.run_id)
    if run.manual or slot is None:
        return link_of(run)
    # The day's last slot may have no record, which is worse than any that went well.
    return slot_link(reading, entry, slot if run.state == "success" else min(run.last_slot, slot))


def _yet_to_come(reading: Reading, entry: Entry, time: int, asked: str) -> Link:
    job = entry.job.name
    upcoming = next_runs(entry, None, max(reading.now, time - 1), 1)
    if not upcoming:
        return Link(job, None, "not_due", None, f"is not due {asked} or at any time after")
    words = f"is not due until {reading.said(upcoming[0], job)}, which is yet to come"
    return Link(job, None, "not_due", None, words)


def _not_due(reading: Reading, entry: Entry, first: float, last: int, asked: str) -> Link:
    job, timing = entry.job.name, entry.timetable.timing_at(last)
    if last < entry.created_at:
        words = f"did not exist {asked}: it was added at {reading.said(entry.created_at, job)}"
        return Link(job, None, "before_job", None, words)
    if timing is None:
        if first <= (reading.history.pruned_until(job) or 0):
            return Link(
                job, None, "pruned", None, f"has no record {asked}: that history was pruned"
            )
        return Link(job, None, "not_due", None, f"did not run {asked}: it runs {_when(entry)}")
    if timing.ends_at is not None and timing.ends_at < last:
        words = f"was not due {asked}: its schedule ended at {reading.said(timing.ends_at, job)}"
        return Link(job, None, "ended", None, words)
    schedule = timing.schedule()
    if timing.starts_at is not None and last < timing.starts_at:
        why = f"its schedule starts at {reading.said(timing.starts_at, job)}"
    else:
        words = schedule.explain()
        why = f"it runs {words[0].lower()}{words[1:]}"
        if timing.calendar and (holiday := schedule.holiday_at(last)):
            why = f"that was a holiday ({holiday}), and {why}"
    return Link(job, None, "not_due", None, f"was not due {asked}: {why}")


def _on_record(reading: Reading, job: str, span: tuple[float, float] | None) -> Link:
    """The answer from records alone, for a job whose schedule is gone."""
    run = reading.history.latest_run(job, None if span is None else int(span[1]))
    return link_of(run) if run else Link(job, None, "before_job", None, "has no run from that time")


def _when(entry: Entry) -> str:
    words = explanation(entry)
    return words[0].lower() + words[1:]


def _repair(reading: Reading, chain: list[Link]) -> str | None:
    first, root = chain[0], chain[-1]
    if first.run and first.state == "blocked":
        return first.run.repair
    if root.run and root.run.slots > 1 and root.time and repair_run(reading, root.run):
        return repair_slot(reading, root.job, root.time)
    return repair_run(reading, root.run) if root.run else root.repair


def _output(reading: Reading, run: Run) -> str | None:
    attempt = queries.attempt_of(reading.db, run.id, run.attempts)
    if attempt is None:
        return None
    tail = queries.command_and_tail(reading.db, attempt)[1]
    if attempt.finished_at is None:
        try:
            with open(reading.places.log(run.id, attempt.number), "rb") as log:
                log.seek(max(0, log.seek(0, 2) - _LOG_END))
                tail = log.read(_LOG_END).decode(errors="replace")
        except FileNotFoundError:
            return None
    return "\n".join(tail.rstrip().split("\n")[-_LINES:]) or None


def _clock_changes(reading: Reading, entry: Entry, first: float, last: float) -> list[str]:
    timing, tz = entry.timetable.timing_at(int(last)), reading.tz(entry.job.name)
    if timing is None:
        return []
    start, end = datetime.fromtimestamp(first - _NEAR, tz), datetime.fromtimestamp(last + _NEAR, tz)
    return [
        f"{change.message.rstrip('.')}." for change in timing.schedule().clock_changes(start, end)
    ]


def _run_notes(reading: Reading, chain: list[Link]) -> Iterator[str]:
    run, root = chain[0].run, chain[-1].run
    if run is None:
        return
    if run.overdue:
        yield (
            "It missed its deadline."
            if run.state not in OPEN_STATES
            else "It is past its deadline."
        )
    if run.origin == "catch_up" and run.state != "missed":
        yield f"It was caught up late: {absence(reading, run.logical_time, run.job)}."
    blocked = next((link.run for link in reversed(chain) if link.state == "blocked"), None)
    if blocked and blocked is not root and "more of its slots" in (blocked.reason or ""):
        yield f"{plain_reason(reading, blocked)}."
    if root is None:
        return
    if root.slots > 1:
        ends = " to ".join(
            reading.said(end, root.job) for end in (root.logical_time, root.last_slot)
        )
        yield f"The same goes for {count(root.slots, 'slot')} of {root.job}, from {ends}."
    if root.state == "missed" and (entry := reading.entry(root.job)):
        if entry.catch_up == "all":
            yield "That was longer ago than its catch_up_window, so it was not caught up."
        else:
            yield f'It was not caught up, as catch_up is "{entry.catch_up}" for {root.job}.'
    if root.state == "running" and (usual := usual_duration(reading, root.job)):
        yield f"{root.job} usually takes {duration(usual.median)}."
    if root.cause == "overlap" and (ahead := queries.blocker_of(reading.db, root)):
        words = words_of(reading, link_of(ahead), explained=False)
        yield f"That run, for {reading.said(ahead.logical_time, ahead.job)}, {words}."


def _job_notes(reading: Reading, link: Link) -> Iterator[str]:
    job, entry = link.job, reading.entry(link.job)
    if entry is None:
        change = last_change(reading.db, job, ["removed"])
        by = f" by {change.actor} at {reading.said(change.at, job)}" if change else ""
        yield f"The job was removed{by}."
        return
    if entry.job.paused:
        by = "" if link.run and link.run.cause == "paused" else paused_by(reading, job, reading.now)
        yield f"The job is paused{by}; `cronlite resume {job}` lets it run again."
    ends_at = entry.timetable.timing.ends_at if entry.timetable.timing else None
    if ends_at is not None and ends_at < reading.now and link.state != "ended":
        yield f"Its schedule ended at {reading.said(ends_at, job)}."


def _other_trouble(reading: Reading, link: Link) -> Iterator[str]:
    shown = link.run.slots if link.run and link.run.attention else 0
    for letters in dead_letters(reading.db, job=link.job):
        if others := letters.failed + letters.missed - shown:
            yield (
                f"{count(others, 'other run')} of {link.job} failed or went missed, and "
                f"{'is' if others == 1 else 'are'} not dealt with; see `cronlite failures`."
            )
