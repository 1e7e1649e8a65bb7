"""The system's agent, installed from a wheel, under a real systemd."""

import json

EVERY_SECOND = "'* * * * * *'"


def succeeded(host, job):
    return [run for run in host.runs(job) if run["state"] == "success"]


def main_pid(host):
    return host.unit_property("MainPID")


def restarted_since(host, pid):
    return main_pid(host) not in ("0", pid) and host.unit_property("ActiveState") == "active"


def test_a_job_fires_on_schedule_and_both_journal_queries_show_it(service):
    service.run(f"cronlite add hello {EVERY_SECOND} 'echo said-in-$CRONLITE_RUN_ID'")
    run = service.until(lambda: succeeded(service, "hello"))[-1]

    for query in ("-u cronlite", "CRONLITE_JOB=hello"):
        query += f" CRONLITE_RUN_ID={run['id']}"
        service.until(lambda query=query: service.journal(f"{query} CRONLITE_STATE=success"))
        assert f"said-in-{run['id']}" in service.messages(query).splitlines()
    assert service.unit_property("StatusText")


def test_a_failure_stands_out_in_the_journal(service):
    service.run("cronlite add bad @yearly 'exit 3'; cronlite add good @yearly true")
    service.run("cronlite trigger good")
    assert service.attempt("cronlite trigger bad").returncode == 1

    errors = service.until(lambda: service.journal("-u cronlite --priority=err"))
    assert [(e["CRONLITE_JOB"], e["CRONLITE_STATE"]) for e in errors] == [("bad", "failed")]


def test_a_command_starts_a_stopped_service_through_the_socket(service):
    service.run("cronlite add hello @yearly 'echo hi'; systemctl stop cronlite.service")
    assert service.unit_property("ActiveState") == "inactive"

    assert "hi" in service.run("cronlite trigger hello")
    assert service.unit_property("ActiveState") == "active"


def test_jobs_fire_again_after_a_reboot(service):
    service.run(f"cronlite add tick {EVERY_SECOND} 'touch /run/ticked'")
    service.until(lambda: service.exists("/run/ticked"))
    service.reboot()
    # No cronlite command here, as one would start the service by itself.
    service.until(lambda: service.exists("/run/ticked"))


def test_a_reboot_job_runs_once_for_each_boot(service):
    service.run("cronlite add boot @reboot 'echo up >> /var/boots'")
    service.run("systemctl restart cronlite")
    assert service.runs("boot") == []

    for boots in (1, 2):
        service.reboot()
        service.until(lambda boots=boots: len(succeeded(service, "boot")) == boots)
        service.run("systemctl restart cronlite")
        assert len(service.runs("boot")) == boots
    assert service.run("cat /var/boots") == "up\nup"


def test_another_user_is_refused_and_told_to_use_sudo(service):
    service.run("cronlite add secret @yearly 'echo hush'; cronlite trigger secret")

    for command in ("status", "list", "trigger secret", "doctor"):
        refusal = service.attempt(f"cronlite {command}", user="bob")
        assert (refusal.returncode, refusal.stdout) == (1, "")
        assert "sudo" in refusal.stderr
    connect = "import socket; socket.socket(socket.AF_UNIX).connect('/run/cronlite/api.sock')"
    for script in (f'python3 -c "{connect}"', "ls /var/lib/cronlite"):
        assert "Permission denied" in service.attempt(script, user="bob").stderr


def test_the_person_behind_sudo_is_recorded(service):
    service.run("cronlite add hello @yearly true")
    service.run("sudo cronlite trigger hello", user="alice")

    [run] = service.runs("hello")
    assert "alice" in json.dumps(service.api(f"/runs/{run['id']}"))


def test_reload_applies_job_files_and_a_bad_one_keeps_the_old_jobs(service):
    job = "[jobs.tick]\nexpression = '* * * * * *'\ncommand = 'touch /run/ticked'\n"
    pid = main_pid(service)
    service.write("/etc/cronlite/jobs.d/tick.toml", job)
    service.run("systemctl reload cronlite")
    assert [job["name"] for job in service.json("cronlite list --json")["jobs"]] == ["tick"]

    service.write("/etc/cronlite/jobs.d/tick.toml", job + "timeot = 5\n")
    assert service.attempt("systemctl reload cronlite").returncode == 1
    service.until(lambda: "timeot" in service.messages("-u cronlite"))
    assert "timeot" in service.attempt("cronlite status").stdout
    service.run("rm -f /run/ticked")
    service.until(lambda: service.exists("/run/ticked"))

    service.run("rm /etc/cronlite/jobs.d/tick.toml; systemctl reload cronlite")
    assert service.json("cronlite list --json")["jobs"] == []
    assert main_pid(service) == pid


