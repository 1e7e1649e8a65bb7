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
    if owing_members(reading.db, group) <= FEW:
        return repair
    if repair["kind"] == "rerun":
        return rerun_owed(group)
    first, last = (int(reading.parse(time, group)[0]) for time in (repair["first"], repair["last"]))
    return backfill_range(entry, first, last, jobs=group)
