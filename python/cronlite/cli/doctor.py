"""`doctor`: what on this host would keep jobs from running, and how to mend it."""

import click

from cronlite.cli.command import command, find_places
from cronlite.cli.output import Style, print_json, say, styled

_STYLES: dict[str, Style] = {"ok": "green", "warning": "yellow", "problem": "red"}


@command("doctor", examples=["cronlite doctor", "cronlite --user doctor --json"])
def doctor(as_json: bool) -> None:
    """Check this host, and say how to fix what is wrong.

    Looks at the settings, database, units, socket, lingering, cgroups, zone data, clock, disk and
    mail, and for commands that cron runs too. It changes nothing and starts no agent. It exits 1 if
    it finds a problem; warnings alone leave it at 0.
    """
    from cronlite.host.doctor import Examination

    findings = Examination(find_places()).findings()
    healthy = all(finding.state != "problem" for _, finding in findings)
    if as_json:
        checks = [{"check": check, **finding._asdict()} for check, finding in findings]
        print_json({"healthy": healthy, "checks": checks})
    else:
        for check, (state, detail, fix) in findings:
            first, *others = detail.splitlines()
            say(styled(f"{state:9}", _STYLES[state]), f"{check:11}", first)
            for line in others:
                say(" " * 20, line)
            if fix:
                say(" " * 20, styled(f"Fix: {fix}", "bold"))
    if not healthy:
        raise click.exceptions.Exit(1)
