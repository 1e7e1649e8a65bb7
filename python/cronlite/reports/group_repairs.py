"""One command for the many members of a group that went wrong together."""

from cronlite.reports.folding import FEW
from cronlite.reports.reading import Reading
from cronlite.runs.repairs import Repair, backfill_range, rerun_owed
from cronlite.store.queries.groups import owing_members


def widened(reading: Reading, repair: Repair | None) -> Repair | None:
    """The repair of a whole group in place of one member's, if more than a few need one."""
    entry = reading.entry(repair.get("job", "")) if repair else None
    if not (repair and entry and (group := entry.job.group)):
        return repair
    if repair["kind"] == "other" or owing_members(reading.db, group) <= FEW:
        return repair
    if repair["kind"] == "backfill":
        first, last = (int(reading.parse(at, group)[0]) for at in (repair["first"], repair["last"]))
        return backfill_range(entry, first, last, jobs=group)
    if "at" in repair:
        slot, is_manual = int(reading.parse(repair["at"], group)[0]), False
    elif run := reading.history.run(repair.get("run_id", 0)):
        slot, is_manual = run.last_slot, bool(run.manual)
    else:
        return repair
    # A group's rerun takes each member's latest trouble, and so would pass over an earlier one.
    latest = reading.history.latest_unsuccessful(entry.job.name)
    if latest and latest.last_slot == slot:
        return rerun_owed(group)
    return repair if is_manual else backfill_range(entry, slot, slot, jobs=group)
