"""The real scheduler, service and store on a clock that the test moves, with no processes.

rig = Rig(tmp_path, "2027-03-01T00:00:00+00:00")
rig.add("orders", expression="0 2 * * *")
rig.go("02:00"); rig.finish("orders", exit_code=1)
assert rig.states("orders") == ["failed"]
"""

import random
from datetime import UTC, datetime

import pytest

from cronlite.agent.backfill_request import BackfillRequest
from cronlite.agent.coordinator import Coordinator
from cronlite.agent.launches import launch_for
from cronlite.agent.service import Service
from cronlite.jobs.job import Job
from cronlite.jobs.settings import Settings
from cronlite.places import Places
from cronlite.reports import Reports
from cronlite.runs.attempts import Outcome
from cronlite.runs.result_file import Report
from cronlite.scheduler.scheduler import Mode
from cronlite.store.rows import select_runs


class Rig:
    def __init__(self, folder, start="2027-03-01T00:00:00+00:00", **settings):
        self.places = Places.home(folder)
        self.settings = Settings(**settings)
        self.now = datetime.fromisoformat(start).timestamp()
        self.boot_id = "first boot"
        self.running = {}
        """Launches that have not been finished, by run id and attempt."""
        self.launched = []
        self.killed = []
        self.coordinator = None
        self.start()

    def start(self, mode=Mode.SCHEDULING, tick=True):
        """Start an agent on the store, as after a crash of the one before."""
        self.stop()
        self.coordinator = coordinator = Coordinator(
            self.places,
            self.settings,
            mode,
            self.boot_id,
            clock=lambda: self.now,
            random=random.Random(0).random,
        )
        coordinator._db.execute("PRAGMA synchronous = OFF")  # No test here cuts the power.
        self.reports = Reports(
            coordinator.snapshot,
            self.places,
            lambda: None,
            lambda: coordinator.settings,
            lambda: self.now,
        )
        self.service = Service(coordinator, self.reports)
        coordinator.on_commit.append(self._carry_out)
        if not tick:
            return
        if mode is Mode.SCHEDULING:
            with coordinator.holding_back():
                coordinator.begin_uptime()
        self.tick()

    def stop(self):
        if self.coordinator:
            self.coordinator.close()
            self.coordinator = None

    def restart(self, at=None, mode=Mode.SCHEDULING):
        """Be down until `at`."""
        self.stop()
        self.now = self.now if at is None else self.time(at)
        self.start(mode)

    def time(self, when):
        """Seconds from now, a UTC time today such as "02:30", or an ISO time (UTC if naive)."""
        if not isinstance(when, str):
            return self.now + when
        if len(when) <= 8:
            when = f"{datetime.fromtimestamp(self.now, UTC).date()}T{when}"
        moment = datetime.fromisoformat(when)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()

    def tick(self):
        while True:
            with self.coordinator.step():
                pass
            wake = self.coordinator.scheduler.next_wake()
            if wake is None or wake > self.now:
                return

    def go(self, until, finishing=False):
        """Let time pass with the agent awake. With `finishing`, attempts succeed at once."""
        end = self.time(until)
        while True:
            if finishing:
                self.finish_all()
            wake = self.coordinator.scheduler.next_wake()
            if wake is None or wake > end:
                break
            self.now = max(self.now, wake)
            self.tick()
        self.now = end

    def jump(self, to):
        """Step the clock, either way, or wake from a suspend."""
        self.now = self.time(to)
        self.tick()

    def add(self, name, command="true", **keys):
        if keys.get("expression"):
            keys.setdefault("timezone", "UTC")
        self.service.add_jobs([Job(name=name, command=command, **keys)], "tester")

    def backfill(self, job, first, last, **options):
        request = BackfillRequest(from_=first, to=last, **options)
        view = self.service.backfill(job, request, "tester")
        self.tick()
        return view

    def finish(self, job, exit_code=0, *, failure=None, stopped_by=None, tail="", **report):
        """End the oldest attempt or probe of a job."""
        key = next(key for key, launch in self.running.items() if launch.job == job)
        self.end(key, exit_code, failure=failure, stopped_by=stopped_by, tail=tail, **report)

    def end(self, key, exit_code=0, *, failure=None, stopped_by=None, tail="", **report):
        del self.running[key]
        outcome = self.outcome(key, exit_code, failure, stopped_by, tail, Report(**report))
        with self.coordinator.step() as scheduler:
            scheduler.attempt_ended(outcome)
        self.tick()

    def outcome(self, key, exit_code=0, failure=None, stopped_by=None, tail="", report=None):
        return Outcome(
            run_id=key[0],
            attempt=key[1],
            finished_at=self.now,
            exit_code=exit_code,
            failure=failure or ("exit" if exit_code else None),
            stopped_by=stopped_by,
            tail=tail,
            output_bytes=len(tail),
            report=report or Report(),
        )

    def finish_all(self):
        while self.running:
            self.end(next(iter(self.running)))

    def runs(self, job):
        with self.coordinator.snapshot() as db:
            return select_runs(db, "WHERE job = ? ORDER BY logical_time, id", job)

    def last(self, job):
        return self.runs(job)[-1]

    def states(self, job):
        return [run.state for run in self.runs(job)]

    def busy(self):
        """The jobs that have an attempt or probe going, in the order in which they started."""
        return [launch.job for launch in self.running.values()]

    def slots_launched(self, job):
        return [each.env["CRONLITE_LOGICAL_TIME"] for each in self.launched if each.job == job]

    def alerts(self):
        return self.query("SELECT event, job FROM alerts ORDER BY id")

    def query(self, sql, *parameters):
        with self.coordinator.snapshot() as db:
            return db.execute(sql, parameters).fetchall()

    def _carry_out(self, orders, _events):
        for start in orders.starts:
            launch = launch_for(start, self.places, self.settings.log_max, journal=False)
            self.running[launch.key] = launch
            self.launched.append(launch)
        self.killed += orders.kills


@pytest.fixture
def make_rig(tmp_path):
    made = []

    def make(*arguments, **settings):
        folder = tmp_path / str(len(made))
        folder.mkdir()
        made.append(Rig(folder, *arguments, **settings))
        return made[-1]

    yield make
    for rig in made:
        rig.stop()


@pytest.fixture
def rig(make_rig):
    """An agent that has just started, at midnight UTC on Monday 1 March 2027."""
    return make_rig()
