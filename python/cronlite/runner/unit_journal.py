"""Reading what the journal has of one unit: its output, and why it could not start."""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Self

import msgspec

from cronlite.host import manager
from cronlite.runner.messages import LineBuffer

_SPAWN_FAILED = "641257651c1b4ec9a8624d7a40a9e1e7"
_READ_BYTES = 65536
_LAST_OUTPUT_SECONDS = 0.2


class _Entry(msgspec.Struct):
    cursor: str = msgspec.field(name="__CURSOR")
    message: str | list[int] | None = msgspec.field(name="MESSAGE", default=None)
    """A list of bytes if it is not printable text."""
    kind: str | None = msgspec.field(name="MESSAGE_ID", default=None)

    def text(self) -> bytes:
        message = self.message or ""
        return message.encode() if isinstance(message, str) else bytes(message)


class UnitOutput:
    """Follows a unit's messages from now on, and reads the last of them when it is left."""

    def __init__(self, unit: str, write: Callable[[bytes], None]) -> None:
        self._matches = _matches(unit, "_SYSTEMD_UNIT", "_SYSTEMD_USER_UNIT")
        self._write = write
        self._position = _since(time.time())
        self._lines = LineBuffer()
        # The writing end stays open here, so that a follower that dies leaves a quiet pipe.
        self.descriptor, self._writer = os.pipe()

    def __enter__(self) -> Self:
        try:
            self._follower = self._journalctl(self._writer, "--follow", "--no-tail")
        except OSError:
            self._close_pipe()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._follower.kill()
        self._follower.wait()
        self._close_pipe()
        _await_journal()
        self._lines = LineBuffer()
        with suppress(OSError), self._journalctl(subprocess.PIPE) as rest:
            for line in rest.stdout or ():
                self._take(line)

    def read(self) -> None:
        self._take(os.read(self.descriptor, _READ_BYTES))

    def _take(self, data: bytes) -> None:
        for line in self._lines.feed(data):
            if entry := _decode(line):
                self._position = f"--after-cursor={entry.cursor}"
                self._write(entry.text() + b"\n")

    def _journalctl(self, output: int, *options: str) -> subprocess.Popen[bytes]:
        return _journalctl(output, *options, self._position, *self._matches)

    def _close_pipe(self) -> None:
        os.close(self.descriptor)
        os.close(self._writer)


class StartTrouble(NamedTuple):
    text: str
    """systemd's warnings about the unit, without those that only say that it failed."""
    spawn_failed: bool
    """Whether systemd gave up in the new process, before the unit's program."""


def start_trouble(unit: str, since: float) -> StartTrouble:
    _await_journal()
    query = "--priority=warning", _since(since), *_matches(unit, "UNIT", "USER_UNIT")
    entries: list[_Entry] = []
    with suppress(OSError), _journalctl(subprocess.PIPE, *query) as found:
        entries += filter(None, map(_decode, found.stdout or ()))
    causes = (entry for entry in entries if entry.kind in (None, _SPAWN_FAILED))
    texts = (each.text().decode(errors="replace").removeprefix(f"{unit}: ") for each in causes)
    return StartTrouble(
        "; ".join(dict.fromkeys(texts)), any(entry.kind == _SPAWN_FAILED for entry in entries)
    )


def _matches(unit: str, system_field: str, user_field: str) -> list[str]:
    uid = os.geteuid()
    return [f"{user_field}={unit}", f"_UID={uid}"] if uid else [f"{system_field}={unit}"]


def _journalctl(output: int, *query: str) -> subprocess.Popen[bytes]:
    """Not with `--system`: the output of a service with a `User` is in that user's journal."""
    layout = "--quiet", "--all", "--output=json", "--output-fields=MESSAGE,MESSAGE_ID"
    argv = [manager.program("journalctl"), "--namespace=*", *layout, *query]
    return subprocess.Popen(
        argv, stdout=output, stderr=subprocess.DEVNULL, env=manager.environment()
    )


def _decode(line: bytes) -> _Entry | None:
    with suppress(msgspec.DecodeError):  # An entry may have several messages.
        return msgspec.json.decode(line, type=_Entry)
    return None


def _since(moment: float) -> str:
    return f"--since=@{moment:.6f}"


def _await_journal() -> None:
    """Only root can ask journald to store all that it has been sent."""
    if os.geteuid() != 0 or manager.call("journalctl", "--sync").returncode:
        time.sleep(_LAST_OUTPUT_SECONDS)
