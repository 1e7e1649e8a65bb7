"""Does cron still run a command that is now a job too?"""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cronlite.accounts import user_name
from cronlite.errors import InvalidError
from cronlite.host.doctor.finding import Finding, ok, problem, warning
from cronlite.importers.crontab.reader import read_crontab
from cronlite.importers.crontab.sources import Source, find_sources
from cronlite.jobs.entry import Entry

_SYSTEM_CRONTABS = ("/etc/crontab", "/etc/cron.d")
_SPOOLS = ("/var/spool/cron/crontabs", "/var/spool/cron/tabs", "/var/spool/cron")
_DAEMONS = ("cron", "crond")


def check_doubles(entries: list[Entry]) -> Iterator[Finding]:
    me = user_name(os.geteuid())
    jobs = {
        (entry.job.user or me, _normalized(entry.job.command)): entry.job.name
        for entry in entries
        if not entry.job.paused and (entry.job.expression or entry.job.depends_on)
    }
    doubles = [
        (job, source, line.number)
        for source in (_crontabs() if jobs else ())
        for line in read_crontab(source.content, system=source.system).lines
        if (job := jobs.get((line.user or source.owner or me, _normalized(line.command))))
    ]
    if not doubles:
        yield ok("no crontab holds the command of an active job")
        return
    running = _cron_is_running()
    for job, source, number in doubles:
        table = source.path if source.system else f"the crontab of {source.owner or me}"
        how = "" if source.system else f" (`crontab{f' -u {source.owner}' * bool(source.path)} -e`)"
        fix = f"take that line out{how}, or run `cronlite pause {job}`"
        if running:
            yield problem(f"{job} also runs from line {number} of {table}", fix)
        else:
            yield warning(f"if cron starts, {job} will also run from line {number} of {table}", fix)


def _crontabs() -> Iterator[Source]:
    """The crontabs that the caller may read; for root, every user's."""
    is_root = os.geteuid() == 0
    spool = [path for path in _SPOOLS if os.path.isdir(path)][:1] if is_root else []
    for path in (*_SYSTEM_CRONTABS, *spool):
        with suppress(InvalidError):  # Missing, or not readable.
            yield from find_sources(path, system=False, owner=None)
    if not is_root and shutil.which("crontab"):
        listing = subprocess.run(["crontab", "-l"], capture_output=True)
        yield Source(None, listing.stdout, system=False)


def _cron_is_running() -> bool:
    for name in Path("/proc").glob("[0-9]*/comm"):
        with suppress(OSError):
            if name.read_text(errors="replace").strip() in _DAEMONS:
                return True
    return False


def _normalized(command: str | tuple[str, ...]) -> str:
    return " ".join((command if isinstance(command, str) else shlex.join(command)).split())
