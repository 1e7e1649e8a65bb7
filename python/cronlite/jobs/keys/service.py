"""The values of a job's `systemd` and `unit`."""

from collections.abc import Mapping
from typing import Any

from cronlite.jobs.keys.kinds import Fault, Kind, Named, Schema, Text, Word, read_each

ServiceProperties = Mapping[str, str | tuple[str, ...]]

VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
"""systemd drops a variable with any other name."""
_TRUE = ("1", "yes", "y", "true", "t", "on")
_KEY_INSTEAD = {
    "ExecStart": "command",
    "Environment": "env",
    "SuccessExitStatus": "success_codes",
    "TimeoutStopSec": "stop_timeout",
    **dict.fromkeys(("TimeoutSec", "TimeoutStartSec", "RuntimeMaxSec"), "timeout"),
    **dict.fromkeys(("Restart", "RestartSec", "RestartForceExitStatus"), "max_retries"),
    **dict.fromkeys(("StandardInput", "StandardInputText", "StandardInputData"), "stdin"),
}
_RESERVED = {
    **dict.fromkeys(("StandardOutput", "StandardError"), "the output goes to the attempt's log"),
    **dict.fromkeys(
        ("Type", "RemainAfterExit", "CollectMode", "StopWhenUnneeded"),
        "cronlite could not learn how an attempt ended",
    ),
    **dict.fromkeys(
        ("KillMode", "SendSIGKILL", "RefuseManualStop", "PAMName"),
        "a timeout could leave processes running",
    ),
}


class _PropertyName(Word):
    def __init__(self) -> None:
        super().__init__("[A-Z][A-Za-z0-9]*", "use systemd's own names, such as ProtectSystem")

    def read(self, value: Any) -> str:
        name = super().read(value)
        if name in _KEY_INSTEAD:
            raise Fault(f"use the job's `{_KEY_INSTEAD[name]}` instead")
        if name in _RESERVED:
            raise Fault(f"cannot be set: {_RESERVED[name]}")
        return name


class _PropertyValue(Kind):
    """A list stands for a line that a unit file would repeat."""

    label = "text, a number, true, false or a list"
    _text = Text(64 * 1024, may_be_blank=True)

    def read(self, value: Any) -> str | tuple[str, ...]:
        if not isinstance(value, list | tuple):
            return self._read_one(value)
        if not value:
            raise Fault('is empty; write "" for the empty value, or leave it out')
        return tuple(read_each(enumerate(value), self._read_one))

    def _read_one(self, value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, int) and abs(value) < 2**64:
            return str(value)
        text = self._text.read(value)
        if "\n" in text or "\r" in text:
            raise Fault("holds a line break; give a list for several lines")
        return text

    def write(self, value: str | tuple[str, ...]) -> str | list[str]:
        return value if isinstance(value, str) else list(value)

    def schema(self) -> Schema:
        one = [self._text.schema(), {"type": "integer"}, {"type": "boolean"}]
        return {"anyOf": [*one, {"type": "array", "items": {"anyOf": one}, "minItems": 1}]}


PROPERTIES = Named(_PropertyName(), _PropertyValue(), "a table of properties")
UNIT = Word(
    r"[A-Za-z0-9:_.\\@-]{0,246}[A-Za-z0-9:_.\\-]\.service",
    "give a service's whole name, such as logrotate.service",
    "a service's name",
)


def settings_of(properties: ServiceProperties) -> tuple[str, ...]:
    """As the `NAME=value` lines of a unit file."""
    return tuple(
        f"{name}={value}"
        for name, values in properties.items()
        for value in ((values,) if isinstance(values, str) else values)
    )


def is_on(properties: ServiceProperties, name: str) -> bool:
    values = properties.get(name, "")
    return (values if isinstance(values, str) else values[-1]).lower() in _TRUE
