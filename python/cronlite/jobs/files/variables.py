"""A job file's `[vars]`: which values are in force, and how its jobs get them."""

from collections.abc import Mapping
from typing import Any

from cronlite.errors import InvalidError
from cronlite.jobs.job import Job, Pool
from cronlite.jobs.keys.kinds import Fault
from cronlite.jobs.keys.placeholders import Filler, Variables, escaped
from cronlite.jobs.keys.table import refusal
from cronlite.jobs.keys.variables import VARS
from cronlite.spelling import suggestion


class FileVariables:
    """Unless the file is `strict`, braces that name no variable are text like any other."""

    def __init__(self, values: Variables, *, strict: bool) -> None:
        self._values = values
        self._filler = Filler(values, strict=strict)
        self._env = {name: value for name, value in values.items() if isinstance(value, str)}

    def job_keys(self, data: dict[str, Any]) -> dict[str, Any]:
        """The keys with the variables filled in, and with those that are no lists in `env`."""
        if not self._values and not self._filler.strict:
            return data
        filler, env = self._filler, self._env
        if isinstance(lists := data.get("for_each"), dict) and lists:
            data = data | Filler(self._values).keys(Job, {"for_each": lists})
            filler = Filler(self._values, later=lists)
            env = {name: escaped(value) for name, value in env.items() if name not in lists}
        data = data | filler.keys(Job, data)
        own = data.get("env", {})
        has_process = not data.get("unit") or "check" in data or "wait_for" in data
        return data | {"env": env | own} if has_process and isinstance(own, dict) else data

    def pools(self, tables: object) -> object:
        if not isinstance(tables, dict):
            return tables
        filled = dict(tables)
        for name, keys in tables.items():
            try:
                if isinstance(keys, dict):
                    filled[name] = keys | self._filler.keys(Pool, keys)
            except Fault as fault:
                raise fault.under(name) from None
        return filled


class Overrides:
    """Values from outside the files: those `given` by `--var`, and the settings' for jobs.d."""

    def __init__(
        self, given: Mapping[str, Any] | None = None, from_settings: Variables | None = None
    ) -> None:
        try:
            self._given = VARS.read(given or {})
        except Fault as fault:
            raise refusal("--var", fault) from None
        self._from_settings = from_settings or {}
        self._declared: set[str] = set()

    def laid_over(self, declared: object, *, in_jobs_dir: bool) -> FileVariables:
        """What is in force for a file whose `[vars]` is `declared`, or None. Raises Fault."""
        values = VARS.read({} if declared is None else declared)
        outside = dict(self._from_settings) if in_jobs_dir else {}
        self._declared |= {*values, *outside}
        outside |= {name: self._given[name] for name in self._given.keys() & {*values, *outside}}
        for name, value in outside.items():
            if isinstance(values.get(name), tuple) and isinstance(value, str):
                value = tuple(filter(None, map(str.strip, value.split(","))))
            values[name] = value
        return FileVariables(values, strict=declared is not None)

    def require_declared(self) -> None:
        """Call after the last file."""
        for name in sorted(self._given.keys() - self._declared):
            hint = suggestion(name, self._declared, "declare it in a file's [vars] first")
            raise InvalidError(f"--var: no variable is named {name!r}; {hint}")
