"""Groups that grow and shrink in a simulation, and jobs that are renamed."""

import sys
from itertools import count

from msgspec.structs import replace

from cronlite.jobs.job import Job

GROUPS = ["left", "right"]
RECORDS = "SELECT id, job, logical_time, state, attempts FROM runs WHERE state != 'waiting'"


def joined_after(rig, dependency, slot):
    """Whether the upstream is one of a group, came after another of it, and after this slot."""
    entry = rig.jobs[dependency.job]
    siblings = (each for each in rig.jobs.values() if each.job.group == entry.job.group)
    came_later = any(each.created_at < entry.created_at for each in siblings)
    return bool(entry.job.group) and came_later and slot <= entry.created_at


class Names:
    def __init__(self, rig):
        self.rig = rig
        self.numbers = count()

    def add_or_resize_group(self):
        rig, groups = self.rig, self.rig.coordinator.catalog.groups
        for_each = {"N": rig.random.sample("abc", rig.random.choice([1, 2, 2, 3]))}
        unused = [name for name in GROUPS if name not in groups]
        if groups and (len(groups) > 1 or rig.coin()):
            rig.edit(rig.random.choice(sorted(groups)), {"for_each": for_each})
            rig.folder.follow_jobs()
        else:
            rig.add(unused[0], for_each=for_each, **rig.random_keys())
            rig.edited_at |= dict.fromkeys(groups[unused[0]], rig.newest_id())

    def rename(self):
        rig, job = self.rig, self.rig.coordinator.catalog[self.rig.any_job()].job
        old, new = job.group or job.name, f"renamed{next(self.numbers)}"
        [keys] = rig.reports.export([old])["jobs"]
        heir = [Job.parse({**keys, "name": new, "renamed_from": old})]
        plan = rig.service.add_jobs(heir, "simulation", dry_run=True)
        names = {each["renamed_from"]: each["job"] for each in plan["changes"]}
        names.pop(None, None)
        assert names.keys() == {each.job.name for each in rig.coordinator.catalog.select(old)}
        before = {(run_id, names.get(job, job), *rest) for run_id, job, *rest in rig.query(RECORDS)}
        self.follow(names)
        edited_at = dict(rig.edited_at)
        rig.edited_at |= dict.fromkeys(edited_at, sys.maxsize)
        with rig.coordinator.holding_back():
            rig.service.add_jobs(heir, "simulation")
        rig.edited_at = edited_at
        # Open runs are looked at again, as after a restart, and their ends can free blocked ones.
        ended = {row for row in before if row[3] not in ("retrying", "blocked")}
        assert ended <= set(rig.query(RECORDS)), "a rename changed a record"
        for name in names:
            held_up = "blocker_job = ?1 AND state IN ('waiting', 'blocked')"
            assert not rig.query(f"SELECT 1 FROM runs WHERE job = ?1 OR {held_up}", name)

    def follow(self, names):
        """Move what the checks remember of each job."""
        rig, oracle, folder = self.rig, self.rig.oracle, self.rig.folder
        oracle.read_alerts()
        for known in (
            *(rig.edited_at, oracle.policies, oracle.acknowledged, oracle.succeeded_until),
            *(oracle.failure_alerts, folder.may_run, folder.must_run, folder.globs),
        ):
            for old in names.keys() & known.keys():
                known[names[old]] = known.pop(old)
        rig.parallel, rig.hung = ({names.get(n, n) for n in of} for of in (rig.parallel, rig.hung))
        oracle.alerted = {(names.get(job, job), event) for job, event in oracle.alerted}
        oracle.excused = {(*row[:2], names.get(row[2], row[2]), *row[3:]) for row in oracle.excused}
        oracle.shown = [(row[0], names.get(row[1], row[1]), *row[2:]) for row in oracle.shown or ()]
        for key, launch in rig.running.items():
            rig.running[key] = replace(launch, job=names.get(launch.job, launch.job))

    def watch(self, events):
        """A member blocks no run for a slot from before it joined."""
        rig = self.rig
        for job, _, _, change, _ in events:
            if change.event != "block" or job not in rig.jobs:
                continue
            blockers = rig.query(
                """SELECT blocker_job, blocker_time FROM runs WHERE id = ? AND NOT manual
                AND json_extract(cause_data, '$.fault') = 'before_job'""",
                change.run_id,
            )
            for name, slot in blockers:
                for link in rig.jobs[job].job.depends_on:
                    if link.job == name and link.group and not rig.jobs[job].job.group:
                        assert not joined_after(rig, link, slot), f"{name} blocked {job}"
