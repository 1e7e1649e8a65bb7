"""The value of `for_each`, and what a job that was made from a template knows of it."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from cronlite.jobs.keys.kinds import Fault, Kind, Named, Schema, Word, read_each, shown
from cronlite.jobs.keys.placeholders import VARIABLE, Scalar

MAX_JOBS = 100_000

VALUE = Scalar(
    Word(
        "[A-Za-z0-9_.-]+",
        "a value becomes part of a job's name, so it is ASCII letters, digits, `_`, `-` and `.`",
    )
)


class Member(Struct, frozen=True, gc=False):
    group: str
    """The template's name."""
    values: dict[str, str]


class _Values(Kind):
    label = "a list of values"

    def read(self, value: Any) -> tuple[str, ...]:
        if not isinstance(value, list | tuple | range):
            return (VALUE.read(value),)
        if not value:
            raise Fault("is empty, and so would make no job; give it a value")
        _check_size(len(value))
        values = tuple(read_each(enumerate(value), VALUE.read))
        [(commonest, times)] = Counter(values).most_common(1)
        if times > 1:
            raise Fault(f"has {shown(commonest)} twice, which would give two jobs the same name")
        return values

    def write(self, value: tuple[str, ...]) -> list[str]:
        return list(value)

    def schema(self) -> Schema:
        several = {"type": "array", "items": VALUE.schema(), "minItems": 1, "uniqueItems": True}
        return {"anyOf": [several, VALUE.schema()]}


class ForEach(Named):
    def __init__(self) -> None:
        super().__init__(VARIABLE, _Values(), "a table of lists")

    def read(self, value: Any) -> Any:
        lists = super().read(value)
        _check_size(size_of(lists))
        return lists or None


def size_of(for_each: Mapping[str, tuple[str, ...]] | None) -> int:
    """How many jobs a definition makes."""
    return math.prod(map(len, for_each.values())) if for_each else 1


def _check_size(jobs: int) -> None:
    if jobs > MAX_JOBS:
        many = f"{jobs:,}" if jobs < 10**15 else "too many"
        raise Fault(f"that makes {many} jobs; an agent holds at most {MAX_JOBS:,}", too_large=True)
