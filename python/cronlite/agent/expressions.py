"""What an expression means, as every face shows it. Needs no store."""

from cronlite.agent.views import Explanation, NextRuns


def cron_next(
    expression: str,
    *,
    tz: str | None = None,
    after: str | None = None,
    count: int = 5,
    dialect: str = "cron",
) -> NextRuns:
    """The next `count` runs (up to 1,000), in the host's zone and from now by default."""
    raise NotImplementedError


def cron_explain(
    expression: str,
    *,
    tz: str | None = None,
    after: str | None = None,
    count: int = 5,
    dialect: str = "cron",
) -> Explanation:
    """The expression in words, with its traps, its next runs and what clock changes do to it."""
    raise NotImplementedError
