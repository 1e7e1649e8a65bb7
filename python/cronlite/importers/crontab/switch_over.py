"""The shell commands that take imported lines away from cron. They are printed, never run."""

import os
import shlex
from collections.abc import Iterable
from itertools import groupby

from cronlite.importers.crontab.convert import Conversion
from cronlite.importers.crontab.sources import installed_crontab

_EVERY_ACTIVE_LINE = "/^[[:space:]]*(#|$)/!s/^/#/"
_START_OF_AN_ENTRY = tuple("0123456789*@~-")


def stop_cron(conversions: Iterable[Conversion], sudo: str = "") -> str | None:
    """One command line that comments out what was imported; None if its place is unknown.

    Lines are commented out, not deleted, so that the switch is easy to undo.
    """
    steps = []
    files_by_edit: dict[str, list[str]] = {}
    for conversion in conversions:
        source = conversion.source
        if not conversion.candidates or source.unscheduled_folder:
            continue
        if not (source.system or source.anacron):
            owner = source.owner if os.geteuid() == 0 else None
            crontab = f"{sudo}crontab" + (f" -u {shlex.quote(owner)}" if owner else "")
            # The import may have read a copy, or a spool file with its extra heading.
            if edit := _edit(conversion, installed_crontab(owner) or source.content):
                steps.append(f"{crontab} -l | sed -E '{edit}' | {crontab} -")
        elif source.path is None or not (source.drop_in or source.is_main_table or source.anacron):
            return None  # Editing a copy would leave cron running the original.
        else:
            path = shlex.quote(os.path.abspath(source.path))
            files_by_edit.setdefault(_edit(conversion, source.content), []).append(path)
    for edit, paths in files_by_edit.items():
        steps.append(f"{sudo}sed -i --follow-symlinks -E '{edit}' {' '.join(paths)}")
    return " && ".join(steps)


def _edit(conversion: Conversion, table: bytes) -> str:
    """The sed script that comments out the imported lines in `table`, and leaves other entries."""
    source = conversion.source
    if source.anacron:
        return _comment_out(candidate.line.number for candidate in conversion.candidates)
    if table == source.content and not (conversion.left or source.only_lines):
        return _EVERY_ACTIVE_LINE
    imported = {_squeezed(candidate.line.text) for candidate in conversion.candidates}
    lines = [*map(_squeezed, table.decode("utf-8-sig", "surrogateescape").split("\n"))]
    numbers = [number for number, line in enumerate(lines, 1) if line in imported]
    others_stay = any(line.startswith(_START_OF_AN_ENTRY) for line in set(lines) - imported)
    return _comment_out(numbers) if others_stay else _EVERY_ACTIVE_LINE


def _squeezed(line: str) -> str:
    return " ".join(line.split())


def _comment_out(numbers: Iterable[int]) -> str:
    commands = []
    for _, neighbours in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in neighbours)
        commands.append(f"{first},{rest[-1]}s/^/#/" if rest else f"{first}s/^/#/")
    return ";".join(commands)
