import asyncio
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from cronlite.agent.retention import Retention
from cronlite.background import Background
from cronlite.errors import ConflictError
from tests.harness import wait_for

DAY = 86_400


@pytest.fixture
def rig_with(make_rig):
    return lambda **settings: make_rig(**{"keep_newest": 2, **settings})


def sweep(rig):
    async def once():
        await Retention(rig.coordinator, Background("retention")).sweep()

    asyncio.run(once())


def test_old_runs_go_but_the_newest_stay_and_ids_are_not_reused(rig_with):
    rig = rig_with(keep_for="2d")
    rig.add("daily", expression="0 1 * * *", ends_at="2027-03-06")
    rig.go(5.5 * DAY, finishing=True)
    sweep(rig)
    assert [run.id for run in rig.runs("daily")] == [5, 6]
    rig.go(20 * DAY)
    sweep(rig)
    assert len(rig.runs("daily")) == 2
    assert rig.query("SELECT count(*) FROM attempts") == [(2,)]
    with pytest.raises(ConflictError, match="pruned"):
        rig.backfill("daily", "2027-03-04", "2027-03-05")
    rig.restart()
    assert rig.service.trigger("daily", "tester")["id"] == 7


def test_age_counts_from_when_a_run_ended(rig_with):
    rig = rig_with(keep_for="2d")
    rig.add("daily", expression="0 1 * * *")
    rig.backfill("daily", "2026-01-01", "2026-01-10")
    rig.finish_all()
    sweep(rig)
    assert len(rig.runs("daily")) == 10


def test_the_count_is_capped_except_for_what_a_dependent_needs(rig_with):
    rig = rig_with(keep_runs=3)
    rig.add("hourly", expression="0 * * * *")
    rig.add("alone", expression="0 * * * *")
    rig.add("daily", expression="30 23 * * *", depends_on=[{"job": "hourly", "window": "all"}])
    rig.go("2027-03-02T10:10:00", finishing=True)
    sweep(rig)
    assert (len(rig.runs("alone")), len(rig.runs("hourly"))) == (3, 11)
    rig.go("23:40", finishing=True)
    assert rig.last("daily").state == "success"


def test_a_run_that_is_still_open_is_never_pruned(rig_with):
    rig = rig_with(keep_runs=2)
    rig.add("slow", expression="* * * * *", overlap="skip")
    rig.go("00:10")
    sweep(rig)
    assert rig.states("slow") == ["running", "skipped", "skipped"]


def test_pruning_by_age_rests_for_a_day_after_a_large_step(rig_with):
    rig = rig_with(keep_for="2d")
    rig.add("hourly", expression="0 * * * *", ends_at="2027-03-01T05:00")
    rig.go("06:00", finishing=True)
    rig.stop()
    rig.now += 400 * DAY
    rig.start(tick=False)
    sweep(rig)
    assert len(rig.runs("hourly")) == 5
    rig.go(DAY + 1)
    sweep(rig)
    assert len(rig.runs("hourly")) == 2


def test_logs_are_capped_in_total_and_those_of_successes_go_first(home):
    home.configure('logs_total = "350K"\n')
    home.start()
    home.add("good", "head -c 100000 /dev/zero")
    home.add("bad", "head -c 100000 /dev/zero; exit 1")
    ids = [home.run(name)["id"] for name in ("bad", "good", "good", "good", "good")]

    def kept():
        return [run_id for run_id in ids if Path(home.places.log(run_id, 1)).exists()]

    wait_for(lambda: kept() == [ids[0], *ids[3:]], "the oldest successes' logs to go")
    assert home.client.run(ids[1])["attempts"][0]["tail"]


def test_a_pruned_run_takes_its_log_with_it(home):
    home.configure("keep_runs = 2\nkeep_newest = 1\n")
    home.start()
    home.add("job", "echo hello")
    ids = [home.run("job")["id"] for _ in range(4)]
    wait_for(lambda: [run["id"] for run in home.runs("job")] == ids[:1:-1])
    wait_for(lambda: not Path(home.places.log(ids[0], 1)).exists())


def test_the_write_ahead_log_is_emptied_between_commits(agent):
    def jobs_in_the_database_itself():
        copy = shutil.copy(agent.places.database, agent.path / "copy.db")
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(copy)) as db:
            return db.execute("SELECT count(*) FROM jobs").fetchone()[0]

    for number in range(30):
        agent.add(f"job{number}")
    wait_for(jobs_in_the_database_itself)
