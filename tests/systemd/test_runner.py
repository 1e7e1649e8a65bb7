"""What systemd adds to the runner: a scope, a cgroup for each attempt, and the journal."""

import re

import pytest

from tests.systemd.agents import Agent

# It has no parent, session, environment or limit left by which a search could find it.
DAEMON = "(env -i prlimit --locks=unlimited setsid sh -c 'echo $$ > pid; exec sleep 1000' &)"
BURN = "python3 -c 'import time\nwhile time.process_time() < 0.5: pass'"


@pytest.fixture(params=[None, "alice"], ids=["system", "user"])
def agent(host, request):
    return Agent(host, request.param)


def test_a_cgroup_holds_all_of_an_attempt_and_counts_its_time(agent):
    agent.start(f"cat /proc/self/cgroup; ({BURN}; {DAEMON}) & sleep 1000")
    daemon = agent.written("pid")
    agent.shell(f"systemctl {agent.manager} restart cronlite; cronlite cancel job")

    attempt = agent.ended()
    assert not agent.alive(daemon)
    assert attempt["cpu_time"] > 0.49
    assert re.search(r"^0::.*/cronlite-runner-\w+\.scope/1-1$", agent.log(), re.MULTILINE)
    agent.host.until(lambda: not agent.cgroups())


def test_what_is_left_behind_keeps_its_cgroup_until_it_ends(agent):
    attempt = agent.run(f"{DAEMON}; until test -s pid; do sleep 0.1; done", check="true")
    daemon = agent.written("pid")
    assert (attempt["failure"], attempt["left_running"]) == (None, 1)
    assert agent.alive(daemon)
    assert agent.cgroups() == ["1-1"]

    agent.shell(f"kill {daemon}")
    agent.host.until(lambda: not agent.cgroups())


def test_a_dead_runners_job_is_gone_before_its_retry_starts(agent):
    first = f"{DAEMON}; sleep 1000"
    retry = "! grep -s 'State:.[^Z]' /proc/$(cat pid)/status"
    command = f"if test $CRONLITE_ATTEMPT = 1; then {first}; else {retry}; fi"
    agent.start(command, max_retries=1, retry_delay=0)
    agent.written("pid")
    if not agent.user:  # Then its cgroup has to be found without the link to it.
        agent.shell("rm -r /var/lib/cronlite/runners")
    agent.shell(f"kill -9 {agent.runner()}")

    agent.ended()
    [run] = agent.host.runs("job", user=agent.user)
    assert [attempt["failure"] for attempt in run["attempts"]] == ["lost", None]


def test_a_shutdown_sends_one_term_and_a_tidy_exit_is_not_taken_for_success(agent):
    # systemd also signals what is forked while it goes through the scope, but each process once.
    tidy = "until sleep 1; do :; done; echo tidied >> terms; exit 0"
    count = "trap 'echo term >> terms' TERM"
    agent.start(f"{count}; echo yes > began; sleep 1000 & wait; {tidy}", name="slow")
    agent.start("trap 'exit 0' TERM; echo yes > ready; sleep 1000 & wait", name="quick")
    agent.written("began")
    agent.written("ready")
    agent.host.reboot()

    assert agent.written("terms").split() == ["term", "tidied"]
    agent.host.until(lambda: agent.host.attempt("cronlite list", user=agent.user).returncode == 0)
    for name in ("slow", "quick"):
        assert agent.ended(name)["exit_code"] == 0
        assert "shut" in agent.host.runs(name, user=agent.user)[0]["reason"]


