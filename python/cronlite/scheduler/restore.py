"""Going on from a backup. Whatever was open in it, or fell due since, may have run already."""

from cronlite.runs import causes
from cronlite.runs.attempts import Outcome
from cronlite.runs.run import Run
from cronlite.scheduler.tracker import Tracker

RESTORED = causes.Missed("restored")
_UNKNOWN = "it was unfinished in the backup that was restored, and may have ended since"


def write_off(tracker: Tracker, run: Run) -> None:
    """End an open run, with no retry."""
    lost = Outcome(
        run_id=run.id,
        attempt=run.attempts,
        finished_at=tracker.now,
        failure="lost",
        detail=_UNKNOWN,
    )
    if run.state == "running":
        tracker.writes.outcomes.append(lost)
        run.last_failure = lost.failure
    if run.work.undo and run.work.undo.record:
        tracker.apply(run, causes.Cancelled("a restore"))
    else:
        run.work.undo = None
        tracker.apply(run, causes.AttemptFailed(lost) if run.attempts else RESTORED)
