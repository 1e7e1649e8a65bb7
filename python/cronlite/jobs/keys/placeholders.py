"""`{{ NAME }}` in a job's keys, which stands for a variable of `[vars]` or of `for_each`."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date, timedelta
from os import PathLike, fsdecode
from typing import Any

from cronlite.jobs.keys.kinds import Fault, Kind, Schema, Word, shown
from cronlite.jobs.keys.service import VARIABLE_NAME
from cronlite.jobs.keys.table import Table, keys_of
from cronlite.spelling import suggestion

Variables = Mapping[str, str | tuple[str, ...]]

VARIABLE = Word(
    f"(?!CRONLITE_){VARIABLE_NAME}",
    "a variable's name is letters, digits and `_`, and begins with neither a digit nor CRONLITE_",
)
BRACES = '{{ "{{" }}'
"""How `{{` itself is written where it would otherwise begin a placeholder."""
PLACEHOLDER = re.compile(rf"\{{\{{\s*(?:({VARIABLE_NAME})|\"\{{\{{\"|'\{{\{{')\s*\}}\}}")
NOT_FILLED = ("name", "command", "check")
_HOLDING_COMMANDS = {"wait_for": "command", "systemd": "Exec"}
"""Tables, each with how its keys that are commands begin."""
_DEEPEST = 4


class Scalar(Kind):
    """Text, which may also be written as a whole number, a date, or true or false."""

    label = "text or a whole number"

    def __init__(self, text: Kind) -> None:
        self._text = text

    def read(self, value: Any) -> Any:
        if isinstance(value, float):
            raise Fault(f"put {value} in quotes, so that its digits stay as they are written")
        if isinstance(value, int | date):
            value = value.isoformat() if isinstance(value, date) else shown(value)
        return self._text.read(value)

    def schema(self) -> Schema:
        return {"anyOf": [self._text.schema(), {"type": ["integer", "boolean"]}]}


class Filler:
    """Fills placeholders in. It refuses an unknown name if `strict`, and else leaves it as text.

    The names in `later` are left for a second filling, and so is everything that it must undo.
    """

    def __init__(
        self, variables: Variables, *, strict: bool = True, later: Collection[str] = ()
    ) -> None:
        self._variables = variables
        self.strict = strict
        self._later = later

    def keys(self, table: type[Table], data: Mapping[str, Any]) -> dict[str, Any]:
        """The keys of `data` that hold a placeholder, filled in. Commands are never touched."""
        return {key: self._key(table, key, value) for key, value in with_placeholders(data).items()}

    def _key(self, table: type[Table], key: str, value: Any) -> Any:
        try:
            text, typed = (self._fill(_without_command(key, value), t) for t in (False, True))
        except Fault as fault:
            raise fault.under(key) from None
        if key in _HOLDING_COMMANDS and isinstance(value, dict):
            text, typed = value | text, value | typed
        if typed != text and key in keys_of(table):
            try:
                keys_of(table)[key].kind.read(text)
            except Fault:
                return typed  # Such as `max_retries = "{{ RETRIES }}"`.
        return text

    def _fill(self, value: Any, typed: bool) -> Any:
        if isinstance(value, dict):
            return {key: self._fill(each, typed) for key, each in value.items()}
        if isinstance(value, list):
            filled = ((entry, self._fill(entry, typed)) for entry in value)
            return [
                each
                for entry, new in filled
                for each in (new if isinstance(new, list) and isinstance(entry, str) else [new])
            ]
        if not isinstance(value, str):
            return value
        whole = PLACEHOLDER.fullmatch(value)
        if whole and whole[1] in self._variables and whole[1] not in self._later:
            found = self._variables[whole[1]]
            if isinstance(found, tuple):
                return list(found)
            if typed and (scalar := _typed(found)) is not None:
                return scalar
        return PLACEHOLDER.sub(self._text, value)

    def _text(self, placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        if name is None:
            return "{{" if self.strict and not self._later else placeholder[0]
        if name in self._later or (name not in self._variables and not self.strict):
            return placeholder[0]
        if name not in self._variables:
            advice = f"declare it in [vars] or `for_each`, or write {BRACES} for the braces"
            hint = suggestion(name, [*self._variables, *self._later], advice)
            raise Fault(f"no variable is named {name!r}; {hint}")
        found = self._variables[name]
        if isinstance(found, tuple):
            raise Fault(f"{name} is a list, so {placeholder[0]} must be the whole value")
        return escaped(found) if self._later else found


def escaped(text: str) -> str:
    """Text that comes out of a strict filling as it is now."""
    return text.replace("{{", BRACES) if PLACEHOLDER.search(text) else text


def with_placeholders(data: Mapping[str, Any]) -> dict[str, Any]:
    """Those keys, as JSON holds them."""
    if "{{" not in repr(data):
        return {}
    plain = {key: _plain(value) for key, value in data.items() if key not in NOT_FILLED}
    return {
        key: value for key, value in plain.items() if _has_placeholder(_without_command(key, value))
    }


def _without_command(key: str, value: Any) -> Any:
    if key in _HOLDING_COMMANDS and isinstance(value, dict):
        prefix = _HOLDING_COMMANDS[key]
        return {name: each for name, each in value.items() if not str(name).startswith(prefix)}
    return value


def _has_placeholder(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_has_placeholder, value.values()))
    if isinstance(value, list):
        return any(map(_has_placeholder, value))
    return isinstance(value, str) and bool(PLACEHOLDER.search(value))


def _plain(value: Any, depth: int = _DEEPEST) -> Any:
    if isinstance(value, Table):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {key: _plain(each, depth - 1) for key, each in value.items()} if depth else {}
    if isinstance(value, list | tuple):
        return [_plain(each, depth - 1) for each in value] if depth else []
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, date):
        return value.isoformat()
    return fsdecode(value) if isinstance(value, PathLike) else value


def _typed(text: str) -> bool | float | None:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text)
