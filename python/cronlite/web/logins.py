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
MOST_SECRETS = 256


class _Holder(NamedTuple):
    actor: str
    expires_at: float


def _time_since_boot() -> float:
    # Unlike the monotonic clock, this one goes on while the host sleeps.
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class ExpiringSecrets:
    """Random secrets, each standing for a person until it has gone unused for `lifetime`."""

    def __init__(self, lifetime: float, clock: Callable[[], float] = _time_since_boot) -> None:
        self._lifetime = lifetime
        self._clock = clock
        self._holders: dict[bytes, _Holder] = {}

    def issue(self, actor: str) -> str:
        if len(self._holders) >= MOST_SECRETS:
            del self._holders[next(iter(self._holders))]
        secret = secrets.token_urlsafe(32)
        self._keep(secret, actor)
        return secret

    def redeem(self, secret: str) -> str | None:
        """Whom the secret stood for. It is void afterwards."""
        found = self._holders.pop(_digest(secret), None)
        return found.actor if found and self._clock() < found.expires_at else None

    def renew(self, secret: str) -> str | None:
        """Whom the secret stands for. Its lifetime starts again."""
        actor = self.redeem(secret)
        if actor is not None:
            self._keep(secret, actor)
        return actor

    def _keep(self, secret: str, actor: str) -> None:
        self._holders[_digest(secret)] = _Holder(actor, self._clock() + self._lifetime)


def _digest(secret: str) -> bytes:
    """Looked up by hash, so that the time a lookup takes says nothing about any secret."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
