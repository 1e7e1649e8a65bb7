"""An attempt is started again only on proof that it never began."""

import os
import shutil
import signal

import pytest

from tests.runner.driver import alive, kill, until, wait_for


def prepare(driver, command="echo ran >> ledger"):
    launch = driver.launch(command)
    driver.call(driver.runners.prepare, [launch])
    return launch


@pytest.mark.parametrize("runner_stays", [True, False])
def test_what_was_never_released_is_handed_to_each_agent_until_one_starts_it(drivers, runner_stays):
    first = drivers()
    running = [first.start(wait_for("never"))] if runner_stays else []
    launch = prepare(first)
    first.close()
    for _ in range(2):
        later = drivers(running=[*running, launch.key])
        assert (later.unstarted, later.outcomes) == ([launch.key], [])
        later.close()
    assert not (first.folder / "ledger").exists()

    last = drivers(running=[*running, launch.key])
    last.call(last.runners.start, [launch])
    last.recorded(last.outcome(launch.key).key)
    last.close()
    # As after a backup from before that is restored.
    restored = drivers(running=[*running, launch.key])
    assert (restored.unstarted, restored.outcome(launch.key).failure) == ([], "lost")
    assert restored.written("ledger") == "ran"


def test_an_attempt_that_no_runner_knows_of_is_lost(drivers):
    first = drivers()
    key = first.start(wait_for("never"))
    first.close()
    second = drivers(running=[key, (50, 1)])
    assert (second.unstarted, second.outcome((50, 1)).failure) == ([], "lost")


def test_no_proof_counts_after_a_reboot(drivers):
    first = drivers()
    key = prepare(first).key
    first.close()
    second = drivers(running=[key], rebooted=True)
    assert (second.unstarted, second.outcome(key).failure) == ([], "lost")


def test_a_withdrawn_attempt_never_runs_and_its_number_can_be_used_at_once(driver):
    for _ in range(20):
        driver.call(driver.runners.prepare, [driver.launch("echo no >> ledger", run_id=1)])
        driver.call(driver.runners.withdraw)
    driver.call(driver.runners.prepare, [driver.launch("echo yes >> ledger", run_id=1)])
    driver.call(driver.runners.release)
    assert driver.outcome((1, 1)).failure is None
    assert (driver.written("ledger"), len(driver.outcomes)) == ("yes", 1)


def test_an_attempt_that_cannot_start_is_reported_only_once_it_is_released(driver):
    driver.call(driver.runners.prepare, [driver.launch("true", user="no-such-user")])
    driver.run("true")
    assert len(driver.outcomes) == 1
    driver.call(driver.runners.release)
    assert driver.outcome((1, 1)).failure == "cannot_start"


def remove(folder, what):
    for path in folder.glob(what):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize("what", ["runners", "runners/*", "runners/*/socket"])
def test_a_runner_whose_folder_is_gone_is_adopted_all_the_same(drivers, what):
    first = drivers()
    key = first.start(f"echo ran >> ledger; {wait_for('go')}; exit 7")
    first.written("ledger")
    roster = first.runners.roster()
    first.close()
    remove(first.folder, what)
    second = drivers(running=[key], roster=roster)
    assert (second.unstarted, second.outcomes) == ([], [])
    (second.folder / "go").touch()
    assert second.outcome(key).exit_code == 7


def test_a_runner_makes_its_folder_again_to_save_an_outcome(drivers):
    first = drivers()
    key, runner = first.start(f"{wait_for('go')}; exit 7"), first.pid
    first.close()
    remove(first.folder, "runners")
    (first.folder / "go").touch()
    until(lambda: not alive(runner))
    assert drivers(running=[key]).outcome(key).exit_code == 7


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_without_its_runner_and_folder_a_job_is_killed_before_it_is_lost(drivers, how):
    first = drivers()
    key = first.start("echo $$ > pid; sleep 100")
    pid, runner, roster = first.written("pid"), first.pid, first.runners.roster()
    results = next(first.folder.glob("runners/*/results")).resolve()
    first.close()
    os.kill(runner, how)
    remove(first.folder, "runners")
    second = drivers(running=[key], roster=roster)
    assert (second.unstarted, second.outcome(key).failure) == ([], "lost")
    assert not alive(pid) and not alive(runner)
    shutil.rmtree(results)


@pytest.mark.parametrize("what", ["runners/*", "runners/*/results"])
def test_a_runner_that_dies_without_its_folder_is_not_taken_to_have_started_nothing(driver, what):
    key = driver.start("echo $$ >> pid; sleep 100")
    pid = driver.written("pid")
    results = next(driver.folder.glob("runners/*/results")).resolve()
    for path in driver.folder.glob(what):
        path.unlink() if path.is_symlink() else shutil.rmtree(path)
    kill(driver.pid)
    assert driver.outcome(key).failure == "lost"
    assert not alive(pid)
    assert driver.written("pid") == pid
    shutil.rmtree(results)
