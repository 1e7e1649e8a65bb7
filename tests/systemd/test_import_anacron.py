"""After the switch-over, the scripts of cron.daily and its like run once: never twice or not."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.systemd import image
from tests.systemd.conftest import booted

PERIODS = ("hourly", "daily", "weekly", "monthly")


@pytest.fixture
def with_anacron(packaged_layers, tmp_path):
    with booted([image.anacron(), *packaged_layers], tmp_path / "container") as container:
        yield container


def add_scripts(host):
    host.run("rm /etc/cron.daily/{apt-compat,dpkg}; touch /ran")
    for period in PERIODS:
        host.write(f"/etc/cron.{period}/mine", f"#!/bin/sh\necho {period} >> /ran\n")
    host.run("chmod 755 /etc/cron.*/mine")


def switch_over(host, path):
    host.run("\n".join(host.run(f"cronlite import {path}").splitlines()[-2:]))


def doubles(host):
    checks = json.loads(host.attempt("cronlite doctor --json").stdout)["checks"]
    return [each["detail"] for each in checks if each["check"] == "cron" and each["state"] != "ok"]


def jobs(host):
    return {job["name"]: job for job in host.json("cronlite export --json")["jobs"]}


def test_jobs_take_over_from_anacron_where_it_stopped(with_anacron):
    host, today = with_anacron, datetime.now(UTC).date()
    add_scripts(host)
    # With these, today's slots have passed by the time of the switch.
    host.run(r"sed -i -E '1i START_HOURS_RANGE=0-23\n' /etc/anacrontab")
    host.run(r"sed -i -E 's/^(\S+)\t[0-9]+\t/\1\t0\t/' /etc/anacrontab")
    host.until(lambda: f"{datetime.now(UTC):%H%M}" != "0000", timeout=70)
    for period, days_ago in (("daily", 1), ("weekly", 2), ("monthly", 40)):
        host.write(f"/var/spool/anacron/cron.{period}", f"{today - timedelta(days_ago):%Y%m%d}\n")

    assert "while anacron is installed" in host.attempt("cronlite import /etc/crontab").stderr
    commands = host.run("cronlite import /etc/anacrontab").splitlines()[-2:]
    host.run("anacron -dn cron.monthly")  # Between the import and the switch.
    host.run("\n".join(commands))
    host.until(lambda: "daily" in host.run("cat /ran"))
    host.run("anacron -dnf")

    assert host.run("cat /ran").split() == ["monthly", "daily"]
    assert [len(host.runs(f"cron.{period}")) for period in PERIODS[1:]] == [1, 0, 0]
    assert jobs(host)["cron.weekly"]["starts_at"].startswith(str(today + timedelta(5)))
    assert doubles(host) == []
    assert "'cron.daily' runs it" in host.attempt("cronlite import /etc/cron.daily").stderr
    assert len(jobs(host)) == 3


def test_doctor_finds_a_folder_or_a_script_that_anacron_runs_too(with_anacron):
    host = with_anacron
    add_scripts(host)
    host.run("cronlite add all @daily 'nice run-parts /etc/cron.daily/'")
    host.run("cronlite add one @weekly '/etc/cron.weekly/mine --quiet'")
    assert [text.split()[0] for text in doubles(host) if "/etc/anacrontab" in text] == [
        "all",
        "one",
    ]

    host.run("cronlite pause all one")
    switch_over(host, "/etc/cron.daily")
    assert (doubles(host), host.run("grep -c ^[0-9@] /etc/anacrontab")) == ([], "2")
    host.run("rm /usr/sbin/anacron")  # Now /etc/crontab's own line runs the folder.
    assert ["/etc/crontab" in text for text in doubles(host)] == [True]


def test_without_anacron_a_folder_moves_with_its_line_of_etc_crontab(packaged):
    add_scripts(packaged)
    switch_over(packaged, "/etc/cron.daily")
    [job] = jobs(packaged).values()
    packaged.run(f"cronlite trigger {job['name']}")

    assert (job["expression"], packaged.run("cat /ran")) == ("25 6 * * *", "daily")
    left = packaged.run("grep '^[0-9]' /etc/crontab")
    assert [period for period in PERIODS if period in left] == ["hourly", "weekly", "monthly"]
    assert doubles(packaged) == []
