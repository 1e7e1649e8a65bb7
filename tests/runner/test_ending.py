"""Verdicts, timeouts, cancelling, and processes that are left behind."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.runner.driver import alive, kill, status, until, wait_for

SLEEPER = "sh -c 'echo $$ > pid; exec sleep 100'"
ESCAPES = {
    "background": f"{SLEEPER} &",
    "new session": f"setsid {SLEEPER} &",
    "daemon": f"(setsid env -i {SLEEPER} </dev/null >/dev/null 2>&1 &);",
    "ignores TERM": f"(trap '' TERM; setsid {SLEEPER} &);",
    "resets its limits": f"prlimit --locks=unlimited setsid {SLEEPER} &",
}


def verdict(outcome):
    return outcome.failure, outcome.exit_code, outcome.signal


def test_exit_codes_and_signals_are_told_apart(driver):
    assert verdict(driver.run("true")) == (None, 0, None)
    assert verdict(driver.run("exit 137")) == ("exit", 137, None)
    assert verdict(driver.run("kill -9 $$")) == ("signal", None, 9)
    assert verdict(driver.run("exit 24", success_codes=[0, 24])) == (None, 24, None)
    assert verdict(driver.run("true", success_codes=[1])) == ("exit", 0, None)


def test_a_job_that_signals_its_group_reaches_nobody_else(driver):
    other = driver.start(wait_for("go"))
    assert driver.run("kill 0").signal == signal.SIGTERM
    (driver.folder / "go").touch()
    assert driver.outcome(other).failure is None


def test_a_check_runs_after_success_only_and_can_fail_the_attempt(driver):
    passed = driver.run("echo work; touch made", check="test -e made && echo checked")
    assert (passed.failure, passed.tail) == (None, "work\nchecked\n")
    failed = driver.run("true", check=["sh", "-c", "exit 3"])
    assert (*verdict(failed), failed.detail) == ("check", 0, None, "the check exited with 3")
    assert driver.run("false", check="echo checked").tail == ""
    assert driver.run("echo skip=nothing > $CRONLITE_RESULT", check="false").failure is None
    assert "could not start" in driver.run("true", check=["no-such-program"]).detail
    assert driver.run("true", check="sleep 100", timeout=0.3).failure == "timeout"


def test_a_timeout_sends_term_and_keeps_the_last_words(driver):
    outcome = driver.run("trap 'echo bye; exit 0' TERM; sleep 100 & wait", timeout=1)
    assert (outcome.failure, outcome.exit_code, outcome.tail) == ("timeout", 0, "bye\n")
    assert outcome.finished_at - outcome.started_at > 0.9


def test_a_timeout_holds_against_a_flood_and_a_stopped_job(driver):
    assert driver.run("yes", timeout=0.2, log_max=1000).failure == "timeout"
    assert verdict(driver.run("kill -STOP $$", timeout=0.2)) == ("timeout", None, signal.SIGTERM)


def test_a_timeout_of_years_is_no_trouble(driver):
    assert driver.run("sleep 0.01", timeout=1e10).failure is None


def test_kill_follows_term(driver):
    key = driver.start("trap '' TERM; echo > ready; sleep 100", kill_after=0.2)
    driver.written("ready")
    driver.cancel(key)
    outcome = driver.outcome(key)
    assert (outcome.stopped_by, outcome.signal) == ("cancel", signal.SIGKILL)
    assert "0.2 s after TERM" in outcome.detail


@pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)
def test_no_descendant_escapes_and_no_other_job_is_touched(driver, escape):
    other = driver.start(f"(setsid sh -c '{wait_for('go')}' & echo $! > other); {wait_for('go')}")
    key = driver.start(f"{escape} sleep 100", kill_after=0.3)
    pid, others_daemon = driver.written("pid"), driver.written("other")
    driver.cancel(key)
    driver.cancel(key)
    outcome = driver.outcome(key)
    assert (outcome.stopped_by, outcome.left_running) == ("cancel", 0)
    assert not alive(pid)
    assert alive(others_daemon)
    (driver.folder / "go").touch()
    assert driver.outcome(other).failure is None


def test_children_get_their_time_to_clean_up_after_the_main_process_has_gone(driver):
    child = "trap 'sleep 0.3; echo tidy; exit' TERM; echo > ready; sleep 100 & wait"
    key = driver.start(f'sh -c "{child}" & wait')
    driver.written("ready")
    driver.cancel(key)
    assert driver.outcome(key).tail == "tidy\n"


def test_an_attempt_cancelled_while_it_waits_for_a_worker_never_starts(drivers):
    driver = drivers(workers=1)
    first, second = driver.start("sleep 100"), driver.start("touch ran")
    driver.cancel(second)
    driver.cancel(first)
    outcome = driver.outcome(second)
    assert (outcome.stopped_by, outcome.started_at) == ("cancel", None)
    assert not (driver.folder / "ran").exists()


@pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)
def test_what_is_left_behind_lives_on_and_holds_no_worker(drivers, escape):
    driver = drivers(workers=1)
    outcome = driver.run(f"{escape} {wait_for('pid')}; echo done")
    pid = driver.written("pid")
    assert (outcome.failure, outcome.tail) == (None, "done\n")
    assert driver.run("true").left_running == 0
    assert alive(pid)
    kill(pid)
    if "prlimit" not in escape:
        assert outcome.left_running == 1


def test_what_is_left_behind_can_write_even_after_the_runner_has_gone(driver):
    outcome = driver.run(f"({wait_for('go')}; head -c 1000000 /dev/zero && echo > wrote) &")
    runner = driver.pid
    driver.recorded(outcome.key)
    driver.close()
    until(lambda: not alive(runner))
    (driver.folder / "go").touch()
    until((driver.folder / "wrote").exists)


def test_abandoned_processes_are_reaped_while_their_job_goes_on(driver):
    driver.start(f"(sh -c 'sleep 0.4; echo $$ > pid' &); {wait_for('never')}")
    pid = driver.written("pid")
    driver.until(lambda: status(pid, "State") is None)


def test_cpu_time_and_peak_memory_are_the_jobs_own_or_unknown(driver):
    burn = "import time; x = b'x' * 120_000_000\nwhile time.process_time() < 0.3: pass"
    heavy = driver.run(f'{sys.executable} -c "{burn}"; true')
    assert 0.29 < heavy.cpu_time < 3
    assert 120e6 < heavy.peak_memory < 200e6
    light = driver.run("sleep 0.3")
    assert light.cpu_time < 0.1
    assert light.peak_memory is None or light.peak_memory < 5e6


def test_a_probe_has_no_log_and_needs_no_receipt(driver):
    for code in (1, 0, 1):
        outcome = driver.run(f"echo probing; exit {code}", run_id=7, attempt=0)
        assert (outcome.exit_code, outcome.tail) == (code, "probing\n")
        driver.outcomes.clear()
    assert not (driver.folder / "logs").exists()


def test_attempts_leave_no_descriptor_or_file_and_an_idle_runner_never_wakes(driver):
    def descriptors():
        links = (os.readlink(link) for link in Path(f"/proc/{driver.pid}/fd").iterdir())
        return [link for link in links if "eventfd" not in link]

    def wakeups():
        threads = os.listdir(f"/proc/{driver.pid}/task")
        return sum(int(status(thread, "voluntary_ctxt_switches")) for thread in threads)

    def quiet_for_a_while():
        before = wakeups()
        driver.pause(0.6)
        return wakeups() == before

    before = descriptors()
    for command in ("true", "echo a", "sleep 9", ["absent"], ["/"], "cat"):
        driver.recorded(driver.run(command, timeout=0.1, stdin="x", check="true").key)
    driver.until(quiet_for_a_while)
    assert descriptors() == before
    assert not list(driver.folder.glob("runners/*/results/*"))
