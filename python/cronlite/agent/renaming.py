"""Putting renames into effect, and what a plan says about them."""

from collections.abc import Callable, Iterator
from sqlite3 import Connection

from cronlite.agent.coordinator import Coordinator
from cronlite.errors import ConflictError
from cronlite.jobs.catalog import Revision
from cronlite.jobs.renames import Renames, likely_renames
from cronlite.store.renaming import rename_jobs, slot_range


def check_renames(coordinator: Coordinator, renames: Renames) -> None:
    """Refuse what the records rule out, and drop the old names of which nothing is known."""
    for problem in renames.problems.values():
        raise ConflictError(problem)
    tracker = coordinator.scheduler.tracker
    for old, new in list(renames.names.items()):
        if old not in coordinator.catalog.entries and not tracker.history.latest_run(old):
            del renames.names[old]
            continue
        refusal = f"job {new!r}: renamed_from"
        if stray := tracker.stray_of(old):
            raise ConflictError(f"{refusal}: run {stray.run_id} from before the restore must end")
        was, own = (slot_range(coordinator.connection(), name) for name in (old, new))
        if was and own and was[0] <= own[1] and own[0] <= was[1]:
            raise ConflictError(
                f"{refusal}: {new!r} is a name in use: it has runs from the same time as {old!r}, "
                "and the two histories cannot be one; choose another name"
            )


def carry_out(coordinator: Coordinator, renames: Renames) -> None:
    """Call within a step, once nothing can be refused any more."""
    tracker, old_names = coordinator.scheduler.tracker, {n: o for o, n in renames.names.items()}

    def time_text(time: float, job: str) -> str:
        return tracker.time_text(time, old_names.get(job, job))

    def rewrite(db: Connection) -> None:
        rename_jobs(db, renames, time_text)

    coordinator.start_afresh_after(rewrite, renames.names)


def notices(
    renames: Renames, revision: Revision, is_applied: Callable[[str], bool]
) -> Iterator[tuple[str, str]]:
    """What to tell the person, each with the job or group that it is about."""
    entries = renames.catalog.entries
    added = (e.job for e in revision.entries if e.job.name not in entries)
    removed = (entries[name].job for name in revision.removed)
    for new, old in likely_renames(added, removed).items():
        advice = f'to keep its history, give {new} `renamed_from = "{old}"`'
        yield new, f"{new} looks like {old}, which this removes; {advice}"
    elsewhere: dict[str, dict[str, None]] = {}
    for old in renames.revision.removed:
        renamed = entries[renames.names[old]].job
        name = renamed.declared_name
        for child in map(entries.__getitem__, renames.catalog.children(renamed.name)):
            if child.source and not is_applied(child.source):
                who = child.job.declared_name
                told = f"{who} now depends on {name}; say so in {child.source} too"
                elsewhere.setdefault(name, {})[told] = None
    for name, sentences in elsewhere.items():
        yield name, "; ".join(sentences)
