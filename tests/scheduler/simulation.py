"""Random jobs, edits, failures, crashes and clock steps against the real scheduler and store.

python -m tests.scheduler.simulation EVENTS [FIRST_SEED]
"""

import logging
import random
import sqlite3
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from cronlite.agent.host_zones import follow_calendars
from cronlite.errors import ConflictError, InvalidError, NotFoundError, UnavailableError
from cronlite.problems import ScheduleError
from cronlite.runs.result_file import Report
from cronlite.scheduler.scheduler import Mode
from tests.scheduler.drop_folder import GLOBS, DropFolder
from tests.scheduler.lineage import RETRIES_PER_SLOT, Lineage, outputs_of
from tests.scheduler.names import Names, joined_after
from tests.scheduler.oracle import Oracle
from tests.scheduler.rig import Rig

EVENTS_PER_SEED = 500
POOL_SLOTS = 2
NAMES = [f"job{number}" for number in range(10)]
EXPRESSIONS = ["*/2 * * * *", "*/5 * * * *", "7 * * * *", "@every 3m", "@after 20m", None, None]
ENDINGS = [{}] * 12 + [
    {"exit_code": 1},
    {"exit_code": 1},
    {"exit_code": 1, "report": Report(http_status=429, retry_after=90)},
    {"exit_code": 1, "failure": "lost"},
    {"exit_code": 1, "report": Report(failure="not_ready")},
    {"report": Report(skip="nothing new")},
]
REFUSALS = (ConflictError, InvalidError, NotFoundError, ScheduleError)


