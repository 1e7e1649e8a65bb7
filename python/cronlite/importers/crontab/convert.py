"""The jobs that do under cronlite what a crontab's lines do under cron."""

import os
import re
from typing import Any

import msgspec
from msgspec.structs import replace

from cronlite.accounts import user_name
from cronlite.importers.crontab.names import name_for
from cronlite.importers.crontab.reader import CronLine, LineNote, random_delay, read_crontab
from cronlite.importers.crontab.sources import Source
from cronlite.jobs.job import Job, Notify
from cronlite.jobs.keys.kinds import Fault, shown
from cronlite.jobs.keys.table import LastValues, read_table
from cronlite.jobs.parts import RECIPIENT

CRON_PATH = "/usr/bin:/bin"

_SYSTEMD_TEST = re.compile(
    r"""(?P<not>!\s+(?:test\s+|\[\[?\s+)?)?-[de]\s+["']?/run/systemd/system/?["']?\s*\]*\s*"""
    r"""(?P<then>&&|\|\||-a\b|;\s*then)?\s*(?P<leaves>exit\b|true\b|:)?"""
)
_STOCK_LINE = re.compile(r"run-parts\b.* /etc/cron\.(?:hourly|daily|weekly|monthly|yearly)\b")
_EVENTS = Notify().on


class Candidate(msgspec.Struct, gc=False):
    """A line and its job. `reconcile` gives the job its final name."""

    job: Job
    line: CronLine
    source: Source


class Conversion(msgspec.Struct):
    """One crontab. If it has `errors`, it has no candidates."""

    source: Source
    candidates: list[Candidate] = []
    errors: list[LineNote] = []
    warnings: list[LineNote] = []
    left: list[LineNote] = []
    """What stays with cron, and why."""


def convert(source: Source, *, everything: bool) -> Conversion:
    """`everything` also takes what packages own, and lines that do nothing under systemd."""
    result = Conversion(source)
    if source.ignored:
        result.left.append(LineNote(0, source.ignored))
        return result
    if source.package and not everything and not source.is_main_table:
        reason = f"the package {source.package} owns it and keeps it up to date; --all takes it"
        result.left.append(LineNote(0, reason))
        return result
    crontab = read_crontab(source.content, system=source.system)
    result.errors, result.warnings = crontab.errors, crontab.warnings
    builder = _JobBuilder(source, result.warnings)
    for line in crontab.lines:
        if not everything and (why := _reason_to_leave(line, source)):
            result.left.append(LineNote(line.number, f"{why}; --all takes it"))
            continue
        try:
            result.candidates.append(Candidate(builder.job(line), line, source))
        except Fault as fault:
            result.errors.append(LineNote(line.number, str(fault)))
    if result.errors:
        return Conversion(source, errors=sorted(result.errors))
    return result


def origin_tag(source: Source) -> str:
    """The tag that all of a crontab's jobs carry, whether it came by pipe or as a file."""
    if source.drop_in:
        return "cron.d:" + re.sub(r"[^\w.-]", "-", source.drop_in, flags=re.ASCII)[:100]
    if source.system:
        return "crontab:system"
    return f"crontab:{source.owner or user_name(os.geteuid())}"


def _reason_to_leave(line: CronLine, source: Source) -> str | None:
    if source.package and _STOCK_LINE.search(line.command):
        return f"it came with the package {source.package}, and runs other packages' scripts"
    if "/run/systemd/system" in line.command and _is_idle_under_systemd(line.command):
        return "it does nothing under systemd, where a timer does its work"
    return None


def _is_idle_under_systemd(command: str) -> bool:
    test = _SYSTEMD_TEST.search(command)
    if test is None:
        return False
    follows_under_systemd = bool(test["not"]) == (test["then"] == "||")
    return follows_under_systemd == bool(test["leaves"])


class _JobBuilder:
    """Lines under the same settings share one checked template, for speed."""

    def __init__(self, source: Source, warnings: list[LineNote]) -> None:
        self._source = source
        self._warnings = warnings
        self._tag = origin_tag(source)
        self._prefix = source.drop_in or (source.owner if source.owner != "root" else None)
        self._recent: LastValues = {}
        self._warned: set[str] = set()
        self._templates: dict[tuple[object, ...], Job] = {}

    def job(self, line: CronLine) -> Job:
        key = id(line.env), line.user, line.unlogged, line.mails_failures_only
        template = self._templates.get(key)
        if template is None:
            template = self._templates[key] = read_table(Job, self._shared_keys(line), self._recent)
        name = name_for(line.command, self._prefix)
        return replace(
            template, name=name, expression=line.expression, command=line.command, stdin=line.stdin
        )

    def _warn(self, line: CronLine, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warnings.append(LineNote(line.number, text))

    def _shared_keys(self, line: CronLine) -> dict[str, Any]:
        events = ["every_failure"] if line.mails_failures_only else [*_EVENTS, "output"]
        env, user = line.env, line.user or self._source.owner
        home = env.get("HOME")
        if home is not None and not home.startswith("/"):
            self._warn(line, f"HOME={shown(home)} is no whole path: jobs start in the user's home")
            home = None
        return {
            "name": "template",
            "command": "true",
            "tags": [self._tag],
            "paused": True,
            "timezone": env.get("CRON_TZ") or None,
            "jitter": random_delay(env.get("RANDOM_DELAY", "")),
            "shell": env.get("SHELL"),
            "user": user,
            "working_dir": home,
            "env": {"PATH": CRON_PATH, **env},
            "overlap": "allow",
            "catch_up": "none",
            "notify": {"to": self._recipients(line, user), "on": events},
            "journal_output": not line.unlogged,
        }

    def _recipients(self, line: CronLine, user: str | None) -> list[str] | None:
        mailto = line.env.get("MAILTO", None if user == "root" else user)
        if mailto is None:
            return None
        recipients = []
        for address in re.findall(r"[^,\s]+", mailto.partition(" #")[0]):
            try:
                recipients.append(
                    RECIPIENT.read(address if "@" in address else f"{address}@localhost")
                )
            except Fault:
                self._warn(line, f"MAILTO: {shown(address)} is no mail address, and gets no mail")
        return recipients
