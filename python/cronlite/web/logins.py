"""Single-use login codes, and the credentials that browsers get for them.

Both live in memory alone, and pass to another agent only with the open port. So by the time another
program could take the port and read what a browser stored for it, that credential is worthless.
"""

import hashlib
import secrets
import time
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

CODE_LIFETIME = 5 * 60
IDLE_LIFETIME = 12 * 3600
MOST_SECRETS = 256

Holder = TypeVar("Holder", bound=Hashable)
Kept = dict[bytes, tuple[Holder, float]]
"""By a secret's digest: whom it stands for, and when it expires."""


def _time_since_boot() -> float:
    # Unlike the monotonic clock, this one goes on while the host sleeps.
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class ExpiringSecrets(Generic[Holder]):
    """Random secrets, each standing for a person until it has gone unused for `lifetime`."""

    def __init__(self, lifetime: float, clock: Callable[[], float] = _time_since_boot) -> None:
        self._lifetime = lifetime
        self._clock = clock
        self.kept: Kept[Holder] = {}

    def issue(self, holder: Holder) -> str:
        if len(self.kept) >= MOST_SECRETS:
            # Whoever has the most makes room, so that nobody can log others out.
            [(most, _)] = Counter(each for each, _ in self.kept.values()).most_common(1)
            del self.kept[next(key for key, held in self.kept.items() if held[0] == most)]
        secret = secrets.token_urlsafe(32)
        self._keep(secret, holder)
        return secret

    def redeem(self, secret: str) -> Holder | None:
        """Whom the secret stood for. It is void afterwards."""
        holder, expires_at = self.kept.pop(digest(secret), (None, 0))
        return holder if self._clock() < expires_at else None

    def renew(self, secret: str) -> Holder | None:
        """Whom the secret stands for. Its lifetime starts again."""
        holder = self.redeem(secret)
        if holder is not None:
            self._keep(secret, holder)
        return holder

    def _keep(self, secret: str, holder: Holder) -> None:
        self.kept[digest(secret)] = holder, self._clock() + self._lifetime


def digest(secret: str) -> bytes:
    """Looked up by hash, so that the time a lookup takes says nothing about any secret."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
