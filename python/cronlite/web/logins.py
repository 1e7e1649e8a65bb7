"""Single-use login codes, and the credentials that browsers get for them.

Both live in memory alone. An agent holds its port for as long as it runs, so by the time another
program could take the port and read what a browser stored for it, that credential is worthless.
"""

import hashlib
import secrets
import time
from collections.abc import Callable
from typing import NamedTuple

CODE_LIFETIME = 5 * 60
IDLE_LIFETIME = 12 * 3600
MOST_PASSES = 256


class _Pass(NamedTuple):
    actor: str
    expires_at: float


def _time_since_boot() -> float:
    # Unlike the monotonic clock, this one goes on while the host sleeps.
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Passes:
    """Random secrets, each standing for a person until it has gone unused for `lifetime`."""

    def __init__(self, lifetime: float, clock: Callable[[], float] = _time_since_boot) -> None:
        self._lifetime = lifetime
        self._clock = clock
        self._passes: dict[bytes, _Pass] = {}

    def issue(self, actor: str) -> str:
        if len(self._passes) >= MOST_PASSES:
            del self._passes[next(iter(self._passes))]
        secret = secrets.token_urlsafe(32)
        self._keep(secret, actor)
        return secret

    def spend(self, secret: str) -> str | None:
        """Whom the secret stood for. It is void afterwards."""
        found = self._passes.pop(_digest(secret), None)
        return found.actor if found and self._clock() < found.expires_at else None

    def renew(self, secret: str) -> str | None:
        """Whom the secret stands for. Its lifetime starts again."""
        actor = self.spend(secret)
        if actor is not None:
            self._keep(secret, actor)
        return actor

    def _keep(self, secret: str, actor: str) -> None:
        self._passes[_digest(secret)] = _Pass(actor, self._clock() + self._lifetime)


def _digest(secret: str) -> bytes:
    """Looked up by hash, so that the time a lookup takes says nothing about any secret."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
