"""Reports on histories that nobody planned: random edits, failures, crashes and clock steps."""

from datetime import UTC, datetime

import pytest

from tests.scheduler.simulation import Simulation


class Watched(Simulation):
    """Asks about everything now and then, and remembers what was running."""

    def __init__(self, folder, seed):
        self.seen = []
        self.repeated_until = 0
        super().__init__(folder, seed)

    def pass_time(self):
        super().pass_time()
        if self.random.random() < 0.15:
            self.look()

    def step_clock(self):
        before = self.now
        super().step_clock()
        if self.now < before:
            # A time that comes twice has no one answer.
            self.repeated_until = max(self.repeated_until, before)
            self.seen = [(time, running) for time, running in self.seen if time < self.now]

    def look(self):
        reports = self.reports
        status = reports.status(limit=1000)
        self.go(0.002)
        if self.now - 0.001 > self.repeated_until:
            self.seen.append((self.now - 0.001, {run["id"] for run in status["running"]}))
        sentences = [
            each["summary"] for each in status["attention"] + reports.failures()["failures"]
        ]
        for run in reports.runs(limit=25)["runs"]:
            why = reports.why_run(run["id"])
            assert why["state"] == run["state"]
            sentences += [why["summary"], *why["notes"]]
        for job in reports.job_names():
            for at in (None, "today", "10m ago"):
                why = reports.why(job, at=at)
                sentences += [why["summary"], *why["notes"]]
            grid = reports.grid(job, columns=5)
            for index, column in enumerate(grid["columns"]):
                states = {cell["state"] for row in grid["rows"] if (cell := row["cells"][index])}
                assert column["state"] != "success" or states <= {"success", "skipped"}
            reports.graph(job)
        for report in (reports.pipelines, reports.timeline, reports.stats, reports.upcoming):
            assert report()
        assert not [each for each in sentences if "None" in each or each.endswith((" ", ":"))]


@pytest.mark.parametrize("seed", range(2))
def test_every_report_has_an_answer_and_the_past_is_as_it_was_seen(tmp_path, seed):
    host = Watched(tmp_path, seed)
    host.run(400)
    host.look()
    assert host.seen
    for time, running in host.seen:
        jobs = host.reports.status_at(datetime.fromtimestamp(time, UTC).isoformat())["jobs"]
        then = {job["job"] for job in jobs if job["run"] and job["run"]["state"] == "running"}
        # A job may have been renamed since, and its past with it.
        names = {host.reports.run(run_id)["job"] for run_id in running}
        assert then == names & {job["job"] for job in jobs}
    host.stop()
