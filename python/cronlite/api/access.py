"""Who may use which route. Every request and every command is checked here."""

import contextlib
import hmac
import os
import re
import secrets
import socket
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote

from aiohttp import web

from cronlite.agent.rights import Rights
from cronlite.api.callers import Caller, Callers, is_owner, peer_uid
from cronlite.api.replies import SUDO_HEADER, describe_actor, printable
from cronlite.api.route import Route
from cronlite.errors import ForbiddenError, UnauthorizedError, UnavailableError
from cronlite.reports import Reports
from cronlite.web.logins import digest

TOKEN_ACTOR = "API token"

# Any port, as the near end of an ssh tunnel may have another than the agent's.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_VALID_TOKEN = re.compile(rb"[A-Za-z0-9._~-]{16,512}")


class AccessControl:
    """`page_caller` gives the holder of a logged-in browser's credential."""

    def __init__(
        self, token_path: str, callers: Callers, page_caller: Callable[[str], Caller | None]
    ) -> None:
        self._token_path = token_path
        self._callers = callers
        self._page_caller = page_caller
        self._token: bytes | None = None

    def load_token(self) -> None:
        """Read the token. If there is none, or others could have read it, make a new one."""
        try:
            self._token = _read_token(self._token_path) or _make_token(self._token_path)
        except OSError as error:
            raise UnavailableError(
                f"cannot keep the API's token in {self._token_path}: {error.strerror}"
            ) from None

    async def identify(self, request: web.Request, *, public: bool) -> Caller | None:
        """Who is asking. None for a `public` route on the port, which needs no token."""
        peer = request.get_extra_info("socket")
        if peer is None:
            raise ConnectionResetError
        host = request.headers.get("Host", "")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise ForbiddenError("a page from another origin may not use this API")
        if peer.family == socket.AF_UNIX:
            uid = peer_uid(peer)
            if not is_owner(uid):  # Anyone can send the header, so only the owner's is believed.
                return await self._callers.with_uid(uid)
            person = unquote(request.headers.get(SUDO_HEADER, ""))
            return Caller(describe_actor(uid, person), is_owner=True)
        if not _LOOPBACK_HOST.fullmatch(host):
            raise ForbiddenError(
                f"this API is not served as {printable(host)!r}; use 127.0.0.1 or localhost"
            )
        return None if public else self._bearer(request)

    async def rights(self, caller: Caller) -> Rights:
        """As they are now. One who has none is refused."""
        rights = await self._callers.rights(caller)
        if rights.role or rights.operated:
            return rights
        if caller.uid is None:
            raise UnauthorizedError("the token has been revoked")
        raise ForbiddenError(
            f"this agent is another user's, and gives {caller.actor} no role: use `sudo cronlite` "
            "to reach it, or `cronlite --user` for an agent of your own"
        )

    async def admit(self, caller: Caller, route: Route) -> Rights:
        rights = await self.rights(caller)
        rights.require(route.role, "that")
        return rights

    def _bearer(self, request: web.Request) -> Caller:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        given = given.strip()
        if scheme.lower() == "bearer" and given.isascii():
            if self._token and hmac.compare_digest(given.encode(), self._token):
                return Caller(TOKEN_ACTOR, is_owner=True)
            if caller := self._page_caller(given) or self._callers.with_token(digest(given)):
                return caller
        raise UnauthorizedError(
            "send `Authorization: Bearer TOKEN`, with one that `cronlite token` made, "
            "or the text of the file `token` in the agent's state folder"
        )


def check_command(rights: Rights, arguments: Mapping[str, Any], reports: Reports) -> None:
    """Refuse what a route's role leaves open: passing `env`, and naming someone else's job.

    `reports` are the caller's, so that a job that they cannot see is one that does not exist.
    """
    if arguments.get("env") or getattr(arguments.get("body"), "env", None):
        rights.require("owner", "passing --env, which can change what a command does,")
    if rights.has("operate"):
        return
    match arguments:
        case {"name": name}:
            jobs = [name]
        case {"jobs": jobs}:
            pass
        case {"run_id": run_id}:
            jobs = [reports.run(run_id)["job"]]
        case {"backfill_id": backfill_id}:
            jobs = [reports.backfill(backfill_id)["job"]]
        case _:
            raise ForbiddenError(
                f"that needs the role operate for all jobs; {rights.actor} lacks it"
            )
    for job in jobs:
        if not rights.may_operate(job):
            named = reports.selected(job)
            rights.require_operator(named, job if named == [job] else f"every job of {job}")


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
