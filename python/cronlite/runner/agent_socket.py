"""The runner's connection to whichever agent is there."""

import select
import socket
from collections.abc import Iterator

import msgspec

from cronlite.runner.messages import LineBuffer, Notice, Order, encode

_RECEIVE_BYTES = 65536
_decode_order = msgspec.json.Decoder(Order).decode


class AgentSocket:
    """Never blocks, so that a stuck agent holds up no attempt. Senders hold the server's lock."""

    def __init__(self, channel: socket.socket, epoll: select.epoll) -> None:
        self.ended = False
        self._channel = channel
        self._epoll = epoll
        self._lines = LineBuffer()
        self._unsent = bytearray()
        channel.setblocking(False)
        epoll.register(channel, select.EPOLLIN)

    def receive(self) -> Iterator[Order]:
        """The orders that have come. Afterwards `ended` says whether the agent has gone."""
        try:
            data = self._channel.recv(_RECEIVE_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.ended = not data
        yield from map(_decode_order, self._lines.feed(data))

    def has_input(self) -> bool:
        poll = select.poll()
        poll.register(self._channel, select.POLLIN)
        return bool(poll.poll(0))

    def send(self, notice: Notice) -> None:
        data = encode(notice)
        if not self._unsent:
            data = data[self._send_some(data) :]
            if data:
                self._epoll.modify(self._channel, select.EPOLLIN | select.EPOLLOUT)
        self._unsent += data

    def flush(self) -> None:
        del self._unsent[: self._send_some(self._unsent)]
        if not self._unsent:
            self._epoll.modify(self._channel, select.EPOLLIN)

    def close(self) -> None:
        self._epoll.unregister(self._channel)
        self._channel.close()

    def _send_some(self, data: bytes | bytearray) -> int:
        try:
            return self._channel.send(data)
        except BlockingIOError:
            return 0
        except OSError:
            return len(data)  # the agent has gone, as the next read will show
