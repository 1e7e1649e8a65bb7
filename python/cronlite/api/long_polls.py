"""Long polls. Each function gives an answer, and says whether it is new to the caller."""

import zlib
from typing import Annotated, Generic, NamedTuple, TypedDict, TypeVar

import msgspec

from cronlite.reports import Reports
from cronlite.reports.views.runs import BackfillView, RunEvents, RunView
from cronlite.runs.states import OPEN_STATES

Answer = TypeVar("Answer", covariant=True)

Id = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Wait = Annotated[
    float, msgspec.Meta(ge=0, le=60, description="The most seconds to wait for a change.")
]
Mark = Annotated[
    str | None, msgspec.Meta(description="From the last answer. Without it, answers at once.")
]


class Polled(NamedTuple, Generic[Answer]):
    answer: Answer
    fresh: bool


class RunsNow(TypedDict):
    """Some runs as they stand. Send `mark` back to wait for their next change."""

    runs: list[RunView]
    ended: bool
    mark: str


class BackfillNow(TypedDict):
    """A backfill as it stands. Send `mark` back to wait for its next change."""

    backfill: BackfillView
    ended: bool
    mark: str


def run_events(reports: Reports, *, mark: Mark = None, wait: Wait = 25) -> Polled[RunEvents]:
    """Runs' starts, successes, failures and other events, once there are any after `mark`."""
    found = reports.run_events(mark=mark)
    return Polled(found, found["mark"] != mark)


def watch_runs(
    reports: Reports,
    *,
    ids: Annotated[list[Id], msgspec.Meta(min_length=1, max_length=1000)],
    mark: Mark = None,
    wait: Wait = 25,
) -> Polled[RunsNow]:
    """Some runs, once any has changed or all have ended."""
    now = _runs_now(reports, ids)
    if now["ended"] and len(ids) > 1:
        # One may have been read as blocked, just before another's success set it going.
        again = _runs_now(reports, ids)
        again["ended"] = again["mark"] == now["mark"]
        now = again
    return Polled(now, now["ended"] or now["mark"] != mark)


def watch_backfill(
    reports: Reports, backfill_id: int, *, mark: Mark = None, wait: Wait = 25
) -> Polled[BackfillNow]:
    """A backfill, once it has moved on or ended."""
    backfill = reports.backfill(backfill_id)
    now = BackfillNow(backfill=backfill, ended=backfill["state"] != "running", mark=_mark(backfill))
    return Polled(now, now["ended"] or now["mark"] != mark)


def _runs_now(reports: Reports, ids: list[int]) -> RunsNow:
    runs = [reports.run(run_id) for run_id in ids]
    facts = [(run["state"], run["reason"], run["changed_at"], len(run["attempts"])) for run in runs]
    ended = not any(run["state"] in OPEN_STATES for run in runs)
    return RunsNow(runs=runs, ended=ended, mark=_mark(facts))


def _mark(facts: object) -> str:
    return f"{zlib.crc32(msgspec.json.encode(facts)):08x}"
