"""One import and its switch-over move all of a stock host's scheduled work, each piece once."""

import json
import re

import pytest

from tests.systemd import image
from tests.systemd.agents import Agent
from tests.systemd.conftest import booted

STOCK = "anacron apt-daily apt-daily-upgrade dpkg-db-backup logrotate"


@pytest.fixture(scope="module")
def machine(packaged_layers, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("timers") / "container"
    with booted([image.anacron(), *packaged_layers], scratch) as container:
        yield container


def add_timer(agent, name, timer):
    folder = "~/.config/systemd/user" if agent.user else "/etc/systemd/system"
    service = f"[Service]\nType=oneshot\nExecStart=sh -c 'echo {name} >> %h/ran'\n"
    agent.host.write(f"{folder}/{name}.service", service, user=agent.user)
    text = f"[Timer]\n{timer}\n[Install]\nWantedBy=timers.target\n"
    agent.host.write(f"{folder}/{name}.timer", text, user=agent.user)
    agent.shell(f"systemctl {agent.manager} enable --now {name}.timer")


def doubles(agent):
    report = agent.host.attempt("cronlite doctor --json", user=agent.user).stdout
    checks = [each for each in json.loads(report)["checks"] if each["state"] != "ok"]
    return [each["detail"] for each in checks if each["check"] in ("cron", "timers")]


def jobs(agent):
    return {job["name"]: job for job in json.loads(agent.shell("cronlite export --json"))["jobs"]}


def test_one_import_moves_all_that_a_stock_host_schedules(machine):
    host, agent = machine, Agent(machine, None)
    host.write("/etc/cron.daily/mine", "#!/bin/sh\necho daily >> /root/ran\n")
    host.run("chmod 755 /etc/cron.daily/mine; echo '0 3 * * * true' | crontab -u bob -")
    timers = " ".join(f"{name}.timer" for name in STOCK.split())
    host.run(f"systemctl enable --now cron {timers}")
    # Its slot has passed, and the delay will hold it back for a long time yet.
    host.run("touch -d '2 years ago' /var/lib/systemd/timers/stamp-owed.timer")
    add_timer(agent, "owed", "OnCalendar=yearly\nPersistent=yes\nRandomizedDelaySec=50y")
    add_timer(agent, "ahead", "OnCalendar=2098-01-01\nOnCalendar=2099-01-01\nWakeSystem=no")

    stop, start = host.run("cronlite import --host").splitlines()[-2:]
    host.run("cronlite resume logrotate cron.daily")
    assert [text.split()[0] for text in doubles(agent)] == ["cron.daily", "logrotate"]
    host.run("cronlite pause logrotate cron.daily")
    host.run(f"{stop}\n{start}")

    found = jobs(agent)
    units = [*STOCK.split(), "systemd-tmpfiles-clean", "owed", "ahead"]
    assert {job.get("unit") for job in found.values()} == {None, *(f"{n}.service" for n in units)}
    commands = [job["command"] for job in found.values() if "command" in job]
    for work in ("true", "cron.hourly", "cron.daily", "cron.weekly", "cron.monthly"):
        assert sum(work in command for command in commands) == 1, commands
    assert not any(job.get("paused") for job in found.values())
    apt = found["apt-daily"]
    assert (apt["expression"], apt["jitter"]) == ("*-*-* 06,18:00:00", "12h")
    assert found["dpkg-db-backup"]["catch_up"] == "none"
    assert found["ahead"]["expression"] == ["2098-01-01 00:00:00", "2099-01-01 00:00:00"]
    assert found["systemd-tmpfiles-clean"]["expression"] == "@every 1d"

    assert agent.ended("owed")["failure"] is None
    host.run("cronlite trigger logrotate; test -s /var/lib/logrotate/status")
    if not host.runs("cron.daily"):  # Its slot is still to come today.
        host.run("cronlite trigger cron.daily")
    agent.ended("cron.daily")
    host.reboot()
    host.run("anacron -dnf")
    assert sorted(host.run("cat /root/ran").split()) == ["daily", "owed"]
    assert host.run("systemctl list-units --type=timer --state=active --no-legend") == ""
    assert doubles(agent) == []
    assert "Nothing new" in host.run("cronlite import --host")


def test_all_active_timers_are_taken_or_said_to_stay(machine):
    machine.run("loginctl enable-linger bob")
    agent = Agent(machine, "bob")
    add_timer(agent, "daily", "OnCalendar=Sat 09:00 Asia/Tokyo\nPersistent=yes")
    add_timer(agent, "hourly", "OnStartupSec=9d\nOnUnitActiveSec=1h")
    add_timer(agent, "once", "OnActiveSec=9d")
    add_timer(agent, "stopped", "OnCalendar=2099-01-01")
    agent.shell("systemctl --user disable --now stopped.timer")
    agent.shell("systemd-run --user --unit=fleeting --on-calendar=2099-01-01 true")

    answer = machine.attempt("cronlite --user import --timers", user="bob")
    agent.shell("\n".join(answer.stdout.splitlines()[-2:]))

    found = {name: (job["expression"], job.get("paused")) for name, job in jobs(agent).items()}
    assert found == {
        "daily": ("Sat *-*-* 09:00:00 Asia/Tokyo", None),
        "hourly": ("@every 1h", None),
    }
    left = re.findall(r"left with systemd: (\S+):", answer.stderr)
    active = agent.shell("systemctl --user list-units -t timer --state=active --plain --no-legend")
    still_active = [line.split()[0] for line in active.splitlines()]
    assert sorted(left) == still_active == ["fleeting.timer", "once.timer"]
    assert "Nothing new" in agent.shell("cronlite import --timers")
    assert "daily.timer" in machine.attempt("cronlite import daily.service", user="bob").stderr


def test_a_user_moves_a_timer_and_hears_what_is_not_carried(machine):
    agent = Agent(machine, "alice")
    add_timer(agent, "mine", "OnCalendar=2099-01-01\nOnClockChange=yes\nOnStartupSec=9d")
    agent.shell("cronlite add same @yearly 'echo mine >> /home/alice/ran'")
    assert doubles(agent) == ["same also runs from mine.timer"]

    preview = agent.shell("cronlite import mine.timer --dry-run")
    assert "OnClockChange=yes is not carried" in preview
    assert "OnStartupSec=9d is not carried" in preview
    assert list(jobs(agent)) == ["same"]

    agent.shell("\n".join(agent.shell("cronlite import mine.timer").splitlines()[-2:]))
    agent.shell("cronlite trigger mine; cronlite import mine.timer")
    assert (agent.written("ran"), doubles(agent)) == ("mine", [])
    assert sorted(jobs(agent)) == ["mine", "same"]
    missing = machine.attempt("cronlite import none.timer", user="alice")
    assert "there is no none.timer" in missing.stderr
