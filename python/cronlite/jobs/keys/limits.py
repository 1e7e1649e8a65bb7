"""The values of a job's `umask` and `limits`."""

import re
import resource
from typing import Any

from cronlite.jobs.keys.kinds import Choice, Fault, Kind, Named, Schema, shown

UNLIMITED = "unlimited"
# Not `locks`: Linux does not enforce it, and the runner marks a job's processes with it.
RESOURCES: dict[str, int] = {
    name: getattr(resource, f"RLIMIT_{name.upper()}")
    for name in (
        *("as", "core", "cpu", "data", "fsize", "memlock", "msgqueue"),
        *("nice", "nofile", "nproc", "rss", "rtprio", "sigpending", "stack"),
    )
}
_AMOUNT = rf"(?:[0-9]{{1,19}}|{UNLIMITED})"
_LIMIT = rf"{_AMOUNT}|{_AMOUNT}:{_AMOUNT}?|:{_AMOUNT}"
_UMASK = "0?[0-7]{1,3}"


class Umask(Kind):
    """Text, since the number 27 could be meant as octal or as decimal."""

    label = "octal digits, as text"

    def read(self, value: Any) -> str:
        if not isinstance(value, str) or not re.fullmatch(_UMASK, value):
            raise Fault(f'expected octal digits as text, such as "027", found {shown(value)}')
        return f"{int(value, 8):03o}"

    def schema(self) -> Schema:
        return {"type": "string", "pattern": f"^{_UMASK}$"}


class _Limit(Kind):
    label = f'a number, "{UNLIMITED}" or "SOFT:HARD"'

    def read(self, value: Any) -> str:
        if isinstance(value, bool) or not isinstance(value, int | str):
            raise self.mismatch(value)
        if (isinstance(value, int) and abs(value) >= 2**63) or not re.fullmatch(_LIMIT, str(value)):
            raise self.mismatch(value)
        soft, hard = soft_and_hard(str(value))
        if any(side.isdigit() and int(side) >= 2**63 for side in (soft, hard)):
            raise Fault(f'{shown(value)} is too large; write "{UNLIMITED}"')
        if soft and hard.isdigit() and (soft == UNLIMITED or int(soft) > int(hard)):
            raise Fault(f"the soft limit in {shown(value)} is above the hard one")
        return soft if soft == hard else f"{soft}:{hard}"

    def schema(self) -> Schema:
        text = {"type": "string", "pattern": f"^(?:{_LIMIT})$"}
        return {"anyOf": [{"type": "integer", "minimum": 0}, text]}


LIMITS = Named(Choice(*RESOURCES), _Limit(), "a table of limits")


def soft_and_hard(limit: str) -> tuple[str, str]:
    """A side that is left out is empty."""
    soft, colon, hard = limit.partition(":")
    return soft, hard if colon else soft
