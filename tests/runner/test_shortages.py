"""When the host is short of something, attempts start late and none is harmed."""

import os
import resource
import shutil

import pytest

from tests.runner.driver import alive, kill, until, wait_for


def open_files(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def limit_open_files(pid, soft):
    hard = resource.prlimit(pid, resource.RLIMIT_NOFILE)[1]
    return resource.prlimit(pid, resource.RLIMIT_NOFILE, (soft, hard))[0]


def test_at_every_count_of_free_descriptors_an_attempt_waits_or_runs_whole(driver):
    (driver.folder / ".env").write_text("A=1")
    bystander = driver.start(f"echo > ready; {wait_for('go')}")
    driver.written("ready")
    keys = [driver.start("cat >> ledger", stdin="x", env_file=".env", check="true")]
    driver.outcome(keys[0])
    usual = limit_open_files(driver.pid, 3)
    keys += [driver.start("cat >> ledger", stdin="x", env_file=".env", check="true") for _ in "abc"]
    assert "Too many open files" in driver.until(lambda: driver.runners.obstacle)
    for soft in range(open_files(driver.pid) - 4, usual):
        limit_open_files(driver.pid, soft)
        driver.pause(0.12)
        if len(driver.outcomes) == len(keys):
            break
    assert [driver.outcome(key).failure for key in keys] == [None] * 4
    assert (driver.folder / "ledger").read_text() == "xxxx"
    driver.until(lambda: not driver.runners.obstacle)
    (driver.folder / "go").touch()
    assert driver.outcome(bystander).failure is None


@pytest.mark.parametrize("spare", [0, 1])
def test_with_no_room_for_a_thread_or_process_attempts_wait_and_can_be_cancelled(
    driver, task_limit, spare
):
    task_limit.add(driver.pid)
    task_limit.set(task_limit.current + spare)
    late, cancelled = driver.start(["true"], timeout=1), driver.start(["touch", "ran"])
    driver.until(lambda: driver.runners.obstacle)
    driver.cancel(cancelled)
    driver.pause(1.1)  # longer than the timeout, which must not count the wait
    assert late not in [outcome.key for outcome in driver.outcomes]
    task_limit.set("max")
    assert driver.outcome(late).failure is None
    assert driver.outcome(cancelled).stopped_by == "cancel"
    assert not (driver.folder / "ran").exists()
    driver.until(lambda: not driver.runners.obstacle)


def test_workers_do_not_take_the_last_tasks_from_their_own_jobs(drivers, task_limit):
    driver = drivers(workers=16)
    task_limit.add(driver.pid)
    task_limit.set(task_limit.current + 6)
    launches = [driver.launch(["sleep", "0.02"], check=["true"]) for _ in range(16)]
    driver.call(driver.runners.start, launches)
    assert [driver.outcome(launch.key).failure for launch in launches] == [None] * 16


def test_a_check_waits_for_room_to_start(driver, task_limit):
    os.mkfifo(driver.folder / "gate")
    key = driver.start(["sh", "-c", "echo > ready; read line < gate"], check=["touch", "checked"])
    driver.written("ready")
    task_limit.add(driver.pid)
    task_limit.set(task_limit.current)
    (driver.folder / "gate").write_text("\n")
    driver.pause(0.3)
    assert not driver.outcomes
    task_limit.set("max")
    assert driver.outcome(key).failure is None
    assert (driver.folder / "checked").exists()


def test_a_user_at_their_limit_of_processes_holds_up_nobody_else(root, driver):
    one_process = {"user": "irc", "working_dir": "/", "limits": [(resource.RLIMIT_NPROC, 0, 0)]}
    first = driver.start(["sh", "-c", "echo $$; exec sleep 100"], user="irc", working_dir="/")
    pid = int(driver.until(lambda: driver.log(first)))
    second = driver.start(["true"], **one_process)
    driver.until(lambda: driver.runners.obstacle)
    assert driver.run("true").failure is None
    kill(pid)
    assert driver.outcome(second).failure is None


def test_with_no_descriptor_for_a_new_runner_attempts_wait(driver):
    kill(driver.pid)
    driver.until(lambda: not driver.runners.pid)
    usual = limit_open_files(0, 3)
    try:
        key = driver.start("true")
    finally:
        limit_open_files(0, usual)
    assert "Too many open files" in driver.runners.obstacle
    assert driver.outcome(key).failure is None
    assert driver.runners.obstacle is None


@pytest.mark.parametrize("taken", [False, True], ids=["removed", "replaced by a link"])
def test_a_result_folder_that_is_cleaned_away_is_made_again(driver, tmp_path, taken):
    running = driver.start(f"echo > ready; {wait_for('go')}")
    driver.written("ready")
    results = next(driver.folder.glob("runners/*/results")).resolve()
    shutil.rmtree(results)
    if taken:
        results.symlink_to(tmp_path)
    try:
        outcome = driver.run("echo skip=yes > $CRONLITE_RESULT; echo $CRONLITE_RESULT")
    finally:
        if taken:
            results.unlink()
    assert outcome.report.skip == "yes"
    assert outcome.tail.startswith(f"{results}/") != taken
    (driver.folder / "go").touch()
    assert driver.outcome(running).failure is None
    runner = driver.pid
    driver.close()
    until(lambda: not alive(runner))
    assert not os.path.exists(os.path.dirname(outcome.tail))
