"""The errors and warnings for an expression, zone or calendar."""


class _Problem(Exception):
    """The facts that errors and warnings share.

    message: one line that names the cause and ends with the fix.
    code: a stable name for the kind of problem, such as "reversed_range".
    field: "second", "minute", "hour", "day_of_month", "month", "day_of_week", "year" or None.
    position, length: the characters of `expression` at fault, counted from 0.
    replacement: the whole corrected text, when the fix is certain enough to write out.
    suggestion: the replacement if there is one, and otherwise a few words of advice.
    index: the entry's place in a bulk call or a list.
    """

    def __init__(
        self,
        message: str,
        code: str = "invalid",
        *,
        expression: str | None = None,
        field: str | None = None,
        position: int | None = None,
        length: int = 1,
        replacement: str | None = None,
        suggestion: str | None = None,
        index: int | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.expression = expression
        self.field = field
        self.position = position
        self.length = length
        self.replacement = replacement
        self.suggestion = replacement or suggestion
        self.index = index

    def __str__(self) -> str:
        return self.message if self.index is None else f"at index {self.index}: {self.message}"

    def pointer(self) -> str:
        """The expression over a line of carets under the place; empty if there is no place."""
        if self.expression is None or self.position is None:
            return ""
        shown = "".join(char if char.isprintable() else " " for char in self.expression)
        return f"{shown}\n{' ' * self.position}{'^' * max(self.length, 1)}"

    def _at(self, index: int) -> "_Problem":
        """A copy for one entry of a bulk call or a list."""
        copy = type(self)(self.message)
        vars(copy).update(vars(self), index=index)
        return copy


class ScheduleError(_Problem, ValueError):
    """An expression, zone, calendar or duration that cannot be used."""


class ScheduleWarning(_Problem, UserWarning):
    """Something legal but surprising in an expression. It is returned, never raised."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ScheduleWarning) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.code, self.message))
