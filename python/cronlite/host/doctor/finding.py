"""One thing that `doctor` found."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    state: Literal["ok", "warning", "problem"]
    """A problem keeps jobs from running as they should; a warning might."""
    detail: str
    fix: str | None = None


def ok(detail: str) -> Finding:
    return Finding("ok", detail)


def warning(detail: str, fix: str) -> Finding:
    return Finding("warning", detail, fix)


def problem(detail: str, fix: str) -> Finding:
    return Finding("problem", detail, fix)


def from_refusal(state: Literal["warning", "problem"], reason: str, effect: str) -> Finding:
    """A finding from a text of the form "cause: what to do"."""
    cause, _, fix = reason.partition(": ")
    return Finding(state, f"{cause}, so {effect}", fix or "run the agent on a host with systemd")
