"""What must hold of each start in a simulation: its inputs, its variables and its turn.

Like the oracle of owed work, it shares no code with the rules that it checks.
"""

import json
from contextlib import suppress
from datetime import datetime

from cronlite.jobs.schedule.timetable import TIMETABLE_ERRORS
from tests.scheduler.names import joined_after

RETRIES_PER_SLOT = 1
USED = """SELECT id, job, logical_time FROM inputs JOIN runs ON id = upstream_id WHERE run_id = ?"""
COVERING = """SELECT id, state, cause, owed FROM runs
    WHERE job = ?1 AND NOT manual AND logical_time <= ?2 AND last_slot >= ?2"""
UNABLE = "SELECT 1 FROM attempts WHERE run_id = ? AND number = ? AND failure = 'cannot_start'"
STATES_THAT_MEET = {
    "success": {"success", "skipped"},
    "success_or_skip": {"success", "skipped"},
    "failure": {"failed"},
    "done": {"success", "skipped", "failed", "blocked", "missed", "cancelled"},
}


def outputs_of(run_id, attempt):
    """Each attempt's are its own, and some attempts give none."""
    return {"by": f"{run_id}-{attempt}"} if (run_id + attempt) % 5 else None


def source_of(job):
    """The job that its input comes from. Of a group, that has the same value as it, or is alone."""
    name = job.inputs["IN"].removesuffix(".by")
    members = [each.job for each in job.depends_on if each.job.startswith(f"{name}.")]
    return f"{name}.{job.env['N']}" if members and "N" in job.env else (members or [name])[0]


class Lineage:
    def __init__(self, rig):
        self.rig = rig
        self.outputs = {}
        """For each run, those of its last success."""
        self.backfill_env = {}

    def watch(self, events):
        """Follow one commit. Gives the attempts that it recorded with no process."""
        unable = set()
        for job, attempt, time, change, _ in events:
            if change.event == "succeed":
                self.outputs[change.run_id] = outputs_of(change.run_id, attempt)
            elif change.event == "retry":
                self.check_retry_budget(job, time)
            elif change.event == "start" and self.rig.query(
                UNABLE,
                change.run_id,
                attempt,
            ):
                unable.add((change.run_id, attempt))
                source = source_of(self.rig.jobs[job].job)
                assert source not in self.expected(change.run_id), "an input was there, and missed"
        return unable

    def expected(self, run_id):
        found = {}
        for upstream_id, job, time in sorted(self.rig.query(USED, run_id), key=lambda x: x[::-1]):
            if outputs := self.outputs.get(upstream_id):
                found.setdefault(job, []).append((time, outputs))
        return found

    def check_launch(self, job, run, launch):
        given = {
            name: [
                (datetime.fromisoformat(each["logical_time"]).timestamp(), each["outputs"])
                for each in runs
            ]
            for name, runs in json.loads(launch.inputs or "{}").items()
        }
        if job.depends_on:
            assert given == self.expected(run.id), f"{run} got {given}"
        if job.inputs:
            [(_, outputs)] = given[source_of(job)]
            assert launch.env["IN"] == outputs["by"]
        if backfill := run.request.backfill_id:
            assert launch.env.get("ASKED") == self.backfill_env.get(backfill)
        elif "ASKED" in launch.env:
            reopened = "SELECT 1 FROM changes WHERE run_id = ? AND event = 'open'"
            assert self.rig.query(reopened, run.id), f"{run} got another request's variables"

    def check_turn(self, entry, run):
        """For a slot of a job that has not been edited since the run was made."""
        with suppress(*TIMETABLE_ERRORS):
            self.check_slots_used(entry, run)
            retry = "SELECT retry FROM attempts WHERE run_id = ? AND number = ?"
            is_first = self.rig.query(retry, run.id, run.attempts) == [(0,)]
            if entry.job.after_previous and is_first and not run.work.ignores_upstreams:
                previous = entry.timetable.latest(run.logical_time - 1)
                for _, state, _, owed in self.rig.query(COVERING, run.job, previous):
                    settled = not owed and state not in ("waiting", "running", "retrying")
                    assert settled, f"{run} ran while its previous slot was {state}"

    def check_slots_used(self, entry, run):
        """Its lineage is that of its own logical time."""
        used, met = self.rig.query(USED, run.id), []
        for dependency in entry.job.depends_on:
            upstream = self.rig.jobs[dependency.job].timetable
            slot = upstream.timing_at(run.logical_time) and upstream.latest(run.logical_time)
            if not slot or dependency.window == "all":
                met.append(True)
                continue
            needed = self.rig.query(COVERING, dependency.job, slot)
            if not needed and joined_after(self.rig, dependency, slot):
                continue
            ids = {used_id for used_id, job, _ in used if job == dependency.job}
            with_outputs = {row[0] for row in needed if self.outputs.get(row[0])}
            assert {each for each in ids if self.outputs.get(each)} <= with_outputs, (
                f"{run}: {used}"
            )
            if entry.job.needs == "all" and not run.work.ignores_upstreams:
                assert {row[0] for row in needed if row[1] == "success"} <= ids, f"{run}: {used}"
            states = {row[1] for row in needed}
            met.append(bool(states & STATES_THAT_MEET[dependency.on] or upstream.holiday(slot)))
        if met and not run.work.ignores_upstreams:
            assert (any if entry.job.needs == "any" else all)(met), f"{run} ran too early"

    def check_retry_budget(self, job, time):
        pooled = [name for name, entry in self.rig.jobs.items() if entry.job.pool]
        retries = """SELECT job FROM runs JOIN changes ON run_id = id
            WHERE logical_time = ? AND event = 'retry'"""
        spent = sum(name in pooled for (name,) in self.rig.query(retries, time))
        assert job not in pooled or spent <= RETRIES_PER_SLOT

    def check_nothing_is_stuck(self):
        rig = self.rig
        following = """SELECT id, job, blocker_time FROM runs WHERE state = 'blocked' AND owed
            AND blocker_job = job AND cause_data NOT LIKE '%"dropped"%'"""
        for run_id, job, time in rig.query(following):
            owed = [row[3] for row in rig.query(COVERING, job, time)]
            assert owed != [0], f"run {run_id} stayed blocked behind a settled slot"
        blocked = "SELECT id, job, logical_time FROM runs WHERE state = 'blocked' AND NOT manual"
        for run_id, name, time in rig.query(f"{blocked} AND blocker_job != job"):
            job = rig.jobs[name].job
            if job.needs == "any" and run_id > rig.edited_at.get(name, 0):
                for each in job.depends_on:
                    upstream = rig.jobs[each.job].timetable
                    slot = upstream.timing_at(time) and upstream.latest(time)
                    states = [row[1] for row in rig.query(COVERING, each.job, slot)]
                    is_met = (each.on, each.window, states) == ("success", "latest", ["success"])
                    assert not is_met, f"run {run_id} stayed blocked, though {each.job} succeeded"
