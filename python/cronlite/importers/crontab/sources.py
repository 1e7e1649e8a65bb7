"""Finding the crontabs that a path stands for: their format, their owner, and which to leave."""

import os
import pwd
import re
import shutil
import stat
import subprocess
import sys
from typing import NamedTuple

from cronlite.errors import InvalidError
from cronlite.jobs.files.toml_file import read_bytes

STANDARD_INPUT = "-"
_SPOOL = "/var/spool/cron"
_READ_BY_CRON = re.compile(r"[A-Za-z0-9_-]+")
_PERIODIC_FOLDERS = ("cron.hourly", "cron.daily", "cron.weekly", "cron.monthly", "cron.yearly")


class Source(NamedTuple):
    """One crontab."""

    path: str | None
    """None if it was piped."""
    content: bytes
    system: bool
    owner: str | None = None
    """Whose jobs a user's crontab holds; None for the caller's own."""
    package: str | None = None
    ignored: str | None = None
    """Why cron does not run this file."""

    @property
    def label(self) -> str:
        return self.path or "standard input"

    @property
    def drop_in(self) -> str | None:
        """Its name, if it is one of a cron.d folder."""
        return os.path.basename(self.path) if self.path and _in_cron_d(self.path) else None

    @property
    def is_main_table(self) -> bool:
        return self.path is not None and _is_main_table(self.path)


def find_sources(path: str, *, system: bool, owner: str | None) -> list[Source]:
    """The crontab at `path`, those in it if it is a folder, or the one on standard input."""
    if path == STANDARD_INPUT:
        return [_source(None, read_bytes(sys.stdin.buffer, "standard input"), system, owner)]
    if os.path.isdir(path):
        sources = _folder(path, system, owner)
    else:
        content = read_bytes(path)
        is_file = os.path.isfile(path) and not path.startswith(("/dev/", "/proc/"))
        sources = [_source(path if is_file else None, content, system, owner)]
    packages = _packages([source.path for source in sources if source.system and source.path])
    return [source._replace(package=packages.get(source.path or "")) for source in sources]


def _folder(folder: str, system: bool, owner: str | None) -> list[Source]:
    whole = os.path.abspath(folder)
    name = os.path.basename(whole)
    if name in _PERIODIC_FOLDERS:
        raise InvalidError(
            f"{folder} holds scripts, not crontabs; add one job for them all: "
            f"cronlite add {name} @{name.removeprefix('cron.')} 'run-parts {whole}'"
        )
    spool = _in_spool(f"{whole}/")
    if not (system or spool or name == "cron.d"):
        raise InvalidError(
            f"{folder} is a folder, but not one named cron.d; "
            "give --system if its lines name users, or else import its files one by one"
        )
    try:
        paths = [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    except OSError as error:
        raise InvalidError(f"{folder}: cannot be read: {error.strerror}") from None
    sources = []
    for path in filter(os.path.isfile, paths):
        if os.path.basename(path) == ".placeholder":
            continue  # Debian's, to keep the folder.
        ignored = _why_ignored_in_spool(path) if spool else _why_ignored_in_cron_d(path)
        if ignored:
            sources.append(Source(path, b"", not spool, ignored=ignored))
        else:
            sources.append(_source(path, read_bytes(path), not spool, owner))
    return sources


def _source(path: str | None, content: bytes, system: bool, owner: str | None) -> Source:
    if system or (path and (_in_cron_d(path) or _is_main_table(path))):
        if owner:
            raise InvalidError(
                "--as is for a user's crontab; in this format each line names its user"
            )
        return Source(path, content, system=True)
    return Source(path, content, system=False, owner=owner or _owner(path))


def _owner(path: str | None) -> str | None:
    if path and _in_spool(os.path.abspath(path)):
        return os.path.basename(path)
    if os.geteuid() != 0:
        return None
    if path is None:
        raise InvalidError(
            "a piped crontab has no owner, and its jobs must not become root's by accident: "
            "say whose it is with --as USER (--as root for your own)"
        )
    # Whoever could write the file must not gain root through it.
    uid = os.stat(path).st_uid
    try:
        return pwd.getpwuid(uid).pw_name if uid else None
    except KeyError:
        return None


def _in_cron_d(path: str) -> bool:
    return os.path.basename(os.path.dirname(os.path.abspath(path))) == "cron.d"


def _is_main_table(path: str) -> bool:
    return os.path.abspath(path).endswith("/etc/crontab")


def _in_spool(path: str) -> bool:
    return os.path.dirname(path).endswith((_SPOOL, f"{_SPOOL}/crontabs", f"{_SPOOL}/tabs"))


def _why_ignored_in_cron_d(path: str) -> str | None:
    if not _READ_BY_CRON.fullmatch(os.path.basename(path)):
        return "cron ignores a file whose name holds more than letters, digits, `_` and `-`"
    if os.path.abspath(path).startswith("/etc/"):
        status = os.stat(path)
        if status.st_uid != 0 or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            return "cron ignores a file that anyone but root can write"
    return None


def _why_ignored_in_spool(path: str) -> str | None:
    try:
        pwd.getpwnam(os.path.basename(path))
    except (KeyError, UnicodeError):
        return "cron ignores a crontab whose user does not exist"
    return None


def _packages(paths: list[str]) -> dict[str, str]:
    """The package that owns each of `paths`, as far as dpkg or rpm knows one."""
    given = {os.path.abspath(path): path for path in paths}
    asked = [path for path in given if path.startswith("/etc/")]
    owners = {}
    if asked and shutil.which("dpkg-query"):
        for line in _output_lines("dpkg-query", "--search", *asked):
            package, _, path = line.partition(": ")
            owners[path] = package
    elif asked and shutil.which("rpm"):
        layout = "[%{=NAME} %{FILENAMES}\n]"
        for line in _output_lines("rpm", "-qf", "--queryformat", layout, *asked):
            package, _, path = line.partition(" ")
            owners[path] = package
    return {given[path]: owners[path] for path in asked if path in owners}


def _output_lines(*command: str) -> list[str]:
    answer = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    return answer.stdout.splitlines()
