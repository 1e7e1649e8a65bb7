"""`logs`: what a run wrote."""

import sys
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click
from click.exceptions import Exit

from cronlite.cli import phrases
from cronlite.cli.command import command, complete_job, connect, program
from cronlite.cli.follow import follow, write_output
from cronlite.cli.output import hint, print_json, say, styled, warn
from cronlite.runs.states import OPEN_STATES

if TYPE_CHECKING:
    from cronlite.api.client import Client
    from cronlite.reports.views.logs import LogMatch

_STEP_BACK = 256 * 1024


@command(
    "logs",
    examples=[
        "cronlite logs backup",
        "cronlite logs -f -n 20 backup",
        "cronlite logs backup --at yesterday --attempt 1",
        "cronlite logs backup --grep 'error|denied'",
        "cronlite logs 42",
    ],
)
@click.argument("target", metavar="JOB|RUN", shell_complete=complete_job)
@click.option("-f", "--follow", "live", is_flag=True, help="Go on until the run has ended.")
@click.option(
    "-n", "--lines", "--tail", type=click.IntRange(0), metavar="N", help="Only the last N lines."
)
@click.option("--at", metavar="TIME", help="The job's run at this time, not its latest.")
@click.option("--attempt", type=click.IntRange(1), metavar="N", help="Not the latest, but this.")
@click.option(
    "-g",
    "--grep",
    metavar="PATTERN",
    help="Only lines that match, as for `grep -E`. Case is ignored unless it has a capital letter.",
)
@click.option("-i", "--ignore-case", is_flag=True, help="With --grep: ignore case all the same.")
@click.option("-F", "--fixed", is_flag=True, help="With --grep: it is plain text, not a pattern.")
@click.option("--raw", is_flag=True, help="Let control codes through to the terminal.")
def logs(
    target: str,
    live: bool,
    lines: int | None,
    at: str | None,
    attempt: int | None,
    grep: str | None,
    ignore_case: bool,
    fixed: bool,
    raw: bool,
    as_json: bool,
) -> None:
    """Show the output of a run, or of a job's latest run.

    Into a pipe or a file it goes byte for byte. With --grep the agent searches it, and the exit
    status is 1 if no line matches.
    """
    if live and as_json:
        raise click.UsageError("--follow cannot be given with --json")
    if live and grep is not None:
        raise click.UsageError("--follow cannot be given with --grep; pipe it into grep")
    if grep is None and (ignore_case or fixed):
        raise click.UsageError("--ignore-case and --fixed are for --grep")
    client = connect()
    run = client.run(client.find_run(target, at=at, started=True))
    if live and run["state"] not in OPEN_STATES:
        latest = client.run(client.find_run(target, at=at))
        run = latest if latest["state"] in OPEN_STATES else run
    if live and run["state"] in OPEN_STATES and not run["attempts"]:
        follow(client, run["id"], attempt or 1, raw=raw)
        return
    log = client.read_log(run["id"], attempt, limit=1)
    if log.pruned:
        warn("the log has been pruned, and only its last lines are left")
    if grep is not None:
        found = client.search_log(
            run["id"], grep, log.attempt, fixed=fixed, ignore_case=ignore_case or None
        )
        matches = found if lines is None else deque(found, lines)
        if as_json:
            listed = list(matches)
            print_json({"run_id": run["id"], "attempt": log.attempt, "matches": listed})
            raise Exit(0 if listed else 1)
        _show_matches(matches)
        return
    offset = 0 if lines is None else _start_of_last(client, run["id"], log.attempt, log.size, lines)
    if live:
        follow(client, run["id"], log.attempt, offset=offset, raw=raw)
        return
    chunks = (chunk.data for chunk in client.log_chunks(run["id"], log.attempt, offset=offset))
    if as_json:
        output = b"".join(chunks).decode(errors="replace")
        print_json({"run_id": run["id"], "attempt": log.attempt, "output": output})
        return
    if sys.stdout.isatty():
        which = f", attempt {log.attempt} of {log.attempts}" if log.attempts > 1 else ""
        hint(f"Run {run['id']} of {run['job']} for {phrases.moment(run['logical_time'])}{which}:")
        if log.live:
            hint(f"It is still running; `{program()} logs -f {run['id']}` follows it.")
        elif not log.size:
            hint("It wrote nothing.")
    write_output(chunks, raw=raw)


def _show_matches(matches: "Iterable[LogMatch]") -> None:
    """A terminal gets line numbers too."""
    match, on_terminal = None, sys.stdout.isatty()
    for match in matches:
        if on_terminal:
            say(styled(f"{match['number']}: ", "dim"), match["text"].expandtabs())
        else:
            sys.stdout.write(match["text"] + "\n")
    if match is None:
        hint("No line matches.")
        raise Exit(1)


def _start_of_last(client: "Client", run_id: int, attempt: int, size: int, lines: int) -> int:
    """The offset at which a log's last `lines` lines begin."""
    if not lines:
        return size
    end = size - 1  # A newline in the last place ends the last line, and begins none.
    while end > 0:
        start = max(end - _STEP_BACK, 0)
        chunk = client.read_log(run_id, attempt, offset=start, limit=end - start)
        # A read that meets the cut in a capped log leaps over it, and so ends later than asked.
        data = chunk.data[: len(chunk.data) - max(chunk.end - end, 0)]
        before, *found = data.rsplit(b"\n", lines)
        lines -= len(found)
        if not lines:
            return end - (len(data) - len(before)) + 1
        if chunk.end > end:
            return start
        end = start
    return 0
