"""Everything that people can have done, for every face. Each command is durable when it returns."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from sqlite3 import Connection
from typing import Any

from msgspec.structs import replace

from cronlite.agent.backfill_request import BackfillRequest, preview
from cronlite.agent.configuration import Configuration, preview_reload, read_configuration, take_up
from cronlite.agent.coordinator import Coordinator
from cronlite.agent.host_zones import follow_calendars, follow_zones
from cronlite.agent.job_changes import JobChanges, require_unowned
from cronlite.agent.rights import OWNER, Rights
from cronlite.errors import ConflictError, InvalidError, NotFoundError, UnavailableError
from cronlite.jobs.entry import Entry
from cronlite.jobs.files.job_file import JobSet
from cronlite.jobs.groups import by_group
from cronlite.jobs.job import Job, Pool
from cronlite.jobs.templates import expand
from cronlite.reports import Reports
from cronlite.reports.arguments import check_argument
from cronlite.reports.views.diagnosis import HoldView
from cronlite.reports.views.jobs import Plan
from cronlite.reports.views.runs import BackfillPlan, BackfillView, RunView, Started
from cronlite.runs import causes, words
from cronlite.runs.environment import check_given_env, time_variables
from cronlite.runs.origins import Request
from cronlite.runs.owed import OwedKind, states_of
from cronlite.runs.repairs import Repair, backfill_range, command_of
from cronlite.runs.run import Run
from cronlite.scheduler.backfill_plan import plan_backfill
from cronlite.scheduler.marks import Mark
from cronlite.scheduler.scheduler import Mode
from cronlite.times import parse_time
from cronlite.units import parse_duration

__all__ = ["BackfillRequest", "Service"]

_MOST_NOTICES = 5
_LONGEST_HOLD = 366 * 86_400


class Service:
    """For the thread that owns the coordinator. `actor` is who asked, for the record."""

    def __init__(self, coordinator: Coordinator, reports: Reports, rights: Rights = OWNER) -> None:
        self._coordinator = coordinator
        self._rights = rights
        self.reports = reports.within(rights.sight)

    def within(self, rights: Rights) -> "Service":
        """The same for one caller: a command spreads only to jobs that they operate."""
        return Service(self._coordinator, self.reports, rights)

    def transaction(self) -> AbstractContextManager[Connection]:
        """For a command that the scheduler has no part in."""
        return self._coordinator.transaction()

    def add_job(self, job: Job, actor: str) -> None:
        with self._coordinator.step():
            catalog, jobs = self._coordinator.catalog, expand([job])
            for name in (job.name, *(each.name for each in jobs)):
                if name in catalog.entries or name in catalog.groups:
                    raise _taken(name)
            JobChanges(self._coordinator, actor).put(jobs)

    def add_jobs(self, jobs: list[Job], actor: str, *, dry_run: bool = False) -> Plan:
        """Add all or none. A job that is there already, paused or not, is no change."""
        with self._coordinator.step():
            jobs, catalog = expand(jobs), self._coordinator.catalog
            for group, members in by_group(jobs).items():
                if catalog.groups.get(group, members).keys() != members.keys():
                    raise _taken(group)
            entries, fresh = catalog.entries, []
            for job in jobs:
                old = entries.get(job.name)
                if old is None:
                    fresh.append(job)
                elif replace(job, paused=old.job.paused) != old.job.as_declared():
                    raise _taken(job.name)
            plan = JobChanges(self._coordinator, actor).put(fresh, dry_run=dry_run)
        plan["unchanged"] = len(jobs) - len(fresh)
        return plan

    def edit_job(self, name: str, changes: Mapping[str, Any], actor: str) -> list[str]:
        """Returns what the person must be told of today's slots."""
        with self._coordinator.step():
            plan = JobChanges(self._coordinator, actor).edit(name, changes)
        return [change["notice"] for change in plan["changes"] if change["notice"]][:_MOST_NOTICES]

    def remove_job(self, name: str, actor: str) -> None:
        """Remove a job. Its history stays."""
        self.remove_jobs([name], actor)

    def remove_jobs(self, jobs: Sequence[str], actor: str) -> None:
        """Remove several jobs, all or none."""
        with self._coordinator.step():
            for name in jobs:
                require_unowned(self._coordinator.catalog[name], "remove")
            JobChanges(self._coordinator, actor).put([], remove=list(dict.fromkeys(jobs)))

    def pause(self, jobs: Sequence[str], actor: str) -> None:
        """Pause several jobs, all or none."""
        self._set_paused(jobs, actor, paused=True)

    def resume(self, jobs: Sequence[str], actor: str) -> None:
        """Resume several jobs, all or none."""
        self._set_paused(jobs, actor, paused=False)

    def apply(
        self,
        source: str,
        jobs: list[Job],
        pools: dict[str, Pool],
        actor: str,
        *,
        replaces: Sequence[str] = (),
        dry_run: bool = False,
    ) -> Plan:
        """Make the jobs and pools of a file, a folder or a named set match these.

        The jobs of the files that it `replaces` become its own.
        """
        jobs, replaced = expand(jobs), {source, *replaces}
        wanted = JobSet(jobs, pools, dict.fromkeys((job.name for job in jobs), source))
        with self._coordinator.step():
            changes = JobChanges(self._coordinator, actor)
            return changes.match(wanted, source, replaced.__contains__, dry_run=dry_run)

    def reload(
        self, actor: str, read: Configuration | None = None, *, dry_run: bool = False
    ) -> Plan:
        """Take up the settings and `jobs.d`, as `read` earlier or now: both, or neither."""
        coordinator = self._coordinator
        read = read or read_configuration(coordinator.places)
        if dry_run:
            return preview_reload(coordinator, read, actor)
        follow_zones(coordinator)
        follow_calendars(coordinator)
        return take_up(coordinator, read, actor)

    def hold(
        self, reason: str, actor: str, *, tag: str | None = None, for_: str | float | None = None
    ) -> HoldView:
        """Start nothing, or nothing with a tag, until `release` or `for` a duration."""
        check_argument("reason", reason)
        if not reason.strip():
            raise InvalidError("reason: say why, for whoever finds the jobs on hold")
        try:
            seconds = parse_duration(for_) if isinstance(for_, str) else for_
        except ValueError as error:
            raise InvalidError(f"for: {error}") from None
        if seconds is not None and not 1 <= seconds <= _LONGEST_HOLD:
            raise InvalidError("for: give from 1s to 366d, or leave it out to hold until released")
        with self._coordinator.step() as scheduler:
            scheduler.holds.begin(tag, " ".join(reason.split()), actor, seconds)
        return next(hold for hold in self.reports.holds() if hold["tag"] == tag)

    def release(self, actor: str, *, tag: str | None = None) -> int:
        """End the hold on a tag, or every hold."""
        with self._coordinator.step() as scheduler:
            return len(scheduler.holds.release(tag, actor))

    def trigger(
        self,
        name: str,
        actor: str,
        *,
        env: Mapping[str, str] | None = None,
        downstream: bool = False,
    ) -> Started:
        """Run a job now, ignoring its upstreams. Answers at once."""
        with self._coordinator.step() as scheduler:
            self._require_agent()
            entry = self._coordinator.catalog[name]
            given = check_given_env(entry.job, env)
            if downstream:
                self._require_descendants(name)
            hint = scheduler.requests.repair_for_latest_slot(entry)
            runs = scheduler.requests.trigger(
                entry,
                Request("trigger", actor),
                given,
                downstream=downstream,
                may_open=self._rights.may_operate,
            )
        return self._started(runs, hint)

    def rerun(
        self,
        run_id: int,
        actor: str,
        *,
        downstream: bool = False,
        ignore_upstreams: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> Started:
        """Add an attempt to a run, under the job's current definition. Answers at once."""
        with self._coordinator.step() as scheduler:
            self._require_agent()
            run = scheduler.require_run(run_id)
            entry = self._job_of(run, "rerun")
            runs = self._rerun(entry, run, run.last_slot, actor, downstream, ignore_upstreams, env)
        return self._started(runs)

    def rerun_job(
        self,
        name: str,
        actor: str,
        *,
        at: str | None = None,
        downstream: bool = False,
        ignore_upstreams: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> Started:
        """Rerun a job's slot `at` a time, or else its latest unsuccessful one. Answers at once."""
        with self._coordinator.step():
            self._require_agent()
            entry = self._coordinator.catalog[name]
            record, time = self._choose(entry, at)
            runs = self._rerun(entry, record, time, actor, downstream, ignore_upstreams, env)
        with_upstream = runs[0].repair and not runs[0].manual
        return self._started(runs, backfill_range(entry, time, time) if with_upstream else None)

    def mark(self, run_id: int, as_: causes.MarkedAs, reason: str, actor: str) -> RunView:
        """Settle a run without an attempt. What it blocked goes on."""
        mark = _mark(as_, reason, actor)
        with self._coordinator.step() as scheduler:
            self._require_agent()
            run = scheduler.require_run(run_id)
            self._job_of(run, "mark")
            scheduler.marks.mark_run(run, mark)
        return self.reports.run(run_id)

    def mark_job(
        self, name: str, as_: causes.MarkedAs, reason: str, actor: str, *, at: str | None = None
    ) -> RunView:
        """Settle a job's slot `at` a time, or else its latest unsuccessful one."""
        mark = _mark(as_, reason, actor)
        with self._coordinator.step() as scheduler:
            self._require_agent()
            entry = self._coordinator.catalog[name]
            run = scheduler.marks.mark_slot(entry, *self._choose(entry, at), mark)
        return self.reports.run(run.id)

    def cancel(self, run_id: int, actor: str) -> RunView:
        """Cancel a run. If it is running, it ends once its processes have."""
        with self._coordinator.step() as scheduler:
            self._require_agent()
            before = self.reports.run(scheduler.require_run(run_id).id)
            scheduler.cancel(run_id, actor)
        with suppress(NotFoundError):  # A slot that had no record before its rerun has none again.
            return self.reports.run(run_id)
        reason = words.reason(causes.Cancelled(actor), before["job"], scheduler.tracker.time_text)
        return {**before, "state": "cancelled", "reason": reason, "short_reason": reason}

    def cancel_job(self, name: str, actor: str) -> list[int]:
        """Cancel all of a job's open runs."""
        with self._coordinator.step() as scheduler:
            self._require_agent()
            strays = {each.run_id for each in scheduler.tracker.strays if each.job == name}
            run_ids = sorted(strays.union(run.id for run in scheduler.tracker.open_runs(name)))
            if not run_ids:
                raise ConflictError(
                    f"{self._coordinator.catalog[name].job.name} has no run to cancel"
                )
            for run_id in run_ids:
                scheduler.cancel(run_id, actor)
        return run_ids

    def ack(self, run_id: int, actor: str) -> RunView:
        """Take a failed or missed run off the list of failures."""
        with self._coordinator.step() as scheduler:
            run = scheduler.require_run(run_id)
            if not run.owed and not run.went_wrong:
                raise ConflictError(f"run {run_id} is {run.state}; there is nothing to acknowledge")
            scheduler.acknowledge([run], actor)
        return self.reports.run(run_id)

    def ack_job(self, name: str, actor: str, *, kind: OwedKind | None = None) -> int:
        """Take a job's runs, or those of one `kind`, off the list of failures."""
        with self._coordinator.step() as scheduler:
            runs = scheduler.tracker.history.owed_runs(name) if name.isascii() else []
            if not runs:
                self._coordinator.catalog[name]
            states = states_of(kind)
            runs = [run for run in runs if run.state in states]
            scheduler.acknowledge(runs, actor)
        return len(runs)

    def unack(self, run_id: int, actor: str) -> RunView:
        """Take back the acknowledgement of a run."""
        with self._coordinator.step() as scheduler:
            run = scheduler.require_run(run_id)
            if not scheduler.unacknowledge([run], actor):
                raise ConflictError(f"run {run_id} has no acknowledgement to take back")
        return self.reports.run(run_id)

    def unack_job(self, name: str, actor: str, *, kind: OwedKind | None = None) -> int:
        """Take back a job's latest acknowledgement, or its latest of one `kind`."""
        with self._coordinator.step() as scheduler:
            history = scheduler.tracker.history
            runs = history.last_acknowledged(name, states_of(kind)) if name.isascii() else []
            if not runs:
                self._coordinator.catalog[name]
            return scheduler.unacknowledge(runs, actor)

    def backfill(
        self, name: str, request: BackfillRequest, actor: str
    ) -> BackfillView | BackfillPlan:
        with self._coordinator.step() as scheduler:
            entry = self._coordinator.catalog[name]
            env = check_given_env(entry.job, request.env)
            scope = request.scope(entry.zone, scheduler.tracker.now)
            plan = plan_backfill(scheduler.tracker, entry, scope, self._rights.sight.includes)
            self._rights.require_operator(
                plan.slots, f"every job that this would run; backfill {name} alone"
            )
            if request.dry_run:
                return preview(entry, request, scope, plan, scheduler)
            self._require_agent()
            backfill = scheduler.backfills.begin(
                name, scope, plan, actor, request.parallel, request.keep_going, env
            )
        return self.reports.backfill(backfill.id)

    def cancel_backfill(self, backfill_id: int, actor: str) -> BackfillView:
        """Stop a backfill, and cancel its open runs."""
        with self._coordinator.step() as scheduler:
            self._require_agent()
            backfill = scheduler.backfills.running.get(backfill_id)
            if backfill is None:
                state = self.reports.backfill(backfill_id)["state"]
                raise ConflictError(f"backfill {backfill_id} has already ended as {state}")
            jobs = scheduler.backfills.jobs_of(backfill)
            self._rights.require_operator(jobs, f"every job in backfill {backfill_id}")
            scheduler.backfills.cancel(backfill, actor)
        return self.reports.backfill(backfill_id)

    def _rerun(
        self,
        entry: Entry,
        record: Run | None,
        time: int,
        actor: str,
        downstream: bool,
        ignore_upstreams: bool,
        env: Mapping[str, str] | None,
    ) -> list[Run]:
        if downstream:
            self._require_descendants(entry.job.name)
        return self._coordinator.scheduler.requests.rerun(
            entry,
            record,
            time,
            actor,
            downstream=downstream,
            ignore_upstreams=ignore_upstreams,
            env=check_given_env(entry.job, env),
            may_open=self._rights.may_operate,
        )

    def _job_of(self, run: Run, verb: str) -> Entry:
        entry = self._coordinator.catalog.entries.get(run.job)
        if entry is None:
            raise ConflictError(f"cannot {verb} run {run.id}: its job {run.job!r} was removed")
        return entry

    def _require_descendants(self, name: str) -> None:
        behind = (entry.job.name for entry in self._coordinator.catalog.descendants([name]))
        self._rights.require_operator(behind, f"every job behind {name}; leave out --downstream")

    def _set_paused(self, names: Sequence[str], actor: str, *, paused: bool) -> None:
        with self._coordinator.step():
            JobChanges(self._coordinator, actor).set_paused(names, paused=paused)

    def _choose(self, entry: Entry, at: str | None) -> tuple[Run | None, int]:
        scheduler = self._coordinator.scheduler
        if at is None:
            record = scheduler.requests.record_to_repair(entry)
            return record, record.last_slot
        first, last = parse_time(at, entry.zone, scheduler.tracker.now)
        return scheduler.requests.record_at(entry, int(first), int(last))

    def _started(self, runs: list[Run], hint: Repair | None = None) -> Started:
        run = runs[0]
        entry = self._coordinator.catalog[run.job]
        seen, sight = time_variables(entry, run.logical_time), self._rights.sight
        return {
            **self.reports.run(run.id),
            "logical_date": seen["CRONLITE_LOGICAL_DATE"],
            "previous_date": seen["CRONLITE_PREVIOUS_DATE"] or None,
            "behind": [run.id for run in runs[1:] if sight.includes(run.job)],
            "hint": command_of(hint) if hint and sight.includes(hint.get("job", "")) else None,
        }

    def _require_agent(self) -> None:
        if self._coordinator.mode is Mode.OFFLINE:
            raise UnavailableError("that needs an agent; start one with `cronlite start`")


def _mark(as_: causes.MarkedAs, reason: str, actor: str) -> Mark:
    check_argument("reason", reason)
    if not reason.strip():
        raise InvalidError("reason: say why, for whoever reads the run's history")
    kind = causes.MarkedSuccess if as_ == "success" else causes.MarkedSkipped
    return kind(actor, " ".join(reason.split()))


def _taken(name: str) -> ConflictError:
    return ConflictError(
        f"a job is already named {name!r}; change it with `cronlite edit {name}`, "
        "or choose another name"
    )
