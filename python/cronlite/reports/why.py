"""Did it run, why not, and what repairs it."""

from cronlite import terminal
from cronlite.jobs.schedule.timetable import TIMETABLE_ERRORS
from cronlite.reports.arguments import Time
from cronlite.reports.chain import (
    Link,
    follow,
    label,
    link_of,
    repair_chain,
    words_of,
)
from cronlite.reports.jobs import next_runs
from cronlite.reports.notes import clock_changes, job_notes, other_trouble, run_notes
from cronlite.reports.reading import Reading
from cronlite.reports.runs import last_lines
from cronlite.reports.subject import asked_for, latest, on_record
from cronlite.reports.views.diagnosis import Why, WhyStep
from cronlite.runs.repairs import command_of, other_command
from cronlite.runs.run import Run
from cronlite.runs.states import OPEN_STATES
from cronlite.store.queries.jobs import progress_of

_LINES = 15
_FIRST_LINKS, _LAST_LINKS = 4, 4
_OUTPUT_STATES = ("failed", "retrying", "running", "cancelled")


def why(reading: Reading, job: str, *, at: Time | None = None) -> Why:
    """What became of the job's latest slot, or its slot `at` a time, down to the root cause."""
    entry = reading.entry(job)
    span = None if at is None else reading.parse(at, job)
    notes: list[str] = []
    try:
        if entry is None:
            link = on_record(reading, job, span)
        elif span is None:
            link = latest(reading, entry, notes)
        else:
            link = asked_for(reading, entry, *span, notes)
        if entry and (around := span or (link.time and (link.time, link.time))):
            notes += clock_changes(reading, entry, *around)
    except TIMETABLE_ERRORS as error:
        link = Link(job, None, "not_recorded", None, f"cannot be scheduled: {error}")
        if span and reading.history.latest_run(job, int(span[1])):
            notes.append(f"{job} {link.words}.")
            link = on_record(reading, job, span)
    if span is None:
        notes += other_trouble(reading, link)
    return _answer(reading, link, notes)


def why_run(reading: Reading, run_id: int) -> Why:
    """What became of one run, down to the root cause."""
    return _answer(reading, link_of(reading.require_run(run_id)), [])


def _steps(reading: Reading, chain: list[Link]) -> list[WhyStep]:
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
    steps, root, entry = _steps(reading, chain), chain[-1], reading.entry(link.job)
    output = _output(reading, root.run) if root.run else None
    next_slot = progress_of(reading.db, link.job).next_slot
    upcoming = next_runs(entry, next_slot, reading.now, 1) if entry else []
    repair = repair_chain(reading, link, root)
    if link.state in OPEN_STATES and reading.agent is None:
        notes.append("No agent is running, so this is how it last stood, and nothing moves on.")
        repair = other_command(reading.places.start_command)
    wrong = link.run.went_wrong if link.run else link.state == "not_recorded"
    return {
        "job": link.job,
        "logical_time": steps[0]["logical_time"],
        "run_id": steps[0]["run_id"],
        "state": link.state,
        "ok": not wrong,
        "summary": ": ".join(step["text"] for step in steps),
        "chain": steps,
        "notes": [
            *run_notes(reading, chain),
            *job_notes(reading, link),
            *(job_notes(reading, root) if root.job != link.job else ()),
            *notes,
        ],
        "output": output,
        "output_run_id": root.run.id if output and root.run and not root.run.last_look else None,
        "repair": command_of(repair),
        "repair_action": repair,
        "next_run": reading.stamp(upcoming[0], link.job) if upcoming else None,
    }


def _output(reading: Reading, run: Run) -> str | None:
    if (look := run.last_look) is not None:
        return terminal.last_lines(look.tail, _LINES) or None
    return last_lines(reading, run, _LINES) if run.state in _OUTPUT_STATES else None
