"""What an expression means."""

from typing import TypedDict


class ExpressionWarning(TypedDict):
    code: str
    message: str
    field: str | None
    position: int | None
    suggestion: str | None


class NextRuns(TypedDict):
    expression: str | list[str]
    zone: str
    next: list[str]


class Explanation(NextRuns):
    explanation: str
    warnings: list[ExpressionWarning]
    clock_changes: list[str]
    """A sentence for each clock change in the coming year that moves, drops or repeats a run."""
