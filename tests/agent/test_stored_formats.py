"""A store from any released version opens whole, and its unfinished work goes on."""

from contextlib import closing
from pathlib import Path

import pytest

from cronlite.store.database import MEMORY, open_writer
from tests.fixtures import write_store
from tests.scheduler.rig import Rig
from tests.store.old_stores import as_left_by_an_agent

SCHEMA = "SELECT type, name, sql FROM sqlite_schema ORDER BY name"


@pytest.fixture(
    params=sorted(Path(write_store.__file__).parent.glob("format-*.db")), ids=lambda path: path.stem
)
def opened(request, tmp_path):
    as_left_by_an_agent(request.param, tmp_path / "cronlite.db")
    rig = Rig(tmp_path, write_store.STOPPED_AT)
    yield rig
    rig.stop()


def test_it_ends_up_with_the_schema_of_a_new_store(opened):
    with closing(open_writer(MEMORY)) as new:
        assert opened.query(SCHEMA) == new.execute(SCHEMA).fetchall()


def test_its_jobs_and_history_are_whole(opened):
    reports = opened.reports
    assert reports.job_names() == ["archive", "fetch", "orders", "poll", "report"]
    assert reports.job("report")["command"] == ["./report", "--all"]
    assert reports.job("fetch")["source"] == "/srv/jobs.toml"
    assert opened.states("orders") == ["success", "failed"]
    assert reports.run(opened.last("orders").id)["attempts"][0]["tail"] == "connection refused\n"
    assert sum(run.slots for run in opened.runs("poll")) == 27 * 12
    assert ("failure", "orders") in opened.alerts()


def test_its_unfinished_work_goes_on(opened):
    running = next(run for run in opened.runs("archive") if run.state == "running")
    opened.running[running.id, 1] = None
    opened.finish_all()
    assert opened.reports.backfill(1)["succeeded"] == 5
    opened.service.rerun_job("orders", "tester")
    opened.go("05:00", finishing=True)
    assert opened.states("report") == ["success", "success"]
    assert (opened.last("fetch").state, opened.launched[-1].env["FULL"]) == ("success", "1")


def test_what_it_left_undone_is_owed(opened):
    owed = {each["job"]: each["owed"] for each in opened.reports.failures()["failures"]}
    assert (owed["orders"], owed["report"]) == ({"failed": 1}, {"blocked": 1})
