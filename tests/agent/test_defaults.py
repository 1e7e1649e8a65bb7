"""The figures that hold when nobody has set any, and the most jobs that an agent takes."""

import pytest

from cronlite import Job
from cronlite.errors import TooLargeError
from cronlite.jobs.settings import Settings
from cronlite.runner.descendants import KILL_WAIT_SECONDS

DAY = 86_400


def test_an_agent_opens_no_port_and_keeps_ninety_days():
    settings = Settings()
    assert (settings.port, settings.workers, KILL_WAIT_SECONDS) == (None, 64, 10)
    assert (settings.keep_for, settings.keep_runs, settings.keep_newest) == (90 * DAY, 100_000, 100)
    assert (settings.log_max, settings.logs_total) == (64 << 20, 2 << 30)


def test_a_job_queues_and_has_no_limits():
    job = Job(name="job", command="true", wait_for={"path": "ready"})
    assert (job.overlap, job.catch_up_window, job.wait_for.timeout) == ("queue", 7 * DAY, DAY)
    assert (job.timeout, job.memory_max, job.deadline) == (None, None, None)
    assert (job.shell, job.success_codes, job.journal_output) == ("/bin/sh", (0,), True)


def test_one_job_too_many_is_refused_and_none_is_added(rig):
    rig.add("first")
    more = [Job(name=f"job-{number}", command="true") for number in range(100_000)]
    with pytest.raises(TooLargeError, match=r"100,001 jobs.*at most 100,000"):
        rig.service.add_jobs(more, "tester")
    assert rig.query("SELECT name FROM jobs") == [("first",)]
