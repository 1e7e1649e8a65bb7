"""`cronlite alert`: trying out where alerts go."""

import click

from cronlite.cli.command import command, connect
from cronlite.cli.output import complain, print_json, say


@command(
    "alert", examples=["cronlite alert", "cronlite alert pager", "cronlite alert ops@example.org"]
)
@click.argument("target", required=False)
def alert(target: str | None, as_json: bool) -> None:
    """Send a test alert.

    TARGET is a target's name in config.toml, or a mail address. Without one, the test goes to
    wherever alerts go by default.
    """
    trials = connect().test_alert(target)
    if as_json:
        print_json({"trials": trials})
    for trial in () if as_json else trials:
        if trial["delivered"]:
            say(f"Sent a test alert to {trial['target']}.")
        else:
            complain(f"cannot alert {trial['target']}: {trial['error']}")
    if not all(trial["delivered"] for trial in trials):
        raise click.exceptions.Exit(1)
