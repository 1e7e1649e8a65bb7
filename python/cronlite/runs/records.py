"""What the scheduler decides and the store keeps. Times are Unix seconds."""

from array import array
from typing import Any, Literal, Protocol

import msgspec
from msgspec import Struct, field

from cronlite.jobs.catalog import Revision

State = Literal[
    "waiting",
    "running",
    "retrying",
    "success",
    "failed",
    "cancelled",
    "blocked",
    "skipped",
    "missed",
]
OPEN_STATES: frozenset[State] = frozenset({"waiting", "running", "retrying"})

Origin = Literal["schedule", "catch_up", "trigger", "reboot", "interval", "rerun", "backfill"]

Cause = Literal[
    # Why a run waits or is blocked.
    "upstream",
    "sensor",
    "not_ready",
    "jitter",
    "backlog",
    "previous_run",
    "pool",
    "worker",
    # Why it was skipped. `upstream` serves here too, for a skip that was passed on.
    "overlap",
    "paused",
    "holiday",
    "reported",
    "not_needed",
    # Why it was missed, retried, failed, cancelled or opened.
    "away",
    "attempt",
    "removed",
    "person",
]
DELIBERATE_SKIPS: frozenset[Cause] = frozenset({"holiday", "reported", "not_needed", "upstream"})

AlertEvent = Literal["failure", "recovery", "missed", "deadline", "overrun", "output", "backfill"]

# Who goes first when workers are short.
LIVE, CATCH_UP, BACKFILL = 0, 1, 2

# How far an open run has come, so that a restart repeats no check that it has passed.
OPENED, UPSTREAMS_MET, SENSED, ADMITTED = 0, 1, 2, 3


class Notes(Struct, omit_defaults=True, gc=False):
    """The scheduler's working state for a run. No query looks inside."""

    rank: int = LIVE
    stage: int = OPENED
    doubted: bool = False
    """It has met its upstreams, but must do so again before its next attempt."""
    droppable: bool = False
    """A live slot, which `overlap` may skip."""
    parallel: int = 1
    env: dict[str, str] | None = None
    pins: dict[str, int] | None = None
    """For a run that fills no slot: the run that it needs of each upstream, 0 for the latest."""
    spent: dict[str, Any] | None = None
    last_failure: str | None = None
    sensing_since: float | None = None
    cancelled_by: str | None = None
    next_in_backlog: int | None = None
    cost_a_slot: bool = False
    before: tuple[State, Cause | None, str | None, int] | None = None
    """State, cause, reason and attention to go back to if its backfill is called off."""


class Run(Struct, gc=False):
    """One job at one logical time, or a stretch of `slots` slots that ends at `last_slot`."""

    id: int
    job: str
    logical_time: int
    manual: int
    """0 for a slot's run, else the run's id, which keeps it out of the slots' unique key."""
    last_slot: int
    slots: int
    origin: Origin
    created_at: float
    changed_at: float
    state: State = "waiting"
    cause: Cause | None = None
    reason: str | None = None
    repair: str | None = None
    """For a blocked run, the command that fills the slot at the root of it."""
    blocker_job: str | None = None
    blocker_time: int | None = None
    attempts: int = 0
    wake_at: float | None = None
    deadline_at: float | None = None
    overdue: int = 0
    attention: int = 0
    """1 for a dead letter or a missed slot, until it is rerun or acknowledged."""
    backfill_id: int | None = None
    notes: Notes = field(default_factory=Notes)

    @property
    def due_at(self) -> float:
        """What its deadline counts from."""
        return self.created_at if self.manual else self.last_slot


class Ending(Struct, gc=False):
    """How an attempt ended."""

    run_id: int
    number: int
    finished_at: float
    started_at: float | None = None
    exit_code: int | None = None
    signal: int | None = None
    failure: str | None = None
    stopped_by: str | None = None
    detail: str | None = None
    cpu_time: float | None = None
    peak_memory: int | None = None
    output_bytes: int = 0
    log_bytes: int = 0
    left_running: int = 0
    tail: str = ""


class Progress(Struct, gc=False):
    """How far a job has come."""

    job: str
    next_slot: int | None = None
    """The first slot that has no record yet; under `@after`, when it is next due."""
    problem: str | None = None
    """Why its next slot cannot be found."""
    boot_id: str | None = None
    last_success_at: float | None = None
    last_duration: float | None = None
    failures_in_a_row: int = 0
    alerted: int = 0
    overrunning: int = 0
    paused_slots: int = 0
    succeeded: int = 0
    failed: int = 0
    cancelled: int = 0
    skipped: int = 0
    missed: int = 0


