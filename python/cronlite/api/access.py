"""Who may use the API. Whoever may, can run commands as the agent's user."""

import contextlib
import hmac
import os
import re
import secrets
import socket
import struct
from collections.abc import Callable
from urllib.parse import unquote

from aiohttp import web

from cronlite.api.replies import SUDO_HEADER, ForbiddenError, describe_actor, printable
from cronlite.errors import UnauthorizedError, UnavailableError

TOKEN_ACTOR = "API token"

# Any port, as the near end of an ssh tunnel may have another than the agent's.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_VALID_TOKEN = re.compile(rb"[A-Za-z0-9._~-]{16,512}")
_CREDENTIALS = struct.Struct("iII")


class AccessControl:
    """`page_actor` names the holder of a logged-in browser's credential."""

    def __init__(self, token_path: str, page_actor: Callable[[str], str | None]) -> None:
        self._token_path = token_path
        self._page_actor = page_actor
        self._token: bytes | None = None

    def load_token(self) -> None:
        """Read the token. If there is none, or others could have read it, make a new one."""
        try:
            self._token = _read_token(self._token_path) or _make_token(self._token_path)
        except OSError as error:
            raise UnavailableError(
                f"cannot keep the API's token in {self._token_path}: {error.strerror}"
            ) from None

    def admit(self, request: web.Request, *, public: bool) -> str | None:
        """Who is asking. None for a `public` route, which needs no token."""
        peer = request.get_extra_info("socket")
        if peer is None:
            raise ConnectionResetError
        host = request.headers.get("Host", "")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise ForbiddenError("a page from another origin may not use this API")
        if peer.family == socket.AF_UNIX:
            return _socket_peer(peer, request)
        if not _LOOPBACK_HOST.fullmatch(host):
            raise ForbiddenError(
                f"this API is not served as {printable(host)!r}; use 127.0.0.1 or localhost"
            )
        return None if public else self._bearer(request)

    def _bearer(self, request: web.Request) -> str:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        given = given.strip()
        if scheme.lower() == "bearer" and given.isascii():
            if self._token and hmac.compare_digest(given.encode(), self._token):
                return TOKEN_ACTOR
            if actor := self._page_actor(given):
                return actor
        raise UnauthorizedError(
            "send `Authorization: Bearer TOKEN`, with the text of the file `token` "
            "in the agent's state folder"
        )


def _socket_peer(peer: socket.socket, request: web.Request) -> str:
    packed = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    _, uid, _ = _CREDENTIALS.unpack(packed)
    if uid not in (0, os.geteuid()):
        raise ForbiddenError(
            "this agent is another user's: use `sudo cronlite` to reach it, "
            "or `cronlite --user` for an agent of your own"
        )
    return describe_actor(uid, unquote(request.headers.get(SUDO_HEADER, "")))


def _read_token(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            facts = os.fstat(file.fileno())
            token = file.read(1024).strip()
    except FileNotFoundError:
        return None
    private = facts.st_uid == os.geteuid() and not facts.st_mode & 0o077
    return token if private and _VALID_TOKEN.fullmatch(token) else None


def _make_token(path: str) -> bytes:
    token = secrets.token_hex(32).encode()
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(token + b"\n")
    return token
