"""`cronlite try`: one job of a file, in the foreground."""

import os
import signal
import time
from typing import TYPE_CHECKING

import click

from cronlite.cli import phrases
from cronlite.cli.command import command, find_places, read_pairs
from cronlite.cli.follow import write_output
from cronlite.cli.job_files import var_option
from cronlite.cli.output import hint, print_json, say, styled, warn
from cronlite.errors import ForbiddenError
from cronlite.places import Places

if TYPE_CHECKING:
    from cronlite.runs.attempts import Outcome

_TIMED_OUT = 124  # As from `timeout`.


@command(
    "try",
    examples=[
        "cronlite try jobs.toml orders",
        "cronlite try jobs.toml load --at yesterday --env ROWS=1200",
    ],
)
@click.argument("file", type=click.Path(readable=False))
@click.argument("name", metavar="JOB")
@click.option("--at", metavar="TIME", help="The slot at this time or on this day; else the latest.")
@click.option(
    "--env", multiple=True, metavar="NAME=VALUE", help="A variable or an input. May be repeated."
)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="JOB.KEY=VALUE",
    help="As if an upstream had given this output. May be repeated.",
)
@click.option("--file", "delivery", metavar="PATH", help="As if this file had been delivered.")
@var_option
def try_job(
    file: str,
    name: str,
    at: str | None,
    env: tuple[str, ...],
    inputs: tuple[str, ...],
    delivery: str | None,
    var: tuple[str, ...],
    as_json: bool,
) -> None:
    """Run one job of a file or folder here and now, as the agent would.

    The work is real, but nothing is recorded: there is one attempt, with no upstreams, sensor or
    alerts. The exit status is the attempt's. Ctrl-C stops all of its processes.
    """
    from cronlite.agent.try_plan import plan_try
    from cronlite.agent.try_run import TryRun
    from cronlite.jobs.files.sets import read_files

    places = _places()
    start = plan_try(
        read_files([file], places, read_pairs(var, "--var"), any_owner=True).jobs,
        name,
        time.time(),
        at=at,
        env=read_pairs(env, "--env"),
        outputs=read_pairs(inputs, "--input"),
        file=os.fsencode(os.path.abspath(delivery)) if delivery else None,
    )
    entry, slot, try_run = start.entry, start.run.logical_time, TryRun(start, places)
    hint(f"Trying {name} for {entry.time_text(slot)}.")
    outcome = try_run.run(lambda chunks: write_output(chunks, err=as_json))
    try:
        state = _state(outcome)
        if as_json:
            _print_json(name, entry.stamp(slot), state, outcome)
        else:
            _print_ending(name, state, outcome)
        if state == "failed" and entry.job.call and entry.job.depends_on and not inputs:
            hint("No upstream was run, so `run.inputs` was empty; see --input.")
    finally:
        if try_run.interrupted_by:
            signal.signal(try_run.interrupted_by, signal.SIG_DFL)
            signal.raise_signal(try_run.interrupted_by)
    raise click.exceptions.Exit(_exit_status(outcome))


def _places() -> Places:
    """No agent is asked anything, so one that is another's is no obstacle."""
    try:
        return find_places()
    except ForbiddenError:
        return Places.user()


def _state(outcome: "Outcome") -> str:
    if outcome.stopped_by:
        return "cancelled"
    if outcome.failure:
        return "failed"
    return "success" if outcome.report.skip is None else "skipped"


def _exit_status(outcome: "Outcome") -> int:
    if not (outcome.failure or outcome.stopped_by):
        return 0
    if outcome.failure == "timeout":
        return _TIMED_OUT
    return 128 + outcome.signal if outcome.signal else outcome.exit_code or 1


def _print_ending(name: str, state: str, outcome: "Outcome") -> None:
    from cronlite.runs import words

    took = outcome.finished_at - (outcome.started_at or outcome.finished_at)
    rest = {
        "success": f" in {phrases.duration(took)}",
        "failed": f": {words.in_detail(outcome)}",
        "skipped": f": {outcome.report.skip}",
    }
    say(styled(name, "bold"), " ", phrases.outcome(state), rest.get(state, ""), err=True)
    for key, text in (outcome.report.outputs or {}).items():
        say(f"  output.{key}={text}", err=True)
    if outcome.detail and state != "failed":
        warn(outcome.detail)
    if outcome.left_running:
        warn(f"it left {outcome.left_running:,} of its processes running")


def _print_json(name: str, logical_time: str, state: str, outcome: "Outcome") -> None:
    print_json(
        {
            "job": name,
            "logical_time": logical_time,
            "state": state,
            "exit_code": outcome.exit_code,
            "signal": outcome.signal,
            "failure": outcome.failure,
            "detail": outcome.detail,
            "outputs": outcome.report.outputs or {},
            "skip": outcome.report.skip,
        }
    )
