"""A folder in memory for the simulation's `on_file` jobs, and the check that each file ran once.

The watcher's own `Arrivals` follows the folder. What must run is worked out here without it.
"""

from collections import defaultdict
from fnmatch import fnmatch
from itertools import count

from cronlite.jobs.globs import Glob
from cronlite.runs.deliveries import News, Seen
from cronlite.store.deliveries import read_seen_files
from cronlite.watcher.arrivals import Absent, Arrivals, Found

PATHS = [f"/in/{name}" for name in ("a.csv", "b.csv", "c.csv", "a.tsv", "b.tsv")]
GLOBS = ["/in/*.csv", "/in/*.csv", "/in/a.*", "/in/*"]
FOLDER = 7


class DropFolder:
    def __init__(self, rig):
        self.rig = rig
        self.files = {}
        self.versions = count(1)
        self.elapsed = 0
        self.scheduler, self.watches = None, {}
        self.may_run = defaultdict(set)
        """For each job, the versions that were written while its glob matched, and have not run."""
        self.must_run = defaultdict(set)
        """Those of them that it has matched ever since."""
        self.globs = {}
        self.unscanned = defaultdict(set)
        """The globs that each job has had since a watcher last looked. They still count."""
        self.restored = False
        """After a restore, a file that may have run already is recorded as missed."""
        self.runs = {}
        """The path that each delivery's run was opened for."""

    def write(self):
        """Now and then it is left open, until `close`."""
        path, held = self.rig.random.choice(PATHS), self.rig.random.random() < 0.2
        self.follow_jobs()
        version = next(self.versions)
        self.files[path] = Found(Seen(1, version, 1, FOLDER), self.a_moment_apart(), held)
        self.a_moment_apart()
        for job, glob in self.globs.items():
            if any(fnmatch(path, each) for each in self.unscanned[job] | {glob}):
                self.may_run[job].add(version)
            if fnmatch(path, glob):
                self.must_run[job].add(version)
        self.notify(path, "written", *([] if held else ["closed"]))

    def close(self):
        for path, found in self.files.items():
            if found.held:
                self.files[path] = found._replace(held=False)
                self.notify(path, "closed")

    def remove(self):
        if self.files.pop(path := self.rig.random.choice(PATHS), None):
            self.notify(path, "removed")

    def a_moment_apart(self):
        self.rig.now = max(self.rig.now, self.rig.coordinator.scheduler.tracker.now) + 0.001
        return self.rig.now

    def notify(self, path, *events):
        is_live = self.scheduler is self.rig.coordinator.scheduler
        for glob, arrivals in self.watches.values() if is_live else ():
            for event in events if glob.matches(path) else ():
                arrivals.notified(path, event, self.elapsed)

    def follow_jobs(self):
        jobs = (entry.job for entry in self.rig.jobs.values())
        globs = {job.name: job.on_file.glob for job in jobs if job.on_file}
        for job in self.globs.keys() - globs.keys():
            self.may_run[job], self.must_run[job] = set(), set()
            self.unscanned[job].clear()
        for job, glob in globs.items():
            self.unscanned[job].add(glob)
            unmatched = (each for path, each in self.files.items() if not fnmatch(path, glob))
            self.must_run[job] -= {each.seen.modified_ns for each in unmatched}
        self.globs = globs

    def watch(self):
        """What a watcher does in one second."""
        rig, self.scheduler = self.rig, self.rig.coordinator.scheduler
        self.elapsed += 1
        self.follow_jobs()
        # No file seems to come from the future, as one would once the clock has gone back.
        for path, found in self.files.items():
            self.files[path] = found._replace(changed_at=min(found.changed_at, rig.now - 0.001))
        deliveries = self.scheduler.deliveries
        fresh, deliveries.to_watch = deliveries.to_watch, set()
        for job in sorted(fresh | (self.watches.keys() - deliveries.watches.keys())):
            self.watches.pop(job, None)
            if job in deliveries.watches:
                self.begin(job, deliveries.watches[job])
        for job, (_, arrivals) in self.watches.items():
            for question in arrivals.questions(self.elapsed):
                found = self.files.get(question.path, Absent(FOLDER))
                arrivals.examined(question, found, self.elapsed)
            if arrivals.news or job in fresh:
                news, arrivals.news = arrivals.news, []
                self.commit(News(job, news, looked=job in fresh, scanned=job in fresh))

    def begin(self, job, watch):
        self.unscanned[job].clear()
        globs = [(Glob(each.pattern), each.since) for each in watch.globs]
        arrivals = Arrivals(
            read_seen_files(self.rig.coordinator._db, job),
            self.rig.jobs[job].job.on_file.settle,
            () if watch.scanned else globs,
            watch.restored_at,
            lambda: self.rig.now,
        )
        files = {path: found for path, found in self.files.items() if globs[-1][0].matches(path)}
        arrivals.scanned(files, self.elapsed)
        arrivals.scanned_all(files, {"/in": FOLDER})
        self.watches[job] = globs[-1][0], arrivals

    def commit(self, news):
        newest = self.rig.newest_id()
        with self.rig.coordinator.step() as scheduler:
            scheduler.deliveries.take(news)
        opened = "SELECT id, file, state FROM runs WHERE id > ? AND job = ? AND origin = 'file'"
        for run_id, path, state in self.rig.query(opened, newest, news.job):
            found = self.files[path.decode()]
            version = found.seen.modified_ns
            if state == "missed" and self.restored:
                self.must_run[news.job].discard(version)
                continue
            assert not found.held, "a half-written file was delivered"
            assert version in self.may_run[news.job], f"{path} ran twice, or is from before its job"
            self.may_run[news.job].remove(version)
            self.runs[run_id] = path

    def check_start(self, run):
        assert run.id not in self.runs or run.file == self.runs[run.id]

    def drain(self):
        """Every file that is still there has had its run, and no such run was dropped."""
        rig = self.rig
        self.close()
        for _ in range(6):
            self.watch()
        rig.go(3600, finishing=True)
        present = {found.seen.modified_ns for found in self.files.values()}
        for job in self.globs:
            assert not self.must_run[job] & self.may_run[job] & present, f"{job} lost a delivery"
        dropped = """SELECT id FROM runs WHERE file NOT NULL
        AND (cause = 'overlap' OR (cause = 'away' AND NOT ?) OR (
            state IN ('failed', 'cancelled') AND NOT owed AND cause != 'removed'
            AND NOT EXISTS (SELECT 1 FROM changes WHERE run_id = id AND event = 'acknowledge')
        ))"""
        assert rig.query(dropped, self.restored) == [], (
            "a delivery was dropped, or settled by another"
        )
        waiting = "SELECT DISTINCT job FROM runs WHERE state = 'waiting' AND cause = 'paused'"
        while paused := [job for (job,) in rig.query(waiting)]:
            rig.service.resume(paused, "simulation")
            rig.finish_all()
            rig.go(60, finishing=True)
            rig.service.pause(paused, "simulation")
            rig.go(3600, finishing=True)
