"""A template of 10,000 beside one of 1,000: ten times the members may cost about ten times as much.

The pipeline is a group, a group of counterparts behind it, one job behind all of those, and a
handler for any failure.
"""

import time

import pytest

from cronlite.jobs.checks.review import Review
from cronlite.jobs.files.job_file import read_job_files
from tests.harness import Home
from tests.scheduler.rig import Rig

pytestmark = pytest.mark.timeout(1800)

SMALL, LARGE = 1_000, 10_000
MOST_FOR_EACH_MEMBER = 2
PIPELINE = """
[vars]
SHARDS = {shards}

[defaults]
timezone = "UTC"
command = ["true"]

[jobs.{extract}]
{renamed}
expression = "0 2 * * *"
for_each = {{ SHARD = "{{{{ SHARDS }}}}" }}
writes = ["raw/{{{{ SHARD }}}}"]

[jobs.load]
for_each = {{ SHARD = "{{{{ SHARDS }}}}" }}
depends_on = ["{extract}"]
reads = ["raw/{{{{ SHARD }}}}"]

[jobs.report]
depends_on = ["load"]

[jobs.handler]
depends_on = [{{ job = "{extract}", on = "failure" }}]
needs = "any"
"""


def write_pipeline(folder, members, extract="extract"):
    renamed = "" if extract == "extract" else 'renamed_from = "extract"'
    path = folder / "jobs.toml"
    path.write_text(PIPELINE.format(shards=list(range(members)), extract=extract, renamed=renamed))
    return str(path)


def cpu_times(folder, members):
    """Of the scheduler, store and reports, with no processes."""
    folder.mkdir()
    rig, took = Rig(folder), {}

    def timed(what, work):
        began = time.process_time()
        work()
        took[what] = time.process_time() - began

    def apply(path):
        rig.service.apply(path, read_job_files([path]).definitions, {}, "bench")

    def end_all(exit_code=0):
        rig.tick()
        while rig.running:
            with rig.coordinator.step() as scheduler:
                for key in list(rig.running)[:8]:
                    code = exit_code if rig.running.pop(key).job.startswith("extract") else 0
                    scheduler.attempt_ended(rig.outcome(key, code))

    def night(day, exit_code):
        rig.go(f"2027-03-0{day}T02:00")
        end_all(exit_code)

    path, service, reports = write_pipeline(folder, members), rig.service, rig.reports
    timed("check", lambda: Review([path], rig.now, None))
    timed("apply", lambda: apply(path))
    timed("a night that succeeds", lambda: night(1, 0))
    timed("a night that fails", lambda: night(2, 1))
    timed("list", lambda: reports.jobs(fold=True))
    timed("status", reports.status)
    timed("failures", reports.failures)
    timed("why", lambda: reports.why("extract"))
    timed("graph", lambda: reports.graph("report"))
    timed("grid", lambda: reports.grid("report", columns=1))
    timed("export", reports.export)
    timed("rerun", lambda: (service.rerun_job("extract", "bench"), end_all()))
    timed("trigger", lambda: (service.trigger("extract", "bench", downstream=True), end_all()))
    day = "2027-02-27"
    timed("backfill", lambda: (rig.backfill("extract", day, day, downstream=True), end_all()))
    assert rig.states("report") == ["success"] * 4
    timed("one more member", lambda: apply(write_pipeline(folder, members + 1)))
    timed("rename", lambda: apply(write_pipeline(folder, members + 1, "pull")))
    assert rig.states("pull.0") == ["success"] * 4
    rig.stop()
    return took


def wall_times(folder, members):
    """Of the command line, with a real agent and real processes."""
    took = {}
    with Home(folder) as home:
        path = write_pipeline(home.start().path, members)
        began = time.perf_counter()
        home.cli("apply", path)
        took["`apply`"], began = time.perf_counter() - began, time.perf_counter()
        backfill = home.client.start_backfill("report", "2025-03-01", "2025-03-01", upstream=True)
        assert home.client.wait_backfill(backfill["id"])["succeeded"] == 2 * members + 1
        took["a whole day's runs"] = time.perf_counter() - began
    return took


@pytest.mark.parametrize("measure", [cpu_times, wall_times])
def test_a_template_costs_in_proportion_to_its_members(measure, tmp_path, score):
    small, large = (measure(tmp_path / str(size), size) for size in (SMALL, LARGE))
    for what, seconds in large.items():
        growth = seconds / small[what] * SMALL / LARGE
        score(
            f"a template of {LARGE:,}, {measure.__name__.replace('_', ' ')}: {what}",
            f"{seconds:.2f} s",
            f"{growth:.1f}x that of {SMALL:,} for each member; target {MOST_FOR_EACH_MEMBER}x",
            growth <= MOST_FOR_EACH_MEMBER,
        )
