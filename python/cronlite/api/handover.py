"""Passing the page's port and logins from an on-demand agent to the real one that displaces it.

The listening socket itself is sent, so the port is never free for another program to take. The
real agent opens a mailbox before it asks for the store, and the message waits there until then.
"""

import os
import socket
from contextlib import suppress
from typing import NamedTuple

import msgspec

from cronlite.api.callers import Caller
from cronlite.api.wire import at_socket_path
from cronlite.places import Places
from cronlite.web.logins import Kept

_MOST_BYTES = 256 * 1024


class Handover(NamedTuple):
    listener: socket.socket
    logins: list[Kept[Caller]]


class Mailbox:
    """A socket in the state folder, which only the agent's user can reach."""

    def __init__(self, places: Places) -> None:
        self._path = _path(places)
        self._socket: socket.socket | None = None

    def open(self) -> None:
        self._socket = _new_socket()
        os.fchmod(self._socket.fileno(), 0o600)
        with suppress(OSError):
            os.unlink(self._path)
        with suppress(OSError):  # The agent must start, even at the cost of a login.
            at_socket_path(self._socket.bind, self._path)

    def take(self) -> Handover | None:
        """For the holder of the store's lock, as any handover has been sent by then."""
        try:
            if self._socket is None:
                return None
            message, [descriptor], _, _ = socket.recv_fds(self._socket, _MOST_BYTES, 1)
            listener = socket.socket(fileno=descriptor)
            listener.set_inheritable(False)
            return Handover(listener, msgspec.msgpack.decode(message, type=list[Kept[Caller]]))
        except (OSError, ValueError):
            return None
        finally:
            self.close()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None
            with suppress(OSError):
                os.unlink(self._path)


def send(places: Places, handover: Handover) -> None:
    """Does nothing unless an agent is waiting for the store."""
    with _new_socket() as sender, suppress(OSError):
        at_socket_path(sender.connect, _path(places))
        message = msgspec.msgpack.encode(handover.logins)
        socket.send_fds(sender, [message], [handover.listener.fileno()])


def _new_socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)


def _path(places: Places) -> str:
    return f"{places.state_dir}/handover.sock"
