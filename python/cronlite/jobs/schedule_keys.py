"""Whether the keys that say when a job is due make a schedule."""

from cronlite import calendars, zones
from cronlite._core import Schedule, job_trigger
from cronlite.jobs.job import Job
from cronlite.jobs.kinds import Fault, shown
from cronlite.jobs.timing import bounds, own_timing
from cronlite.problems import ScheduleError


def check_schedule_keys(job: Job) -> None:
    key = "timezone"
    try:
        if job.timezone:
            zones.tzinfo(job.timezone)
        key = "calendar"
        if job.calendar:
            _check_calendar(job.calendar)
        key = "expression"
        if job.expression and not job_trigger(job.expression):
            Schedule(job.expression, "UTC", dialect=job.dialect, seed=job.name)
            key = "on_holiday"
            if job.calendar and (timing := own_timing(job, "UTC", 0)):
                timing.schedule()
    except ScheduleError as error:
        raise Fault(str(error), key) from None
    if job.starts_at and job.ends_at:
        first, last = bounds(job, job.timezone or zones.host_zone())
        if first is not None and last is not None and last < first:
            raise Fault("lies before `starts_at`, so the job would never run", "ends_at")


def _check_calendar(calendar: str) -> None:
    calendars.load_calendar(calendar)
    if not calendar.startswith("/") and calendars.is_file(calendar):
        raise Fault(f"give the whole path of {shown(calendar)}, beginning with `/`", "calendar")
