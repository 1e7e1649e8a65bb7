"""One HTTP exchange with an agent. `http.client` takes longer to import than a command to run."""

import os
import socket
import struct
from collections.abc import Callable
from io import BufferedReader

from cronlite.api.replies import Reply

WARNING_HEADER = "Cronlite-Warning"
_LONGEST_WARNING = 600
_LONGEST_SOCKET_PATH = 107
_LONGEST_LINE = 64 * 1024
_UNRESERVED = frozenset(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-~")


class CutOffError(ConnectionError):
    """The connection ended early. `sent` says whether the agent had the whole request by then."""

    def __init__(self, sent: bool) -> None:
        super().__init__("the connection ended before the answer did")
        self.sent = sent


def quote(text: str) -> str:
    """The text, safe in an address or a header."""
    encoded = text.encode(errors="surrogateescape")
    return "".join(chr(byte) if byte in _UNRESERVED else f"%{byte:02X}" for byte in encoded)


def warning_header(warning: str | None) -> dict[str, str]:
    return {WARNING_HEADER: quote(warning[:_LONGEST_WARNING])} if warning else {}


def at_socket_path(action: Callable[[str], None], path: str) -> None:
    """Bind or connect. A path too long for a socket's address is reached through its folder."""
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        action(path)
        return
    folder, name = os.path.split(path)
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        action(f"/proc/self/fd/{descriptor}/{name}")
    finally:
        os.close(descriptor)


def connect_unix(path: str, timeout: float) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        # Python's own timeout would make a full backlog an error at once; the kernel's waits.
        limit = struct.pack("ll", int(timeout) + 1, 0)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, limit)
        at_socket_path(connection.connect, path)
        connection.settimeout(timeout)
    except OSError:
        connection.close()
        raise
    return connection


def exchange(
    connection: socket.socket, method: str, target: str, headers: dict[str, str], body: bytes
) -> Reply:
    """Send a request, read its answer and close the connection.

    A body is held back until the agent asks for it. So a command that met a stopping agent
    is known not to have been done, and may be sent again.
    """
    headers = {**headers, "Connection": "close"}
    if body:
        headers |= {"Content-Length": str(len(body)), "Expect": "100-continue"}
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {text}" for name, text in headers.items())]
    sent = not body
    with connection, connection.makefile("rb") as stream:
        try:
            connection.sendall("\r\n".join([*lines, "", ""]).encode())
            status, fields = _read_head(stream)
            if status == 100:
                connection.sendall(body)
                sent = True
                status, fields = _read_head(stream)
            length = int(fields.get("Content-Length", 0))
            content = stream.read(length)
        except (ConnectionError, ValueError):
            raise CutOffError(sent) from None
    if len(content) < length:
        raise CutOffError(sent)
    return Reply(status, fields, content)


def _read_head(stream: BufferedReader) -> tuple[int, dict[str, str]]:
    _, status, *_ = stream.readline(_LONGEST_LINE).split()
    fields = {}
    while (line := stream.readline(_LONGEST_LINE)) != b"\r\n":
        name, text = line.decode("latin-1").split(":", 1)
        fields[name.title()] = text.strip()
    return int(status), fields
