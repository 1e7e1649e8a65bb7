"""What becomes of a running job when its service restarts, or its host goes down."""

UNTIL_RELEASED = "touch /run/began; until test -e /run/release; do sleep 0.1; done"


def start(host, command):
    host.run(f"cronlite add long @yearly '{command}'; cronlite trigger long --no-wait")
    host.until(lambda: host.exists("/run/began"))


def ended(host):
    [run] = host.until(lambda: [run for run in host.runs("long") if run["state"] != "running"])
    [attempt] = run["attempts"]
    return run, attempt


def test_a_job_survives_a_restart_and_systemd_sees_nothing_left_over(service):
    start(service, f"echo before; {UNTIL_RELEASED}; echo after; exit 7")
    service.run("systemctl restart cronlite")
    assert service.runs("long")[0]["state"] == "running"
    service.run("touch /run/release")

    run, attempt = ended(service)
    assert (run["state"], attempt["exit_code"]) == ("failed", 7)
    assert service.run("cronlite logs long") == "before\nafter"
    service.until(lambda: "after" in service.messages("-u cronlite").splitlines())
    assert service.messages("_PID=1 --priority=info --grep='left-over|remains running' || :") == ""


def test_a_shutdown_gives_jobs_a_term_and_is_recorded_as_what_it_was(service):
    start(service, f'trap "echo tidied > /var/tidied; exit 143" TERM; {UNTIL_RELEASED}')
    service.reboot()

    run, _ = ended(service)
    assert service.run("cat /var/tidied") == "tidied"
    assert run["state"] == "failed"
    assert "shut" in run["reason"]


def test_after_a_power_cut_the_attempt_is_lost(service):
    start(service, UNTIL_RELEASED)
    service.cut_power()
    service.boot()

    run, attempt = ended(service)
    assert (run["state"], attempt["failure"]) == ("failed", "lost")