class Simulation(Rig):
    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        self.started = set()
        self.succeeded = set()
        self.edited_at = {}
        """For each job, the highest run id at its last edit: later runs saw its present form."""
        self.parallel = set()
        self.in_pool = set()
        self.hung = set()
        """The jobs whose attempts and probes do not end unless they are cancelled."""
        self.oracle = Oracle(self)
        self.folder = DropFolder(self)
        self.lineage = Lineage(self)
        self.names = Names(self)
        self.calendar = Path(folder, "closed.txt")
        self.calendar.write_text("2027-03-02\n")
        pool = {"slots": POOL_SLOTS, "retry_slots": 1, "retries_per_minute": 4, "retry_budget": 50}
        pool["retry_budget_per_slot"] = RETRIES_PER_SLOT
        super().__init__(folder, workers=self.random.choice([1, 4, 12]), pools={"shared": pool})

    def run(self, events):
        actions = {
            self.pass_time: 25,
            self.end_attempts: 40,
            self.add_job: 3,
            self.edit_job: 3,
            self.pause_or_resume: 2,
            self.remove_job: 1,
            self.names.rename: 1.5,
            self.names.add_or_resize_group: 2.5,
            self.move_calendar: 0.5,
            self.trigger: 3,
            self.rerun: 5,
            self.mark: 3,
            self.cancel: 3,
            self.start_backfill: 2,
            self.cancel_backfill: 0.5,
            self.crash: 4,
            self.lose_a_commit: 3,
            self.step_clock: 1,
            self.hang_or_recover: 2,
            self.sit_for_an_hour: 0.3,
            self.move_schedule: 1.5,
            self.acknowledge: 2,
            self.clear_the_way: 4,
            self.hold_or_release: 1,
            self.watch_files: 1.5,
            self.folder.write: 8,
            self.folder.close: 2,
            self.folder.remove: 1,
        }
        for action in self.random.choices(list(actions), list(actions.values()), k=events):
            with suppress(*REFUSALS):
                action()
            self.folder.watch()
            self.tick()
            self.oracle.check()
        self.drain()
        self.check_records()

    def start(self, *arguments, **options):
        super().start(*arguments, **options)
        self.reports.snapshot = lambda: nullcontext(self.coordinator._db)

    def query(self, sql, *parameters):
        """Between steps the writer's connection sees only what is committed, and is quicker."""
        return self.coordinator._db.execute(sql, parameters).fetchall()

    def outcome(self, key, *arguments, **options):
        outcome = super().outcome(key, *arguments, **options)
        return replace(outcome, report=replace(outcome.report, outputs=outputs_of(*key)))

    # Events

    def pass_time(self):
        self.go(self.random.choice([1, 20, 60, 150]))

    def end_attempts(self):
        for key in self.random.sample(list(self.running), min(3, len(self.running))):
            ending = dict(self.random.choice(ENDINGS))
            if key in self.killed:
                ending = {"exit_code": 1, "stopped_by": "cancel"}
            elif self.running[key].job in self.hung:
                continue
            del self.running[key]
            with self.coordinator.step() as scheduler:
                scheduler.attempt_ended(self.outcome(key, **ending))

    def hang_or_recover(self):
        self.hung = self.hung | {self.any_job()} if self.coin() else set()

    def hold_or_release(self):
        if self.coin():
            self.service.release("simulation")
        else:
            tag, length = self.random.choice([None, "db"]), self.random.choice([30, 300, 900])
            self.service.hold("repairs", "simulation", tag=tag, for_=length)

    def is_held(self, job):
        now = self.coordinator.scheduler.tracker.now
        tags = self.query("SELECT tag FROM holds WHERE until > ?", now)
        return any(tag is None or tag in job.tags for (tag,) in tags)

    def sit_for_an_hour(self):
        self.go(3700)

    def acknowledge(self):
        if self.coin():
            self.service.ack_job(self.any_name(), "simulation")
        else:
            self.service.ack(self.recent_run(), "simulation")

    def clear_the_way(self):
        """Or a job with `after_previous` would spend most of its life blocked."""
        for name in [name for name, entry in self.jobs.items() if entry.job.after_previous]:
            owed = [run for run in self.runs(name) if run.owed and not run.is_open]
            with self.coordinator.step() as scheduler:
                scheduler.acks.acknowledge(owed[:-3] or owed[:1], "simulation")

    def move_schedule(self):
        """To once a day, a little later or earlier than now."""
        at = datetime.fromtimestamp(self.now + self.random.choice([-900, 600, 3000]), UTC)
        self.edit(self.any_job(), {"expression": f"{at.minute} {at.hour} * * *", "timezone": "UTC"})

    def add_job(self):
        if len(self.jobs) < 8:
            name = self.random.choice([name for name in NAMES if name not in self.jobs])
            self.add(name, **self.random_keys())
            self.edited_at[name] = self.newest_id()

    def watch_files(self):
        """Give a job a glob, or change the one that a job has or take it away."""
        choice = self.random.choice
        name = choice([*self.folder.globs, self.any_job()])
        on_file = {"glob": choice(GLOBS), "settle": choice([0, 2])} if choice(range(6)) else None
        alone = {"expression": None, "depends_on": [], "inputs": None, "after_previous": None}
        self.edit(name, {"on_file": on_file, **alone})
        self.folder.follow_jobs()

    def edit_job(self):
        keys = self.random_keys()
        inputs = keys.pop("inputs")
        changes = dict(self.random.sample(list(keys.items()), 3))
        self.edit(self.any_job(), changes | ({"inputs": inputs} if "depends_on" in changes else {}))

    def edit(self, name, changes):
        catalog = self.coordinator.catalog
        name = (name in self.jobs and self.jobs[name].job.group) or name
        own = [each.job.name for each in catalog.select(name)]
        affected = [*own, *(each.job.name for each in catalog.descendants(own))]
        self.edited_at |= dict.fromkeys(affected, sys.maxsize)
        try:
            self.service.edit_job(name, changes, "simulation")
        finally:
            own = [each.job.name for each in catalog.select(name)]
            self.edited_at |= dict.fromkeys([*own, *affected], self.newest_id())

    def pause_or_resume(self):
        verb = self.random.choice([self.service.pause, self.service.resume, self.service.resume])
        verb([self.any_name()], "simulation")

    def remove_job(self):
        self.service.remove_job(self.any_name(), "simulation")

    def move_calendar(self):
        """The file is away for a few events."""
        away = self.calendar.rename(self.calendar.with_name("away"))
        follow_calendars(self.coordinator)
        for action in self.random.choices(
            [self.pass_time, self.end_attempts, self.rerun, self.crash, self.pause_or_resume], k=6
        ):
            with suppress(*REFUSALS):
                action()
            self.tick()
        away.rename(self.calendar)
        follow_calendars(self.coordinator)

    def trigger(self):
        self.service.trigger(self.any_name(), "simulation", downstream=self.coin())

    def rerun(self):
        env, launches = self.random_env(), len(self.launched)
        options = {"downstream": self.coin(), "ignore_upstreams": self.random.random() < 0.2}
        if self.coin():
            run = self.service.rerun(self.recent_run(), "simulation", env=env, **options)
        else:
            run = self.service.rerun_job(self.any_name(), "simulation", env=env, **options)
        for launch in self.launched[launches:]:
            assert launch.run_id != run["id"] or launch.env.get("ASKED") == env.get("ASKED")

    def mark(self):
        how = self.random.choice(["success", "skipped"]), "by hand", "simulation"
        if self.coin():
            self.service.mark(self.recent_run(), *how)
            return
        name = self.any_job()
        ago = self.random.choice([0, 300, 5000])
        slot = self.coordinator.catalog[name].timetable.latest(int(self.now - ago))
        at = datetime.fromtimestamp(slot, UTC).isoformat() if slot and self.coin() else None
        self.service.mark_job(self.random.choice([name, name, self.any_name()]), *how, at=at)

    def cancel(self):
        self.service.cancel(self.recent_run(), "simulation")

    def start_backfill(self):
        first = self.now - self.random.uniform(0, 7200)
        ends = (datetime.fromtimestamp(int(time), UTC).isoformat() for time in (first, first + 900))
        flags = {flag: self.coin() for flag in ("upstream", "downstream", "force", "keep_going")}
        [(number,)] = self.query("SELECT coalesce(max(id), 0) + 1 FROM backfills")
        flags["env"] = env = self.random_env()
        self.lineage.backfill_env[number] = env.get("ASKED")
        self.backfill(self.any_name(), *ends, parallel=self.random.choice([1, 1, 2]), **flags)

    def cancel_backfill(self):
        running = list(self.coordinator.scheduler.backfills.running) or [0]
        self.service.cancel_backfill(self.random.choice(running), "simulation")

    def crash(self):
        away = self.random.choice([0, 0, 0, 5, 50, 400, 400, 20_000])
        self.forget_probes()
        if self.random.random() < 0.3:
            self.restart(away, self.random.choice([Mode.OFFLINE, Mode.ON_DEMAND]))
            edits = self.pause_or_resume, self.edit_job, self.start_backfill
            files = self.random.choices([self.folder.write] * 3 + [self.watch_files], k=3)
            for action in (*edits, *files):
                with suppress(*REFUSALS, UnavailableError):
                    action()
            self.forget_probes()
        self.restart(away)

    def lose_a_commit(self):
        """A step is decided and the disk is full: nothing of it may have happened."""
        self.now += 61
        keys, writer = [key for key in self.running if key[1]][:2], self.coordinator._writer

        def refuse():
            writer.connection()
            raise sqlite3.OperationalError("database or disk is full")

        writer.commit, launches = refuse, len(self.launched)
        with suppress(UnavailableError), self.coordinator.step() as scheduler:
            for key in keys:
                scheduler.attempt_ended(self.outcome(key))
        del writer.commit
        assert not any(launch.attempt for launch in self.launched[launches:])
        if self.coordinator.stalled:
            assert self.coordinator.try_to_resume()

    def step_clock(self):
        self.edited_at |= dict.fromkeys(self.jobs, sys.maxsize)
        self.jump(self.random.choice([-3600, -400, -10, -1, 90, 30_000]))
        self.edited_at |= dict.fromkeys(self.jobs, self.newest_id())

    # Invariants

    def _carry_out(self, orders, events):
        self.succeeded |= {each.change.run_id for each in events if each.change.event == "succeed"}
        self.oracle.watch(events)
        self.names.watch(events)
        self.started |= self.lineage.watch(events)
        for job, *_, change, _ in events:
            if change.event == "retry" and job in self.jobs:  # It may have launched nothing.
                self.parallel |= {job} if self.jobs[job].job.overlap == "allow" else set()
            if change.cause == "overlap" and change.event == "skip":
                kept = job in self.jobs and self.jobs[job].keeps_every_slot
                assert not kept or self.edited_at.get(job) == sys.maxsize, "a slot was dropped"
        for start in orders.starts:
            if start.attempt:
                self.check_start(start)
            super()._carry_out(type(orders)([start]), [])
            if start.attempt:
                self.lineage.check_launch(start.entry.job, start.run, self.launched[-1])
            assert len(self.running) <= self.settings.workers
        self.killed += orders.kills

    def check_start(self, start):
        entry, run, attempt, _ = start
        job, key = entry.job, (run.id, attempt)
        assert not self.is_held(job), "an attempt was started during a hold"
        assert key not in self.started, "an attempt was started twice"
        self.started.add(key)
        self.folder.check_start(run)
        assert self.query("SELECT 1 FROM attempts WHERE run_id = ? AND number = ?", *key)
        assert run.id not in self.succeeded or run.origin in ("rerun", "backfill")
        alive = Counter(launch.job for launch in self.running.values() if launch.attempt)
        assert alive[job.name] < max(1, self.settings.workers // 4)
        further = alive.total() - len(alive) + bool(alive[job.name])
        assert further <= max(1, self.settings.workers // 2)
        if job.overlap == "allow" or run.work.parallel > 1:
            self.parallel.add(job.name)
        assert not alive[job.name] or job.name in self.parallel
        assert not job.pool or len(self.in_pool.intersection(self.running)) < POOL_SLOTS
        self.in_pool |= {key} if job.pool else set()
        if not run.manual and run.id > self.edited_at.get(job.name, 0):
            self.lineage.check_turn(entry, run)
            if job.needs == "all" and not run.work.ignores_upstreams:
                self.check_upstreams(job, run)

    def check_upstreams(self, job, run):
        for dependency in job.depends_on:
            upstream = self.jobs[dependency.job].timetable
            if dependency.on != "success" or dependency.window != "latest":
                continue
            if upstream.timing_at(run.logical_time):
                needed = self.query(
                    "SELECT state FROM runs WHERE job = ? AND logical_time = ? AND manual = 0",
                    dependency.job,
                    self.slot_needed(run, dependency.job),
                )
                slot = self.slot_needed(run, dependency.job)
                if needed or not joined_after(self, dependency, slot):
                    assert needed == [("success",)], f"{run} ran on an upstream that is {needed}"

    def slot_needed(self, run, upstream):
        try:
            return self.jobs[upstream].timetable.latest(run.logical_time)
        except ScheduleError:  # Its calendar has gone since the run was let through.
            used = "SELECT logical_time FROM inputs JOIN runs ON id = upstream_id"
            found = self.query(f"{used} WHERE run_id = ? AND job = ?", run.id, upstream)
            return found[0][0] if found else 0

    def drain(self):
        """With every job paused and every attempt succeeding, everything must end."""
        horizon = self.query("SELECT coalesce(max(last_slot), 0) FROM runs")[0][0]
        self.jump(max(0, horizon - self.now) + 3600)
        self.finish_all()
        self.service.pause(list(self.jobs), "simulation")
        self.go(3600, finishing=True)
        # An attempt that lacks an input cannot succeed, and its job's queue waits for its retries.
        while any(
            run.state == "retrying" and run.last_failure == "cannot_start"
            for run in self.coordinator.scheduler.tracker.open.values()
        ):
            attempts = self.query("SELECT count(*) FROM attempts")
            self.go(3600, finishing=True)
            assert self.query("SELECT count(*) FROM attempts") > attempts
        self.folder.drain()
        scheduler = self.coordinator.scheduler
        assert list(scheduler.tracker.open.values()) == []
        assert scheduler.backfills.running == {}
        assert not scheduler.has_work
        assert self.query("SELECT id FROM runs WHERE state IN ('waiting', 'running')") == []
        assert self.query("SELECT run_id FROM attempts WHERE finished_at IS NULL") == []

    def check_records(self):
        assert set(self.query("SELECT run_id, number FROM attempts")) == self.started
        for name, entry in self.jobs.items():
            records = [run for run in self.runs(name) if not run.manual]
            for earlier, later in pairwise(records):
                assert earlier.last_slot < later.logical_time, f"{earlier} overlaps {later}"
            remaining = iter(records)
            record = next(remaining, None)
            for slot in entry.timetable.slots(int(entry.created_at) + 1, int(self.now), 10**6):
                while record and record.last_slot < slot:
                    record = next(remaining, None)
                assert record and record.logical_time <= slot, f"{name} has no record for {slot}"
        stuck = self.query(
            """SELECT child.id, child.job FROM runs AS child JOIN runs AS parent
            ON parent.job = child.blocker_job AND parent.logical_time = child.blocker_time
            WHERE child.state = 'blocked' AND parent.state = 'success'
            AND NOT parent.manual AND NOT child.manual AND child.repair IS NOT NULL
            AND child.repair NOT LIKE 'cronlite trigger%'
            AND child.job IN (SELECT name FROM jobs)"""
        )
        assert stuck == [], "a run stayed blocked behind a success"
        self.lineage.check_nothing_is_stuck()
        astray = self.query(
            """SELECT id FROM runs WHERE state IS NOT
            (SELECT state FROM changes WHERE run_id = id ORDER BY number DESC LIMIT 1)"""
        )
        assert astray == [], "a change of state was not logged"

    # Choices

    @property
    def jobs(self):
        return self.coordinator.catalog.entries

    def coin(self):
        return self.random.random() < 0.5

    def any_job(self):
        return self.random.choice(list(self.jobs) or ["none"])

    def any_name(self):
        """Of a job, a group or a tag."""
        several = [*self.coordinator.catalog.groups, "tag:db"]
        return self.any_job() if self.random.random() < 0.7 else self.random.choice(several)

    def newest_id(self):
        return self.query("SELECT coalesce(max(id), 0) FROM runs")[0][0]

    def recent_run(self):
        return self.newest_id() - self.random.randrange(25)

    def forget_probes(self):
        self.running = {key: launch for key, launch in self.running.items() if key[1]}

    def random_env(self):
        return {"ASKED": str(self.random.random())} if self.coin() else {}

    def random_keys(self):
        choice = self.random.choice
        names = sorted({entry.job.group or name for name, entry in self.jobs.items()})
        upstreams = self.random.sample(names, min(len(names), choice([0, 1, 1, 2, 2])))
        depends_on = [
            {
                "job": name,
                "window": choice(["latest", "latest", "all"]),
                "on": choice(["success"] * 4 + ["success_or_skip", "done", "failure"]),
            }
            for name in upstreams
        ]
        single = [{"IN": f"{each['job']}.by"} for each in depends_on if each["window"] == "latest"]
        return {
            "expression": choice(EXPRESSIONS),
            "depends_on": depends_on,
            "inputs": choice([None, *single]),
            "needs": choice(["all", "all", "any"]),
            "after_previous": choice([False] * 3 + [True]),
            "calendar": choice([None, None, None, str(self.calendar)]),
            "overlap": choice(["queue", "skip", "allow"]),
            "catch_up": choice([None, "none", "latest", "all"]),
            "max_retries": choice([0, 0, 2]),
            "tags": choice([[], ["db"]]),
            "priority": choice([0, 0, 1]),
            "jitter": choice([0, 0, 0, 45]),
            "deadline": choice([None, "5m"]),
            "wait_for": choice([None] * 4 + [{"command": "true", "every": 20, "timeout": 60}]),
        }

    def add(self, name, **keys):
        super().add(name, pool=self.random.choice([None, "shared"]), **keys)


def simulate(seed):
    with tempfile.TemporaryDirectory() as folder:
        simulation = Simulation(folder, seed)
        try:
            simulation.run(EVENTS_PER_SEED)
        finally:
            simulation.stop()
    return len(simulation.started)


def main(events, first_seed=0):
    logging.disable()  # Each lost commit is logged.
    seeds = range(first_seed, first_seed + events // EVENTS_PER_SEED)
    attempts, broken = 0, []
    for seed in seeds:
        try:
            attempts += simulate(seed)
        except Exception:
            print(f"seed {seed}: {traceback.format_exc(-2)}", flush=True)
            broken.append(seed)
    print(f"{len(seeds) * EVENTS_PER_SEED:,} events, {attempts:,} attempts; broken seeds: {broken}")
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
