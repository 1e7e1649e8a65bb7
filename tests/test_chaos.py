"""The agent is killed again and again under load. The jobs' own ledger and the history must agree.

`make test-chaos` does it 200 times.
"""

import os
import random
import sqlite3
import time
from collections import Counter
from contextlib import closing

import pytest

from tests.harness import wait_for

KILLS = int(os.environ.get("CRONLITE_KILLS", "12"))
EVERY_SECOND = "* * * * * *"
# These fail at once and retry at once, so that a kill mostly finds the agent in mid-step.
RESTLESS = {"success_codes": [255], "max_retries": 40, "retry_strategy": "fixed", "retry_delay": 0}
COMMAND = """
me="$CRONLITE_RUN_ID $CRONLITE_ATTEMPT"
echo "began $me" >> ledger
echo "first $me"
sleep {seconds}
code=$(( ($CRONLITE_RUN_ID + $CRONLITE_ATTEMPT) % 5 ? 0 : 1 + $CRONLITE_RUN_ID % 100 ))
echo "last $me"
echo "ended $me $code" >> ledger
exit $code
"""


def jobs(folder):
    def job(name, seconds, **keys):
        command = COMMAND.format(seconds=seconds)
        retries = {"max_retries": 2, "retry_delay": 0.05}
        return {"name": name, "command": command, "working_dir": str(folder), **retries, **keys}

    ticking = {"expression": EVERY_SECOND, "overlap": "allow", "catch_up": "all"}
    return [
        *(job(f"tick{n}", n * n / 100, **ticking) for n in range(12)),
        job("source", 0.02, **ticking),
        job("left", 0, depends_on=["source"], overlap="allow"),
        job("right", 0.3, depends_on=["source"], overlap="allow"),
        job("join", 0, depends_on=["left", "right"], overlap="allow"),
        *(job(f"loop{n}", 0, expression=EVERY_SECOND, **RESTLESS) for n in range(3)),
    ]


def query(home, sql):
    with closing(sqlite3.connect(f"file:{home.places.database}?mode=ro", uri=True)) as db:
        return db.execute(sql).fetchall()


@pytest.mark.timeout(300 + 10 * KILLS)
def test_no_attempt_is_lost_doubled_or_misreported_however_the_agent_is_killed(home):
    chance, definitions = random.Random(KILLS), jobs(home.path)
    home.start()
    home.client.add_jobs(definitions)
    for _ in range(KILLS):
        time.sleep(chance.uniform(0, 0.7))
        home.kill()
        if chance.random() < 0.3:
            # Also while it starts, and recovers from the last kill.
            home.start(wait=False)
            time.sleep(chance.uniform(0, 0.5))
            home.kill()
        home.start()
    home.client.pause(*(job["name"] for job in definitions if "expression" in job))
    unended = "SELECT 1 FROM runs WHERE state IN ('waiting', 'running', 'retrying')"
    wait_for(lambda: not query(home, unended), "every run to end")

    lines = [line.split() for line in (home.path / "ledger").read_text().splitlines()]
    began = Counter(tuple(map(int, line[1:])) for line in lines if line[0] == "began")
    ended = sorted(tuple(map(int, line[1:])) for line in lines if line[0] == "ended")
    history = query(home, "SELECT run_id, number, exit_code, tail FROM attempts ORDER BY 1, 2")
    print(f"{KILLS} rounds of kills, {len(history)} attempts")
    assert len(history) > 10 * KILLS
    assert [attempt[:3] for attempt in history] == ended
    assert began == Counter(attempt[:2] for attempt in history)
    for run_id, number, _, tail in history:
        with open(home.places.log(run_id, number)) as log:
            assert log.read() == tail == f"first {run_id} {number}\nlast {run_id} {number}\n"

    slots = "SELECT job, max(logical_time) - min(logical_time) + 1, count(*) FROM runs"
    for job, seconds, records in query(home, f"{slots} WHERE state != 'skipped' GROUP BY job"):
        assert job.startswith("loop") or records == seconds, job
    # Only a slot that the pause skipped may leave others blocked.
    paused = "SELECT logical_time FROM runs WHERE cause = 'paused'"
    unrun = f"state = 'missed' OR (state = 'blocked' AND logical_time NOT IN ({paused}))"
    assert not query(home, f"SELECT job, reason FROM runs WHERE {unrun}")
    wait_for(lambda: len(os.listdir(home.places.runners)) == 1, "the older runners to be gone")
