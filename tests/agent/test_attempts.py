"""A job's keys reach its process, and what happened reaches the record, through a real agent."""

import json
import resource
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.harness import Home, wait_for


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Home(tmp_path_factory.mktemp("attempts")) as home:
        yield home.start()


@pytest.mark.parametrize(
    ("name", "keys", "state", "recorded"),
    [
        ("codes", {"command": "exit 3", "success_codes": [3]}, "success", {"exit_code": 3}),
        ("input", {"command": "grep -qx hello", "stdin": "hello\n"}, "success", {}),
        ("shell", {"command": "[[ -n $BASH ]]", "shell": "/bin/bash"}, "success", {}),
        ("nice", {"command": 'test "$(nice)" = 19', "nice": 19}, "success", {}),
        ("umask", {"command": 'test "$(umask)" = 0027', "umask": "27"}, "success", {}),
        ("slow", {"command": "sleep 100", "timeout": 0.1}, "failed", {"failure": "timeout"}),
        ("checked", {"check": "false"}, "failed", {"failure": "check"}),
        ("shot", {"command": "kill -9 $$"}, "failed", {"failure": "signal", "signal": 9}),
        ("absent", {"command": ["/no/such/program"]}, "failed", {"failure": "cannot_start"}),
        ("tunnel", {"command": "sleep 100 &"}, "success", {"left_running": 1}),
    ],
)
def test_a_key_takes_effect_and_the_attempt_says_how_it_ended(shared, name, keys, state, recorded):
    shared.add(name, **keys)
    run = shared.run(name)
    [attempt] = run["attempts"]
    assert run["state"] == state
    assert {key: attempt[key] for key in recorded} == recorded


def test_an_attempt_keeps_the_command_as_it_was_run(shared):
    shared.add("edited", "echo before")
    run = shared.run("edited")
    shared.client.edit_job("edited", {"command": "echo after"})
    [attempt] = shared.client.run(run["id"])["attempts"]
    assert (attempt["command"], attempt["tail"]) == ("echo before", "before\n")
    assert attempt["cpu_time"] is not None


def test_a_secret_reaches_neither_the_database_nor_the_api(shared, tmp_path):
    secret, client = "correct-horse-battery", shared.client
    (tmp_path / "secrets").write_text(f"export TOKEN='{secret}'\n")
    command = 'echo "${#TOKEN} $TOKEN"; echo "$TOKEN" > "$CRONLITE_RESULT"; exit 1'
    shared.add("secretive", command, env_file=str(tmp_path / "secrets"))
    run = client.run(shared.run("secretive")["id"])
    assert run["attempts"][0]["tail"].startswith(f"{len(secret)} ")

    answers = [run, client.job("secretive"), client.why("secretive"), client.export()]
    assert secret not in json.dumps([*answers, client.status(), client.failures()])
    assert secret not in shared.cli("logs", "secretive").stdout + shared.output
    with closing(sqlite3.connect(f"file:{shared.places.database}?mode=ro", uri=True)) as db:
        dump = "\n".join(db.iterdump())
    assert secret not in dump
    assert secret.encode().hex().upper() not in dump


def test_workers_count_the_attempts_of_an_older_runner(home):
    home.start("--workers", 1)
    home.add(
        "old", 'until test -e "$CRONLITE_HOME/go"; do touch "$CRONLITE_HOME/up"; sleep 0.02; done'
    )
    home.add("new")
    home.client.trigger("old")
    wait_for((home.path / "up").exists)
    home.restart()

    new = home.client.trigger("new")
    assert (new["state"], new["cause"]) == ("waiting", "worker")
    (home.path / "go").touch()
    assert home.client.wait(new["id"], timeout=60)["state"] == "success"


def test_limits_reach_the_process_and_stop_at_what_the_host_allows(shared):
    command = "ulimit -Sn; ulimit -Hn; ulimit -St; ulimit -Ht"
    shared.add("limited", command, limits={"nofile": "100:unlimited", "cpu": 50})
    assert shared.run("limited")["state"] == "success"
    soft, hard, *cpu = map(int, shared.cli("logs", "limited").stdout.split())
    assert (soft, cpu) == (100, [50, 50])
    assert hard >= resource.getrlimit(resource.RLIMIT_NOFILE)[1]


def test_a_job_that_ignores_term_is_killed_after_its_stop_timeout(shared):
    shared.add("stubborn", "trap '' TERM; sleep 100", timeout=1, stop_timeout=0.2)
    [attempt] = shared.run("stubborn")["attempts"]
    assert "still running 0.2 s after TERM" in attempt["detail"]


def test_an_env_file_can_extend_the_path_that_the_job_has(shared, tmp_path):
    (tmp_path / "env").write_text("PATH=/opt/bin:${PATH}\n")
    command = 'test "$PATH" = /opt/bin:/bin'
    shared.add("extended", command, env={"PATH": "/bin"}, env_file=str(tmp_path / "env"))
    assert shared.run("extended")["state"] == "success"


DIES_BEFORE_A_RELEASE = """
import os
from cronlite.cli import main
from cronlite.runner.link import Runners

def release(self, release=Runners.release):
    if any(launch.job == "load" for launch in self._prepared):
        os._exit(9)
    release(self)

Runners.release = release
main()
"""


def test_an_attempt_that_the_next_agent_starts_has_its_inputs(home):
    home.add("extract", "echo output.rows=12 > $CRONLITE_RESULT", expression="@after 1h")
    home.add("load", 'echo "$ROWS"', depends_on=["extract"], inputs={"ROWS": "extract.rows"})
    dying = [sys.executable, "-c", DIES_BEFORE_A_RELEASE, "start"]
    assert subprocess.run(dying, env=home.env, timeout=60).returncode == 9
    run = home.start().wait_for_run("load", "success")
    assert (len(run["attempts"]), home.client.log(run["id"])) == (1, b"12\n")
