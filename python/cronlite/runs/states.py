"""A run's states, and the events that move it between them. docs/architecture.md draws this."""

from typing import Literal, get_args

State = Literal[
    "success",
    "failed",
    "blocked",
    "running",
    "retrying",
    "waiting",
    "missed",
    "skipped",
    "cancelled",
]
Event = Literal[
    "open",
    "wait",
    "start",
    "stop",
    "succeed",
    "retry",
    "not_ready",
    "fail",
    "skip",
    "block",
    "miss",
    "cancel",
    "mark_success",
    "mark_skipped",
    "call_off",
    "acknowledge",
    "unacknowledge",
]

AS_BEFORE = None
"""In place of a next state: the run goes back to what it was before it was opened."""

_MARKS: dict[Event, State | None] = {"mark_success": "success", "mark_skipped": "skipped"}

TRANSITIONS: dict[State, dict[Event, State | None]] = {
    "waiting": {
        "wait": "waiting",
        "start": "running",
        "fail": "failed",
        "skip": "skipped",
        "block": "blocked",
        "miss": "missed",
        "cancel": "cancelled",
        "call_off": AS_BEFORE,
        "acknowledge": "waiting",
        "unacknowledge": "waiting",
        **_MARKS,
    },
    "running": {
        "stop": "running",
        "succeed": "success",
        "retry": "retrying",
        "not_ready": "waiting",
        "fail": "failed",
        "skip": "skipped",
        "cancel": "cancelled",
    },
    "retrying": {
        "wait": "retrying",
        "start": "running",
        "fail": "failed",
        "skip": "skipped",
        "block": "blocked",
        "cancel": "cancelled",
        "acknowledge": "retrying",
        "unacknowledge": "retrying",
        **_MARKS,
    },
    "blocked": {
        "open": "waiting",
        "block": "blocked",
        "cancel": "cancelled",
        "acknowledge": "blocked",
        "unacknowledge": "blocked",
        **_MARKS,
    },
    "success": {"open": "waiting", **_MARKS},
    "failed": {"open": "waiting", "acknowledge": "failed", "unacknowledge": "failed", **_MARKS},
    "missed": {"open": "waiting", "acknowledge": "missed", "unacknowledge": "missed", **_MARKS},
    "skipped": {"open": "waiting", "acknowledge": "skipped", "unacknowledge": "skipped", **_MARKS},
    "cancelled": {
        "open": "waiting",
        "acknowledge": "cancelled",
        "unacknowledge": "cancelled",
        **_MARKS,
    },
}

STATES: tuple[State, ...] = get_args(State)
OPEN_STATES = frozenset(state for state in STATES if "open" not in TRANSITIONS[state])
FAULT_STATES: frozenset[State] = frozenset({"failed", "blocked", "missed", "cancelled"})
OWING_EVENTS: frozenset[Event] = frozenset({"acknowledge", "unacknowledge"})
"""These change only whether a run is owed. Its cause and reason stay."""


def next_state(state: State, event: Event) -> State | None:
    if event not in TRANSITIONS[state]:
        raise AssertionError(f"a {state} run cannot take the event {event!r}")
    return TRANSITIONS[state][event]
