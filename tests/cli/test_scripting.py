"""What scripts rely on: JSON from every report, and no agent started by merely asking."""

import socket

import pytest


def test_every_report_prints_json_and_nothing_else(cronlite, night):
    (night.path / "more.toml").write_text('[jobs.more]\ncommand = "true"\n')
    for line in (
        "explain @daily",
        "next @daily",
        "list",
        "show payments",
        "check more.toml",
        "apply more.toml --dry-run",
        "export",
        "history",
        "failures",
        "backfill orders --from 2024-03-02 --to 2024-03-02 --dry-run",
        "status",
        "status --at now",
        "why payments",
        "graph",
        "stats",
        "upcoming",
    ):
        done = cronlite(*line.split(), "--json")
        assert done.json, line


@pytest.mark.parametrize("line", ["explain @daily", "next @daily", "check jobs.toml", "doctor"])
def test_asking_never_touches_the_socket_that_would_activate_an_agent(home, line):
    (home.path / "jobs.toml").write_text('[jobs.one]\ncommand = "true"\n')
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(home.places.socket)
        listener.listen()
        listener.setblocking(False)
        assert home.cli(*line.split(), status=None).stdout
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert not home.pids()
