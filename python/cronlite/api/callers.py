"""Who is at the other end of a request, and what the settings, jobs and tokens give them now."""

import asyncio
import grp
import os
import pwd
import socket
import struct
import time
from contextlib import suppress
from typing import NamedTuple

from cronlite.agent.coordinator import Coordinator
from cronlite.agent.rights import Rights
from cronlite.background import Background
from cronlite.jobs.access import Role
from cronlite.store.tokens import Token, read_tokens

NAMES_KEPT_FOR = 2.0
"""How long an account's groups are remembered. Asking may go to a directory server."""

_CREDENTIALS = struct.Struct("iII")


class Caller(NamedTuple):
    """It holds no role, so that a change of roles reaches open streams and logins too."""

    actor: str
    is_owner: bool = False
    uid: int | None = None
    token: bytes | None = None
    """The hash of a token that gives a role."""


def peer_uid(peer: socket.socket) -> int:
    packed = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    uid: int = _CREDENTIALS.unpack(packed)[1]
    return uid


def is_owner(uid: int | None) -> bool:
    return uid in (0, os.geteuid())


class AccountNames(NamedTuple):
    account: str
    all: frozenset[str]
    """All that a list of accounts can call it: its name, its number, and each `@group`."""


class Callers:
    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator
        self._lookups = Background("accounts")
        self._names: dict[int, tuple[float, asyncio.Future[AccountNames]]] = {}
        self._tokens: dict[bytes, Token] = {}
        self._tokens_as_of = -1

    async def close(self) -> None:
        await self._lookups.close(join_threads=False)

    def names_anyone(self) -> bool:
        """Whether any account but the owner's has been given a role."""
        access = self._coordinator.settings.access
        return bool(access.read or access.operate or self._coordinator.catalog.operated)

    def with_token(self, digest: bytes) -> Caller | None:
        token = self._token(digest)
        return token and Caller(f"token {token.name}", token=digest)

    async def with_uid(self, uid: int) -> Caller:
        return Caller((await self._names_of(uid)).account, uid=uid)

    async def rights(self, caller: Caller) -> Rights:
        if caller.is_owner:
            return Rights(caller.actor, "owner")
        if caller.uid is None:
            token = self._token(caller.token or b"")
            return Rights(caller.actor, token.role if token else None)
        names = (await self._names_of(caller.uid)).all
        access, operated = self._coordinator.settings.access, self._coordinator.catalog.operated
        if not names.isdisjoint(access.operate):
            return Rights(caller.actor, "operate")
        role: Role | None = None if names.isdisjoint(access.read) else "read"
        jobs = frozenset(job for name in names for job in operated.get(name, ()))
        return Rights(caller.actor, role, jobs)

    def _token(self, digest: bytes) -> Token | None:
        coordinator = self._coordinator
        if self._tokens_as_of != coordinator.commits:
            with coordinator.snapshot() as db:
                self._tokens = {token.digest: token for token in read_tokens(db)}
            self._tokens_as_of = coordinator.commits
        return self._tokens.get(digest)

    async def _names_of(self, uid: int) -> AccountNames:
        """An account has one lookup at a time, however many requests it makes."""
        now = time.monotonic()
        self._names = {
            known: (until, lookup)
            for known, (until, lookup) in self._names.items()
            if now < until or not lookup.done()
        }
        if uid not in self._names:
            lookup = asyncio.wrap_future(self._lookups.threads.submit(_look_up, uid))
            self._names[uid] = now + NAMES_KEPT_FOR, lookup
        return await asyncio.shield(self._names[uid][1])


def _look_up(uid: int) -> AccountNames:
    """Groups are the account's and not the process's, so a change needs no new login."""
    try:
        account = pwd.getpwuid(uid)
    except KeyError:
        return AccountNames(f"uid {uid}", frozenset({str(uid)}))
    names = {account.pw_name, str(uid)}
    for gid in os.getgrouplist(account.pw_name, account.pw_gid):
        with suppress(KeyError):
            names.add(f"@{grp.getgrgid(gid).gr_name}")
    return AccountNames(account.pw_name, frozenset(names))
