"""A store with a believable past, whose last night failed.

The real scheduler writes it, on a clock that starts some days ago. Only the processes are imagined.
"""

import heapq
import random
import time
import tomllib
from contextlib import closing
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from cronlite.agent.backfill_request import BackfillRequest
from cronlite.agent.coordinator import Coordinator
from cronlite.agent.service import Service
from cronlite.host.systemd import boot_id
from cronlite.jobs.files.settings_file import load_settings
from cronlite.jobs.job import Job
from cronlite.reports import Reports
from cronlite.runs.attempts import Outcome
from cronlite.scheduler.scheduler import Mode

DAY = 86_400
ZONES = ("Europe/Berlin", "America/Sao_Paulo", "America/Denver", "Pacific/Honolulu", "Asia/Tokyo")
SECONDS = {
    "orders": 410,
    "payments": 260,
    "customers": 150,
    "join": 520,
    "segments": 340,
    "warehouse": 610,
    "revenue-report": 95,
    "db-dump": 1500,
    "db-verify": 700,
    "offsite-copy": 2100,
    "clickstream": 380,
    "search-index": 540,
    "vacuum": 2400,
    "stock-sync": 70,
    "train-ranker": 150,
}
ERROR = "psycopg.OperationalError: connection to ledger.internal:5432 failed: password has expired"
TRACEBACK = f"""reading settlements from the ledger
Traceback (most recent call last):
  File "/srv/shop/extract", line 88, in <module>
    with psycopg.connect(LEDGER_DSN) as ledger:
         ^^^^^^^^^^^^^^^^^^^^^^^^^^^
{ERROR}
"""
SCRIPTS = {
    "extract": 'echo "extracted $1"',
    "transform": 'echo "finished $1"',
    "train": 'for n in $(seq 900); do echo "epoch $n loss 0.$((90000 / (n + 9)))"; sleep 1; done',
}


def daytime_zone():
    """A zone in which the night's work is over, and the next is hours away."""
    return next(zone for zone in ZONES if 7 <= datetime.now(ZoneInfo(zone)).hour < 20)


def open_shop(home, days):
    """Give a `Home` the shop's jobs and `days` of history, and start its agent."""
    zone = home.env["TZ"] = daytime_zone()
    home.configure('[targets.pager]\ncommand = "true"\n[notify]\nto = ["pager"]\n')
    for name, script in SCRIPTS.items():
        (home.path / name).write_text(f"#!/bin/sh\n{script}\n")
        (home.path / name).chmod(0o700)
    tables = tomllib.loads(Path(__file__).with_name("shop.toml").read_text())["jobs"]
    shared = {"timezone": zone, "working_dir": str(home.path)}
    jobs = [Job.parse({"name": name, **shared, **keys}) for name, keys in tables.items()]
    past = _Past(home.places, time.time() - days * DAY)
    with closing(past.coordinator):
        past.live(jobs)
    return home.start()


class _Past:
    def __init__(self, places, start):
        self.now = self.start = start
        self.end = time.time()
        self.places = places
        self.dice = random.Random(7)
        self.endings = []
        settings = load_settings(places)
        self.coordinator = Coordinator(
            places, settings, Mode.SCHEDULING, boot_id(), clock=lambda: self.now
        )
        db = self.coordinator.connection()
        db.commit()
        db.execute("PRAGMA synchronous = OFF")
        self.coordinator.on_commit.append(self._imagine)
        reports = Reports(self.coordinator.snapshot, places, lambda: None, lambda: settings)
        self.service = Service(self.coordinator, reports)

    def live(self, jobs):
        self.coordinator.begin_uptime()
        self.service.add_jobs(jobs, "deploy")
        self._pass_until(self.start + DAY / 2)
        self.service.trigger("train-ranker", "deploy")
        self._pass_until(self.end - DAY)
        for job in jobs:
            self.service.ack_job(job.name, "deploy")
        request = BackfillRequest(from_="6h", to="now", force=True, downstream=True)
        self.service.backfill("clickstream", request, "deploy")
        self._pass_until(self.end)
        # No real agent could finish an imagined attempt, so those still going end now.
        while self.endings:
            self._pass_until(self.end, hurry=True)
        self.coordinator.end_uptime()

    def _pass_until(self, until, *, hurry=False):
        while True:
            ends_at = self.endings[0][0] if self.endings else float("inf")
            ends_at = min(ends_at, until) if hurry and self.endings else ends_at
            due = min(ends_at, self.coordinator.scheduler.next_wake() or float("inf"))
            self.now = max(self.now, min(due, until))
            if due > until:
                return
            self.now += self.dice.uniform(0.001, 0.004)
            with self.coordinator.step() as scheduler:
                if due == ends_at:
                    *_, ending = heapq.heappop(self.endings)
                    ending.finished_at = self.now
                    scheduler.attempt_ended(ending)

    def _imagine(self, orders, _events):
        for entry, run, attempt, _ in orders.starts:
            name = entry.job.name
            failed = self._fails(name, run.logical_time, attempt)
            growth = 1 + 0.012 * (self.now - self.start) / DAY
            seconds = SECONDS.get(name, 8) * growth * self.dice.uniform(0.85, 1.15)
            seconds *= 0.25 if failed else 1
            rows = self.dice.randrange(40_000, 90_000)
            output = f"{name}: starting\n{name}: wrote {rows:,} rows in {seconds:.0f} s\n"
            if failed:
                output = TRACEBACK if name == "payments" else "error: 503 Service Unavailable\n"
            log = Path(self.places.log(run.id, attempt))
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_text(output)
            ending = Outcome(
                run_id=run.id,
                attempt=attempt,
                finished_at=0,
                exit_code=int(failed),
                failure="exit" if failed else None,
                cpu_time=seconds * self.dice.uniform(0.3, 0.5),
                peak_memory=rows * 4000,
                output_bytes=len(output),
                log_bytes=len(output),
                tail=output,
            )
            heapq.heappush(self.endings, (self.now + seconds, run.id, ending))

    def _fails(self, name, slot, attempt):
        days_ago = int((self.end - slot) // DAY)
        if (name, days_ago) in {("payments", 0), ("payments", 17), ("segments", 9), ("db-dump", 6)}:
            return True
        flaky = name in ("clickstream", "stock-sync", "orders")
        return flaky and attempt == 1 and self.dice.random() < 0.08
