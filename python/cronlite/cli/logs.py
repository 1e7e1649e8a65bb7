"""`logs`: what a run wrote."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from click.exceptions import Exit

from cronlite.cli import phrases
from cronlite.cli.command import command, connect, jobs_argument, program
from cronlite.cli.follow import follow, write_output
from cronlite.cli.output import hint, print_json, say, styled, warn
from cronlite.runs.states import OPEN_STATES

if TYPE_CHECKING:
    from cronlite.api.client import Client
    from cronlite.reports.views.logs import LogMatch
    from cronlite.reports.views.runs import RunView

_STEP_BACK = 256 * 1024


class _Wanted(NamedTuple):
    live: bool
    lines: int | None
    attempt: int | None
    grep: str | None
    ignore_case: bool
    fixed: bool
    raw: bool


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
@jobs_argument("target", "JOB|RUN")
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
def logs(target: str, at: str | None, as_json: bool, **options: Any) -> None:
    """Show the output of a run, or of a job's latest run.

    Into a pipe or a file it goes byte for byte. With --grep the agent searches it, and the exit
    status is 1 if no line matches. For a group or a tag it shows each job's, failures first.
    """
    wanted = _Wanted(**options)
    if wanted.live and as_json:
        raise click.UsageError("--follow cannot be given with --json")
    if wanted.live and wanted.grep is not None:
        raise click.UsageError("--follow cannot be given with --grep; pipe it into grep")
    if wanted.grep is None and (wanted.ignore_case or wanted.fixed):
        raise click.UsageError("--ignore-case and --fixed are for --grep")
    client = connect()
    first, shown = client.run(client.find_run(target, at=at, started=True)), []
    is_id = target.isdecimal() and int(target) == first["id"]
    several = target != first["job"] and not is_id
    runs = map(client.run, client.find_runs(target, at=at, started=True)) if several else [first]
    for run in runs:
        if wanted.live and run["state"] not in OPEN_STATES and not is_id:
            latest = client.run(client.find_run(run["job"], at=at))
            run = latest if latest["state"] in OPEN_STATES else run
        if several and not as_json and wanted.grep is None:
            when, state = phrases.moment(run["logical_time"]), phrases.state(run["state"])
            say(styled(f"==> {run['job']}", "bold"), f" for {when} (run {run['id']}): ", state)
            sys.stdout.flush()
        will_start = wanted.live and run["state"] in OPEN_STATES
        if will_start or not several or len(run["attempts"]) >= (wanted.attempt or 1):
            shown.append(_show_log(client, run, wanted, as_json=as_json, labelled=several))
    if as_json:
        print_json({"logs": shown} if several else shown[0])
    if wanted.grep is not None and not any(log["matches"] for log in shown):
        if not as_json:
            hint("No line matches.")
        raise Exit(1)


def _show_log(
    client: "Client", run: "RunView", wanted: _Wanted, *, as_json: bool, labelled: bool
) -> dict[str, object]:
    """Print it, or `as_json` return it. `matches` says either way whether --grep found any."""
    live, lines, attempt, grep, ignore_case, fixed, raw = wanted
    facts: dict[str, object] = {**({"job": run["job"]} if labelled else {}), "run_id": run["id"]}
    if live and run["state"] in OPEN_STATES and not run["attempts"]:
        follow(client, run["id"], attempt or 1, raw=raw)
        return facts
    log = client.read_log(run["id"], attempt, limit=1)
    facts["attempt"] = log.attempt
    if log.pruned:
        warn("the log has been pruned, and only its last lines are left")
    if grep is not None:
        found = client.search_log(
            run["id"], grep, log.attempt, fixed=fixed, ignore_case=ignore_case or None
        )
        matches = found if lines is None else deque(found, lines)
        label = f"{run['job']}:" if labelled else ""
        return facts | {"matches": list(matches) if as_json else _show_matches(matches, label)}
    offset = 0 if lines is None else _start_of_last(client, run["id"], log.attempt, log.size, lines)
    if live:
        follow(client, run["id"], log.attempt, offset=offset, raw=raw)
        return facts
    chunks = (chunk.data for chunk in client.log_chunks(run["id"], log.attempt, offset=offset))
    if as_json:
        return facts | {"output": b"".join(chunks).decode(errors="replace")}
    if sys.stdout.isatty() and not labelled:
        which = f", attempt {log.attempt} of {log.attempts}" if log.attempts > 1 else ""
        hint(f"Run {run['id']} of {run['job']} for {phrases.moment(run['logical_time'])}{which}:")
        if log.live:
            hint(f"It is still running; `{program()} logs -f {run['id']}` follows it.")
        elif not log.size:
            hint("It wrote nothing.")
    write_output(_ending_its_line(chunks) if labelled else chunks, raw=raw)
    return facts


def _show_matches(matches: "Iterable[LogMatch]", label: str) -> bool:
    """A terminal gets line numbers too. Says whether there were any."""
    match, on_terminal = None, sys.stdout.isatty()
    for match in matches:
        if on_terminal:
            say(styled(f"{label}{match['number']}: ", "dim"), match["text"].expandtabs())
        else:
            sys.stdout.write(f"{label}{match['text']}\n")
    return match is not None


def _ending_its_line(chunks: Iterable[bytes]) -> Iterator[bytes]:
    last = b"\n"
    for last in filter(None, chunks):
        yield last
    if not last.endswith(b"\n"):
        yield b"\n"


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
