"""Agents come and go, runners die, hosts shut down: each attempt still gets one true outcome."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import cronlite
from cronlite.runner import link
from cronlite.runner.folder import RunnerFolder
from tests.runner.driver import alive, kill, until, wait_for


def leave(driver):
    """End this agent, and return the process id of its runner."""
    pid = driver.pid
    driver.close()
    return pid


def test_a_job_goes_on_under_the_next_agent_with_all_its_output(drivers):
    first = drivers()
    key = first.start(f"echo one; {wait_for('go')}; echo two; exit 7")
    first.until(lambda: first.log(key))
    runner = leave(first)
    second = drivers(running=[key])
    assert (second.unstarted, second.outcomes) == ([], [])
    (second.folder / "go").touch()
    assert second.outcome(key).exit_code == 7
    assert second.log(key) == b"one\ntwo\n"
    second.recorded(key)
    second.until(lambda: not alive(runner) and len(os.listdir(second.folder / "runners")) == 1)


def test_a_timeout_holds_with_no_agent_and_the_runner_then_exits(drivers):
    first = drivers()
    key = first.start("sleep 100", timeout=0.3)
    runner = leave(first)
    until(lambda: not alive(runner))
    second = drivers(running=[key])
    assert [outcome.failure for outcome in second.outcomes] == ["timeout"]


def test_the_next_agent_can_cancel(drivers):
    first = drivers()
    key = first.start("sleep 100")
    leave(first)
    second = drivers(running=[key])
    second.cancel(key)
    assert second.outcome(key).stopped_by == "cancel"


@pytest.mark.parametrize("runner_stays", [True, False])
def test_an_outcome_is_offered_to_each_agent_until_one_records_it(drivers, runner_stays):
    first = drivers()
    running = [first.start(wait_for("never"))] if runner_stays else []
    outcome = first.run("echo hello; exit 3")
    leave(first)
    for _ in range(2):
        later = drivers(running=[*running, outcome.key])
        assert (later.outcome(outcome.key), later.unstarted) == (outcome, [])
        later.close()
    last = drivers(running=[*running, outcome.key])
    last.recorded(last.outcome(outcome.key).key)
    last.until(lambda: not list(last.folder.glob("runners/*/*.json")))


def test_outcomes_that_the_store_already_has_are_cleared_away(drivers):
    first = drivers()
    first.run("true")
    runner = leave(first)
    until(lambda: not alive(runner))
    second = drivers()
    assert second.outcomes == []
    assert len(os.listdir(second.folder / "runners")) == 1


def test_a_launch_still_unread_in_a_socket_is_not_handed_back(drivers):
    first = drivers()
    runner = first.pid
    os.kill(runner, signal.SIGSTOP)
    key = first.start("echo ran >> ledger")
    first.close()
    with subprocess.Popen(["sh", "-c", f"sleep 0.3; kill -CONT {runner}"]):
        second = drivers(running=[key])
    assert second.unstarted == []
    assert second.outcome(key).failure is None
    assert second.written("ledger") == "ran"


def test_a_frozen_runner_delays_only_its_own_attempts(drivers, monkeypatch):
    monkeypatch.setattr(link, "GREETING_SECONDS", 0.1)
    first = drivers()
    key = first.start("echo > ready; sleep 100")
    first.written("ready")
    runner = leave(first)
    os.kill(runner, signal.SIGSTOP)
    try:
        second = drivers(running=[key, (50, 1)])
        second.cancel(key)
        assert second.run("true").failure is None
        assert (second.unstarted, len(second.outcomes)) == ([], 1)
    finally:
        os.kill(runner, signal.SIGCONT)
    assert second.outcome(key).stopped_by == "cancel"
    assert second.outcome((50, 1)).failure == "lost"


def test_a_dead_runners_jobs_are_killed_before_they_are_reported_lost(driver):
    bystander = driver.run("sleep 100 >/dev/null 2>&1 & echo $!")
    key = driver.start("echo so far; (setsid env -i sleep 100 & echo $! $$ > pids); sleep 100")
    pids = driver.written("pids").split()
    driver.until(lambda: driver.log(key))
    os.kill(driver.pid, signal.SIGKILL)
    outcome = driver.outcome(key)
    assert not any(map(alive, pids))
    assert (outcome.failure, outcome.tail, outcome.log_bytes) == ("lost", "so far\n", 7)
    assert alive(int(bystander.tail))
    kill(bystander.tail.strip())
    assert driver.run("true").failure is None


def test_a_runner_that_died_unseen_is_dealt_with_by_every_agent_until_one_records_it(drivers):
    first = drivers()
    key = first.start("echo $$ > pid; sleep 100")
    pid = first.written("pid")
    results = next(first.folder.glob("runners/*/results")).resolve()
    kill(leave(first))
    for _ in range(2):
        later = drivers(running=[key])
        assert (later.unstarted, later.outcome(key).failure) == ([], "lost")
        assert not alive(pid)
        later.close()
    last = drivers(running=[key])
    last.recorded(key)
    last.until(lambda: not results.exists())


def test_shutdown_gives_jobs_a_term_and_is_on_disk_for_the_next_boot(drivers):
    first = drivers()
    key = first.start("trap 'echo tidy; exit 5' TERM; echo > ready; sleep 100 & wait")
    first.written("ready")
    os.kill(runner := first.pid, signal.SIGTERM)
    until(lambda: not alive(runner))
    first.close()
    [outcome] = drivers(running=[key], rebooted=True).outcomes
    assert (outcome.stopped_by, outcome.exit_code, outcome.tail) == ("shutdown", 5, "tidy\n")


def test_a_launch_that_a_leaving_runner_never_read_goes_to_a_new_one(driver):
    os.kill(runner := driver.pid, signal.SIGTERM)
    until(lambda: not alive(runner))
    assert driver.run("echo ran").tail == "ran\n"


def test_a_damaged_outcome_counts_as_lost_and_not_as_unstarted(drivers):
    first = drivers()
    key = first.run("true").key
    runner = leave(first)
    until(lambda: not alive(runner))
    next(first.folder.glob("runners/*/*.json")).write_bytes(b"\0" * 50)
    second = drivers(running=[key])
    assert (second.unstarted, second.outcome(key).failure) == ([], "lost")


def test_probes_end_with_their_agent(driver):
    driver.start("echo $$ > pid; sleep 100", attempt=0)
    pid = driver.written("pid")
    runner = leave(driver)
    until(lambda: not alive(pid) and not alive(runner))
    assert not os.listdir(driver.folder / "runners")


def test_an_agent_that_does_not_read_holds_up_no_job(driver):
    launches = [driver.launch("head -c 5000 /dev/zero; echo >> ledger") for _ in range(100)]
    driver.call(driver.runners.start, launches)
    ledger = driver.folder / "ledger"
    until(lambda: ledger.exists() and ledger.stat().st_size == 100)
    driver.until(lambda: len(driver.outcomes) == 100)


def test_a_state_folder_may_be_deeper_than_a_socket_address_allows(drivers, tmp_path):
    folder = tmp_path / "state" / ("é" * 100) / ("x" * 200)
    folder.mkdir(parents=True)
    first = drivers(folder=folder)
    key = first.start(wait_for("go"))
    leave(first)
    second = drivers(folder=folder, running=[key])
    (folder / "go").touch()
    assert second.outcome(key).failure is None


def test_a_runner_serves_an_agent_of_a_later_version(driver):
    key = driver.start("echo > ready; sleep 100")
    driver.written("ready")
    leave(driver)
    folder = RunnerFolder(str(next(driver.folder.glob("runners/*"))))
    with socket.socket(socket.AF_UNIX) as agent, folder.socket_address() as address:
        agent.connect(address)
        agent.sendall(b'{"freeze": true}\n{"cancel": [[1, 1]], "because": "new"}\n')
        with agent.makefile() as notices:
            greeting, ended = json.loads(notices.readline()), json.loads(notices.readline())
    assert greeting["greeting"]["holding"] == [list(key)]
    assert ended["outcome"]["stopped_by"] == "cancel"


def test_the_package_can_be_removed_under_a_runner(drivers, tmp_path):
    installed = tmp_path / "installed"
    shutil.copytree(Path(cronlite.__file__).parent, installed / "cronlite")
    folder = tmp_path / "state"
    date = "Sun, 06 Nov 1994 08:49:37 GMT"
    command = f"echo > ready; {wait_for('go')}; seq 9999; echo retry_after={date} >$CRONLITE_RESULT"
    old_agent = f"""
from tests.runner.driver import Driver
import os
driver = Driver({str(folder)!r})
driver.start({command!r}, check="sleep 1 &", log_max=1000)
driver.written("ready")
os.kill(os.getpid(), 9)
"""
    search = f"{installed}:{Path(__file__).parents[2]}"
    old = subprocess.run([sys.executable, "-c", old_agent], env=os.environ | {"PYTHONPATH": search})
    assert old.returncode == -signal.SIGKILL
    shutil.rmtree(installed)
    new = drivers(running=[(1, 1)])
    (folder / "go").touch()
    outcome = new.outcome((1, 1))
    assert (outcome.failure, outcome.report.retry_after, outcome.left_running) == (None, 0, 1)


def test_result_folders_of_killed_runners_do_not_pile_up(drivers, tmp_path):
    killed, living = (drivers(folder=tmp_path / name) for name in ("killed", "living"))
    assert living.pid
    kill(killed.pid)
    abandoned, in_use = (
        next(driver.folder.glob("runners/*/results")).resolve() for driver in (killed, living)
    )
    for folder in (abandoned, in_use):
        os.utime(folder, (0, 0))
    assert drivers().pid
    assert (abandoned.exists(), in_use.exists()) == (False, True)
