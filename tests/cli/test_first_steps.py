"""The first four command lines, typed by an ordinary user whose account is empty."""

import json
import os
import re
import shlex
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from cronlite.places import system_agent_installed
from tests.harness import PATIENCE, wait_for

# Root becomes `nobody` in a user namespace, where it can still read this checkout.
AS_A_USER = [] if os.geteuid() else ["unshare", "--user", "--map-user=65534", "--map-group=65534"]


@pytest.fixture
def type_in(tmp_path):
    if system_agent_installed():
        pytest.skip("needs a host without a system agent")
    if subprocess.run([*AS_A_USER, "true"]).returncode:
        pytest.skip("needs user namespaces, or not to be root")
    # Stand-ins keep the test away from a real database, and from the user's real agent.
    pg_dump = tmp_path / "venv/bin/pg_dump"
    pg_dump.parent.mkdir(parents=True)
    pg_dump.write_text('#!/bin/sh\necho "-- dump of $1"\n')
    pg_dump.chmod(0o755)
    env = {
        "HOME": str(tmp_path),
        "XDG_RUNTIME_DIR": str(tmp_path),
        "VIRTUAL_ENV": f"{tmp_path}/venv",
        "PATH": f"{pg_dump.parent}:/usr/bin:/bin",
    }
    started = []

    def type_in(line):
        words = [*AS_A_USER, sys.executable, *shlex.split(line)[1:]]
        with (tmp_path / "screen").open("a") as screen:
            started.append(
                subprocess.Popen(words, env=env, cwd=tmp_path, stdout=screen, stderr=screen)
            )
        return started[-1]

    yield type_in
    for process in started:
        process.terminate()
        process.wait(PATIENCE)
    print((tmp_path / "screen").read_text())


def test_explain_add_trigger_and_start_work_as_typed(type_in, tmp_path):
    for line in (
        'python -m cronlite explain "*/15 9-17 * * MON-FRI"',
        'python -m cronlite add backup "0 2 * * *" "pg_dump mydb > backup.sql"',
        "python -m cronlite trigger backup",
    ):
        assert type_in(line).wait(PATIENCE) == 0
    assert "`cronlite install --user`" in (tmp_path / "screen").read_text()
    assert (tmp_path / "backup.sql").read_text() == "-- dump of mydb\n"

    agent = type_in("python -m cronlite start --workers 4 --port 0")
    screen = tmp_path / "screen"
    url = wait_for(lambda: re.search(r"http://127\.0\.0\.1:\d+", screen.read_text()))[0]
    token_file = wait_for(lambda: re.search(r"/\S+/token", screen.read_text()))[0]
    headers = {"Authorization": f"Bearer {Path(token_file).read_text().strip()}"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(f"{url}/api/v1/status", headers=headers)) as answer:
        status = json.load(answer)
    assert (status["agent"]["pid"], status["agent"]["workers"]) == (agent.pid, 4)
    assert status["upcoming"][0]["job"] == "backup"
    assert token_file == f"{tmp_path}/.local/state/cronlite/token"
