"""`explain` and `next`: what an expression means. They need no agent and no store."""

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from cronlite.cli import phrases
from cronlite.cli.command import command, exit_with_json_if
from cronlite.cli.output import hint, say, styled, table, warn

if TYPE_CHECKING:
    from cronlite.reports.expressions import ExpressionQuery
    from cronlite.reports.views.expressions import NextRuns


def _schedule_options(function: Callable[..., None]) -> Callable[..., None]:
    parameters = [
        click.argument("words", metavar="EXPR", nargs=-1, required=True),
        click.option("-n", "--count", default=5, metavar="N", help="How many runs.  [default: 5]"),
        click.option("--tz", "--timezone", metavar="ZONE", help="The zone; the host's by default."),
        click.option("--after", metavar="TIME", help="Count from this time, not from now."),
        click.option(
            "--dialect",
            default="cron",
            metavar="NAME",
            help="cron (default), quartz, aws, croniter or systemd.",
        ),
        click.option("--calendar", metavar="NAME", help="A country, exchange or file of dates."),
        click.option(
            "--on-holiday",
            default="skip",
            metavar="RULE",
            help="skip (default), next, previous, only or day_after.",
        ),
        click.option("--seed", metavar="JOB", help="The job name from which H and ~ pick values."),
    ]
    for parameter in reversed(parameters):
        function = parameter(function)
    return function


@command(
    "explain",
    examples=[
        'cronlite explain "*/15 9-17 * * MON-FRI"',
        'cronlite explain "30 2 * * *" --tz Europe/Berlin',
        'cronlite explain "0 18 LW 3,6,9,12 *" --calendar NYSE',
        'cronlite explain "Mon..Fri 09:00" "Sat 12:00" --dialect systemd',
    ],
)
@_schedule_options
def explain(words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Say what an expression means, and what its traps are.

    It also shows the next runs, and what the coming year's clock changes do to them.
    """
    from cronlite.reports.expressions import cron_explain

    answer = cron_explain(_query(words, options))
    exit_with_json_if(as_json, answer)
    say(styled(answer["explanation"], "bold"))
    if answer["next"]:
        say()
        say(f"Next runs ({answer['zone']}):")
        times = _in_zone(answer)
        seconds = any(time.second for time in times)
        rows = [
            (phrases.moment(time, weekday=True, seconds=seconds), phrases.relative(time))
            for time in times
        ]
        table(None, [(time, styled(distance, "dim")) for time, distance in rows], indent="  ")
    if answer["clock_changes"]:
        say()
        say("Clock changes:")
        for change in answer["clock_changes"]:
            say("  ", change)
    if answer["warnings"]:
        say()
    for warning in answer["warnings"]:
        say(styled("warning: ", "yellow"), warning["message"])


@command(
    "next",
    examples=[
        'cronlite next "0 2 * * *" --count 3 --tz Asia/Kolkata',
        'cronlite next "0 0 L * *" --after 2028-02-01 --count 1',
    ],
)
@_schedule_options
def next_(words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Print the next times at which an expression fires."""
    from cronlite.reports.expressions import cron_next

    answer = cron_next(_query(words, options))
    exit_with_json_if(as_json, answer)
    for time in answer["next"]:
        say(time)
    if not answer["next"]:
        warn("it does not fire again")
        hint("`cronlite explain` says why.")


def _query(words: tuple[str, ...], options: dict[str, Any]) -> "ExpressionQuery":
    from cronlite.reports.expressions import ExpressionQuery

    if len(words) > 1 and not all(" " in word or word.startswith("@") for word in words):
        raise click.UsageError(
            'put the expression in quotes, as in "0 2 * * *": the shell has split it into '
            f"{len(words)} words, and turns each * into the names of files"
        )
    return ExpressionQuery(words[0] if len(words) == 1 else list(words), **options)


def _in_zone(answer: "NextRuns") -> list[datetime]:
    from cronlite import zones

    zone = zones.tzinfo(answer["zone"])
    return [datetime.fromisoformat(time).astimezone(zone) for time in answer["next"]]