class PoolUse(Struct):
    """What a pool's retries have used, which a restart must not forget."""

    next_retry_at: float = 0
    retried_at: list[float] = field(default_factory=list)


class Lane(Struct):
    """One job's share of a backfill: its slots in order, of which `position` have been opened."""

    backfill_id: int
    job: str
    slots: "array[int]"
    position: int = 0
    open: list[int] = field(default_factory=list)
    failures_in_a_row: int = 0


class Backfill(Struct):
    id: int
    job: str
    first: int
    last: int
    upstream: int
    downstream: int
    force: int
    keep_going: int
    parallel: int
    actor: str
    created_at: float
    total: int
    state: Literal["running", "success", "failed", "cancelled"] = "running"
    reason: str | None = None
    ended_at: float | None = None
    succeeded: int = 0
    failed: int = 0
    """Blocked and cancelled runs count here too."""
    skipped: int = 0


class Alert(Struct):
    """Something to tell people, for the job's `notify` targets."""

    event: AlertEvent
    job: str
    at: float
    summary: str
    run_id: int | None = None
    backfill_id: int | None = None


class Writes:
    """What the scheduler has decided and the store has not yet been told."""

    def __init__(self) -> None:
        self.revisions: list[Revision] = []
        self.withdrawn: list[int] = []
        self.runs: dict[int, Run] = {}
        self.changes: list[tuple[int, float, State, Cause | None, str | None, str | None]] = []
        """Run, time, state, cause, reason, actor."""
        self.starts: list[tuple[int, int, float, bytes]] = []
        """Run, attempt, time, command as JSON."""
        self.endings: list[Ending] = []
        self.inputs: dict[int, list[int]] = {}
        self.made_up_for: list[tuple[str, int]] = []
        """Jobs whose dead letters up to a logical time a success has cleared."""
        self.progress: dict[str, Progress] = {}
        self.pools: dict[str, PoolUse] = {}
        self.backfills: dict[int, Backfill] = {}
        self.new_lanes: list[Lane] = []
        self.lanes: dict[tuple[int, str], Lane] = {}
        self.alerts: list[Alert] = []


class Snapshot(Struct):
    """All that the scheduler needs in order to go on where it, or another, left off."""

    open_runs: list[Run] = field(default_factory=list)
    progress: list[Progress] = field(default_factory=list)
    pools: dict[str, PoolUse] = field(default_factory=dict)
    backfills: list[Backfill] = field(default_factory=list)
    lanes: list[Lane] = field(default_factory=list)
    deadlines: list[tuple[int, float]] = field(default_factory=list)
    blockers: set[str] = field(default_factory=set)
    probing: set[int] = field(default_factory=set)
    """The runs whose sensor is being looked at. The store has no record of those."""
    last_run_id: int = 0
    last_backfill_id: int = 0
    horizon: int = 0
    """The latest slot that has a record."""
    clock: float = 0
    """When the store was last written."""


class History(Protocol):
    """The past, as the scheduler may ask about it. Answers include all `Writes` so far."""

    def run(self, run_id: int) -> Run | None: ...

    def slot_records(self, job: str, first: int, last: int) -> list[Run]:
        """The records that cover any slot in the range, oldest first."""

    def runs_between(self, job: str, first: int, last: int) -> list[Run]:
        """The runs in the range, manual ones too, oldest first."""

    def latest_run(self, job: str, until: int | None = None) -> Run | None: ...

    def latest_unsuccessful(self, job: str) -> Run | None:
        """The newest slot with a fault, else such a manual run, else a slot lost to a policy."""

    def blocked_by(self, job: str, first: int, last: int) -> list[Run]:
        """The runs that are blocked by a run of `job` in the range."""

    def blocked_runs(self, job: str) -> list[Run]: ...

    def users_of(self, run_id: int) -> list[Run]:
        """The runs that had this one as an upstream."""

    def unstarted_after(self, time: int) -> list[Run]:
        """The records of slots after `time` that have no attempt and were not cancelled."""

    def pruned_until(self, job: str) -> int | None: ...


encode = msgspec.json.Encoder().encode
