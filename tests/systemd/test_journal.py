"""journald drops what passes its rate limit. No run event may be among that."""

import pytest

LOG_BURST = """
from cronlite.host import agent_log
agent_log.EXIT_WAIT_SECONDS = 60
agent_log.setup_logging()
for run in range(1, 70_001):
    agent_log.log_run_event(6, 'ran', 'burst', run, 'success', 1)
agent_log.log_run_event(3, 'a\\nFORGED=1\\x1b[2J', 'last', 1, 'failed', 1)
"""


@pytest.mark.parametrize("user", [None, "bob"])
def test_a_flood_of_output_costs_no_run_event(host, user):
    flag = "--user" if user else ""
    host.run(f"cronlite install {flag}; systemctl {flag} enable --now cronlite", user=user)
    jobs = [f"flood{number}" for number in range(8)]
    file = "".join(f"[jobs.{job}]\ncommand = 'seq 100000'\ndepends_on = ['go']\n" for job in jobs)
    host.write("/tmp/jobs.toml", f"[jobs.go]\ncommand = 'true'\n{file}")
    host.run(
        "cronlite apply /tmp/jobs.toml; cronlite trigger go --downstream >/dev/null", user=user
    )

    def successes():
        return {entry["CRONLITE_JOB"] for entry in host.journal("CRONLITE_STATE=success")}

    host.until(lambda: successes() == {"go", *jobs})
    everything = host.messages("")
    assert "cronlite logs" in everything
    assert "Suppressed" not in everything


def test_the_unit_lets_through_a_burst_beyond_journalds_usual_limit(host):
    host.run("cronlite install")
    host.write("/opt/burst.py", LOG_BURST)
    host.write(
        "/etc/systemd/system/cronlite.service.d/burst.conf",
        "[Service]\nType=exec\nWatchdogSec=0\n"
        "ExecStart=\nExecStart=/opt/cronlite/bin/python /opt/burst.py\n",
    )
    host.run("systemctl daemon-reload; systemctl start cronlite")

    [last] = host.until(lambda: host.journal("CRONLITE_JOB=last"))
    assert host.run("journalctl --output=cat CRONLITE_JOB=burst | wc -l") == "70000"
    assert last["MESSAGE"] == r"a\nFORGED=1\x1b[2J"
    assert "FORGED" not in last


def test_a_stalled_journal_delays_no_run_and_gets_its_events_later(service):
    links = range(1, 400)
    chain = "".join(f"[jobs.j{n}]\ncommand = 'true'\ndepends_on = ['j{n - 1}']\n" for n in links)
    service.write("/tmp/jobs.toml", f"[jobs.j0]\ncommand = 'true'\n{chain}")
    service.run("cronlite apply /tmp/jobs.toml; systemctl kill --signal=STOP systemd-journald")

    # That makes 800 events, and journald's socket holds 512.
    service.run("cronlite trigger j0 --downstream")
    service.run("systemctl kill --signal=CONT systemd-journald")
    service.until(lambda: len(service.journal("CRONLITE_STATE=success")) == 400)
