"""The table of commands in docs/cli.md. `python -m tests.cli.reference` rewrites it."""

import re
from pathlib import Path

import click

from cronlite.cli.group import COMMANDS, cronlite

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"


def root_context():
    """With the group's settings: a command keeps the help option of its first context."""
    return click.Context(cronlite, **cronlite.context_settings)


def with_current_table(page):
    context = root_context()
    rows = ["| | Command | What it does |", "|---|---|---|"]
    for section, names in COMMANDS.items():
        for index, name in enumerate(names):
            command = cronlite.get_command(context, name)
            pieces = command.collect_usage_pieces(context)
            usage = " ".join([name, *pieces[1:]]).replace("|", "\\|")
            summary = command.get_short_help_str(200)
            rows.append(f"| {'' if index else section} | `{usage}` | {summary} |")
    table = "\n".join(rows)
    return re.sub(
        r"(<!-- commands -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}{table}\n{found[2]}",
        page,
        flags=re.S,
    )


if __name__ == "__main__":
    PAGE.write_text(with_current_table(PAGE.read_text()))
