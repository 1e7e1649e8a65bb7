import json
import sys
from typing import NamedTuple

import pytest

from cronlite.cli import main


class Printed(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cronlite(home, monkeypatch, capsys):
    """The command line, in this process since that is quicker, with its exit status checked."""
    monkeypatch.setenv("CRONLITE_HOME", str(home.path))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.delenv("CRONLITE_DEBUG", raising=False)
    monkeypatch.chdir(home.path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["cronlite", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = Printed(*capsys.readouterr())
        assert stop.value.code == status, printed
        return printed

    return run


@pytest.fixture
def night(agent):
    """Two extracts, a join and a report, of whose night of 2 March 2025 `payments` has failed."""
    daily = {"timezone": "UTC", "command": "echo $CRONLITE_JOB", "tags": ["nightly"]}
    bank = 'test -e "$CRONLITE_HOME/bank-is-up" || { echo no route to bank; exit 3; }'
    agent.client.add_jobs(
        [
            {**daily, "name": "orders", "expression": "0 2 2 3 *"},
            {**daily, "name": "payments", "expression": "15 2 2 3 *", "command": bank},
            {
                **daily,
                "name": "join",
                "expression": "30 2 2 3 *",
                "depends_on": ["orders", "payments"],
            },
            {"name": "report", "command": "true", "depends_on": ["join"]},
        ]
    )
    begun = agent.client.start_backfill("report", "2025-03-02", "2025-03-02", upstream=True)
    agent.client.wait_backfill(begun["id"])
    return agent
