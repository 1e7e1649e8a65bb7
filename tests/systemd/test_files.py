"""`on_file` under the system's agent."""


def test_a_users_sandboxed_job_gets_its_file(service):
    service.run("mkdir ~/in", user="bob")
    service.run(
        """cronlite add ingest 'cat "$CRONLITE_FILE"' --on-file '~/in/*' --on-file-settle 0 \\
        --user bob --systemd ProtectSystem=strict"""
    )
    service.run("echo whole > ~/in/'a $b'; touch ~/in/$'\\xff'", user="bob")

    def ended():
        runs = [run for run in service.runs("ingest") if run["finished_at"]]
        return len(runs) == 2 and {run["state"]: run for run in runs}

    runs = service.until(ended)
    assert service.run(f"cronlite logs {runs['success']['id']}") == "whole"
    assert "which is not UTF-8" in runs["failed"]["reason"]
    service.run("systemctl stop cronlite.socket cronlite")
    service.until(lambda: service.attempt("pgrep --full '[c]ronlite.watcher'").returncode)
