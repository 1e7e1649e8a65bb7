"""Memory, the `oom` class and the slice's limits, on a real cgroup v2 kernel: `make test-guest`.

A container has only the controllers that its host puts in cgroup v2, so these run in a guest.
"""

import pytest

from tests.systemd import guest
from tests.systemd.agents import Agent

pytestmark = pytest.mark.timeout(900)

MIB = 2**20


def allocate(mebibytes):
    return f"python3 -c 'x = b\"x\" * {mebibytes * MIB}'"


@pytest.fixture(scope="module")
def machine(base_layer, cronlite_layer, tmp_path_factory):
    if need := guest.unmet_need():
        pytest.skip(need)
    scratch = tmp_path_factory.mktemp("guest")
    disk = guest.make_disk([cronlite_layer, base_layer], scratch)
    machine = guest.Guest(disk, scratch / "console")
    try:
        machine.boot()
        yield machine
    finally:
        machine.cut_power()
        disk.unlink()


@pytest.fixture(scope="module", params=[None, "alice"], ids=["system", "user"])
def agent(machine, request):
    return Agent(machine, request.param)


def test_a_job_over_its_limit_is_killed_and_its_retry_is_told_why(agent):
    command = f'test "$CRONLITE_LAST_FAILURE" = oom || {allocate(200)}'
    runner = agent.runner()
    agent.run(command, "over", memory_max="64M", retry_strategy="auto")

    killed, retry = agent.host.runs("over", user=agent.user)[0]["attempts"]
    assert (killed["failure"], retry["failure"]) == ("oom", None)
    assert 60 * MIB < killed["peak_memory"] <= 65 * MIB
    assert agent.alive(runner)


def test_a_kill_from_anyone_else_is_not_taken_for_lack_of_memory(agent):
    attempt = agent.run("kill -9 $$", "killed", memory_max="64M")
    assert (attempt["failure"], attempt["signal"]) == ("signal", 9)


def test_the_limit_holds_for_the_check_too(agent):
    attempt = agent.run("true", "checked", check=allocate(200), memory_max="64M")
    assert (attempt["failure"], attempt["exit_code"]) == ("oom", 0)


def test_a_limit_below_the_runners_own_size_kills_only_the_job(agent):
    runner = agent.runner()
    assert agent.run(allocate(20), "tiny", memory_max="1M")["failure"] == "oom"
    assert agent.alive(runner)


def test_a_job_that_survives_a_kill_succeeds_and_is_noted(agent):
    attempt = agent.run(f"{allocate(200)} || true", "survivor", memory_max="64M")
    assert attempt["failure"] is None
    assert "lack of memory" in attempt["detail"]


def test_peak_memory_is_that_of_all_processes_together(agent):
    hold = (
        f"python3 -c 'import os, time\nx = b\"x\" * {50 * MIB}\nprint(flush=True)\ntime.sleep(999)'"
    )
    both = f"({hold} & {hold} &) | head -2"
    peak = agent.run(f"{both}; kill 0", "pair")["peak_memory"]
    assert 100 * MIB < peak < 130 * MIB
    assert agent.run("true", "small")["peak_memory"] < 3 * MIB


def test_the_host_running_out_of_memory_is_seen_without_a_limit(agent):
    greedy = "python3 -c 'x = []\nwhile True: x.append(b\"x\" * 2**24)'"
    assert agent.run(greedy, "greedy")["failure"] == "oom"
    agent.host.until(lambda: not agent.cgroups())


def test_a_service_has_its_limit_and_its_figures(agent):
    sandbox = {"systemd": {"NoNewPrivileges": True}, "memory_max": "64M"}
    assert agent.run(allocate(200), "over-service", **sandbox)["failure"] == "oom"
    fits = agent.run(allocate(5), "service", **sandbox)
    assert (fits["failure"], fits["cpu_time"] > 0) == (None, True)


def limit_all_jobs(agent, setting):
    agent.shell(f"systemctl {agent.manager} set-property cronlite.slice {setting}")


def test_the_slices_limits_reach_jobs(agent):
    limit_all_jobs(agent, "MemoryMax=150M MemorySwapMax=0")
    assert agent.run(allocate(200), "in-slice")["failure"] == "oom"

    limit_all_jobs(agent, "MemoryMax= TasksMax=40")
    threads = (
        "for _ in range(60): threading.Thread(target=time.sleep, args=[99], daemon=True).start()"
    )
    agent.run(f"python3 -c 'import threading, time\n{threads}'", "threads")
    assert "can't start new thread" in agent.log("threads")

    limit_all_jobs(agent, "TasksMax= CPUQuota=20%")
    busy = agent.run("timeout 5 sh -c 'while :; do :; done'", "busy")
    assert busy["cpu_time"] < 0.3 * busy["duration"]
    limit_all_jobs(agent, "CPUQuota=")


def test_the_slice_can_cut_the_systems_jobs_off_the_network(machine):
    agent = Agent(machine, None)
    send = (
        'python3 -c \'from socket import *; socket(type=SOCK_DGRAM).sendto(b"", ("127.0.0.1", 9))\''
    )
    assert agent.run(send, "allowed")["exit_code"] == 0
    limit_all_jobs(agent, "IPAddressDeny=any")
    agent.run(send, "denied")
    assert "not permitted" in agent.log("denied")
    limit_all_jobs(agent, "IPAddressDeny=")
