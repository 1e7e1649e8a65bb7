"""Which cron this host has, and how its unit starts it. The crons read one line differently."""

import glob
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from cronlite.errors import InvalidError
from cronlite.importers.crontab.schedules import zone_named_by
from cronlite.jobs.checks.programs import STANDARD_PATH
from cronlite.jobs.files.env_file import read_env_file
from cronlite.problems import ScheduleError

CronKind = Literal["debian", "cronie", "generic"]
"""`generic` is Debian's reading with cronie's additions, for a host that has no cron."""

_PROGRAMS = ("/usr/sbin/crond", "/usr/bin/crond", "/usr/sbin/cron")
_UNIT_FOLDERS = ("/etc/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system")
_LOCALE_FILES = ("/etc/locale.conf", "/etc/default/locale")
_SERVICE_NAMES = {"debian": ("cron",), "cronie": ("cronie", "crond", "cron")}


class CronDaemon(NamedTuple):
    kind: CronKind = "generic"
    root: str | None = None
    """What stands before `/etc` in the paths of its host; None if that is another host."""
    options: frozenset[str] = frozenset()
    """The letters of its command line's options."""
    env: Mapping[str, str] = {}
    """The daemon's own environment."""
    umask: int = 0o022
    nice: int | None = None
    pam_service: str | None = None
    zone: str | None = None
    """The zone of its schedules, if its own `TZ` sets one."""


def find_daemon(kind: CronKind | None = None, root: str = "") -> CronDaemon:
    """This host's cron. If `kind` names another, that one, with nothing known of its host."""
    installed = _installed_kind(root)
    if installed == "generic" or kind not in (None, installed):
        return CronDaemon(kind or "generic")
    names = _SERVICE_NAMES[installed]
    unit = next(filter(None, (list(_unit_settings(name, root)) for name in names)), [])
    env = {"PATH": STANDARD_PATH, **_first_env_file(*(root + path for path in _LOCALE_FILES))}
    for key, value in unit:
        if key == "Environment":
            with suppress(ValueError):
                env.update(word.partition("=")[::2] for word in shlex.split(value))
    for key, value in unit:  # Files win over Environment=, wherever they stand.
        if key == "EnvironmentFile":
            env.update(_first_env_file(root + value.removeprefix("-")))
    last = dict(unit)
    command = re.sub(r"\$\{?(\w+)\}?", lambda name: env.get(name[1], ""), last.get("ExecStart", ""))
    return CronDaemon(
        installed,
        root,
        frozenset("".join(re.findall(r"\s-([A-Za-z]+)", command))),
        env,
        int(last["UMask"], 8) if re.fullmatch("0?[0-7]{1,3}", last.get("UMask", "")) else 0o022,
        int(last["Nice"]) if re.fullmatch("[-+]?1?[0-9]", last.get("Nice", "")) else None,
        next((name for name in names if os.path.exists(f"{root}/etc/pam.d/{name}")), None),
        _zone_of(env),
    )


def config_lines(path: str) -> list[str]:
    """A configuration file's lines, with continued ones joined. Empty if it cannot be read."""
    try:
        text = Path(path).read_text("utf-8", "replace")
    except OSError:
        return []
    lines = (line for line in text.split("\n") if not line.lstrip().startswith("#"))
    return re.sub(r"\\[ \t]*\n", "", "\n".join(lines)).split("\n")


def _installed_kind(root: str) -> CronKind:
    for program in (Path(root + path) for path in _PROGRAMS):
        if program.exists() and program.resolve().name != "busybox":
            with suppress(OSError):  # SUSE installs cronie as `cron`.
                if program.name == "crond" or b"cronie" in program.read_bytes():
                    return "cronie"
            return "debian"
    return "generic"


def _unit_settings(name: str, root: str) -> Iterator[tuple[str, str]]:
    """From the files, so that it also works while cron is stopped or masked."""
    units = [f"{root}{folder}/{name}.service" for folder in _UNIT_FOLDERS]
    drop_ins = {
        os.path.basename(path): path
        for unit in reversed(units)
        for path in glob.glob(f"{unit}.d/*.conf")
    }
    for path in (*[*filter(os.path.isfile, units)][:1], *map(drop_ins.get, sorted(drop_ins))):
        for line in config_lines(str(path)):
            key, _, value = line.partition("=")
            if value:
                yield key.strip(), value.strip()


def _zone_of(env: Mapping[str, str]) -> str | None:
    with suppress(KeyError, ScheduleError):
        return zone_named_by(env["TZ"])
    return None


def _first_env_file(*paths: str) -> dict[str, str]:
    for path in paths:
        with suppress(InvalidError):
            return read_env_file(path)
    return {}
