"""Reading what the journal has of one unit: its output, and why it could not start."""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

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


class UnitOutput:
    """Follows a unit's messages from now on, and reads the last of them when it is left."""

    def __init__(self, unit: str, write: Callable[[bytes], None]) -> None:
        self._match = f"_SYSTEMD_UNIT={unit}" if os.geteuid() == 0 else f"_SYSTEMD_USER_UNIT={unit}"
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
            with suppress(msgspec.DecodeError):  # An entry may have several messages.
                entry = msgspec.json.decode(line, type=_Entry)
                self._position = f"--after-cursor={entry.cursor}"
                text = entry.message or ""
                self._write((text.encode() if isinstance(text, str) else bytes(text)) + b"\n")

    def _journalctl(self, output: int, *options: str) -> subprocess.Popen[bytes]:
        layout = "--quiet", "--all", "--output=json", "--output-fields=MESSAGE"
        argv = manager.command("journalctl", *layout, *options, self._position, self._match)
        return subprocess.Popen(
            argv, stdout=output, stderr=subprocess.DEVNULL, env=manager.environment()
        )

    def _close_pipe(self) -> None:
        os.close(self.descriptor)
        os.close(self._writer)


def spawn_failure(unit: str, since: float) -> str | None:
    """systemd's account of the step at which it gave up before the unit's program, if it did."""
    _await_journal()
    match = f"UNIT={unit}" if os.geteuid() == 0 else f"USER_UNIT={unit}"
    query = "--quiet", "--output=cat", _since(since), match, f"MESSAGE_ID={_SPAWN_FAILED}"
    return manager.call("journalctl", *query).stdout.strip().removeprefix(f"{unit}: ") or None


def _since(moment: float) -> str:
    return f"--since=@{moment:.6f}"


def _await_journal() -> None:
    """Only root can ask journald to store all that it has been sent."""
    if os.geteuid() != 0 or manager.call("journalctl", "--sync").returncode:
        time.sleep(_LAST_OUTPUT_SECONDS)
