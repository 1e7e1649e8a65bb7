"""What a person asks of a backfill, and the preview of what it would run."""

import heapq
import math
from itertools import islice, repeat
from typing import Annotated

import msgspec

from cronlite.errors import InvalidError
from cronlite.reports.views.runs import BackfillJob, BackfillPlan, PlannedRun
from cronlite.runs.environment import time_variables
from cronlite.scheduler.backfill_gaps import would_block
from cronlite.scheduler.backfill_plan import PlannedSlots, Scope
from cronlite.scheduler.tracker import Tracker
from cronlite.times import parse_time
from cronlite.wording import count, listing

_PREVIEWED_RUNS = 1000
_MOST_PARALLEL = 100_000


class BackfillRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Both ends are included, and a bare date means that whole day in the job's zone."""

    from_: str = msgspec.field(name="from")
    to: str
    upstream: bool = False
    downstream: bool = False
    force: bool = False
    keep_going: bool = False
    dry_run: bool = False
    parallel: Annotated[int, msgspec.Meta(ge=1, le=_MOST_PARALLEL)] = 1

    def scope(self, zone: str, now: float) -> Scope:
        if not 1 <= self.parallel <= _MOST_PARALLEL:
            raise InvalidError(f"parallel must be from 1 to {_MOST_PARALLEL:,}")
        first, last = parse_time(self.from_, zone, now)[0], parse_time(self.to, zone, now)[1]
        return Scope(math.ceil(first), math.floor(last), self.upstream, self.downstream, self.force)


def preview(job: str, plan: PlannedSlots, tracker: Tracker) -> BackfillPlan:
    entries = [tracker.catalog.entries[name] for name in plan.slots]
    in_order = heapq.merge(*(zip(each, repeat(n)) for n, each in enumerate(plan.slots.values())))
    blocked, runs = would_block(tracker, plan.slots), []
    for slot, index in islice(in_order, _PREVIEWED_RUNS):
        seen = time_variables(entries[index], slot)
        runs.append(
            PlannedRun(
                job=entries[index].job.name,
                logical_time=seen["CRONLITE_LOGICAL_TIME"],
                logical_date=seen["CRONLITE_LOGICAL_DATE"],
                previous_date=seen["CRONLITE_PREVIOUS_DATE"] or None,
                blocked_by=blocked[entries[index].job.name].get(slot),
            )
        )
    jobs = [
        BackfillJob(
            job=entry.job.name,
            runs=len(slots),
            first=entry.stamp(slots[0]),
            last=entry.stamp(slots[-1]),
        )
        for entry, slots in zip(entries, plan.slots.values(), strict=True)
    ]
    stuck = sum(map(len, blocked.values()))
    # A job that is itself blocked is not the root.
    lacking = {by for slots in blocked.values() for by in slots.values() if not blocked.get(by)}
    upstreams = listing(sorted(lacking)) or "their upstreams"
    warning = (
        f"{count(stuck, 'run')} would be blocked, as slots of {upstreams} have not succeeded; "
        "add --upstream to run those too"
    )
    return BackfillPlan(
        job=job,
        total=plan.total,
        left_alone=plan.left_alone,
        would_block=stuck,
        warnings=[warning] if stuck else [],
        jobs=jobs,
        runs=runs,
    )
