"""When a job runs, in words."""

from cronlite._core import explain
from cronlite.jobs.entry import Entry
from cronlite.jobs.job import Job
from cronlite.jobs.schedule.timetable import TIMETABLE_ERRORS
from cronlite.units import format_duration
from cronlite.wording import expression_line, listing

_UPSTREAM_CLAUSES = {
    "success": "after {}",
    "success_or_skip": "after {}, even if skipped",
    "failure": "when {} fail{s}",
    "done": "after {}, whatever the outcome",
}


def explanation(entry: Entry) -> str:
    job, timing = entry.job, entry.timetable.timing
    clauses = [_upstream_clause(job)] if job.depends_on else []
    if job.expression is not None:
        try:
            clauses.insert(0, timing.schedule().explain() if timing else explain(job.expression))
        except TIMETABLE_ERRORS:
            clauses.insert(0, expression_line(job.expression))
    if job.on_file:
        quiet = f", once it is unchanged for {format_duration(job.on_file.settle)}"
        clauses.append(
            f"for each file that matches {job.on_file.glob}{quiet * bool(job.on_file.settle)}"
        )
    if job.after_previous:
        clauses.append("once its previous slot is settled")
    words = ", ".join(clauses) or "only when triggered"
    return words[0].upper() + words[1:]


def _upstream_clause(job: Job) -> str:
    conjunction = "or" if job.needs == "any" else "and"
    names: dict[str, list[str]] = {}
    for each in job.shown_upstreams():
        whole = each.window == "all" and each.on != "failure"
        names.setdefault(each.on, []).append(f"each run of {each.job}" if whole else each.job)
    return f" {conjunction} ".join(
        _UPSTREAM_CLAUSES[on].format(
            listing(jobs, conjunction=conjunction), s="s" * (len(jobs) == 1 or job.needs == "any")
        )
        for on, jobs in names.items()
    )
