"""Why a request was refused. Each kind has the HTTP status that every face reports it by."""

from typing import Self


class CronliteError(Exception):
    """A refusal whose message names the cause and, where there is one, the way out."""

    status = 500
    parameter: dict[str, str] | None = None
    """The `name` of the parameter at fault, and its `problem` in words that name no flag."""

    def blame(self, name: str, problem: str | None = None) -> Self:
        """Name the parameter at fault, so that a form can show this under its own label."""
        self.parameter = {"name": name, "problem": problem or str(self)}
        return self


class InvalidError(CronliteError, ValueError):
    """The input is wrong in itself: a bad key, type, expression, user or upstream."""

    status = 422


class MalformedError(InvalidError):
    """The request is not the JSON or the HTTP that it should be."""

    status = 400


class UnauthorizedError(CronliteError):
    """The request lacks the right token or login code."""

    status = 401


class ForbiddenError(CronliteError):
    """The caller's role does not allow it, or the request comes from a foreign page."""

    status = 403


class NotFoundError(CronliteError, LookupError):
    """No job, run or backfill has that name."""

    status = 404


class ConflictError(CronliteError):
    """The input is sound, but the present state does not allow it."""

    status = 409


class TooLargeError(InvalidError):
    """The input is past a stated limit."""

    status = 413


class UnavailableError(CronliteError):
    """The agent or its store cannot serve now; nothing was changed."""

    status = 503
