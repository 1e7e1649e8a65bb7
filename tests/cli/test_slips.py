"""The slips of a first week each get an answer that names the cure."""

import shlex

import pytest

from cronlite import Job, RetryPolicy
from cronlite.jobs.checks.host import job_warnings


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("add '0 2 * * *' backup true", "name comes first"),
        ("add @daily true", "name comes first"),
        ("add backup daily true", "'@daily'"),
        ("add backup @daily ls -la", "whole command in quotes"),
        ("trigger backup --at yesterday", "rerun JOB --at"),
    ],
)
def test_a_slip_on_the_command_line_is_answered_with_its_cure(line, said, cronlite):
    assert said in cronlite(*shlex.split(line), status=2).err


def test_a_command_that_the_shell_cannot_read_is_warned_of_and_not_run(cronlite, home):
    assert "cannot read it" in cronlite("add", "job", "touch ran; echo 'open").err
    assert "cannot read it" not in cronlite("edit", "job", "--command", "touch ran").err
    assert not (home.path / "ran").exists()


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"command": ["echo", "--day=$CRONLITE_LOGICAL_DATE"]}, "command: no shell reads a list"),
        ({"command": ["echo", "a", ">", "b"]}, "'>' as it stands"),
        ({"check": ["test", "-s", "${HOME}/out"]}, "check: no shell reads a list"),
        ({"command": "cd /tmp && source env/bin/activate"}, "no `source`"),
        ({"env": {"PATH": "$PATH:/opt/bin"}}, "add folders with `path`"),
        ({"env": {"DAY": "$CRONLITE_LOGICAL_DATE"}}, "env.DAY: $CRONLITE_LOGICAL_DATE is not"),
        ({"path": ["$HOME/bin"]}, "path: '$HOME/bin' is not expanded"),
        ({"command": ["sh", "-ec", "echo $CRONLITE_JOB"]}, None),
        ({"command": ["echo", "{print $1}", "^a$"]}, None),
        ({"command": "echo the source of it"}, None),
        ({"command": "source x", "shell": "/bin/bash"}, None),
        ({"env": {"PASSWORD": "pa$$WORD"}}, None),
    ],
)
def test_shell_syntax_is_warned_of_just_where_no_shell_will_read_it(keys, said):
    warnings = job_warnings(Job(name="job", **{"command": "true", **keys}))
    assert len(warnings) == bool(said)
    assert all(said in warning for warning in warnings)


def test_a_script_saved_on_windows_is_named_before_it_fails(cronlite, home):
    script = home.path / "load.sh"
    script.write_bytes(b"#!/bin/sh\r\necho hi\r\n")
    script.chmod(0o755)
    assert "Windows line ends" in cronlite("add", "load", "./load.sh --all").err


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("expression = 0 2 * * *", "in quotes"),
        ("timeout = 5m", "in quotes"),
        ("paused = True", "lower case"),
        ('check = "grep \\d"', "single quotes"),
        ("<<<<<<< HEAD", "merge"),
        ("```", "take out the ``` lines"),
        ("paused = true\rnice = 1", "Unix line ends"),
        ("  timeout: 5m", "YAML"),
        ("0 2 * * * true", "cronlite import"),
    ],
)
def test_a_slip_in_toml_is_answered_with_its_cure(line, said, cronlite, home):
    (home.path / "jobs.toml").write_text(f'[jobs.a]\ncommand = "true"\n{line}\n')
    assert said in cronlite("check", "jobs.toml", status=1).out


def test_reload_and_doctor_name_the_file_whose_job_this_host_refuses(cronlite, home):
    (home.path / "jobs.d").mkdir(exist_ok=True)
    (home.path / "jobs.d/ops.toml").write_text('[jobs.a]\ncommand = "true"\nenv_file = "gone"\n')
    said = "ops.toml: job 'a': env_file"
    assert said in cronlite("reload", status=2).err
    checks = cronlite("doctor", "--json", status=1).json["checks"]
    [found] = [found for found in checks if found["check"] == "settings"]
    assert said in found["detail"]


def test_cancelling_a_job_says_that_its_backfill_goes_on(cronlite, agent):
    agent.add("job", "sleep 60", expression="@daily", timezone="UTC")
    number = agent.client.start_backfill("job", "2025-03-01", "2025-03-05")["id"]
    next(now for now in agent.client.watch_backfill(number) if agent.runs(until="2026-01-01"))
    assert f"cancel --backfill {number}" in cronlite("cancel", "job").err
    agent.client.cancel_backfill(number)


def test_a_backup_into_a_folder_is_named_after_the_time(cronlite, tmp_path):
    cronlite("add", "job", "true")
    path = cronlite("backup", tmp_path, "--json").json["path"]
    assert [str(found) for found in tmp_path.glob("cronlite-*.db")] == [path]


def test_python_takes_a_job_file_and_a_jobs_names_for_retry_keys(home):
    (home.path / "jobs.toml").write_text('[pools.p]\n[jobs.a]\ncommand = "true"\npool = "p"\n')
    home.client.apply(home.path / "jobs.toml")
    assert home.client.job_names() == ["a"]
    assert RetryPolicy(retry_strategy="fixed", retry_delay=5) == RetryPolicy(
        strategy="fixed", delay=5
    )
    with pytest.raises(TypeError, match=r"Job\(name=\.\.\.\)"):
        Job("a", "@daily", "true")


def test_a_missing_sendmail_is_one_note_however_many_addresses_there_are(home, monkeypatch):
    monkeypatch.setattr("cronlite.jobs.recipients.find_sendmail", lambda: None)
    for name in "ab":
        home.client.add_job(Job(name=name, command="true", notify={"to": f"{name}@example.org"}))
    assert sum("sendmail" in notice for notice in home.client.status()["notices"]) == 1