def test_output_reaches_the_units_journal_as_masked_text(agent):
    agent.shell("echo TOKEN=s3cr3t-t0ken > ~/secrets")
    agent.run("echo unseen", name="quiet", journal_output=False)
    agent.run(
        r"echo $TOKEN; printf '\033[31mred\033[0m\r\nPRIORITY=0\n\377\0\n'; "
        "head -c 100000 /dev/zero | tr '\\0' x; printf '\nlast'",
        env_file="secrets",
    )

    def output():
        entries = agent.host.journal(f"{agent.manager} -u cronlite", user=agent.user)
        return [entry for entry in entries if entry["SYSLOG_IDENTIFIER"] in ("job", "quiet")]

    agent.host.until(lambda: len(output()) >= 6)
    *short, long, last = (entry["MESSAGE"] for entry in output())
    assert (short, last) == (["***TOKEN***", "red", "PRIORITY=0", "\ufffd"], "last")
    assert len(long) < 2200
    assert long.endswith("`cronlite logs 2`.]")
    fields = {
        (each["CRONLITE_JOB"], each["CRONLITE_RUN_ID"], each["PRIORITY"]) for each in output()
    }
    assert fields == {("job", "2", "6")}


def test_a_stuck_journal_holds_up_no_job(host):
    agent = Agent(host, None)
    agent.start("until test -e go; do sleep 0.1; done; seq 100000; sleep 1000", timeout=3)
    host.run("systemctl kill --signal=STOP systemd-journald; touch ~/go")
    assert agent.ended()["failure"] == "timeout"
    assert agent.log().endswith("\n100000")
    host.run("systemctl kill --signal=CONT systemd-journald")


def test_a_job_of_another_user_has_their_groups_and_a_result_file(host):
    agent = Agent(host, None)
    host.run("usermod --append --groups audio,video bob")
    command = "id -Gn; pwd; tail -1 /proc/self/cgroup; echo skip=no rows > $CRONLITE_RESULT"
    agent.start(command, user="bob", working_dir="/home/bob")

    host.until(lambda: host.runs("job")[0]["state"] == "skipped")
    groups, folder, cgroup = agent.log().splitlines()
    assert (groups, folder) == ("bob audio video", "/home/bob")
    assert cgroup.endswith(".scope/1-1")


def test_jobs_are_in_the_slice_whose_limits_an_admin_sets(agent):
    agent.shell(f"systemctl {agent.manager} set-property cronlite.slice TasksMax=500")
    agent.run("cat /proc/self/cgroup")
    assert "/cronlite.slice/cronlite-runner-" in agent.log()
    assert agent.host.unit_property("TasksMax", "cronlite.slice", user=agent.user) == "500"
    assert agent.host.unit_property("Slice", user=agent.user) != "cronlite.slice"


def test_where_seccomp_refuses_clone3_a_job_is_in_its_cgroup_all_the_same(host):
    host.write(
        "/etc/systemd/system/cronlite.service.d/seccomp.conf",
        "[Service]\nSystemCallFilter=~clone3 close_range\nSystemCallErrorNumber=ENOSYS\n",
    )
    agent = Agent(host, None)
    command = "tail -1 /proc/self/cgroup; ls /proc/$$/fd; id -un; sleep 1000"
    assert agent.run(command, user="bob", working_dir="/", timeout=2)["failure"] == "timeout"
    cgroup, *rest = agent.log().split()
    assert cgroup.endswith(".scope/1-1")
    assert rest == ["0", "1", "2", "bob"]


def test_an_expired_account_runs_no_job_and_doctor_sees_an_open_env_file(host):
    agent = Agent(host, None)
    host.run("echo A=1 > /etc/job.env; chage --expiredate 2020-01-01 bob")
    host.run("chage --expiredate 2200-01-01 alice")
    attempt = agent.run("true", user="bob", working_dir="/", env_file="/etc/job.env")
    assert attempt["failure"] == "cannot_start"
    assert "expired on 2020-01-01" in attempt["detail"]
    assert agent.run("true", "other", user="alice", working_dir="/")["failure"] is None

    def finding():
        checks = host.json("cronlite doctor --json || :")["checks"]
        return next(each for each in checks if each["check"] == "secrets")

    assert "other users can read /etc/job.env" in finding()["detail"]
    host.run("chmod 640 /etc/job.env; chgrp bob /etc/job.env")
    assert finding()["state"] == "ok"
    host.run("chgrp alice /etc/job.env")
    assert finding()["state"] == "warning"
