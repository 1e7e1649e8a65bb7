"""`list`, `remove`, `pause` and `resume`: commands on any number of jobs."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from cronlite.cli import phrases
from cronlite.cli.command import command, complete_job, connect, exit_with_json_if, gather, program
from cronlite.cli.output import hint, say, styled, table, warn
from cronlite.errors import NotFoundError
from cronlite.wording import expression_line

if TYPE_CHECKING:
    from cronlite.api.client import Client
    from cronlite.reports.views.jobs import JobView


@command("list", examples=["cronlite list", "cronlite list --tag nightly --json"])
@click.argument("text", required=False)
@click.option("--tag", metavar="TAG", help="Only jobs with this tag.")
@click.option("--paused/--active", default=None, help="Only paused jobs, or only the others.")
@click.option("-n", "--limit", type=click.IntRange(1), metavar="N", help="At most this many.")
def list_(
    text: str | None, tag: str | None, paused: bool | None, limit: int | None, as_json: bool
) -> None:
    """List the jobs, parents first.

    With TEXT, only those that have it in their name, description or command.
    """
    page = gather(connect().jobs, "jobs", limit, text=text, tag=tag, paused=paused)
    exit_with_json_if(as_json, page)
    header = ("JOB", "SCHEDULE", "AFTER", "LAST RUN", "NEXT RUN", "COMMAND")
    table(header, map(_row, page["jobs"]), clip=True)
    if page["next"]:
        hint("There are more; raise --limit to see them.")
    elif not page["jobs"] and (text or tag or paused is not None):
        hint("No job matches.")
    elif not page["jobs"]:
        hint(f"No jobs yet. Add one with `{program()} add`, or `{program()} import` a crontab.")


def _row(job: "JobView") -> tuple[object, ...]:
    upstreams = [each if isinstance(each, str) else each["job"] for each in job["depends_on"]]
    upcoming: object = job["next_run"] and phrases.moment(job["next_run"])
    if job["paused"] or job["problem"]:
        upcoming = styled("paused", "yellow") if job["paused"] else styled("unknown", "red")
    return (
        job["name"],
        expression_line(job["expression"])
        or styled(
            "on file" if "on_file" in job else "follows" if upstreams else "on trigger", "dim"
        ),
        phrases.listing(upstreams, 3),
        job["last_run"] and phrases.state(job["last_run"]["state"]),
        upcoming,
        phrases.command_line(job["command"]),
    )


def _chosen_jobs(function: Callable[..., None]) -> Callable[..., None]:
    names = click.argument("names", metavar="[JOB]...", nargs=-1, shell_complete=complete_job)
    tags = click.option(
        "--tag", "tags", multiple=True, metavar="TAG", help="All with this tag. May be repeated."
    )
    return names(tags(function))


@command("pause", examples=["cronlite pause backup report", "cronlite pause --tag nightly"])
@_chosen_jobs
def pause(names: tuple[str, ...], tags: tuple[str, ...], as_json: bool) -> None:
    """Let jobs' slots pass without a run.

    Attempts that are running go on. Jobs that depend on a paused one are blocked.
    """
    client = connect()
    chosen = _choose(client, names, tags)
    client.pause(*chosen)
    _confirm("Paused", chosen, as_json)


@command("resume", examples=["cronlite resume backup", "cronlite resume --tag nightly"])
@_chosen_jobs
def resume(names: tuple[str, ...], tags: tuple[str, ...], as_json: bool) -> None:
    """Let paused jobs run again, from their next slots.

    A job whose file says `paused = true` is resumed only in that file, and --tag leaves it out.
    """
    client = connect()
    tagged = _tagged(client, names, tags)
    held = {
        name: None
        for name, job in tagged.items()
        if job["paused_in_file"] and os.path.exists(job["source"] or "") and name not in names
    }
    # If that leaves none, the agent's refusal says where to resume them.
    free = {name: None for name in (*names, *tagged) if name not in held}
    chosen = list(free or held)
    client.resume(*chosen)
    _confirm("Resumed", chosen, as_json)
    if held:
        warn(f"left paused, as a job file says `paused = true`: {phrases.listing(list(held))}")
    if not as_json and len(chosen) == 1 and (when := client.job(chosen[0])["next_run"]):
        say("Next run: ", phrases.moment_and_distance(when))


@command("remove", examples=["cronlite remove backup", "cronlite remove --tag crontab:alice"])
@_chosen_jobs
def remove(names: tuple[str, ...], tags: tuple[str, ...], as_json: bool) -> None:
    """Remove jobs, all or none. Their history stays."""
    client = connect()
    chosen = _choose(client, names, tags)
    client.remove_jobs(*chosen)
    _confirm("Removed", chosen, as_json)


def _choose(client: "Client", names: tuple[str, ...], tags: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys([*names, *_tagged(client, names, tags)]))


def _tagged(
    client: "Client", names: tuple[str, ...], tags: tuple[str, ...]
) -> dict[str, "JobView"]:
    if not names and not tags:
        raise click.UsageError("name a job, or give --tag")
    found: dict[str, JobView] = {}
    for tag in tags:
        jobs = gather(client.jobs, "jobs", tag=tag)["jobs"]
        if not jobs:
            raise NotFoundError(f"no job has the tag {tag!r}")
        found |= {job["name"]: job for job in jobs}
    return found


def _confirm(verb: str, names: list[str], as_json: bool) -> None:
    exit_with_json_if(as_json, {verb.lower(): names})
    say(f"{verb} {phrases.listing(names)}.")
