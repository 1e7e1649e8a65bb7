"""The agent's end of one runner: starting it or finding it, and the socket to it."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import msgspec

from cronlite.runner import scope
from cronlite.runner.folder import RunnerFolder, make_private_folder, open_private
from cronlite.runner.messages import Key, Launch, Lines, Notice, Setup

_RECEIVE_BYTES = 65536
_AGENTS_OWN = ("NOTIFY_SOCKET", "WATCHDOG_", "LISTEN_")
_decode_notice = msgspec.json.Decoder(Notice).decode


class Connection:
    """Only the runner's death closes its end, so the kernel is our witness of its life."""

    def __init__(self, folder: RunnerFolder, channel: socket.socket | None) -> None:
        self.folder = folder
        self.pid: int | None = None
        """Known once the runner has greeted us."""
        self.in_scope = False
        self.awaited: dict[Key, Launch | None] = {}
        """Attempts whose outcome is still to come, with the launch if this agent sent it."""
        self.unrecorded: set[Key] = set()
        self._channel = channel
        self._loop = asyncio.get_running_loop()
        self._lines = Lines()
        self._unsent = bytearray()

    @classmethod
    def to_older_runner(cls, folder: RunnerFolder) -> "Connection":
        channel = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        try:
            with folder.socket_address() as address:
                channel.connect(address)
        except (ConnectionRefusedError, FileNotFoundError):
            channel.close()
            return cls(folder, None)
        return cls(folder, channel)

    @classmethod
    def to_new_runner(
        cls, parent: str, workers: int, *, journal: bool, in_scope: bool
    ) -> "Connection":
        """Start a runner. Orders can be sent at once: they wait in the socket."""
        folder = RunnerFolder(f"{parent}/{os.urandom(6).hex()}")
        ours, theirs = socket.socketpair()
        try:
            make_private_folder(folder.path)
            with theirs, socket.socket(socket.AF_UNIX) as listener:
                with folder.socket_address() as address:
                    listener.bind(address)
                    os.chmod(address, 0o600)
                listener.listen(socket.SOMAXCONN)
                setup = Setup(
                    folder=folder.path,
                    workers=workers,
                    connection_fd=theirs.fileno(),
                    listener_fd=listener.fileno(),
                    scope=f"cronlite-runner-{folder.name}.scope" if in_scope else None,
                    journal_fields=scope.journal_fields() if journal else None,
                )
                _start_runner(setup, folder)
        except OSError:
            ours.close()
            theirs.close()
            folder.remove()
            raise
        connection = cls(folder, ours)
        connection.in_scope = in_scope
        return connection

    @property
    def alive(self) -> bool:
        return self._channel is not None

    def listen(
        self,
        on_notice: Callable[["Connection", Notice], None],
        on_end: Callable[["Connection"], None],
    ) -> None:
        channel = self._channel
        assert channel is not None
        # `recv` would allocate this much each time and then shrink it, which fragments the heap.
        buffer = memoryview(bytearray(_RECEIVE_BYTES))

        def receive() -> None:
            try:
                data = bytes(buffer[: channel.recv_into(buffer)])
            except BlockingIOError:
                return
            except ConnectionError:
                data = b""
            for line in self._lines.feed(data):
                on_notice(self, _decode_notice(line))
            if not data:
                self.close()
                on_end(self)

        channel.setblocking(False)
        self._loop.add_reader(channel, receive)

    def send(self, line: bytes) -> None:
        if self._channel is None:
            return
        waiting = bool(self._unsent)
        self._unsent += line
        if not waiting:
            self._send_some(self._channel)
            if self._unsent:
                self._loop.add_writer(self._channel, self._send_more, self._channel)

    async def flush(self, patience: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while self._unsent and self.alive:
                    await asyncio.sleep(0.005)

    def close(self) -> None:
        if self._channel is not None:
            self._loop.remove_reader(self._channel)
            self._loop.remove_writer(self._channel)
            # Unlike closing, this reaches the runner even if a fork of ours holds the socket too.
            with suppress(OSError):
                self._channel.shutdown(socket.SHUT_RDWR)
            self._channel.close()
            self._channel = None

    def _send_more(self, channel: socket.socket) -> None:
        self._send_some(channel)
        if not self._unsent:
            self._loop.remove_writer(channel)

    def _send_some(self, channel: socket.socket) -> None:
        try:
            del self._unsent[: channel.send(self._unsent, socket.MSG_NOSIGNAL)]
        except BlockingIOError:
            pass
        except ConnectionError:
            self._unsent.clear()  # the runner is dead, as the next read will show


def _start_runner(setup: Setup, folder: RunnerFolder) -> None:
    # The runner imports from where the agent does, without the cost of `site`.
    package_parent = os.path.abspath(f"{__file__}/../../..")
    search = [package_parent, *(entry for entry in sys.path if os.path.isabs(entry))]
    env = {name: value for name, value in os.environ.items() if not name.startswith(_AGENTS_OWN)}
    env |= {
        "PYTHONPATH": ":".join(dict.fromkeys(search)),
        "PYTHONUTF8": "1",
        # A heap and a cache for each thread gain nothing under the GIL, and grow for days.
        "GLIBC_TUNABLES": "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0",
    }
    command = [sys.executable, "-SPm", "cronlite.runner", msgspec.json.encode(setup).decode()]
    if setup.scope:
        command = scope.in_scope(setup.scope, command)
        env["XDG_RUNTIME_DIR"] = scope.runtime_folder()
    with open(folder.errors, "wb", opener=open_private) as errors:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            cwd="/",
            env=env,
            pass_fds=(setup.connection_fd, setup.listener_fd),
            start_new_session=True,
        )
    threading.Thread(target=process.wait, name="cronlite-runner-reaper", daemon=True).start()
