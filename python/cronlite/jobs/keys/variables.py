"""The value of `[vars]`, in a job file and in the settings."""

from typing import Any

from cronlite.jobs.keys.kinds import Kind, Named, Schema, Text, read_each
from cronlite.jobs.keys.placeholders import VARIABLE, Scalar

_TEXT = Scalar(Text(64 * 1024, may_be_blank=True))


class _Value(Kind):
    label = "text or a list"

    def read(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(read_each(enumerate(value), _TEXT.read))
        return _TEXT.read(value)

    def write(self, value: str | tuple[str, ...]) -> str | list[str]:
        return value if isinstance(value, str) else list(value)

    def schema(self) -> Schema:
        return {"anyOf": [_TEXT.schema(), {"type": "array", "items": _TEXT.schema()}]}


VARS = Named(VARIABLE, _Value(), "a table of variables")
