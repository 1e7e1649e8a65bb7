"""Why a request was refused. Each kind has the HTTP status that every face reports it by."""


class CronliteError(Exception):
    """A refusal whose message names the cause and, where there is one, the way out."""

    status = 500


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