def test_a_crashed_agent_is_started_again(service):
    pid = main_pid(service)
    service.run(f"kill -KILL {pid}")
    service.until(lambda: restarted_since(service, pid))


def test_a_typo_in_the_settings_does_not_keep_the_service_down(service):
    service.run("echo 'workers = 4' > /etc/cronlite/config.toml; systemctl reload cronlite")
    service.run("echo 'wrokers = 9' > /etc/cronlite/config.toml; systemctl restart cronlite")

    status = service.json("cronlite status --json")
    assert status["agent"]["workers"] == 4
    assert "wrokers" in status["problems"][0]["message"]


def test_root_runs_nothing_from_a_users_files_and_nothing_inside_jobs_d(service):
    job = '[jobs.dump]\ncommand = "pwd > backup.sql"\n'
    service.write("jobs.toml", job, user="alice")
    assert (
        "belongs to alice" in service.attempt("sudo cronlite apply jobs.toml", user="alice").stderr
    )
    service.write("/etc/cronlite/jobs.d/dump.toml", job)
    service.run("cronlite reload; cronlite trigger dump")
    assert service.run("cat /root/backup.sql") == "/root"

    service.run("install -o bob /dev/null /etc/cronlite/config.toml")
    assert "belongs to bob" in service.attempt("cronlite reload").stderr
    assert "belongs to bob" in service.attempt("cronlite check /etc/cronlite", user="bob").stdout


def test_what_a_restart_cannot_mend_stops_the_service_with_its_cause(service):
    faults = {
        "wrokers": "echo 'wrokers = 4' > /etc/cronlite/config.toml; rm /var/lib/cronlite/*-good",
        "newer": "rm /etc/cronlite/config.toml; python3 -c 'import sqlite3; sqlite3.connect"
        '("/var/lib/cronlite/cronlite.db").execute("PRAGMA user_version = 999")\'',
        "damaged": "rm /var/lib/cronlite/cronlite.db*; seq 9999 > /var/lib/cronlite/cronlite.db",
    }
    service.run("systemctl stop cronlite.service")
    for cause, fault in faults.items():
        service.run(fault)
        assert service.attempt("systemctl start cronlite").returncode == 1
        assert service.unit_property("ExecMainStatus") == "78"
        assert service.unit_property("SubState") == "failed"
        service.until(lambda cause=cause: cause in service.messages("-u cronlite"))

    # A caller of the socket is neither left hanging nor the cause of endless starts.
    refusal = service.attempt("cronlite add hello @yearly true")
    assert refusal.returncode == 1
    assert "damaged" in refusal.stderr or "journalctl" in refusal.stderr
    service.until(lambda: service.unit_property("SubState", "cronlite.socket") == "listening")


def test_the_watchdog_spares_an_idle_scheduler_and_replaces_a_stuck_one(host):
    # A signal handler runs in the scheduler's thread, so this blocks that one and no other.
    jam = "import signal, time; signal.signal(signal.SIGUSR1, lambda *_, t=time: t.sleep(3600))"
    host.write("/opt/cronlite/lib/python3.11/site-packages/jam.pth", jam)
    host.write("/etc/systemd/system/cronlite.service.d/quick.conf", "[Service]\nWatchdogSec=4s\n")
    host.run("cronlite install; systemctl start cronlite")
    pid, pings = main_pid(host), set()
    host.until(
        lambda: pings.add(host.unit_property("WatchdogTimestampMonotonic")) or len(pings) > 3
    )
    assert main_pid(host) == pid

    host.run(f"kill -USR1 {pid}")
    host.until(lambda: restarted_since(host, pid))
    assert "Watchdog timeout" in host.messages("-u cronlite")


def test_the_service_takes_over_from_an_agent_that_a_command_started(host):
    job = "until test -e /run/release; do sleep 0.1; done"
    host.run(f"cronlite add early @yearly '{job}'; cronlite trigger early --no-wait")

    host.run("cronlite install; systemctl enable --now cronlite; touch /run/release")
    host.until(lambda: succeeded(host, "early"))
    assert host.api("/jobs")["jobs"][0]["name"] == "early"
