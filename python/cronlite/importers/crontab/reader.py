"""What the lines of a crontab mean to cron. Debian's daemon is the reference, then cronie."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from cronlite import zones
from cronlite._core import Schedule
from cronlite.jobs.catalog import MAX_JOBS
from cronlite.jobs.checks.warnings import pasted_blank
from cronlite.jobs.files.toml_file import MAX_FILE_BYTES
from cronlite.jobs.job import ENV, Job
from cronlite.jobs.keys.kinds import Fault, shown
from cronlite.jobs.keys.table import keys_of
from cronlite.problems import ScheduleError

_BLANKS = " \t"
_SETTING = re.compile(r"""(?:"([^"=]+)"|'([^'=]+)'|([^ \t="']+))[ \t]*=[ \t]*(.*)""", re.DOTALL)
_FIVE_FIELDS = re.compile(r"((?:[^ \t]+[ \t]+){4}[^ \t]+)[ \t]*(.*)", re.DOTALL)
_ONE_WORD = re.compile(r"([^ \t]*)[ \t]*(.*)", re.DOTALL)
_PASTED_BLANK = re.compile(r"(?:\S++[ \t]++){0,4}\S*+([^\S \t])")
_USER_NAME = re.compile(r"\w[\w.@-]*\$?")
_COMMAND = re.compile(r"((?:[^\\%]+|\\.|\\$)*+)(?:%(.*))?", re.DOTALL)
_SIXTH_FIELD = re.compile(r"[*?](?:[ \t]|$)|\*/[0-9]")
_NOT_IN_CRON = re.compile(r"[?#]|(?<![a-z])(?:l|lw|w|h)(?![a-z])", re.IGNORECASE)
_PRESETS = ("@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_LONGEST_RANDOM_DELAY = 1440
_KINDS = {name: key.kind for name, key in keys_of(Job).items()}


class LineNote(NamedTuple):
    line: int
    """From 1; 0 stands for the whole file."""
    text: str


class CronLine(msgspec.Struct, gc=False):
    """One scheduled command. Lines under the same settings share one `env`."""

    number: int
    expression: str
    user: str | None
    command: str
    stdin: str | None
    env: Mapping[str, str]
    comments: list[str]
    unlogged: bool
    """It begins with cronie's `-`."""
    mails_failures_only: bool


class Crontab(msgspec.Struct):
    lines: list[CronLine] = []
    errors: list[LineNote] = []
    warnings: list[LineNote] = []


def read_crontab(content: bytes, *, system: bool) -> Crontab:
    """Read a crontab. In the `system` format, each line names its user after the schedule."""
    # Bytes that are not UTF-8 do no harm in a comment, and are refused elsewhere.
    return _CrontabReader(system).read(content.decode("utf-8-sig", "surrogateescape"))


class _CrontabReader:
    def __init__(self, system: bool) -> None:
        self.system = system
        self.crontab = Crontab()
        self.env: dict[str, str] = {}
        self.env_is_shared = False
        self.env_size = self.env_total = 0
        self.number = 0

    def warn(self, text: str) -> None:
        self.crontab.warnings.append(LineNote(self.number, text))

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
            self.set(double or single or bare, _unquoted(value))
        elif line.startswith(("export ", "export\t")):
            raise Fault("a crontab has no `export`; write NAME=value")
        else:
            self.crontab.lines.append(self.read_entry(line, comments))
            self.env_is_shared = True
            self.env_total += self.env_size

    def set(self, name: str, value: str) -> None:
        ENV.read({name: value})
        if name == "LOGNAME":
            self.warn("cron does not let a crontab set LOGNAME, so this is left out")
            return
        if name == "CRON_TZ" and value:
            zones.tzinfo(value)
        elif name == "SHELL" and not value:
            raise Fault("SHELL is empty, so no later command could start; remove the line")
        elif name == "RANDOM_DELAY" and random_delay(value) is None:
            self.warn(f"RANDOM_DELAY is not from 0 to {_LONGEST_RANDOM_DELAY} minutes: no delay")
        elif name == "TZ" and value != self.env.get("CRON_TZ"):
            self.warn("TZ is the zone that commands see; it moves no schedule, as CRON_TZ does")
        elif name == "MAILFROM":
            self.warn("MAILFROM stays in the environment, but does not set the sender of alerts")
        if re.search(r"\$[A-Za-z_{(]|(?:^|:)~/", value):
            self.warn(f"nothing is expanded in a setting: {name} keeps its `$` or `~` as written")
        if re.search(r"[ \t]#", value):
            self.warn(f"a setting has no trailing comment: the `#` and what follows are in {name}")
        if self.env_is_shared:
            self.env, self.env_is_shared = dict(self.env), False
        old = self.env.get(name)
        self.env_size += len(value) + (len(f'"{name}":"",') if old is None else -len(old))
        self.env[name] = value

    def read_entry(self, line: str, comments: list[str]) -> CronLine:
        unlogged = line.startswith("-")
        expression, rest = self.read_schedule(line[unlogged:].lstrip(_BLANKS))
        user = None
        if self.system:
            user, rest = _first_word(rest)
            if not _USER_NAME.fullmatch(user):
                found = shown(user) if user else "nothing"
                raise Fault(f"in this format a user's name follows the schedule, but found {found}")
        failures_only = rest[:3].rstrip(_BLANKS) == "-n"
        if failures_only:
            _, rest = _first_word(rest)
        if _SIXTH_FIELD.match(rest):
            raise Fault("a crontab's schedule has five fields, and this line seems to have more")
        command, stdin = split_command(rest)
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
        if stdin is not None:
            self.warn(
                f"the first `%` ends the command at {shown(command[-40:])}, and the rest is its "
                "standard input; in a crontab, a percent sign is written `\\%`"
            )
        what_runs = expression, user, command, stdin or None, self.env
        return CronLine(self.number, *what_runs, comments, unlogged, failures_only)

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
        for warning in Schedule(expression, "UTC", seed="").warnings:
            self.warn(warning.message)
        if expression.strip("0123456789*/,- ") and _NOT_IN_CRON.search(expression):
            self.warn(f"cron itself does not know all of {expression!r}; check its meaning here")
        return expression, found[2]


def split_command(text: str) -> tuple[str, str | None]:
    """The command and its standard input, which the first `%` without a backslash separates."""
    command, given = text, ""
    if "%" in text or "\\" in text:
        parts = _COMMAND.fullmatch(text)
        assert parts, "every text is a command"
        command, given = re.sub(r"\\([%\\])", r"\1", parts[1]), parts[2]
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
    return value[1:-1].rstrip(_BLANKS)  # Debian drops trailing blanks even inside the quotes.
