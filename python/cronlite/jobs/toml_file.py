"""Reading the files that users write."""

import re
import tomllib
import unicodedata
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
        text = content.decode("utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Fault(f"line {line} is not UTF-8; save the file as UTF-8") from None
    except ValueError as error:
        raise Fault(f"is not valid TOML: {error}{_pasted_character(text, error)}") from None
    except RecursionError:
        raise Fault("lists or tables are nested too deeply") from None


def _pasted_character(text: str, error: ValueError) -> str:
    """A curly quote or a no-break space looks right, so its place alone would not help."""
    if place := re.search(r"line (\d+), column (\d+)", str(error)):
        found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not found.isascii():
            return f"; retype the {unicodedata.name(found, 'character').lower()} there"
    return ""


def _content(file: str | BinaryIO) -> bytes:
    try:
        with open(file, "rb") if isinstance(file, str) else nullcontext(file) as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Fault(f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise Fault("is larger than the limit of 32 MiB; split it", too_large=True)
    return content
