"""Reading the files that users write."""

import tomllib
from contextlib import nullcontext
from typing import Any, BinaryIO

from cronlite.jobs.kinds import Fault
from cronlite.jobs.table import refusal

MAX_FILE_BYTES = 32 * 1024 * 1024


def read_bytes(file: str | BinaryIO, name: str | None = None) -> bytes:
    """The content of a path or a stream. A refusal begins with its name."""
    try:
        return _content(file)
    except Fault as fault:
        raise refusal(name or str(file), fault) from None


def read_toml(path: str) -> dict[str, Any]:
    """Raises Fault, like the tables that are read from the result."""
    content = _content(path)
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Fault(f"line {line} is not UTF-8; save the file as UTF-8") from None
    except ValueError as error:
        raise Fault(f"is not valid TOML: {error}") from None
    except RecursionError:
        raise Fault("lists or tables are nested too deeply") from None


def _content(file: str | BinaryIO) -> bytes:
    try:
        with open(file, "rb") if isinstance(file, str) else nullcontext(file) as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Fault(f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise Fault("is larger than the limit of 32 MiB; split it", too_large=True)
    return content
