"""A filesystem that does not answer holds up only the jobs that use it, and they can be stopped."""

import os

import pytest

from tests.runner.driver import alive, until

USES = {
    "program": lambda folder: {"command": [f"{folder}/program"]},
    "path": lambda folder: {"command": ["true"], "path": [folder]},
    "working_dir": lambda folder: {"command": "true", "working_dir": folder},
    "env_file": lambda folder: {"command": "true", "env_file": f"{folder}/.env"},
    "check": lambda folder: {"command": "true", "check": [f"{folder}/program"]},
}


def children(pid):
    tasks = f"/proc/{pid}/task"
    return [int(child) for task in os.listdir(tasks) for child in words(f"{tasks}/{task}/children")]


def words(path):
    with open(path) as file:
        return file.read().split()


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_timeout_and_cancel_work_and_other_jobs_run(driver, stalled, use):
    cancelled = driver.start(**use(stalled))
    timed = driver.run(**use(stalled), timeout=1)
    assert timed.failure == "timeout"
    assert "never started" in timed.detail
    assert driver.run("echo other").tail == "other\n"
    assert cancelled not in [outcome.key for outcome in driver.outcomes]
    driver.cancel(cancelled)
    assert driver.outcome(cancelled).stopped_by == "cancel"
    driver.until(lambda: not children(driver.pid))


def test_a_stalled_start_holds_no_descriptor_of_the_runner(driver, stalled):
    driver.start("true", working_dir=stalled)
    [child] = driver.until(lambda: children(driver.pid))
    driver.until(lambda: sorted(os.listdir(f"/proc/{child}/fd")) == ["0", "1", "2", "3"])
    os.kill(driver.pid, 9)
    assert driver.outcome((1, 1)).failure == "lost"
    until(lambda: not alive(child))
