"""The shell commands that take imported lines away from cron. They are printed, never run."""

import os
import shlex
from collections.abc import Iterable

from cronlite.importers.crontab.convert import Conversion

_ACTIVE_LINES = "/^[[:space:]]*(#|$)/!"


def stop_cron(conversions: Iterable[Conversion], sudo: str = "") -> str | None:
    """One command line that comments out what was imported; None if its place is unknown.

    Lines are commented out, not deleted, so that the switch is easy to undo.
    """
    steps = []
    whole_files = []
    for conversion in conversions:
        source = conversion.source
        if not conversion.candidates:
            continue
        if not source.system:
            crontab = f"{sudo}crontab"
            if source.owner and os.geteuid() == 0:
                crontab += f" -u {shlex.quote(source.owner)}"
            steps.append(f"{crontab} -l | sed -E '{_ACTIVE_LINES}s/^/#/' | {crontab} -")
        elif source.path is None or not (source.drop_in or source.is_main_table):
            return None  # Editing a copy would leave cron running the original.
        elif conversion.left:
            edits = ";".join(f"{c.line.number}s/^/#/" for c in conversion.candidates)
            steps.append(f"{sudo}sed -i --follow-symlinks '{edits}' {_quoted(source.path)}")
        else:
            whole_files.append(_quoted(source.path))
    if whole_files:
        edit = f"'{_ACTIVE_LINES}s/^/#/'"
        steps.append(f"{sudo}sed -i --follow-symlinks -E {edit} {' '.join(whole_files)}")
    return " && ".join(steps)


def _quoted(path: str) -> str:
    return shlex.quote(os.path.abspath(path))
