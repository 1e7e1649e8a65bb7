"""`why`: the root cause of what became of a slot."""

import click

from cronlite.cli import phrases
from cronlite.cli.command import (
    command,
    connect,
    exit_with_json_if,
    jobs_argument,
    program,
    run_id_in,
)
from cronlite.cli.output import heading, quote, say, styled


@command("why", examples=["cronlite why report", 'cronlite why report --at "yesterday 02:30"'])
@jobs_argument("target", "JOB|RUN")
@click.option("--at", metavar="TIME", help="The job's slot at this time, not its latest.")
def why(target: str, at: str | None, as_json: bool) -> None:
    """Say whether a job ran, why not, and how to repair it."""
    client = connect()
    run_id = None if at else run_id_in(client, target)
    answer = client.why(target, at=at) if run_id is None else client.why_run(run_id)
    exit_with_json_if(as_json, answer)
    say(styled(answer["summary"], "green" if answer["state"] == "success" else "bold"))
    for note in answer["notes"]:
        say(note)
    if answer["output"]:
        run_id = answer["output_run_id"]
        heading(
            f"Last lines (`{program()} logs {run_id}` has all)" if run_id else "Its sensor wrote"
        )
        quote(answer["output"])
    if answer["repair"] or answer["next_run"]:
        say()
    if answer["repair"]:
        say("Repair:   ", styled(answer["repair"], "cyan"))
    if answer["next_run"]:
        say("Next run: ", phrases.moment_and_distance(answer["next_run"]))
