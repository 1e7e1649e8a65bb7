"""The account that a job runs as."""

import ctypes
import os
import pwd
import threading
import time
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from cronlite.errors import InvalidError

_SHADOW_BYTES = 65536
_lookups: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


class Account(NamedTuple):
    name: str
    home: str
    uid: int
    credentials: tuple[int, int, tuple[int, ...]] | None = None
    """The uid, gid and groups to change to. None for this process's own user."""
    expires: int | None = None
    """In Unix seconds."""

    @classmethod
    def own(cls) -> "Account":
        uid = os.geteuid()
        try:
            entry = pwd.getpwuid(uid)
        except KeyError:  # usual in containers
            return cls(str(uid), os.environ.get("HOME", "/"), uid)
        return cls(entry.pw_name, entry.pw_dir, uid)

    @classmethod
    def named(cls, user: str) -> "Account":
        """A lookup may go to a directory server, so jobs that start together share one."""
        with _lookups[user]:
            return _look_up(user, int(time.time()))

    def require_unexpired(self) -> None:
        if self.expires is not None and self.expires <= time.time():
            day = time.strftime("%Y-%m-%d", time.gmtime(self.expires))
            raise InvalidError(
                f"the account {self.name!r} expired on {day}: renew it with `chage --expiredate`"
            )

    def locate(self, path: str, base: str = "") -> str:
        """`~` is this user's home, and any other relative path starts at `base`."""
        if path == "~" or path.startswith("~/"):
            return self.home + path[1:]
        return os.path.join(base, path)

    def give(self, descriptor: int) -> None:
        """Let this user open the file or pipe again by name, as `> /dev/stderr` does."""
        try:
            if self.credentials:
                os.fchown(descriptor, *self.credentials[:2])
        except OSError as error:  # a container may lack the right, or the uid
            raise InvalidError(f"cannot become {self.name!r}: {error.strerror}") from None


@lru_cache(maxsize=256)
def _look_up(user: str, second: int) -> Account:
    try:
        entry = pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
    except (KeyError, OverflowError):
        # The lookup gives the same answer when it could not open its files: raise that instead.
        os.close(os.open("/", os.O_PATH))
        raise InvalidError(f"there is no user {user!r} on this host") from None
    name, uid, gid = entry.pw_name, entry.pw_uid, entry.pw_gid
    if os.geteuid() not in (0, uid):
        raise InvalidError(f"only an agent run by root can run a job as {user!r}")
    credentials = None if uid == os.geteuid() else (uid, gid, tuple(os.getgrouplist(name, gid)))
    return Account(name, entry.pw_dir, uid, credentials, _expiry(name))


class _ShadowEntry(ctypes.Structure):
    """`struct spwd`. Python's own module for it is gone from 3.13."""

    _fields_ = (
        ("name_and_password", ctypes.c_void_p * 2),
        ("password_ages", ctypes.c_long * 5),
        ("expiry_day", ctypes.c_long),
        ("flags", ctypes.c_ulong),
    )


_getspnam = ctypes.CDLL(None).getspnam_r


def _expiry(name: str) -> int | None:
    entry, found = _ShadowEntry(), ctypes.c_void_p()
    texts, size = ctypes.create_string_buffer(_SHADOW_BYTES), ctypes.c_size_t(_SHADOW_BYTES)
    _getspnam(os.fsencode(name), ctypes.byref(entry), texts, size, ctypes.byref(found))
    return entry.expiry_day * 86400 if found and entry.expiry_day >= 0 else None
