import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from cronlite import Agent, Job
from cronlite.errors import ConflictError, UnavailableError
from tests.harness import wait_for


def test_an_agent_in_memory_serves_many_threads_and_leaves_nothing_behind():
    def add_and_run(number):
        agent.add_job(Job(name=f"job{number}", command=f"echo {number}"))
        run = agent.wait(agent.trigger(f"job{number}")["id"])
        return run["state"], agent.log(run["id"])

    with Agent(":memory:", workers=4) as agent, ThreadPoolExecutor(8) as threads:
        results = list(threads.map(add_and_run, range(24)))
    assert results == [("success", b"%d\n" % number) for number in range(24)]
    assert not os.path.exists(agent.places.state_dir)
    with pytest.raises(UnavailableError, match="has stopped"):
        agent.jobs()


def test_closing_an_agent_in_memory_ends_its_jobs(tmp_path):
    pid_file = tmp_path / "pid"
    with Agent() as agent:
        agent.add_job(Job(name="long", command=f"echo $$ > {pid_file}; exec sleep 600"))
        agent.trigger("long")
        pid = wait_for(lambda: pid_file.exists() and pid_file.read_text().strip())
    assert not os.path.exists(f"/proc/{pid}")


def test_an_agent_on_a_file_fires_schedules_and_hands_running_jobs_to_the_next(tmp_path):
    database, gate = tmp_path / "jobs.db", tmp_path / "gate"
    command = f"until [ -e {gate} ]; do sleep 0.05; done; exit 7"
    with Agent(database) as agent:
        agent.add_job(Job(name="slow", expression="* * * * * *", command=command, overlap="skip"))
        (run,) = wait_for(lambda: agent.runs(state="running")["runs"])
        agent.pause("slow")
        with pytest.raises(ConflictError, match="already running"):
            Agent(database)
    gate.touch()
    with Agent(database) as agent:
        assert agent.wait(run["id"])["attempts"][0]["exit_code"] == 7


def test_a_program_that_forgets_to_close_still_exits():
    program = "from cronlite import Agent; print(Agent().places.state_dir)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    assert not os.path.exists(done.stdout.strip())
