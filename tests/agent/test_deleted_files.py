"""The store's files and locks, deleted or replaced while the agent runs."""

import os
import shutil

import pytest

from tests.harness import wait_for


def test_without_its_lock_files_an_agent_still_keeps_others_out(agent):
    gate = agent.path / "gate"
    agent.add("long", f"until [ -e {gate} ]; do sleep 0.05; done")
    run = agent.client.trigger("long")
    agent.cli("backup", "copy.db")
    for lock in agent.path.glob("*.lock"):
        lock.unlink()
    assert "already running" in agent.cli("start", status=1).stderr
    assert "stop it first" in agent.cli("restore", "copy.db", status=1).stderr
    gate.touch()
    assert agent.client.wait(run["id"])["state"] == "success"


@pytest.mark.parametrize("suffixes", [["-wal", "-shm"], ["-shm"], [""], ["", "-wal", "-shm"]])
def test_nothing_that_was_acknowledged_is_lost(agent, suffixes):
    agent.add("before")
    run = agent.run("before")
    for suffix in suffixes:
        os.unlink(agent.places.database + suffix)
    agent.add("after")
    assert agent.client.health()["healthy"]
    assert os.stat(agent.places.database).st_mode & 0o777 == 0o600
    agent.kill()
    assert agent.start().client.job_names() == ["after", "before"]
    assert agent.run("after")["id"] == run["id"] + 1


def test_an_idle_agent_saves_a_deleted_wal_at_once(agent):
    agent.add("job")
    os.unlink(f"{agent.places.database}-wal")
    wait_for(lambda: "has been saved" in agent.output)
    agent.kill()
    assert agent.client.job_names() == ["job"]


def test_an_agent_whose_database_is_replaced_stops_and_leaves_the_new_one_alone(agent):
    agent.add("kept")
    agent.cli("backup", "copy.db")
    agent.add("later")
    shutil.move(agent.path / "copy.db", agent.places.database)
    assert agent.process.wait(60) == 1
    assert "was replaced" in agent.output
    assert agent.start().client.job_names() == ["kept"]
