"""What the lines of a crontab mean to cron. Debian's cron and cronie differ in some of it."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec

from cronlite._core import Schedule
from cronlite.importers.crontab.daemon import CronKind
from cronlite.importers.crontab.schedules import as_cron_ran_it, backward_ranges, zone_named_by
from cronlite.jobs.checks.warnings import bash_habits, pasted_blank
from cronlite.jobs.files.toml_file import MAX_FILE_BYTES
from cronlite.jobs.job import ENV, Job
from cronlite.jobs.keys.for_each import MAX_JOBS
from cronlite.jobs.keys.kinds import Fault, shown
from cronlite.jobs.keys.table import keys_of
from cronlite.problems import ScheduleError
from cronlite.wording import listing
from cronlite.zones import tzinfo

_BLANKS = " \t"
_SETTING = re.compile(r"""(?:"([^"=]+)"|'([^'=]+)'|([^ \t="']+))[ \t]*=[ \t]*(.*)""", re.DOTALL)
_FIVE_FIELDS = re.compile(r"((?:[^ \t]+[ \t]+){4}[^ \t]+)[ \t]*(.*)", re.DOTALL)
_ONE_WORD = re.compile(r"([^ \t]*)[ \t]*(.*)", re.DOTALL)
_PASTED_BLANK = re.compile(r"(?:\S++[ \t]++){0,4}\S*+([^\S \t])")
_USER_NAME = re.compile(r"\w[\w.@-]*\$?")
_COMMAND = re.compile(r"((?:[^\\%]+|\\.|\\$)*+)(?:%(.*))?", re.DOTALL)
_SIXTH_FIELD = re.compile(r"[*?](?:[ \t]|$)|\*/[0-9]")
_NOT_IN_CRON = re.compile(r"[?#]|(?<![a-z])(?:l|lw|w|h)(?![a-z])", re.IGNORECASE)
_STEP_WITHOUT_RANGE = re.compile(r"(?:^|[ ,])\w+/")
_PRESETS = ("@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_LONGEST_RANDOM_DELAY = 1440
_AS_MEANT = "here it is read as meant, and runs"
_KINDS = {name: key.kind for name, key in keys_of(Job).items()}


class LineNote(NamedTuple):
    line: int
    """From 1; 0 stands for the whole file."""
    text: str


class CronLine(msgspec.Struct, gc=False):
    """One scheduled command. Lines under the same settings share one `env`."""

    number: int
    text: str
    expression: str
    user: str | None
    command: str
    stdin: str | None
    env: Mapping[str, str]
    comments: list[str]
    unlogged: bool = False
    """It begins with cronie's `-`."""
    mails_failures_only: bool = False
    zone: str | None = None
    never_ran: str | None = None
    """Why cron finds no time to run it."""


class Crontab(msgspec.Struct):
    lines: list[CronLine] = []
    errors: list[LineNote] = []
    warnings: list[LineNote] = []


def read_crontab(content: bytes, *, system: bool, cron: CronKind = "generic") -> Crontab:
    """Read a crontab. In the `system` format, each line names its user after the schedule."""
    # Bytes that are not UTF-8 do no harm in a comment, and are refused elsewhere.
    return _CrontabReader(system, cron).read(content.decode("utf-8-sig", "surrogateescape"))


class _CrontabReader:
    def __init__(self, system: bool, cron: CronKind) -> None:
        self.system = system
        self.cron = cron
        self.zone: str | None = None
        self.crontab = Crontab()
        self.env: dict[str, str] = {}
        self.env_is_shared = False
        self.env_size = self.env_total = 0
        self.number = 0

    def warn(self, text: str) -> None:
        self.crontab.warnings.append(LineNote(self.number, text))

    def warn_on_debian(self, text: str) -> None:
        if self.cron == "debian":
            self.warn(f"Debian's cron {text}")

    def read(self, text: str) -> Crontab:
        if "\0" in text[:4]:
            self.crontab.errors.append(LineNote(0, "this is not UTF-8 text; save it as UTF-8"))
            return self.crontab
        lines = text.split("\n" if "\n" in text else "\r")
        if "\r\n" in text or ("\r" in text and "\n" not in text):
            self.warn("its lines end in CR, which cron mangles; they were read without it")
        if lines[-1].strip() and not lines[-1].lstrip().startswith("#"):
            self.warn("it has no final newline, so cron may be ignoring it; every line was read")
        comments: list[str] = []
        for self.number, raw in enumerate(lines, 1):
            line = raw.rstrip("\r").lstrip(" \t\ufeff")
            if line.startswith("#"):
                comments.append(line)
                continue
            try:
                if line and not line.isspace():
                    self.read_line(line, comments)
            except (Fault, ScheduleError) as error:
                continued = self.number > 1 and lines[self.number - 2].rstrip().endswith("\\")
                hint = " (a crontab has no continued lines: join this to the one above)"
                self.crontab.errors.append(LineNote(self.number, f"{error}{hint * continued}"))
            comments = []
            if len(self.crontab.lines) > MAX_JOBS or self.env_total > MAX_FILE_BYTES:
                return Crontab(errors=[LineNote(self.number, self.limit_passed())])
        return self.crontab

    def limit_passed(self) -> str:
        if len(self.crontab.lines) > MAX_JOBS:
            return f"an agent holds at most {MAX_JOBS:,} jobs; split the file"
        return "each job gets the settings above it, and together they pass 32 MiB; split the file"

    def read_line(self, line: str, comments: list[str]) -> None:
        if "=" in line and (setting := _SETTING.fullmatch(line)):
            double, single, bare, value = setting.groups()
            if not value:
                self.warn_on_debian(
                    f'ignores a file with an empty value that is not ""; {_AS_MEANT}'
                )
            value = _unquoted(value)
            # Debian drops trailing blanks even inside the quotes.
            self.set(
                double or single or bare, value if self.cron == "cronie" else value.rstrip(_BLANKS)
            )
        elif line.startswith(("export ", "export\t")):
            raise Fault("a crontab has no `export`; write NAME=value")
        else:
            self.crontab.lines.append(self.read_entry(line, comments))
            self.env_is_shared = True
            self.env_total += self.env_size

    def set(self, name: str, value: str) -> None:
        ENV.read({name: value})
        if name == "LOGNAME" or (name == "USER" and self.cron == "cronie"):
            self.warn(f"cron does not let a crontab set {name}, so this is left out")
            return
        if name in ("CRON_TZ", "RANDOM_DELAY") and self.cron == "debian":
            self.warn(
                f"Debian's cron ignores {name}, so the jobs keep the times that they have had; "
                "--cron cronie applies it"
            )
        elif name == "CRON_TZ":
            self.zone = self.read_zone(value) if value else None
        elif name == "SHELL" and not value:
            raise Fault("SHELL is empty, so no later command could start; remove the line")
        elif name == "RANDOM_DELAY" and random_delay(value) is None:
            self.warn(f"RANDOM_DELAY is not from 0 to {_LONGEST_RANDOM_DELAY} minutes: no delay")
        elif name == "TZ" and value != self.env.get("CRON_TZ"):
            self.warn("TZ is the zone that commands see; it moves no schedule, as CRON_TZ does")
        elif name == "MAILTO" and re.search(r"\s", value) and self.cron != "generic":
            self.warn("cron sends no mail to a MAILTO with a blank in it; the jobs do send it")
        if name not in ("MAILTO", "MAILFROM") and re.search(r"\$[A-Za-z_{(]|(?:^|:)~/", value):
            self.warn(f"nothing is expanded in a setting: {name} keeps its `$` or `~` as written")
        if re.search(r"[ \t]#", value):
            self.warn(f"a setting has no trailing comment: the `#` and what follows are in {name}")
        if self.env_is_shared:
            self.env, self.env_is_shared = dict(self.env), False
        old = self.env.get(name)
        self.env_size += len(value) + (len(f'"{name}":"",') if old is None else -len(old))
        self.env[name] = value

    def read_zone(self, setting: str) -> str:
        try:
            zone = zone_named_by(setting)
        except ScheduleError as error:
            if self.cron != "cronie" or re.search("[A-Za-z>][-+]?[0-9]", setting):
                raise
            self.warn(f"cronie has run the later lines by UTC, and so do the jobs: {error}")
            return "UTC"
        if not setting.endswith(zone):
            self.warn(
                f"cronie reads {shown(setting)} as a POSIX rule, whose offset counts west of "
                f"Greenwich; the jobs get {zone}, now at UTC{datetime.now(tzinfo(zone)):%z}"
            )
        return zone

    def read_entry(self, line: str, comments: list[str]) -> CronLine:
        unlogged = line.startswith("-")
        expression, rest = self.read_schedule(line[unlogged:].lstrip(_BLANKS))
        expression, never_ran = self.check_fields(expression)
        if unlogged or "~" in expression:
            self.warn_on_debian(f"ignores a file with cronie's leading `-` or `~`; {_AS_MEANT}")
        user = None
        if self.system:
            user, rest = _first_word(rest)
            if not _USER_NAME.fullmatch(user):
                found = shown(user) if user else "nothing"
                raise Fault(f"in this format a user's name follows the schedule, but found {found}")
        failures_only = rest[:3].rstrip(_BLANKS) == "-n"
        if failures_only:
            _, rest = _first_word(rest)
            self.warn_on_debian(f"hands cronie's `-n` to the shell, which fails; {_AS_MEANT}")
        if _SIXTH_FIELD.match(rest):
            raise Fault("a crontab's schedule has five fields, and this line seems to have more")
        command, stdin = split_command(rest, self.cron)
        if not command or command.isspace():
            raise Fault(f"a command must follow the {'user' if self.system else 'schedule'}")
        key = "command"
        try:
            _KINDS[key].read(command)
            if stdin:
                _KINDS[key := "stdin"].read(stdin)
        except Fault as fault:
            raise fault.under(key) from None
        if pasted := pasted_blank(command):
            self.warn(pasted)
        if self.env.get("SHELL", "/bin/sh") == "/bin/sh":
            for habit in bash_habits(command):
                self.warn(f"{habit}, or set SHELL=/bin/bash")
        if stdin is not None:
            self.warn(
                f"the first `%` ends the command at {shown(command[-40:])}, and the rest is its "
                "standard input; in a crontab, a percent sign is written `\\%`"
            )
        what_runs = expression, user, command, stdin or None, self.env
        options = unlogged, failures_only, self.zone, never_ran
        return CronLine(self.number, line, *what_runs, comments, *options)

    def read_schedule(self, line: str) -> tuple[str, str]:
        if line.startswith("@"):
            preset, rest = _first_word(line)
            if preset.lower() not in (*_PRESETS, "@reboot"):
                known = ", ".join(_PRESETS)
                raise Fault(f"a crontab has no preset {shown(preset)}; use {known} or @reboot")
            if preset != preset.lower():
                raise Fault(f"presets are in lower case; write {preset.lower()}")
            return preset, rest
        if not line.isascii() and (pasted := _PASTED_BLANK.match(line)):
            code = f"U+{ord(pasted[1]):04X}"
            raise Fault(f"the schedule holds a pasted blank ({code}); type a space in its place")
        found = _FIVE_FIELDS.fullmatch(line)
        if not found:
            raise Fault("expected NAME=value, or five time fields or a preset and then a command")
        expression = " ".join(found[1].split())
        if not expression.isascii():
            _KINDS["expression"].read(expression)
        return expression, found[2]

    def check_fields(self, expression: str) -> tuple[str, str | None]:
        """The expression that cron acted on, and why it never ran the line, if so."""
        if expression.startswith("@"):
            return expression, None
        if "-" in expression and (backward := backward_ranges(expression)):
            parts = listing([f"`{part}`" for _, part in backward])
            cause = f"cron matches nothing for a range that runs backwards, like {parts}"
            if any(part.lower().endswith(("-sun", "-0")) for _, part in backward):
                cause += " (Sunday at a range's end is 7)"
            ran = as_cron_ran_it(expression, backward)
            if ran is None:
                return expression, f"{cause}, so it never ran this line"
            self.warn(f"{cause}; it ran this line at {ran!r}, and so does the job")
            expression = ran
        for warning in Schedule(expression, "UTC", seed="").warnings:
            self.warn(warning.message)
        if (expression.strip("0123456789*/,- ") and _NOT_IN_CRON.search(expression)) or (
            "/" in expression and _STEP_WITHOUT_RANGE.search(expression)
        ):
            self.warn(f"cron itself does not know all of {expression!r}; check its meaning here")
        return expression, None


def split_command(text: str, cron: CronKind = "generic") -> tuple[str, str | None]:
    """The command and its standard input, which the first `%` without a backslash separates."""
    command, given = text, ""
    if "%" in text or "\\" in text:
        parts = _COMMAND.fullmatch(text)
        assert parts, "every text is a command"
        escapes = {"\\%": "%", "\\\\": "\\\\" if cron == "cronie" else "\\"}
        command, given = re.sub(r"\\[%\\]", lambda found: escapes[found[0]], parts[1]), parts[2]
        if given is not None:
            return command, _standard_input(given)
    trimmed = command.rstrip(_BLANKS)
    return command[: len(trimmed) + trimmed.endswith("\\")], None


def _standard_input(text: str) -> str:
    # Unlike in the command, cron leaves a doubled backslash as it is here.
    text = re.sub(r"\\?%", lambda found: "\n" if found[0] == "%" else "%", text)
    return text if not text or text.endswith("\n") else f"{text}\n"


def random_delay(minutes: str) -> float | None:
    """The seconds that cronie's RANDOM_DELAY stands for, or None if cronie would refuse it."""
    if re.fullmatch(r"[0-9]{1,4}", minutes) and int(minutes) <= _LONGEST_RANDOM_DELAY:
        return int(minutes) * 60.0
    return None


def _first_word(text: str) -> tuple[str, str]:
    found = _ONE_WORD.fullmatch(text)
    assert found, "every text has a first word, if an empty one"
    return found[1], found[2]


def _unquoted(value: str) -> str:
    value = value.rstrip(_BLANKS)
    if not value.startswith(("'", '"')):
        return value
    if len(value) < 2 or value[-1] != value[0]:
        raise Fault("a value that opens with a quote must end with it, and no comment may follow")
    return value[1:-1]
