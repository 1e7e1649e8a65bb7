"""Accepting connections, so that idle or stuck clients cannot use up the agent's descriptors."""

import asyncio
import logging
import resource
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import IntEnum

from aiohttp import web

MOST_CONNECTIONS = 4096
MOST_UNAUTHENTICATED = 128
GRACE = 0.25
"""How long a connection is safe from being dropped for a newer one."""
RETRY_EVERY = 0.02

logger = logging.getLogger(__name__)


class Activity(IntEnum):
    """What a connection is doing. The lowest is dropped first."""

    IDLE = 0
    """It has sent no whole request, or is slow to read its answer."""
    WAITING = 1
    """It is in a long poll or a stream, which its client can take up again."""
    WORKING = 2
    """It is never dropped."""


@dataclass
class _Connection:
    socket: socket.socket
    since: float
    authenticated: bool
    activity: Activity = Activity.IDLE


class Connections:
    """They get at most half of the descriptors. A new one then takes the place of an old one."""

    def __init__(self) -> None:
        self._open: dict[web.RequestHandler, _Connection] = {}

    async def accept(self, listener: socket.socket, server: web.Server) -> None:
        """Serve until cancelled. asyncio's own server accepts more than there is room for."""
        failing = False
        listener.setblocking(False)
        with listener:
            while True:
                try:
                    accepted, _ = listener.accept()
                except BlockingIOError:
                    await _readable(listener)
                except OSError as error:
                    if not failing:
                        logger.warning("API clients have to wait: %s", error.strerror)
                    failing = True
                    self._drop_one()
                    await asyncio.sleep(RETRY_EVERY)
                else:
                    failing = False
                    with suppress(OSError):  # The client has gone already.
                        await self._add(accepted, server)

    def note_authenticated(self, request: web.Request) -> None:
        if connection := self._open.get(request.protocol):
            connection.authenticated = True

    @contextmanager
    def doing(self, request: web.Request, activity: Activity) -> Iterator[None]:
        connection = self._open.get(request.protocol)
        if (
            connection is None
        ):  # It was dropped with a request still unread, which must not be done.
            raise ConnectionResetError
        connection.activity, connection.since = activity, time.monotonic()
        try:
            yield
        finally:
            connection.activity, connection.since = Activity.IDLE, time.monotonic()

    async def _add(self, accepted: socket.socket, server: web.Server) -> None:
        is_local = accepted.family == socket.AF_UNIX
        try:
            while not self._make_room(for_unauthenticated=not is_local):
                await asyncio.sleep(RETRY_EVERY)
        except asyncio.CancelledError:
            accepted.close()
            raise
        handler = server()
        self._open[handler] = _Connection(accepted, time.monotonic(), is_local)
        await asyncio.get_running_loop().connect_accepted_socket(lambda: handler, accepted)

    def _make_room(self, *, for_unauthenticated: bool) -> bool:
        self._open = {key: each for key, each in self._open.items() if each.socket.fileno() >= 0}
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = min(descriptors // 2, MOST_CONNECTIONS)
        if for_unauthenticated:
            # Any local user can open the port, and must not crowd out those who have the token.
            unknown = [key for key, each in self._open.items() if not each.authenticated]
            if len(unknown) >= min(MOST_UNAUTHENTICATED, most // 2):
                self._drop(unknown[0])
        return len(self._open) < most or self._drop_one()

    def _drop_one(self) -> bool:
        old = time.monotonic() - GRACE
        ranks = {
            key: (each.authenticated, each.activity, each.since)
            for key, each in self._open.items()
            if each.activity < Activity.WORKING and each.since < old
        }
        if ranks:
            self._drop(min(ranks, key=ranks.__getitem__))
        return bool(ranks)

    def _drop(self, handler: web.RequestHandler) -> None:
        # Its transport then fails to read and to write, and closes.
        with suppress(OSError):
            self._open.pop(handler).socket.shutdown(socket.SHUT_RDWR)


async def _readable(listener: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(listener)
