"""`graph`: pipelines, drawn in the terminal or as Mermaid."""

from collections import defaultdict
from typing import TYPE_CHECKING

import click

from cronlite.cli import phrases
from cronlite.cli.command import (
    command,
    connect,
    exit_with_json_if,
    jobs_argument,
    unfold_option,
)
from cronlite.cli.drawing import Row, draw
from cronlite.cli.output import hint, say, styled, warn

if TYPE_CHECKING:
    from cronlite.reports.views.pipelines import Edge, Graph, Node

_WIDEST_DRAWING = 40
_VERBS = {
    "success": "will use",
    "success_or_skip": "on success or skip of",
    "failure": "on failure of",
    "done": "on any end of",
}
_MERMAID_COLOURS = {"success": "#2da44e", "failed": "#cf222e", "blocked": "#8250df"}


@command(
    "graph",
    examples=[
        "cronlite graph",
        "cronlite graph report --at yesterday",
        "cronlite graph report --mermaid",
    ],
)
@jobs_argument("job", "[JOB]")
@click.option("--at", metavar="TIME", help="Show the runs that go with JOB's slot at this time.")
@click.option("--mermaid", is_flag=True, help="Print a Mermaid flowchart.")
@click.option("-n", "--limit", default=500, metavar="N", help="The most jobs to draw.")
@unfold_option
def graph(
    job: str | None,
    at: str | None,
    mermaid: bool,
    limit: int,
    unfold: tuple[str, ...],
    as_json: bool,
) -> None:
    """Draw a job's pipeline, or all of them.

    Beside each job stands the state of its latest run. Under it are the upstream slots that its
    next run will use, so that a job that is due before its upstream shows at once.
    """
    if mermaid and as_json:
        raise click.UsageError("give either --mermaid or --json")
    answer = connect().graph(job, at=at, unfold=unfold, limit=limit)
    exit_with_json_if(as_json, answer)
    if mermaid:
        _print_mermaid(answer)
    elif answer["nodes"]:
        _print_drawing(answer)
    else:
        hint("No job depends on another. `--depends-on` makes a pipeline.")
    for warning in answer["warnings"]:
        warn(warning)
    if not mermaid and (group := next((n["job"] for n in answer["nodes"] if n["members"]), None)):
        hint(f"--unfold {group} draws the members of a group.")
    if answer["total"] > len(answer["nodes"]):
        hint(f"These are {len(answer['nodes']):,} of {answer['total']:,} jobs; see --limit.")


def _print_drawing(graph: "Graph") -> None:
    nodes = {node["job"]: node for node in graph["nodes"]}
    edges: defaultdict[str, list[Edge]] = defaultdict(list)
    for edge in graph["edges"]:
        edges[edge["job"]].append(edge)
    rows = draw(
        {job: [e["upstream"] for e in edges[job] if e["upstream"] in nodes] for job in nodes}
    )
    if max(len(row.beside) for row in rows) > _WIDEST_DRAWING:
        rows = [Row(row.job, "●", "") for row in rows]  # The lines under each job still tell all.
    labels = {job: phrases.group(job, node["members"]) for job, node in nodes.items()}
    lanes, names = max(len(row.beside) for row in rows) + 2, max(map(len, labels.values())) + 2
    states = {job: phrases.standing(node["run"], node["states"]) for job, node in nodes.items()}
    width = max((len(state) + 2 for state in states.values() if state), default=0)
    if graph["logical_time"]:
        say(styled(f"The runs for {phrases.moment(graph['logical_time'])}", "bold"))
    for row in rows:
        margin = styled(row.below.ljust(lanes + 2), "dim")
        state = states[row.job]
        say(
            styled(row.beside.ljust(lanes), "dim"),
            styled(labels[row.job].ljust(names), "bold"),
            state,
            " " * (width - len(state)),
            _schedule(nodes[row.job]),
        )
        for edge in edges[row.job]:
            say(margin, styled(_use(edge), "dim"))
            if edge["warning"]:
                say(margin, styled(f"warning: {edge['warning']}", "yellow"))
        if row is not rows[-1]:
            say(styled(row.below, "dim"))


def _schedule(node: "Node") -> str:
    if node["paused"]:
        return f"{node['explanation']}; paused"
    upcoming = f"; next {phrases.moment(node['next_run'])}" if node["next_run"] else ""
    return node["explanation"] + upcoming


def _use(edge: "Edge") -> str:
    verb = _VERBS[edge["on"]]
    first, last = edge["uses_first"], edge["uses_last"]
    if first is None or last is None:
        return f"{verb} {edge['upstream']}"
    if first == last:
        return f"{verb} {edge['upstream']} for {phrases.moment(last)}"
    slots = phrases.count(edge["uses_count"], "slot")
    return (
        f"{verb} {slots} of {edge['upstream']}, {phrases.moment(first)} to {phrases.moment(last)}"
    )


def _print_mermaid(graph: "Graph") -> None:
    # A job's own name could be one of Mermaid's words, such as `end`.
    ids = {node["job"]: f"job{number}" for number, node in enumerate(graph["nodes"], 1)}
    say("flowchart LR")
    for node in graph["nodes"]:
        name = phrases.group(node["job"], node["members"])
        label = "<br>".join(_escaped(text) for text in (name, node["expression"]) if text)
        say(f'    {ids[node["job"]]}["{label}"]')
    for edge in graph["edges"]:
        words = ["all slots"] * (edge["window"] == "all")
        words += [f"on {edge['on']}"] * (edge["on"] != "success")
        if edge["upstream"] in ids and edge["job"] in ids:
            arrow = f'-->|"{", ".join(words)}"|' if words else "-->"
            say(f"    {ids[edge['upstream']]} {arrow} {ids[edge['job']]}")
    for node in graph["nodes"] if graph["logical_time"] else ():
        if node["run"] and (colour := _MERMAID_COLOURS.get(node["run"]["state"])):
            say(f"    style {ids[node['job']]} stroke:{colour},stroke-width:3px")


def _escaped(text: str) -> str:
    return "".join(c if c.isalnum() or c in " _-./,:@" else f"#{ord(c)};" for c in text)
