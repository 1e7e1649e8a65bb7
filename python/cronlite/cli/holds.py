"""`hold` and `release`: a maintenance window."""

import shlex
import time

import click

from cronlite.cli import phrases
from cronlite.cli.command import command, connect, exit_with_json_if, program
from cronlite.cli.output import hint, say

_LOOK_EVERY = 0.2


@command(
    "hold",
    examples=[
        'cronlite hold --reason "new disks" --for 2h --wait',
        'cronlite hold --tag db --reason "upgrading PostgreSQL"',
    ],
)
@click.option("--reason", required=True, metavar="TEXT", help="Why; `status` shows it.")
@click.option("--tag", metavar="TAG", help="Only the jobs with this tag.")
@click.option("--for", "for_", metavar="DURATION", help="Release it by itself after this long.")
@click.option("--wait", is_flag=True, help="Return once none of those jobs is running.")
def hold(reason: str, tag: str | None, for_: str | None, wait: bool, as_json: bool) -> None:
    """Start nothing until `release`, retries included.

    Attempts that are running go on, and deadlines are quiet. Afterwards, the slots that came
    meanwhile go through each job's catch_up.
    """
    client = connect()
    held = client.hold(reason, tag=tag, for_=for_)
    if not as_json:
        say(f"{held['summary']}.")
    told = None
    while wait and (running := client.runs(tag=tag, state="running", limit=1000)["runs"]):
        if told != (jobs := sorted({run["job"] for run in running})):
            hint(f"Waiting for {phrases.listing(told := jobs)}.")
        time.sleep(_LOOK_EVERY)
    exit_with_json_if(as_json, held)
    if wait:
        say("None of them is running.")
    which = f" --tag {shlex.quote(tag)}" if tag else ""
    hint(f"End it with `{program()} release{which}`.")


@command("release", examples=["cronlite release", "cronlite release --tag db"])
@click.option("--tag", metavar="TAG", help="Only the hold on this tag.")
def release(tag: str | None, as_json: bool) -> None:
    """End every hold. Jobs that are paused stay paused."""
    released = connect().release(tag=tag)
    exit_with_json_if(as_json, {"released": released})
    say(f"Released {phrases.count(released, 'hold')}.")
