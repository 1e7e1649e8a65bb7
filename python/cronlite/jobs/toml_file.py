"""Reading the files that users write."""

import os
import tomllib
from typing import Any, BinaryIO

from cronlite.errors import InvalidError, TooLargeError

MAX_FILE_BYTES = 32 * 1024 * 1024


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return read_stream(file, str(path))
    except OSError as error:
        raise InvalidError(f"{path}: cannot be read: {error.strerror}") from None


def read_stream(stream: BinaryIO, name: str) -> bytes:
    content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise TooLargeError(f"{name}: is larger than the limit of 32 MiB; split it")
    return content


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    content = read_bytes(path)
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InvalidError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    except ValueError as error:
        raise InvalidError(f"{path}: is not valid TOML: {error}") from None
    except RecursionError:
        raise InvalidError(f"{path}: lists or tables are nested too deeply") from None
